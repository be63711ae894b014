import sys

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hub
from hub.schema import Audio
from tests.schema.media_samples import column, noise, saved, stored_files, wav

MONO, STEREO = noise(70_000, dtype=np.int16), noise(500, 2, dtype=np.int16) - np.int16(9000)


def tone(rate):
    return np.sin(2 * np.pi * 440 * np.arange(rate) / rate) / 2


def test_files_and_arrays_share_a_column(tag, tmp_path):
    (path := tmp_path / "a.wav").write_bytes(wav(MONO))
    ds = column(Audio(), path, wav(STEREO), STEREO / 32768, None, [0.5], np.zeros((3, 1)), tag=tag)
    expected = [MONO / 32768, STEREO / 32768, STEREO / 32768, None, [0.5], np.zeros((3, 1))]
    for cell, wanted in zip(hub.load_dataset(tag)["x"].compute(), expected, strict=True):
        assert_array_equal(cell, wanted)
        assert cell is None or (cell.dtype, cell.shape) == (np.float32, np.shape(wanted))
    assert stored_files(ds)[:3] == [wav(MONO), wav(STEREO), b""]


def test_integer_samples_and_mixing_down():
    assert_array_equal(column(Audio(dtype="int16"), wav(STEREO), STEREO)["x"].compute(), [STEREO, STEREO])
    assert_allclose(column(Audio(mono=True), wav(STEREO))["x", 0].compute(), STEREO.mean(1) / 32768, atol=1e-7)


def test_a_wav_that_was_written_to_a_pipe():
    data = wav(MONO)
    assert_array_equal(column(Audio(dtype="int16"), data[:40] + b"\xff" * 4 + data[44:])["x", 0].compute(), MONO)


def test_files_are_resampled():
    found = column(Audio(16000), wav(tone(44100) * 32768, 44100))["x", 0].compute()
    assert len(found) == 16000
    assert_allclose(found[100:-100], tone(16000)[100:-100], atol=1e-3)


@pytest.mark.parametrize(("suffix", "codec"), [("flac", "flac"), ("mp3", "mp3"), ("ogg", "libopus"), ("m4a", "aac")])
def test_compressed_formats(tmp_path, suffix, codec):
    with av.open(str(path := tmp_path / f"a.{suffix}"), "w") as container:
        stream = container.add_stream(codec, 48000, layout="mono")
        frame = av.AudioFrame.from_ndarray(tone(48000).astype(np.float32)[None], "flt", "mono")
        frame.sample_rate, frame.pts = 48000, 0
        container.mux([*stream.encode(frame), *stream.encode()])
    assert np.abs(column(Audio(), path)["x", 0].compute()[:48000] - tone(48000)).mean() < 0.02


def test_a_loader_pads_and_masks_even_equal_lengths():
    ds = column(Audio(), wav(MONO[:3]), wav(MONO[:3]), wav(MONO[:1]), wav(MONO[:2]))
    assert [batch["x_mask"].tolist() for batch in ds.loader(2)] == [[[1, 1, 1]] * 2, [[1, 0], [1, 1]]]


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        (b"plain text", "not audio"),
        (saved(noise(4, 4), "GIF"), "no audio"),
        (wav(MONO)[:30], "cut short"),
        (wav(MONO)[:50_000], "cut short"),
        (MONO, "Scale them"),
        (np.zeros((2, 1000)), "Transpose"),
    ],
    ids=range(6),
)
def test_bad_values(value, problem):
    with pytest.raises(hub.SchemaError, match=f"column 'x', row 0: .*{problem}"):
        column(Audio(), value)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(ImportError, match=r"hub-datasets\[media\]"):
        column(Audio(), wav(MONO))
