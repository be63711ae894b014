import os
import time
from datetime import timedelta

import pytest

import hub
from hub.storage import local, s3
from hub.tags import resolve
from tests.plain import plain

NOW = timedelta(0)


def numbers(ds):
    return plain(ds["n"].compute())


@pytest.fixture
def three(tag):
    """A dataset whose versions 1 to 3 hold [1], [2] and [3]."""
    ds = hub.Dataset(tag, shape=(1,), schema={"n": int})
    for value in (1, 2, 3):
        ds["n", 0] = ds.attrs["value"] = value
        assert ds.commit(f"set {value}") == value
    return ds


def test_versions_open_by_number_and_name(three, tag):
    assert [(each.version, each.message) for each in three.log()] == [(3, "set 3"), (2, "set 2"), (1, "set 1")]
    assert three.name_version("best") == three.name_version("best") == 3
    assert three.restore(1) == 5
    assert (numbers(three), three.attrs["value"]) == ([1], 1)
    assert numbers(hub.load_dataset(tag, "best")) == [3]
    assert dict(hub.Dataset(tag, version=2).attrs) == {"value": 2}
    with pytest.raises(hub.ConflictError, match="already names version 3"):
        three.name_version("best")
    for missing in (0, 9, "worst"):
        with pytest.raises(hub.DatasetNotFoundError, match="It has 1 to 5, and the names 'best'"):
            hub.load_dataset(tag, missing)


def test_a_handle_keeps_its_version_until_it_refreshes(three, tag):
    reader = hub.load_dataset(tag)
    view = reader[:1]
    three.append({"n": 4})
    three.commit()
    assert numbers(reader) == [3]
    reader.refresh()
    assert (numbers(reader), numbers(view)) == ([3, 4], [3])
    del three[0]
    three.commit()
    reader.refresh()
    with pytest.raises(hub.StaleViewError):
        view.compute()


def test_vacuum_keeps_the_latest_the_named_and_the_recent(three, tag):
    three.name_version("kept")
    three["n", 0] = 4
    assert three.vacuum().objects == 0
    assert numbers(hub.load_dataset(tag, 1)) == [1]
    planned = three.vacuum(NOW, dry_run=True)
    assert planned.objects > 0
    assert numbers(hub.load_dataset(tag, 1)) == [1]
    assert three.vacuum(NOW) == planned
    assert [numbers(hub.load_dataset(tag, each)) for each in ("kept", 3, 5, None)] == [[3], [3], [4], [4]]
    assert len(resolve(tag).folders("pieces/")) == 2
    with pytest.raises(hub.DatasetNotFoundError, match="vacuum"):
        three.restore(2)


def test_vacuum_leaves_uncommitted_pieces_for_a_week(tmp_path, tiny):
    ds = hub.Dataset(tmp_path, schema={"n": int})
    ds.commit()
    writer = hub.Dataset(tmp_path)
    writer.extend({"n": range(9)})
    assert ds.vacuum(NOW).objects == 0
    for path in tmp_path.glob("pieces/**/*"):
        os.utime(path, (time.time() - 8 * 86400,) * 2)
    assert ds.vacuum(NOW).objects == 3
    with pytest.raises(hub.ConflictError, match="vacuum"):
        writer.commit()
    writer.discard()
    assert len(hub.load_dataset(tmp_path)) == 0


def test_compact_joins_pieces_and_frees_deleted_rows(tag):
    ds = hub.Dataset(tag, schema={"n": int})
    for start in range(0, 5000, 1000):
        ds.extend({"n": range(start, start + 1000)})
        ds.commit()
    del ds[10:]
    ds.resize(12)
    ds.append({"n": 7})
    view = ds[8:]
    version = ds.compact()
    assert ds.compact() == version
    ds.vacuum(NOW)
    assert numbers(view) == [8, 9, 0, 0, 7]
    assert sum(each.size for each in resolve(tag).list("pieces/") if "/c." in each.key) < 300
    with pytest.warns(match="row 10 is unwritten"):
        ds.loader(1)


def test_copy_keeps_history_and_resumes(three, tmp_path, bucket, monkeypatch):
    three.name_version("best")
    target = f"{bucket}/copy" if not three.url.startswith("s3") else str(tmp_path / "copy")
    kind = s3.S3Store if target.startswith("s3") else local.LocalStore
    with monkeypatch.context() as patch:
        patch.setattr(kind, "create", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            three.copy(target)
    with monkeypatch.context() as patch:
        patch.setattr(kind, "put", lambda *_: pytest.fail("copied an object again"))
        copy = three.copy(target)
    assert copy.log() == three.log()
    assert [numbers(hub.load_dataset(target, each)) for each in (1, 2, "best")] == [[1], [2], [3]]
    three.append({"n": 4})
    assert numbers(three.copy(target)) == [3, 4]
    copy.append({"n": 5})
    with pytest.raises(hub.DatasetExistsError):
        three.copy(target)


def test_delete_takes_only_its_own(three, tag):
    neighbour = hub.Dataset(f"{tag}2", shape=(1,), schema={"n": int})
    neighbour.close()
    resolve(tag).put({"notes.txt": b"mine", "log/mine.txt": b"mine"})
    three.delete()
    assert [each.key for each in resolve(tag).list()] == ["log/mine.txt", "notes.txt"]
    assert len(hub.load_dataset(f"{tag}2")) == 1
    with pytest.raises(hub.DatasetNotFoundError):
        hub.load_dataset(tag)


def test_a_deleted_dataset_leaves_no_folder(tmp_path, bert):
    hub.Dataset(tmp_path / "ds", shape=(1,), schema={"text": str}, tokenizer=bert).append({"text": "x"})
    hub.Dataset(tmp_path / "ds").delete()
    assert list(tmp_path.iterdir()) == []


def test_attrs_hold_only_json():
    ds = hub.Dataset("ds", schema={"n": int})
    for bad in ({1: 2}, float("nan"), object(), b"x"):
        with pytest.raises(hub.SchemaError, match="attrs"):
            ds.attrs["key"] = bad
    ds.attrs.update(big=2**70, gone=1)
    del ds.attrs["gone"]
    assert hub.load_dataset("ds").attrs == {"big": 2**70}
