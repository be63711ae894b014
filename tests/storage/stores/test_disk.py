"""File systems that lack hard links, or sync in their own way."""

import errno
import fcntl
import os
import shutil
import signal
import stat
import sys

import pytest

import hub
from hub.storage.stores import disk
from hub.storage.stores.local import LocalStore
from tests.storage.stores.test_store import race


def without_links(monkeypatch, code, on_disk):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "link", refuse)
    monkeypatch.setattr(disk, "is_on_disk", lambda path: on_disk)


def test_one_creator_wins_on_a_local_disk_without_links(tmp_path, monkeypatch):
    without_links(monkeypatch, errno.EPERM, on_disk=True)
    race(LocalStore(str(tmp_path)))


def test_a_lock_that_stays_held_fails_the_commit_and_loses_nothing(tmp_path, monkeypatch):
    without_links(monkeypatch, errno.EPERM, on_disk=True)
    monkeypatch.setattr(disk, "LOCK_SECONDS", 0.05)
    with hub.Dataset(tmp_path, schema={"n": int}) as ds:
        ds.commit()
        ds.append({"n": 1})
        with open(tmp_path / "log" / "lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with pytest.raises(hub.StorageError, match="holds log/lock"):
                ds.commit()
    assert list(hub.load_dataset(tmp_path)["n"]) == [1]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_file_system_without_a_device_is_no_disk():
    assert not disk.is_on_disk("/proc/self/status")


@pytest.mark.parametrize(("code", "on_disk"), [(errno.EPERM, False), (errno.ENOTSUP, False), (errno.ENOSYS, True)])
def test_a_mount_is_read_but_refused_at_the_first_write(tmp_path, monkeypatch, code, on_disk):
    with hub.Dataset(tmp_path / "old", schema={"n": int}) as ds:
        ds.append({"n": 1})
    (tmp_path / "rows.jsonl").write_text('{"n": 2}\n')
    before = sorted(tmp_path.rglob("*"))
    without_links(monkeypatch, code, on_disk)
    ds, new = hub.Dataset(tmp_path / "old"), tmp_path / "a" / "new"
    for write in (
        lambda: ds.append({"n": 2}),
        lambda: ds.copy(new),
        lambda: ds.store(new),
        lambda: hub.Dataset(new, schema={"n": int}),
        lambda: hub.Dataset(tmp_path / "old", schema={"n": int}, mode="w"),
        lambda: hub.ingest(tmp_path / "rows.jsonl", new),
        ds.delete,
    ):
        with pytest.raises(hub.HubError, match=r"no hard links.*s3://"):
            write()
    assert list(ds["n"]) == [1]
    assert sorted(tmp_path.rglob("*")) == before


def test_files_and_their_new_folders_are_synced(tmp_path, monkeypatch):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    LocalStore(str(tmp_path / "ds")).put({"a/b/c": b"x"})
    assert {(tmp_path / each).stat().st_ino for each in ("", "ds", "ds/a", "ds/a/b", "ds/a/b/c")} <= synced


@pytest.mark.parametrize("code", [errno.EINVAL, errno.ENOTSUP, errno.EIO])
@pytest.mark.parametrize("of_folder", [True, False])
def test_only_a_folder_may_be_unable_to_sync(tmp_path, monkeypatch, code, of_folder):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode) == of_folder:
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fsync)
    store = LocalStore(str(tmp_path))
    if of_folder and code != errno.EIO:
        assert store.create("log/entry", b"x")
    else:
        with pytest.raises(hub.StorageError, match=os.strerror(code)):
            store.create("log/entry", b"x")


@pytest.mark.parametrize("code", [None, errno.ENOTSUP, errno.EIO])
def test_macos_flushes_the_drive_before_and_after_files_get_their_names(tmp_path, monkeypatch, code):
    named = []

    def full_sync(descriptor, command):
        named.append((command, (tmp_path / "a" / "b").exists()))
        if code:
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", full_sync)
    store, objects = LocalStore(str(tmp_path)), {"a/b": b"x", "c/d": b"y"}
    if code == errno.EIO:
        with pytest.raises(hub.StorageError):
            store.put(objects)
    else:
        store.put(objects)
        assert named == [(51, False), (51, True)]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems may not send SIGBUS")
def test_a_file_cut_short_kills_only_a_process_that_has_it_mapped(tmp_path, run):
    with hub.Dataset(tmp_path / "ds", schema={"n": int}) as ds:
        ds.extend({"n": range(1 << 40, (1 << 40) + 100_000)})
    shutil.copytree(tmp_path / "ds", tmp_path / "copy")
    script = """
        import os, pathlib, resource, sys, hub

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for name, change in (("copy", os.unlink), ("ds", lambda path: os.truncate(path, 100))):
            ds = hub.load_dataset(pathlib.Path(sys.argv[1], name))
            ds["n", 0].compute()
            change(*pathlib.Path(ds.url).glob("pieces/*/values/c.0"))
            print(ds["n", -1].compute() - (1 << 40), flush=True)
    """
    done = run(script, tmp_path, check=False)
    assert (done.stdout, done.returncode) == ("99999\n", -signal.SIGBUS)
    with pytest.raises(hub.CorruptDataError, match="has 100 bytes"):
        hub.load_dataset(tmp_path / "ds")["n", -1].compute()
