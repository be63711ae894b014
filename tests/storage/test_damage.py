"""Damaged data and metadata raise CorruptDataError. They never read as something else."""

import json
import random

import numpy as np
import pytest

import hub
from hub.locations import resolve
from hub.schema import Tensor, Text
from hub.storage.commits import documents, transaction
from hub.storage.format import piece
from hub.storage.format.layout import entry_key
from tests.plain import letters, plain

TEXTS = [f"row {row} " * (row % 4) for row in range(40)]


@pytest.fixture
def store(tag, monkeypatch):
    monkeypatch.setattr(piece, "CHUNK_BYTES", 128)
    with hub.Dataset(tag, schema={"text": Text(), "n": int}, tokenizer=letters) as ds:
        ds.extend({"text": TEXTS, "n": range(40)})
    return resolve(tag)


def read_all(tag):
    ds = hub.load_dataset(tag)
    return plain([ds.compute(), ds.text().compute()])


def test_any_flipped_byte_or_lost_object_is_caught(store, tag, monkeypatch):
    monkeypatch.setattr(transaction, "MAX_ENTRY_EDITS", 0)
    hub.Dataset(tag).attrs["has"] = "a checkpoint"
    monkeypatch.setenv("HUB_CACHE_SIZE", "0")
    rng, expected = random.Random(0), read_all(tag)
    for key in [each.key for each in store.list() if each.size and each.key != entry_key(1)]:
        data = store.get(key)
        at = rng.randrange(len(data) // 2, len(data) - 2)
        for damaged in (data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :], data[:at], None):
            if damaged is None and key.startswith("log/"):
                continue
            store.delete([key]) if damaged is None else store.put({key: damaged})
            if key.endswith("zarr.json"):
                assert read_all(tag) == expected
            else:
                with pytest.raises(hub.CorruptDataError):
                    read_all(tag)
            if key.startswith("pieces/"):
                assert [damage.key for damage in hub.load_dataset(tag).verify()] == [key]
        store.put({key: data})
    assert hub.load_dataset(tag).verify() == []


def test_verify_names_the_rows_that_cannot_be_read(store, tag):
    with hub.Dataset(tag) as ds:
        del ds[:3]
    [key] = [each.key for each in store.list("pieces/") if each.key.endswith("values/c.0") and each.size > 500]
    data = bytearray(store.get(key))
    data[len(data) // 2] ^= 1
    store.put({key: bytes(data)})
    ds = hub.load_dataset(tag)
    unreadable = []
    for row in range(len(ds)):
        try:
            assert plain(ds["text", row].compute()) == letters(TEXTS[row + 3])
        except hub.CorruptDataError as error:
            assert f"column 'text', row {row}" in str(error)
            unreadable.append(row)
    [damage] = ds.verify()
    assert 0 < len(unreadable) < 12
    assert (damage.column, [row for rows in damage.rows for row in rows]) == ("text", unreadable)


def test_a_newer_format_asks_for_an_upgrade(store, tag):
    store.put({entry_key(2): b'{"format": 3, "something": "new"}'})
    with pytest.raises(hub.CorruptDataError, match=r"format version 3.*Upgrade"):
        hub.load_dataset(tag)
    assert len(hub.load_dataset(tag, version=1)) == 40


FUZZ = """
import json, random, resource, sys
from pathlib import Path
import hub
from hub.storage.commits import documents

ODD = [None, True, -1, 0, 1, 3, 2**31, 2**40, 2**63, 10**30, 0.5, "", "..", "../../etc/passwd", "a" * 32, "object",
       "uint64", "Json", [], {}, [[]], [10**12], [None, None], [2**20, 2**20], {"type": "Text"}]

def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])

folder, rng, refused = Path(sys.argv[1]), random.Random(0), 0
paths = [*folder.glob("checkpoints/*"), min(folder.glob("log/*.json"))]
hub.load_dataset(folder).text().compute()
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
for case in range(int(sys.argv[2])):
    path = rng.choice(paths)
    original = path.read_bytes()
    body = json.loads(original)["body"]
    holder, key = rng.choice(list(places(body)))
    if rng.random() < 0.15:
        del holder[key]
    else:
        holder[key] = rng.choice(ODD)
    # With a checksum that fits, as someone hostile would write it.
    path.write_bytes(documents.encode(body) if case % 20 else original[: rng.randrange(len(original))])
    try:
        ds = hub.load_dataset(folder)
        ds[:50].compute(), ds[:50].text().compute(), ds[:50].lengths("text"), list(ds[:50].shuffle())
        ds[3].compute(), ds.log(), ds.verify()
    except hub.HubError:
        refused += 1
    except BaseException:
        print(key, holder, file=sys.stderr)
        raise
    path.write_bytes(original)
print(refused)
"""


def test_fuzzed_metadata_gets_hubs_own_errors_under_a_memory_cap(run, tmp_path, monkeypatch):
    monkeypatch.setattr(transaction, "MAX_ENTRY_EDITS", 7)  # so that there is a checkpoint, and edits after it
    schema = {"text": Text(), "n": int, "grid": Tensor((None, None), "int8"), "pair": Tensor((2,))}
    with hub.Dataset(tmp_path / "ds", schema=schema, tokenizer=letters) as ds:
        for start in (0, 5):
            rows = range(start, start + 5)
            ds.extend([{"text": TEXTS[n], "n": n or None, "grid": np.eye(n), "pair": [n, n]} for n in rows])
            ds.commit()
        del ds[7]
    assert int(run(FUZZ, tmp_path / "ds", 2500).stdout) > 1000


@pytest.mark.parametrize("depth", [100_000])
def test_deep_nesting_is_refused(store, tag, depth):
    body = json.dumps(json.loads(store.get(entry_key(1)))["body"]).encode()
    deep = b'"edits": [{"edit": "setattr", "key": "k", "value": %b}, ' % (b"[" * depth + b"]" * depth)
    store.put({entry_key(1): documents.encode(documents.msgspec.Raw(body.replace(b'"edits": [', deep)))})
    with pytest.raises(hub.CorruptDataError):
        hub.load_dataset(tag)
