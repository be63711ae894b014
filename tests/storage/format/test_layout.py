"""Litter from other programs changes nothing."""

from datetime import timedelta
from posixpath import split, splitext

import pytest

import hub
from hub.locations import resolve


def litter(store):
    found = {".Trashes/501/old", "lost+found/#12"}
    for key in [each.key for each in store.list()]:
        folder, name = split(key)
        stem, suffix = splitext(name)
        copies = (" 2", " (conflicted copy)", ".sync-conflict-20260102-030405-ABCDEFG", "-LAPTOP")
        names = [f"._{name}", ".DS_Store", ".nfs000000000a1b00000001", f"@eaDir/{name}"]
        if folder == "log" or name == "c.0":
            found.update(f"{folder}/{each}" for each in (*names, *(stem + copy + suffix for copy in copies)))
    store.put(dict.fromkeys(found, b"\0\5\26\7"))
    return found


def test_litter_changes_nothing(tag, tmp_path):
    with hub.Dataset(tag, schema={"n": int}) as ds:
        ds.extend({"n": [0, 1]})
        for value in range(9):
            ds["n", 0] = value
            ds.commit()
    store, root = resolve(tag), tag.rpartition("/")[0]
    left = litter(store)
    ds.copy(f"{root}/.stversions/ds")

    ds = hub.Dataset(tag)
    assert hub.list_datasets(root) == ["ds"]
    assert list(ds["n"]) == [8, 1]
    ds.append({"n": 2})
    ds.commit()
    assert list(ds.copy(tmp_path / "copy")["n"]) == [8, 1, 2]
    assert not [key for key in left if (tmp_path / "copy" / key).exists()]
    assert ds.vacuum(timedelta(0)).objects > 0
    assert ds.verify() == []
    ds.delete()
    assert "ds" not in hub.list_datasets(root)
    assert all(store.get(key) == b"\0\5\26\7" for key in left)
    with hub.Dataset(tag, schema={"s": str}, mode="x") as ds:
        ds.append({"s": "new"})
    assert list(hub.load_dataset(tag)["s"]) == ["new"]


@pytest.mark.parametrize(
    "key", ["notes.txt", ".git/HEAD", ".env", "log/train.txt", "log/locked", "tmp/a", "my.DS_Store"]
)
def test_a_users_own_file_is_no_litter(tmp_path, key):
    resolve(tmp_path).put({key: b"mine"})
    with pytest.raises(hub.DatasetExistsError, match="leaves it alone"):
        hub.Dataset(tmp_path, schema={"n": int})
