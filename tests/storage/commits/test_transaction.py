"""Faults and crashes in the middle of a write."""

import errno
import itertools
import os
import random
import shutil
import subprocess
import sys
import threading
import time
from datetime import timedelta

import pytest

import hub
from hub.locations import resolve
from hub.storage.commits import transaction
from hub.storage.stores import local, s3
from hub.storage.table.table import Grow, Put, Spans
from tests.plain import plain

KILLS = int(os.environ.get("HUB_TEST_KILLS", "6"))


class Faults:
    """Fails the nth store operation, before it acts or after."""

    def __init__(self, monkeypatch):
        self.arm(None, False)
        self.lock = threading.Lock()
        for kind in (local.LocalStore, s3.S3Store):
            for name in ("get", "put", "create", "list", "delete"):
                monkeypatch.setattr(kind, name, self.wrap(getattr(kind, name)))

    def arm(self, left, after):
        self.left, self.after, self.fired = left, after, False

    def wrap(self, real):
        def faulty(*arguments, **options):
            with self.lock:
                failing = self.left == 0
                self.left = self.left and self.left - 1 if not failing else None
            if failing:
                self.fired = True
                if self.after:
                    real(*arguments, **options)
                raise hub.StorageError("injected")
            return real(*arguments, **options)

        return faulty


def commit(ds):
    ds.commit()


OPERATIONS = {"commit": commit, "compact": lambda ds: ds.compact(), "vacuum": lambda ds: ds.vacuum(timedelta(0))}


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("name", OPERATIONS)
def test_a_fault_at_any_operation_loses_nothing(tag, tmp_path, monkeypatch, name, after):
    monkeypatch.setattr(transaction, "MAX_ENTRY_EDITS", 2)
    with hub.Dataset(tmp_path / "original", schema={"n": int}) as original:
        original.extend({"n": [0, 0]})
        original.commit()
        original["n", 1] = 1
    faults = Faults(monkeypatch)
    for nth in itertools.count():
        ds = original.copy(f"{tag}{nth}")
        rival = hub.Dataset(ds.url)
        rival.append({"n": 2})
        rival.commit()
        ds.append({"n": 3})
        faults.arm(nth, after)
        try:
            OPERATIONS[name](ds)
        except hub.StorageError:
            assert faults.fired
        fired = faults.fired
        faults.arm(None, False)
        rival.refresh()
        assert plain(rival["n"].compute()) in ([0, 1, 2], [0, 1, 2, 3])
        ds.append({"n": 4})
        OPERATIONS[name](ds)
        rival.refresh()
        assert plain(rival["n"].compute()) == [0, 1, 2, 3, 4]
        assert rival.verify() == []
        if not fired:
            break
    assert nth > 5


BRANCH_OPERATIONS = {
    "branch": lambda ds: "new" in ds.branches() or ds.branch("new"),
    "merge": lambda ds: ds.merge("other"),
    "drop": lambda ds: "spare" not in ds.branches() or ds.drop_branch("spare"),
    "vacuum": lambda ds: ds.vacuum(timedelta(0)),
}


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("name", BRANCH_OPERATIONS)
def test_a_fault_at_any_operation_on_branches_loses_nothing(tmp_path, monkeypatch, name, after):
    def numbers(branch):
        return plain(hub.load_dataset(ds.url, branch=branch)["n"].compute())

    with hub.ingest({"n": [0, 1]}, tmp_path / "original") as original:
        original.attrs["gone"] = 1
        original.branch("spare")
        with original.branch("other") as other:
            other["n", 0] = 10
            other.append({"n": 2})
        del original[1], original.attrs["gone"]
    faults = Faults(monkeypatch)
    for nth in itertools.count():
        ds = hub.Dataset(shutil.copytree(original.url, tmp_path / str(nth)))
        faults.arm(nth, after)
        try:
            BRANCH_OPERATIONS[name](ds)
        except hub.StorageError:
            assert faults.fired
        fired = faults.fired
        faults.arm(None, False)
        assert numbers("main") in ([0], [10, 2]) and numbers("other") == [10, 1, 2]
        BRANCH_OPERATIONS[name](ds)
        ds.merge("other")
        assert numbers("main") == [10, 2] and ds.verify() == []
        assert ds.branches() == ["main", *["spare"] * (name != "drop"), "other", *["new"] * (name == "branch")]
        if not fired:
            break
    assert nth > 5


def test_ctrl_c_after_the_entry_was_written_lands_it_once(tmp_path, monkeypatch):
    ds = hub.Dataset(tmp_path, schema={"n": int})
    create = local.LocalStore.create

    def interrupted(*arguments):
        create(*arguments)
        raise KeyboardInterrupt

    for finish in (ds.commit, ds.discard, ds.refresh):
        ds.append({"n": 1})
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(local.LocalStore, "create", interrupted)
            ds.commit()
        finish()
    assert (len(ds), ds.commit(), len(hub.load_dataset(tmp_path))) == (3, 3, 3)


