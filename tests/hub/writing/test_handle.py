"""One handle under several threads."""

import sys
import threading

import pytest

import hub


@pytest.fixture
def restless():
    """Threads take turns as often as they can."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


def test_no_thread_sees_half_a_row(restless, monkeypatch):
    monkeypatch.setattr("hub.storage.format.piece.PIECE_BYTES", 4000)
    ds = hub.Dataset("ds", schema={"a": int, "b": int, "c": str})
    ds.append({"a": 1, "b": -1, "c": "1"})

    def write():
        for n in range(2, 400):
            ds[0] = {"a": n, "b": -n, "c": str(n)}
            ds.append({"a": n, "b": -n, "c": str(n)})

    writer = threading.Thread(target=write)
    writer.start()
    seen = []
    while writer.is_alive():
        seen += [ds[0].compute(), ds[-1].compute(), *ds[-3:]]
    assert seen
    assert [row for row in seen if not row["a"] or (row["b"], row["c"]) != (-row["a"], str(row["a"]))] == []


def lock_is_free(ds):
    """Whether another thread can write."""
    other = threading.Thread(target=ds.attrs.update, args=({"free": True},), daemon=True)
    other.start()
    other.join(20)
    return not other.is_alive()


USES = {
    "add_column from an iterator": lambda ds, check: ds.add_column("new", int, (check() for _ in range(2))),
    "add_column from a function": lambda ds, check: ds.add_column("new", int, ds["n"].map(lambda n: check())),
    "extend from an iterator": lambda ds, check: ds.extend({"n": check()} for _ in range(2)),
    "extend from a function": lambda ds, check: ds.extend(ds.map(lambda n: check(), on="n")),
    "assign from an iterator": lambda ds, check: ds.__setitem__("n", (check() for _ in range(2))),
    "assign from a function": lambda ds, check: ds.__setitem__("n", ds["n"].map(lambda n: check())),
}


@pytest.mark.parametrize("name", USES)
def test_no_code_of_a_user_runs_under_the_lock(name):
    ds = hub.ingest({"n": [1, 2]}, "ds")
    answers = []
    USES[name](ds, lambda: answers.append(lock_is_free(ds)) or 0)
    assert answers
    assert all(answers)
