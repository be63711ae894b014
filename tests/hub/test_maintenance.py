import os
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

import hub
from hub.locations import resolve
from hub.storage.commits import transaction
from hub.storage.stores import local, s3
from tests.plain import plain

NOW = timedelta(0)


def numbers(ds):
    return plain(ds["n"].compute())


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
    with pytest.raises(hub.SchemaError, match="row 10 was never written"):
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


def test_vacuum_goes_by_when_a_version_was_replaced(monkeypatch):
    ds = hub.Dataset("ds", shape=(1,), schema={"n": int})
    for value, days_ago in enumerate([30, 8, 6, 2], 1):
        then = datetime.now(UTC) - timedelta(days=days_ago)
        with monkeypatch.context() as patch:
            patch.setattr(transaction, "datetime", SimpleNamespace(now=lambda _, then=then: then))
            ds["n", 0] = value
            ds.commit()

    def gone():
        return [each.version for each in ds.log() if each.vacuumed]

    assert (ds.vacuum().versions, gone(), numbers(hub.load_dataset("ds", 2))) == (1, [1], [2])
    assert (ds.vacuum(timedelta(days=3)).versions, gone(), numbers(hub.load_dataset("ds", 3))) == (1, [2, 1], [3])


def test_what_w_replaced_stays_until_vacuum(three, tag):
    with hub.Dataset(tag, "w", schema={"s": str}) as ds:
        ds.append({"s": "new"})
    assert numbers(hub.load_dataset(tag, 3)) == [3]
    hub.Dataset(tag).vacuum(NOW)
    with pytest.raises(hub.DatasetNotFoundError, match="vacuum"):
        hub.load_dataset(tag, 3)
    assert hub.load_dataset(tag).compute() == {"s": ["new"]}
