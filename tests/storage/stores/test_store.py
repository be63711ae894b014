"""What every store does, in a folder, on a real S3 server and on the emulators of GCS and Azure."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from hub.storage.format.layout import PROBE
from hub.storage.stores.store import MissingObjectError, open_store


@pytest.fixture(params=["local", "s3", "gs", "az"])
def tag(request, tmp_path, new_bucket):
    return str(tmp_path / "ds") if request.param == "local" else new_bucket(request.param) + "/ds"


@pytest.fixture
def store(tag):
    return open_store(tag)


def test_ranges_clip_as_slices_do(store):
    data = bytes(range(10))
    store.put({"a/b": data, "empty": b""})
    for start, stop in [(0, None), (3, None), (2, 5), (4, 4), (8, 99), (10, 12), (50, 60), (0, 1 << 40)]:
        assert store.get("a/b", start, stop) == data[start:stop]
        assert store.get("empty", start, stop) == b""
    for key in ("absent", "a", "a/b/c"):
        with pytest.raises(MissingObjectError):
            store.get(key)


def test_listing_is_sorted_paged_and_stays_inside(store, tag):
    keys = [f"log/{number:02}" for number in range(7)]
    store.put(dict.fromkeys([*reversed(keys), "logs/x"], b"abc"))
    open_store(f"{tag}2").put({"log/other": b""})
    store.delete([PROBE])
    assert [(each.key, each.size) for each in store.list("log/", page=3)] == [(key, 3) for key in keys]
    assert {"log", "logs"} <= set(store.folders()) <= {"log", "logs", "tmp"}
    assert list(store.list("nothing/")) == []
    store.delete([*keys[1:], "absent"])
    assert [each.key for each in store.list()] == [keys[0], "logs/x"]


def race(store):
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda number: store.create("log/entry", b"%d" % number), range(8)))
    assert won.count(True) == 1
    assert store.get("log/entry") == b"%d" % won.index(True)


def test_one_of_many_creators_wins(store):
    race(store)