def test_a_full_disk_raises_and_the_commit_succeeds_once_there_is_room(tmp_path, tiny, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    ds = hub.Dataset(tmp_path, schema={"n": int})
    accepted = []
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        for value in range(60):
            try:
                ds.append({"n": value})
                accepted.append(value)
            except hub.StorageError:
                pass
        with pytest.raises(OSError, match="No space left") as raised:
            ds.commit()
    assert raised.value.errno == errno.ENOSPC
    assert 9 < len(accepted) < 60
    assert plain(ds["n"].compute()) == accepted
    ds.commit()
    assert plain(hub.load_dataset(tmp_path)["n"].compute()) == accepted
    assert list((tmp_path / "tmp").iterdir()) == []


def killed(script, tag, rng):
    """The last row count that the script printed before it was killed."""
    with subprocess.Popen([sys.executable, "-c", script, tag], stdout=subprocess.PIPE, text=True) as writer:
        first = writer.stdout.readline()
        time.sleep(rng.uniform(0, 0.2))
        writer.kill()
        return int([first, *writer.stdout.read().split("\n")[:-1]][-1])


WRITER = """
import datetime, sys, hub
ds = hub.Dataset(sys.argv[1], schema={"n": int, "s": str})
while True:
    ds.extend([{"n": row, "s": "x" * (row % 50)} for row in range(len(ds), len(ds) + 3)])
    ds.commit()
    print(len(ds), flush=True)
    if ds.version % 5 == 0:
        ds.compact()
    if ds.version % 7 == 0:
        ds.vacuum(datetime.timedelta(0))
"""


@pytest.mark.timeout(60 + 10 * KILLS)
def test_a_killed_writer_leaves_every_acknowledged_commit(tag):
    rng = random.Random(0)
    for _ in range(KILLS):
        acknowledged = killed(WRITER, tag, rng)
        ds = hub.load_dataset(tag)
        assert len(ds) in (acknowledged, acknowledged + 3)
        assert plain(list(ds)) == [{"n": row, "s": "x" * (row % 50)} for row in range(len(ds))]
    assert ds.verify() == []


MERGER = """
import datetime, sys, hub
ds = hub.Dataset(sys.argv[1], schema={"n": int})
for name in ds.branches()[1:]:
    ds.drop_branch(name)
while True:
    with ds.branch("work") as work:
        work.extend({"n": range(len(ds), len(ds) + 3)})
        work["n", 0] = 0
    ds.merge("work")
    print(len(ds), flush=True)
    ds.vacuum(datetime.timedelta(0))
    ds.drop_branch("work")
"""


@pytest.mark.timeout(60 + 10 * KILLS)
def test_a_killed_writer_leaves_every_acknowledged_merge(tmp_path):
    rng = random.Random(0)
    for _ in range(KILLS):
        acknowledged = killed(MERGER, tmp_path, rng)
        ds = hub.load_dataset(tmp_path)
        assert len(ds) in (acknowledged, acknowledged + 3)
        assert plain(ds["n"].compute()) == list(range(len(ds))) and ds.verify() == []


def test_small_commits_keep_the_table_and_the_entries_small(tmp_path):
    ds = hub.Dataset(tmp_path, schema={"n": int})
    for value in range(400):
        ds.append({"n": value})
        ds.commit()
    assert len(ds._handle.snapshot.table.pieces()) < 33
    assert max(each.size for each in resolve(tmp_path).list("log/")) < 34_000
    shutil.rmtree(tmp_path / "tmp")
    assert plain(hub.load_dataset(tmp_path)["n"].compute()) == list(range(400))


def test_scattered_writes_are_rewritten_at_the_commit(tmp_path):
    ds = hub.Dataset(tmp_path, shape=(20_000,), schema={"s": str})
    rows = random.Random(0).sample(range(20_000), 9_000)
    for row in rows:
        ds["s", row] = str(row)
    ds.commit()
    [column] = hub.load_dataset(tmp_path)._handle.snapshot.table.columns.values()
    assert len(column.ranges.starts) <= 3
    written = set(rows)
    assert ds["s"].compute() == [str(row) if row in written else "" for row in range(20_000)]


def test_a_billion_rows_in_a_hundred_thousand_pieces_land_as_one_commit(tmp_path):
    with hub.Dataset(tmp_path, schema={"n": int}) as ds:
        ds.extend({"n": range(10_000)})
    [(id, column)] = ds._handle.snapshot.table.columns.items()
    ds = hub.Dataset(tmp_path)
    more = 10**9 - 10_000
    ds._handle.edit(Grow(more), Put(id, Spans([10_000], [more]), column.ranges.live * (10**5 - 1)))
    ds.append({"n": -1})
    ds.commit()
    assert plain(hub.load_dataset(tmp_path)["n", [123_456_789, -2, -1]].compute()) == [6789, 9999, -1]
