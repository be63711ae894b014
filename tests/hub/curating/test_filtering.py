import os
import threading

import pytest

import hub


def test_workers_choose_the_same_rows_and_see_pending_writes(tmp_path):
    ds, here = hub.ingest({"n": list(range(100))}, tmp_path / "ds"), os.getpid()
    ds.append({"n": 300})
    kept = ds[::-1].filter(lambda row: row["n"] % 3 == 0 and os.getpid() != here, workers=2)
    assert list(kept["n"]) == [300, *range(99, -1, -3)]
    del ds[kept.indices()]
    assert len(ds) == 66


def test_a_workers_error_is_the_first_and_names_its_row():
    with pytest.raises(hub.TransformError, match=r"row 40 of the view \(50 in the dataset\): ZeroDivisionError"):
        hub.View(range(100))[10:].filter(lambda n: 1 / int(n < 50), workers=2)


def test_bad_arguments():
    view, lock = hub.View(range(9)), threading.Lock()
    with pytest.raises(hub.UsageError, match="cannot be sent to another process"):
        view.filter(lambda n: lock.locked(), workers=2)
    with pytest.raises(hub.UsageError, match="workers"):
        view.filter(bool, workers=0)
    with pytest.raises(hub.UsageError, match="'local' or 'ray'"):
        view.filter(bool, engine="spark")
