"""Text, bytes, pictures, recordings and WebDataset."""

import io
import wave

import numpy as np
import PIL.Image
import pytest

import hub
from hub.schema import ClassLabel, Image
from tests.hub.ingesting.helpers import picture, pixels, rows_of, tarred, write, zipped

TEXT = "one\r\ntwo \u2028 é\r\n\r\n \r\nthree"


def test_text_by_line_paragraph_or_file(tmp_path, ingest):
    path = write(tmp_path / "in/pos/a.txt", "\ufeff" + TEXT)
    assert rows_of(ingest(path)["text"]) == ["one", "two \u2028 é", "three"]
    assert rows_of(ingest(path, per="paragraph")["text"]) == ["one\ntwo \u2028 é", "three"]
    assert rows_of(ingest(tmp_path / "in").text("label")) == [{"text": TEXT, "label": "pos", "path": "pos/a.txt"}]


@pytest.mark.parametrize("per", ["line", "file"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_text_in_another_encoding(tmp_path, ingest, encoding, per):
    path = write(tmp_path / "a.txt", "café".encode(encoding))
    with pytest.raises(hub.InputError, match=r"a\.txt.*encoding="):
        ingest(path, per=per)
    assert rows_of(ingest(path, per=per, encoding=encoding)["text"]) == ["café"]


def test_any_file_as_bytes(tmp_path, ingest):
    files = {"a.bin": b"\0\xff", "b.csv": b"", "c": b"no suffix"}
    for name, data in files.items():
        write(tmp_path / "in" / name, data)
    assert rows_of(ingest(tmp_path / "in", format="bytes")) == [
        {"bytes": data, "path": name} for name, data in files.items()
    ]


def test_pictures_by_subfolder(tmp_path, ingest):
    files = {"cat/2.JPG": picture(pixels(0), "JPEG"), "dog/1.png": picture(pixels(1))}
    for name, data in files.items():
        write(tmp_path / "in" / name, data)
    archive = write(tmp_path / "a.zip", zipped({f"pets/{name}": data for name, data in files.items()}))
    expected = [
        {"image": np.array(PIL.Image.open(io.BytesIO(data))).tolist(), "label": n}
        for n, data in enumerate(files.values())
    ]
    for source in (tmp_path / "in", archive, f"{tmp_path}/in/*/*"):
        ds = ingest(source)
        assert ds.schema == {"image": Image(), "label": ClassLabel(["cat", "dog"])} and rows_of(ds) == expected
    assert rows_of(ingest(tmp_path / "in", columns=["path"])["path"]) == list(files)
    assert len(hub.ingest(tmp_path / "in", ds.url, mode="a")) == 4


def test_every_frame_is_a_row(tmp_path, ingest):
    pages = [pixels(0), pixels(1, 3, 4), pixels(2, 9, 2), pixels(3)]
    write(tmp_path / "in/a.tif", picture(pages[0], "TIFF", pages[1:3]))
    write(tmp_path / "in/b.png", picture(pages[3]))
    assert rows_of(ingest(tmp_path / "in")) == [
        {"image": page.tolist(), "frame": n % 3} for n, page in enumerate(pages)
    ]


def test_a_cut_jpeg_is_named_or_skipped(tmp_path, ingest):
    whole = picture(pixels(0, 64, 64), "JPEG")
    for name, data in {"a.jpg": whole, "b.jpg": whole[:-600], "c.png": b"", "d.jpg": whole}.items():
        write(tmp_path / "in" / name, data)
    with pytest.raises(hub.HubError, match=r"b\.jpg.*cut short"):
        ingest(f"{tmp_path}/in/*.jpg")
    with pytest.warns(UserWarning):
        ds = ingest(tmp_path / "in", on_error="skip")
    assert len(ds) == 2 and {each["place"][-5:] for each in ds.attrs["skipped"]["first"]} == {"b.jpg", "c.png"}


def test_recordings(tmp_path, ingest, monkeypatch):
    monkeypatch.setattr("hub.ingesting.readers.one_row.BLOCK_BYTES", 100)  # so that they go by their paths
    samples = np.arange(-400, 400, dtype="<i2") * 64
    with wave.open(file := io.BytesIO(), "wb") as recording:
        recording.setparams((1, 2, 8000, 0, "NONE", ""))
        recording.writeframes(samples.tobytes())
    for source in (
        write(tmp_path / "a.wav", file.getvalue()),
        write(tmp_path / "a.zip", zipped({"a.wav": file.getvalue()})),
    ):
        assert np.array_equal(ingest(source)["audio", 0].compute(), samples / 32768)


def test_webdataset(tmp_path, ingest):
    members = {}
    for n in range(2):
        members |= {
            f"x/{n}.png": picture(pixels(n)),
            f"x/{n}.cls": b"%d" % n,
            f"x/{n}.json": b'{"a": 1}',
            f"x/{n}.en.txt": b"hi",
        }
    assert rows_of(ingest(write(tmp_path / "a.tar", tarred(members)))) == [
        {"key": f"x/{n}", "png": pixels(n).tolist(), "cls": n, "en.txt": "hi", "json/a": 1} for n in range(2)
    ]
