"""Shuffled text whose window does not fit in memory."""

from contextlib import suppress

import numpy as np
import pytest

import hub
from hub.storage.read import array as arrays
from hub.storage.read.memory import Budget
from hub.storage.read.shard import Shard

CHUNK = 1 << 16
VIEWS = {
    "plain": lambda ds: ds,
    "shuffled": lambda ds: ds.shuffle(1),
    "repeats": lambda ds: ds[np.arange(8000) // 2],
    "function": lambda ds: ds.map(lambda row: row),
}


@pytest.fixture
def texts(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "BUDGET", Budget(1 << 20))
    rng = np.random.default_rng(0)
    texts = [f"{row} é" * int(size) for row, size in enumerate(rng.integers(0, 200, 4000))]
    texts[7] = "across chunks " * 12_000
    with hub.Dataset(tmp_path / "ds", schema={"n": int, "text": str}) as ds:
        for start in range(0, 4000, 1500):
            ds.extend({"n": np.arange(4000)[start : start + 1500], "text": texts[start : start + 1500]})
            ds.commit()
        for row in rng.integers(4000, size=20).tolist():
            ds["text", row] = texts[row] = f"edited {row}"
    return texts


@pytest.mark.parametrize("name", VIEWS)
def test_rows_are_right_and_chunks_are_seldom_decoded(name, texts, tmp_path, monkeypatch):
    decoded, decode = [], Shard._decode
    monkeypatch.setattr(Shard, "_decode", lambda *args: decoded.append(len(args[-1])) or decode(*args))
    monkeypatch.setattr("hub.training.feeder.READ_BYTES", 1 << 14)
    view = VIEWS[name](hub.load_dataset(tmp_path / "ds"))
    rows = [pair for batch in view.loader(8, shuffle=True) for pair in zip(batch["n"].tolist(), batch["text"])]
    assert sum(decoded) < len(rows) * CHUNK / 10
    assert sorted(rows) == sorted((n, texts[n]) for n in view["n"].compute().tolist())


def test_damage_fails_only_the_rows_that_it_is_in(texts, tmp_path):
    path = max((each for each in (tmp_path / "ds").rglob("*") if each.is_file()), key=lambda each: each.stat().st_size)
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    ds, sound = hub.load_dataset(tmp_path / "ds"), []
    for row in range(len(ds)):
        with suppress(hub.CorruptDataError):
            ds[row].compute()
            sound.append(row)
    assert len(sound) < len(ds)
    found = [text for batch in ds[sound].loader(8, shuffle=True) for text in batch["text"]]
    assert sorted(found) == sorted(texts[row] for row in sound)
    with pytest.raises(hub.CorruptDataError, match="column"):
        list(ds.loader(8, shuffle=True))
