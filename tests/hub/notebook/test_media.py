import base64
import io
import wave

import av
import numpy as np
import PIL.Image
import pytest

import hub
from hub.schema import Audio, Image, Video
from tests.hub.notebook.pages import Page
from tests.schema.media_samples import exif, noise, saved, wav

RED = np.full((40, 60, 3), (200, 0, 0), np.uint8)
TONE = np.sin(np.arange(8000) / 5).astype(np.float32) / 2


def content(url):
    return io.BytesIO(base64.b64decode(url.partition(",")[2]))


def pictures(shown):
    return [np.array(PIL.Image.open(content(url)).convert("RGB")) for url in Page(shown).sources("img")]


def film(frames):
    with av.open(file := io.BytesIO(), "w", "mp4") as container:
        stream = container.add_stream("libx264", 10, {"crf": "0", "preset": "ultrafast"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for frame in [*(av.VideoFrame.from_ndarray(each, "rgb24") for each in frames), None]:
            container.mux(stream.encode(frame))
    return file.getvalue()


def stored(tag, kind, values):
    """Still in the write buffer."""
    ds = hub.Dataset(tag, schema={"a": kind})
    ds.extend({"a": values})
    return ds


def test_pictures_are_upright_thumbnails(tag):
    ds = stored(tag, Image(), [RED, saved(RED), saved(RED, "JPEG", exif=exif(6)), RED.repeat(10, 0).repeat(10, 1)])
    for _ in ("in the buffer", "stored"):
        assert [each.shape[:2] for each in pictures(ds)] == [(40, 60), (40, 60), (60, 40), (117, 176)]
        assert all(np.allclose(each, RED[0, 0], atol=8) for each in pictures(ds))
        assert ds.describe()["a"]["shapes"] == {"40×60": 2, "60×40": 1, "400×600": 1}
        ds.commit()
    assert "60×40" in repr(ds.show())
    normalized = ds.map(lambda image: image.transpose(2, 0, 1) / 255, on="a")
    assert np.array_equal(pictures(normalized)[0][0, 0], [255, 0, 0])


def test_large_pictures_are_left_to_show(bucket, relay):
    noise = np.random.default_rng(0).integers(0, 256, (800, 800, 3), np.uint8)
    stored(f"{bucket}/ds", Image(), [saved(noise, compress_level=0)] * 4 + [noise]).close()
    ds = hub.load_dataset(f"{bucket}/ds")
    relay.reset()
    page = Page(ds)
    assert sum(each.bytes for each in relay.log) < 5_000_000 and len(page.html) < 100_000
    assert len(page.sources("img")) == 1 and page.text.count("800×800, 1.9 MB, too large") == 4
    assert len(pictures(ds.show())) == 5


def test_sound_has_a_player(tmp_path):
    small, long = wav(TONE * 32767, 8000), wav(np.tile(TONE * 32767, 600), 16000)
    ds = stored(tmp_path / "ds", Audio(8000), [small, TONE, long])
    ds.commit()
    page = Page(ds)
    first, *others = map(content, page.sources("audio"))
    assert first.getvalue() == small and len(others) == 2 and len(page.html) < 300_000
    for file, rate in zip(others, (8000, 16000)):
        with wave.open(file) as sound:
            assert sound.getframerate() == rate
            np.testing.assert_allclose(np.frombuffer(sound.readframes(8000), np.int16) / 32767, TONE, atol=1e-3)
    assert ds.describe()["a"]["lengths"]["max"] == len(long)


@pytest.mark.parametrize("committed", [False, True])
def test_a_video_shows_its_first_frame(tmp_path, committed):
    frames = [RED, *np.random.default_rng(0).integers(0, 256, (20, 40, 60, 3), np.uint8)]
    ds = stored(tmp_path / "ds", Video(), [film(frames), np.array(frames)])
    if committed:
        ds.commit()
    assert [np.allclose(each, RED, atol=8) for each in pictures(ds)] == [True, True]
    assert Page(ds).text.count("21 frames of 40×60") == 2
    assert ds.describe()["a"]["shapes"] == {"21×40×60×3": 2}


def test_a_long_video_is_read_only_in_part(bucket, relay):
    frames = np.random.default_rng(0).integers(0, 256, (100, 240, 320, 3), np.uint8)
    stored(f"{bucket}/ds", Video(), [data := film(frames)]).close()
    relay.reset()
    assert len(pictures(hub.load_dataset(f"{bucket}/ds"))) == 1
    assert sum(each.bytes for each in relay.log) < 5_000_000 < len(data)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_a_large_file_is_shrunk_upright(tmp_path, format):
    ds = stored(tmp_path / "ds", Image(), [saved(noise(200, 400, 3), format, exif=exif(6))])
    assert pictures(ds)[0].shape == (176, 88, 3)


@pytest.mark.parametrize(
    ("dtype", "picture"), [("float32", [[0.0, 0.5, np.nan]]), ("uint16", saved(np.array([[0, 1000, 0]], np.uint16)))]
)
def test_deep_pictures_are_stretched_to_be_seen(tmp_path, dtype, picture):
    ds = stored(tmp_path / "ds", Image((None, None), dtype), [picture])
    assert pictures(ds)[0][..., 0].tolist() == [[0, 255, 0]]
