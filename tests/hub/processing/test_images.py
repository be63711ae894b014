import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hub
from hub.processing import center_crop, normalize, remove_alpha, resampling, resize
from hub.schema import Image, image_files
from tests.conftest import library
from tests.schema.media_samples import column, exif, noise, saved

RGB = noise(30, 50, 3)
FILES = [
    saved(RGB, "JPEG", exif=exif(6)),
    saved(RGB[..., 0], "JPEG"),
    saved(noise(20, 20, 4)),
    saved(noise(20, 20, 2)),
    saved(RGB, "GIF"),
    saved(noise(9, 9, dtype=np.uint16)),
    PIL.Image.fromarray(RGB),
    None,
]


@pytest.fixture(params=["cykooz_resizer", None])
def simd(request, monkeypatch):
    monkeypatch.setattr(resampling, "simd", request.param and library(request.param))
    return resampling.simd


@pytest.mark.parametrize("method", ["bilinear", "nearest", "bicubic", "lanczos"])
@pytest.mark.parametrize("size", [(8, 12), (45, 60), (30, 50), (1, 1)])
def test_resize_gives_pillows_pixels(method, size, simd):
    smooth = np.array(PIL.Image.fromarray(RGB // 2 + 64).resize((50, 30), box=(0, 0, 20, 12)))
    expected = PIL.Image.fromarray(smooth).resize(size[::-1], PIL.Image.Resampling[method.upper()])
    found = resize(np.stack([smooth] * 2), size, method)
    assert found.dtype == np.uint8
    assert_allclose(found.astype(int), [np.array(expected)] * 2, atol=2 if simd and method != "nearest" else 0)


@pytest.mark.parametrize("shape", [(None, None), *((None, None, channels) for channels in (1, 2, 3, 4, None))])
@pytest.mark.parametrize("size", [7, (8, 12)])
def test_resize_is_the_same_however_the_view_is_spelled(shape, size, monkeypatch):
    ds = column(Image(shape), *FILES)
    expected = resize(ds["x"].compute(), size)
    monkeypatch.setattr(image_files, "decode", None)  # None of these needs the full picture as an array.
    for view in (
        ds.transform(resize, on="x", size=size)["x"],
        ds["x"].transform(resize, size=size),
        ds[::-1].transform(resize, size=size)["x"][::-1],
    ):
        np.testing.assert_equal(view.compute(), expected)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_draft_is_close_to_the_full_decode_and_not_shifted(orientation, simd):
    picture = PIL.Image.fromarray(RGB[:6, :10, 0]).resize((801, 401))
    view = column(Image(), saved(picture, "JPEG", exif=exif(orientation)))["x"]
    full, quick = (view.transform(resize, size=40, draft=draft)[0].compute().astype(int) for draft in (False, True))
    assert 0 < np.abs(full - quick).mean() < 0.8
    np.testing.assert_equal(
        view.transform(resize, size=40, method="nearest").compute(), resize(view.compute(), 40, "nearest")
    )


def test_one_number_sets_the_shorter_side():
    assert [each.shape for each in resize([RGB, RGB.transpose(1, 0, 2)], 15)] == [(15, 25, 3), (25, 15, 3)]


def test_resize_other_dtypes():
    mask = np.array([[2**60 + 1, 3]])
    assert_array_equal(resize([mask], (2, 4), "nearest")[0], mask.repeat(2, 0).repeat(2, 1))
    assert_allclose(resize([RGB / 255], (8, 12)) * 255, resize([RGB], (8, 12)), atol=1)
    edge = np.array([[0, 0, 65535, 65535]], np.uint16)
    assert (np.diff(resize([edge], (1, 16), "bicubic")[0, 0].astype(int)) >= 0).all()


def test_a_loader_stacks_resized_files():
    view = column(Image(), *FILES[:-1]).transform(resize, on="x", size=9).transform(center_crop, on="x", size=8)
    assert [batch["x"].shape for batch in view.loader(4)] == [(4, 8, 8, 3), (3, 8, 8, 3)]


def test_center_crop_with_nulls():
    found = column(Image(RGB.shape), RGB, None)["x"].transform(center_crop, size=(10, 20))
    np.testing.assert_equal(list(found), [RGB[10:20, 15:35], None])
    with pytest.raises(hub.SchemaError, match="smaller than"):
        center_crop([RGB], 40)


def test_remove_alpha_equals_pillows_compositing():
    pixels = noise(9, 9, 4)
    for background, colour in [(None, "white"), ((255, 0, 0), "red")]:
        expected = PIL.Image.alpha_composite(PIL.Image.new("RGBA", (9, 9), colour), PIL.Image.fromarray(pixels))
        assert_array_equal(remove_alpha(pixels[None], background)[0], expected.convert("RGB"))
    np.testing.assert_equal(remove_alpha([RGB, None]), [RGB, None])


def test_normalize():
    mean, std = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    found = normalize({"x": RGB[None], "y": np.array([1])}, mean, std, channels_first=True)["x"]
    assert found.dtype == np.float32
    assert_allclose(found[0], ((RGB / 255 - mean) / std).transpose(2, 0, 1), atol=1e-6)
    assert normalize(np.ma.MaskedArray(np.uint8([30, 50, 0]), [0, 0, 1]), 40, 10).tolist() == [-1, 1, None]


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        (lambda: resize({"image": [RGB], "boxes": [np.zeros((2, 4))]}, 8), "Name one with on="),
        (lambda: resize([np.arange(4)], 8), "expected a picture"),
        (lambda: resize(["text"], 8), "expected numbers"),
        (lambda: resize([RGB], (0, 8)), "whole number"),
        (lambda: resize([RGB], (10**6, 10**6)), "limit"),
        (lambda: normalize([RGB], (0, 0)), "last axis"),
    ],
)
def test_refusals(call, problem):
    with pytest.raises(hub.HubError, match=problem):
        call()
