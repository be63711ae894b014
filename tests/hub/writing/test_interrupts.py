"""Ctrl-C at every call of every kind of write."""

import shutil
import signal
import sys
from collections import Counter
from datetime import timedelta
from inspect import CO_GENERATOR
from itertools import count

import numpy as np
import pytest

import hub
from hub.runtime import threads
from hub.storage.commits import transaction
from tests.plain import plain

WRITING = ("hub.writing", "hub.storage.commits.transaction", "hub.runtime.threads")
# These keep no state, so an interrupt inside them is as one at the call that entered them.
STATELESS = ("hub.arrays", "hub.cells", "hub.schema", "hub.storage.format")
SCHEMA = {"n": int, "v": hub.schema.Tensor((None,), "int64")}  # Each column adds a visit to most points.


def row(n):
    return {"n": n, "v": [n, -n]}


def columns(numbers):
    return {name: [row(n)[name] for n in numbers] for name in SCHEMA}


WRITES = {
    "cell": lambda ds: ds.__setitem__(("n", 1), 9),
    "buffered cell": lambda ds: ds.__setitem__(("n", 4), 9),
    "part of a cell": lambda ds: ds.__setitem__(("v", 1, 0), 9),
    "row": lambda ds: ds.__setitem__(1, row(9)),
    "rows": lambda ds: ds.__setitem__(slice(1, 3), [row(8), row(9)]),
    "many rows": lambda ds: ds.__setitem__(slice(None), columns(range(5, 10))),
    "append": lambda ds: ds.append(row(9)),
    "append that spills": lambda ds: ds.append(row(9) | {"v": [9] * 80}),
    "extend by columns": lambda ds: ds.extend(columns(range(6))),
    "extend by rows": lambda ds: ds.extend(map(row, range(3))),
    "extend by a view": lambda ds: ds.extend(ds[:2]),
    "delete": lambda ds: ds.__delitem__([0, 4]),
    "delete one row": lambda ds: ds.__delitem__(1),
    "grow": lambda ds: ds.resize(7),
    "shrink": lambda ds: ds.resize(2),
    "add a column": lambda ds: ds.add_column("new", int, range(5)),
    "rename a column": lambda ds: ds.rename_column("v", "new"),
    "drop a column": lambda ds: ds.drop_column("v"),
    "attrs": lambda ds: ds.attrs.update(note=1),
    "commit": lambda ds: ds.commit(),
    "discard": lambda ds: ds.discard(),
    "refresh": lambda ds: ds.refresh(),
    "name": lambda ds: ds.name_version("good"),
    "restore": lambda ds: ds.restore(1),
    "compact": lambda ds: ds.compact(),
    "vacuum": lambda ds: ds.vacuum(timedelta(0)),
    "ingest": lambda ds: hub.ingest(columns([9]), ds.url, mode="a"),
}


def interrupted(work, tried):
    """Raises KeyboardInterrupt at the first point of `work` that is not among `tried`. False if there is none left.

    The points are where Python handles signals: at the start of a function, the standard library's too, and after a
    built-in that hub's writing code calls. That code is stopped on two visits to a point, and the rest on the first.
    """
    visits, before = Counter(), len(tried)

    def profile(frame, event, argument):
        module, caller = frame.f_globals["__name__"], frame.f_back
        if frame.f_code.co_flags & CO_GENERATOR:  # It may be running only to be closed, where errors are dropped.
            return
        if event == "call" and module.startswith(("hub", "threading", "contextlib", "queue")):
            if frame.f_code.co_name == "__del__" or caller.f_globals["__name__"].startswith(STATELESS):
                return
            frame = caller
        elif event != "c_return" or not module.startswith(WRITING):
            return
        point = event, module, frame.f_code, frame.f_lasti
        visits[point] += frame.f_globals["__name__"].startswith(WRITING) and visits[point] < 2
        if (point, visits[point]) not in tried:
            tried.add((point, visits[point]))
            raise KeyboardInterrupt

    try:
        sys.setprofile(profile)
        work()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    assert len(tried) == before, "the interrupt was swallowed"
    return False


def contents(ds):
    return plain(ds.compute()), dict(ds.attrs)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("name", WRITES)
def test_an_interrupted_write_is_whole_or_absent(tmp_path, tiny, monkeypatch, name):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    monkeypatch.setattr("hub.storage.format.piece.CHUNK_BYTES", 1024)
    monkeypatch.setattr(transaction, "MAX_ENTRY_EDITS", 8)
    with hub.Dataset(tmp_path / "first", schema=SCHEMA) as first:
        first.extend(map(row, range(4)))
    numbers = count()

    def opened():
        ds = hub.Dataset(shutil.copytree(tmp_path / "first", tmp_path / str(next(numbers))))
        ds.append(row(4))
        return ds

    def outcome(ds):
        """What the handle shows. It must go on working, and commit just that."""
        with ds:
            ds.refresh()
            shown = contents(ds)
            ds.append({"n": 99})
        stored, attrs = contents(hub.load_dataset(ds.url))
        assert ({name: cells[:-1] for name, cells in stored.items()}, attrs) == shown
        assert stored["n"][-1] == 99
        shutil.rmtree(ds.url, ignore_errors=True)  # An interrupted thread may still be storing a piece.
        return shown

    absent = outcome(opened())
    WRITES[name](ds := opened())
    whole = outcome(ds)
    tried, was_interrupted = set(), True
    while was_interrupted:
        ds = opened()
        was_interrupted = interrupted(lambda ds=ds: WRITES[name](ds), tried)
        assert outcome(ds) in (absent, whole), len(tried)
    assert tried


def test_an_interrupt_while_opening_replaces_nothing(tmp_path):
    hub.ingest({"n": [1, 2]}, tmp_path)

    def job():
        with hub.Dataset(tmp_path, "w", schema={"n": int}) as ds:
            ds.append({"n": 3})
            raise KeyboardInterrupt

    tried, points = set(), -1
    while points < (points := len(tried)):
        interrupted(job, tried)
        assert plain(hub.load_dataset(tmp_path)["n"].compute()) == [1, 2], points


def test_a_real_signal_never_leaves_a_lock_held():
    def interrupt(number, frame):
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGPROF, interrupt)
    try:
        for _ in range(50):
            lock = threads.Lock()
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_PROF, 1e-4)
                while True:
                    with lock:
                        pass
            assert not lock.locked()
    finally:
        signal.signal(signal.SIGPROF, before)


def test_an_entry_that_could_not_be_read_is_never_written(tmp_path):
    ds = hub.ingest({"n": np.arange(3)}, tmp_path)
    ds._handle.edit(transaction.Grow(-1))
    with pytest.raises(ValueError, match=">= 0"):
        ds.commit()
    ds.discard()
    assert len(hub.load_dataset(tmp_path)) == 3


def test_importing_hub_runs_no_python_during_a_collection(run):
    """A KeyboardInterrupt that arrived there would be dropped."""
    run("""
        import gc, signal, sys
        handlers = [signal.getsignal(number) for number in signal.valid_signals()]
        import hub
        assert handlers == [signal.getsignal(number) for number in signal.valid_signals()]
        calls = []
        sys.setprofile(lambda frame, event, argument: event == "call" and calls.append(frame))
        gc.collect()
        sys.setprofile(None)
        assert not calls, calls
    """)
