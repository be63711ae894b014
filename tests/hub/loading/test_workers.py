import gc
import itertools
import multiprocessing
import os
import threading
import time

import numpy as np
import pytest

import hub


def flat(batches):
    return [row for batch in batches for row in batch.tolist()]


def fail_at_five(n):
    if n == 5:
        raise KeyError("five")
    return n


@pytest.mark.parametrize("workers", [0, 2])
def test_a_failing_function_is_reported_at_its_batch(workers):
    loader = hub.View(np.arange(9)).map(fail_at_five).loader(2, workers=workers)
    for expected in ([0, 1, 2, 3], []):
        seen = []
        with pytest.raises(hub.TransformError, match="fail_at_five failed on row 5") as raised:
            for batch in loader:
                seen += batch.tolist()
        assert seen == expected
        assert isinstance(raised.value.__cause__, KeyError)
    with pytest.raises(hub.TransformError, match="row count"):
        list(hub.View(np.arange(9)).transform(np.diff).loader(3, workers=workers))


def die(n):
    return os._exit(1) if n == 7 else n


def test_a_dead_worker_raises():
    with pytest.raises(hub.TransformError, match="worker died"):
        list(hub.View(np.arange(90)).map(die).loader(2, workers=2))


def test_workers_change_nothing_and_stop_with_their_loader():
    view = hub.View(np.arange(200)).map(lambda n, rng: n + rng.random(), seed=1)
    alone, shared = view.loader(8, shuffle=True), view.loader(8, shuffle=True, workers=2)
    assert flat(alone) == flat(shared)
    assert flat(itertools.islice(shared, 3)) == flat(itertools.islice(alone, 3))
    del alone, shared
    gc.collect()
    for _ in range(200):
        if not multiprocessing.active_children() and "hub-loader" not in [each.name for each in threading.enumerate()]:
            return
        time.sleep(0.05)
    pytest.fail("a thread or a process is left")


def test_workers_run_under_spawn_and_a_script_can_end_mid_epoch(run, tag):
    hub.Dataset(tag, schema={"n": int}).extend({"n": range(500)})
    script = """
        import multiprocessing, sys, hub, numpy
        if __name__ == "__main__":
            multiprocessing.set_start_method("spawn")
            loader = hub.load_dataset(sys.argv[1])["n"].transform(numpy.negative).loader(2, workers=2)
            print(next(iter(loader)), next(iter(loader)))
    """
    done = run(script, tag)
    assert (done.stdout, done.stderr) == ("[ 0 -1] [-2 -3]\n", "")
