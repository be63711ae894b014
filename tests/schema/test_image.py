import io
import os

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
from numpy.testing import assert_array_equal

import hub
from hub.schema import Image
from tests.schema.media_samples import column, deep_png, exif, noise, saved, stored_files

RGB = noise(12, 20, 3)


def read(value, *arguments):
    return column(Image(*arguments), value)["x", 0].compute()


def pillow(data, mode="RGB"):
    return np.array(PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(data))).convert(mode))


@pytest.mark.parametrize("shape", [(None, None, 3), (12, 20, 3), (None, 20, 3)])
def test_one_column_mixes_every_kind_of_value(tag, tmp_path, tiny, shape):
    jpeg = saved(RGB, "JPEG")
    (path := tmp_path / "a.jpg").write_bytes(jpeg)
    values = [RGB, PIL.Image.fromarray(RGB), path, str(path), saved(RGB), None, {"bytes": jpeg, "path": "a.jpg"}]
    expected = [RGB, RGB, pillow(jpeg), pillow(jpeg), RGB, None, pillow(jpeg)] * 2
    ds = hub.Dataset(tag, schema={"x": Image(shape)})
    ds.extend({"x": values})
    for value in values:
        ds.append({"x": value})
    path.unlink()
    for _ in ("buffered", "committed"):
        for found in (list(ds["x"]), [ds["x", row].compute() for row in range(14)]):
            for cell, wanted in zip(found, expected, strict=True):
                assert_array_equal(cell, wanted)
                assert cell is None or cell.flags.writeable
        ds.commit()
    assert stored_files(ds)[:5] == [b"", b"", jpeg, jpeg, saved(RGB)]
    assert isinstance(ds["x"].compute(), list if None in shape else np.ndarray)
    assert ds.lengths("x")[:3].tolist() == [12, 12, 12]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_come_upright(format, orientation):
    data = saved(RGB, format, exif=exif(orientation))
    shape = (20, 12, 3) if orientation > 4 else (12, 20, 3)
    for value in (data, PIL.Image.open(io.BytesIO(data))):
        assert_array_equal(read(value, shape), pillow(data))


@pytest.mark.parametrize(
    ("mode", "format"),
    [("1", "PNG"), ("L", "JPEG"), ("P", "GIF"), ("P", "PNG"), ("CMYK", "JPEG"), ("CMYK", "TIFF"), ("RGB", "BMP")],
)
def test_files_get_the_declared_channels(mode, format):
    data = saved(PIL.Image.fromarray(RGB).convert(mode), format)
    assert_array_equal(read(data), pillow(data))
    assert_array_equal(read(data, (None, None)), pillow(data, "L"))
    assert_array_equal(read(data, (None, None, 1)), pillow(data, "L")[..., None])
    assert_array_equal(read(data, (None, None, 4)), pillow(data, "RGBA"))
    assert read(data, (None, None, None)).shape == (12, 20, 1 if mode in "1L" else 3)


def test_transparency_is_kept_or_laid_over_white():
    pixels = np.array([[[0, 0, 0, 0], [0, 0, 0, 255], [0, 100, 255, 51]]], np.uint8)
    assert_array_equal(read(saved(pixels), (None, None, 4)), pixels)
    assert read(saved(pixels)).tolist() == [[[255, 255, 255], [0, 0, 0], [204, 224, 255]]]
    assert read(saved(pixels[..., ::3])).tolist() == [[[255] * 3, [0] * 3, [204] * 3]]
    palette = PIL.Image.fromarray(np.array([[0, 1]], np.uint8), "P")
    palette.putpalette([1, 2, 3, 4, 5, 6])
    assert read(saved(palette, transparency=0)).tolist() == [[[255, 255, 255], [4, 5, 6]]]


@pytest.mark.parametrize(("format", "dtype"), [("PNG", "<u2"), ("TIFF", "<u2"), ("TIFF", ">u2"), ("PPM", "<u2")])
def test_sixteen_bit_grey_is_exact_or_scaled(format, dtype):
    pixels = np.array([[0, 257, 300, 65535]], dtype)
    data = saved(pixels, format)
    assert_array_equal(read(data, (None, None), "uint16"), pixels)
    assert_array_equal(read(data, (None, None, 3), "float32"), np.dstack([pixels] * 3))
    assert read(data).tolist() == [[[0] * 3, [1] * 3, [1] * 3, [255] * 3]]


