"""What format version 1 stored opens, whole, in this release. These expectations never change."""

import datetime
import shutil
from pathlib import Path

import pytest

import hub
from tests.plain import plain

FOLDER = Path(__file__).parent / "v1"
CHAT = [{"role": "user", "content": "one"}, {"role": "assistant", "content": "two"}]
PICTURE = [[[0, 1, 2], [3, 4, 5], [6, 7, 8]], [[9, 10, 11], [12, 13, 14], [15, 16, 17]]]
FRAMES = [[[[shade] * 3] * 2] * 2 for shade in (0, 100, 200)]
FIRST = {
    "number": [-7, 7, None, 0],
    "when": [datetime.datetime(2020, 2, 29, 12), datetime.datetime(1960, 1, 1), None, datetime.datetime(1970, 1, 1)],
    "pair": [[0.5, -1], [2, 4], None, [0, 0]],
    "ragged": [[True], [False, True], None, []],
    "grid": [[[2**64 - 1]], [[1, 2], [3, 4]], None, []],
    "label": [1, 0, None, 0],
    "text": [[4, 5, 0, 1], [6, 6], None, []],
    "ids": [[5], [6, 4], None, []],
    "meta/plain": ["日本語", "", None, ""],
    "chat": [[2, 4, 1, 3, 5, 1], [2, 4, 1], None, []],
    "json": [{"a": [1, None]}, "x", None, None],
    "bytes": [b"\0\xff", b"", None, b""],
    "image": [PICTURE, PICTURE[:1], None, []],
    "audio": [[0, 0.5, -0.5], [0.25], None, []],
    "video": [FRAMES, FRAMES[:1], None, []],
}
LATEST = {("blob" if name == "bytes" else name): [rows[0], None, rows[3], rows[3]] for name, rows in FIRST.items()} | {
    "number": [-8, None, 0, 9],
    "text": [[4, 5, 0, 1], None, [], [6, 5] * 20_000],
}


@pytest.mark.parametrize(
    ("version", "expected"), [("first", FIRST), (3, FIRST), (5, LATEST), (6, FIRST), (None, LATEST)]
)
def test_every_version_reads_whole(version, expected):
    ds = hub.load_dataset(FOLDER, version)
    assert plain(ds.compute()) == expected
    assert ds.attrs == ({"note": {"version": 2}} if expected is FIRST else {})
    assert ds.verify() == []


def test_text_masks_and_history():
    ds = hub.load_dataset(FOLDER, "first")
    assert ds[["text", "ids", "chat", "label"]][:2].text("text", "ids", "chat", "label").compute() == {
        "text": ["one  two é <end>", "three three"],
        "ids": ["two", "three one"],
        "chat": [CHAT, CHAT[:1]],
        "label": ["yes", "no"],
    }
    assert plain(ds[:1].model_inputs("chat")["labels", 0].compute()) == [-100, -100, -100, -100, 5, 1]
    assert plain(ds[:2].pack(7, "text")["input_ids"].compute()) == [[4, 5, 0, 1, 6, 6, 1]]
    assert plain(ds["video", 0, 1:].compute()) == FRAMES[1:]
    assert ds.describe()["number"]["unwritten"] == 1
    latest = hub.load_dataset(FOLDER)
    assert latest["text", -1].text().compute() == "three two " * 20_000
    assert [(each.version, each.names) for each in latest.log() if each.names or each.vacuumed] == [
        (2, ["first"]),
        (1, []),
    ]


def test_it_can_be_written_to(tmp_path):
    ds = hub.Dataset(shutil.copytree(FOLDER, tmp_path / "ds"))
    assert hub.Dataset(ds.url, tokenizer=ds.tokenizer).version == 7
    ds.append({"text": "two one", "chat": CHAT})
    ds.compact()
    ds.vacuum(datetime.timedelta(0))
    assert plain(ds[["text", "chat"]][-1].compute()) == {"text": [5, 4], "chat": FIRST["chat"][0]}
    assert plain(hub.load_dataset(ds.url)[:4].compute()) == LATEST
