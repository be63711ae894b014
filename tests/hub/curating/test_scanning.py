import os
from functools import partial

import pytest

import hub
from hub.curating import scanning
from hub.curating.scanning import scanned
from hub.ingesting.job.engine import HELD_PER_WORKER, Engine


def seen(node, engine, **options):
    def look(offset, start, batch):
        return os.getpid(), start, (batch.array + offset).tolist()

    return list(scanned(node, "test", partial(look, 1000), engine, **options))


@pytest.fixture
def numbers(tmp_path):
    return hub.ingest({"n": list(range(600))}, tmp_path / "numbers")


@pytest.mark.parametrize("workers", [None, 2])
def test_every_batch_comes_in_order_with_its_first_row(numbers, workers, monkeypatch):
    monkeypatch.setattr(scanning, "PART_BYTES", 200)
    results = seen(numbers["n"]._node, Engine(workers))
    assert [n for _, _, values in results for n in values] == list(range(1000, 1600))
    assert all(values[0] == 1000 + start for _, start, values in results)
    assert (os.getpid() in {pid for pid, _, _ in results}) == (workers is None)


def test_a_users_code_and_uncommitted_writes_stay_here_however_large_the_job(numbers):
    def pids(view, **options):
        return {pid for pid, _, _ in seen(view._node, Engine(), small_bytes=1, **options)}

    assert pids(numbers["n"], user_code=True) == pids(numbers["n"].map(lambda n: n)) == {os.getpid()}
    numbers[0, "n"] = 7
    assert pids(numbers["n"]) == {os.getpid()}


def test_an_empty_view_has_no_batches(numbers):
    assert seen(numbers["n"][:0]._node, Engine(2)) == []


def test_few_tasks_start_ahead_of_the_results_that_are_taken():
    engine, started = Engine(2), []
    engine.processes = 2
    for result in engine.map(lambda task, advance: task, (started.append(n) or n for n in range(100)), id):
        assert len(started) <= result + 2 * HELD_PER_WORKER
    assert result == 99