@pytest.mark.parametrize("channels", [2, 3, 4])
def test_sixteen_bit_colour_keeps_its_low_bits(channels):
    pixels = noise(5, 7, channels, dtype=np.uint16)
    assert_array_equal(read(deep_png(pixels), (None, None, channels), "uint16"), pixels)
    assert_array_equal(read(deep_png(pixels), (None, None, channels)), pixels >> 8)


def test_floats_and_wide_integers_are_never_clipped():
    for pixels in (np.array([[0.5, -3]], np.float32), np.array([[70000, -1]], np.int32)):
        assert_array_equal(read(saved(pixels, "TIFF"), (None, None), pixels.dtype), pixels)
        with pytest.raises(hub.SchemaError, match="does not fit uint8"):
            read(saved(pixels, "TIFF"))


def test_arrays_that_no_file_could_hold():
    for pixels in (noise(3, 4, 1), noise(3, 4, 3, dtype=np.uint16), noise(3, 4, 13)):
        assert_array_equal(read(pixels, pixels.shape, pixels.dtype), pixels)


BIG = noise(64, 64, 3)
EPS = b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 10 10\n%%EndComments\nshowpage\n"


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        (saved(BIG, "JPEG")[:-300], "cut short"),
        (saved(BIG, "JPEG", progressive=True)[:-300], "cut short"),
        (saved(BIG)[:-300], "cut short"),
        (b"", "not a picture"),
        (EPS, "not a picture"),
        ("missing.png", "missing.png.*No such file"),
        (os.devnull, "not a regular file"),
        ({"bytes": None, "path": __file__}, "holds no 'bytes'"),
        (noise(4, 4, 4), "expected shape"),
        (np.full((4, 4, 3), 0.5), "does not fit uint8"),
        (saved(noise(101, 4, 3), "JPEG"), "exceeds max_shape"),
    ],
    ids=range(11),
)
def test_a_bad_value_is_refused_at_its_assignment(value, problem):
    ds = column(Image(max_shape=(100, 100, 3)), RGB, RGB)
    with pytest.raises(hub.SchemaError, match=f"column 'x', row 1: .*{problem}"):
        ds["x", 1] = value
    with pytest.raises(hub.SchemaError, match=f"column 'x', row 4: .*{problem}"):
        ds.extend({"x": [saved(RGB), saved(RGB), value, b"bad too"]})
    assert_array_equal(ds["x"].compute(), [RGB, RGB])


def test_a_bomb_is_refused_from_its_header(monkeypatch):
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(hub.SchemaError, match="MAX_IMAGE_PIXELS"):
        read(saved(RGB))


def test_a_file_can_be_patched_and_copied_as_it_is():
    ds = column(Image(), saved(RGB), saved(RGB, "JPEG"))
    ds["x", 0, :2, :2] = 7
    assert (ds["x", 0, :2, :2].compute() == 7).all()
    assert_array_equal(ds["x", 0, 2:].compute(), RGB[2:])
    other = hub.Dataset("other", schema={"x": Image()})
    other.extend(ds)
    assert stored_files(other) == [b"", saved(RGB, "JPEG")]


def test_many_paths_are_read_a_piece_at_a_time(tmp_path, tiny, monkeypatch):
    (path := tmp_path / "a.png").write_bytes(saved(noise(4, 4, 3)))
    groups, capture_all = [], Image.capture_all
    monkeypatch.setattr(Image, "capture_all", lambda self, some: groups.append(len(some)) or capture_all(self, some))
    assert len(column(Image(), *[path] * 40)) == sum(groups) == 40
    assert max(groups) * path.stat().st_size < 600


def test_importing_hub_imports_no_decoder(run):
    run("import sys, hub; hub.schema.Image(), hub.schema.Video(); assert not {'PIL', 'av'} & set(sys.modules)")
