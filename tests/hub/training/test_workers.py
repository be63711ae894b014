import copy
import itertools
import os
import pickle
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import hub
from hub.training.feeder import Feeder
from hub.training.order import Steps


def flat(batches):
    return [row for batch in batches for row in batch.tolist()]


def fail_at_five(n):
    if n == 5:
        raise KeyError("five")
    return n


@pytest.mark.parametrize("workers", [0, 1])
def test_a_failing_function_is_reported_at_its_batch(workers):
    loader = hub.View(np.arange(9)).map(fail_at_five).loader(2, workers=workers)
    for _ in range(2):
        seen = []
        with pytest.raises(hub.TransformError, match="fail_at_five failed on row 5") as raised:
            for batch in loader:
                seen += batch.tolist()
        assert seen == [0, 1, 2, 3]
        assert isinstance(raised.value.__cause__, KeyError)
    with pytest.raises(hub.TransformError, match="row count"):
        list(hub.View(np.arange(9)).transform(np.diff).loader(3, workers=workers))


def die(n):
    return os._exit(1) if n == 7 else n


def test_a_dead_worker_raises():
    with pytest.raises(hub.TransformError, match="worker died"):
        list(hub.View(np.arange(90)).map(die).loader(2, workers=1))


def test_a_worker_killed_between_passes_raises_once_and_is_replaced():
    loader = hub.View(np.arange(4)).map(lambda n: os.getpid()).loader(2, workers=1)
    [pid] = set(flat(loader))
    psutil.Process(pid).kill()
    with pytest.raises(hub.TransformError, match=r"worker died \(signal 9.*memory"):
        list(loader)
    pids = flat(loader)
    assert len(pids) == 4 and pid not in pids


def test_workers_change_nothing_and_stop_with_their_loader():
    before = set(psutil.Process().children()), set(threading.enumerate())
    view = hub.View(np.arange(200)).map(lambda n, rng: n + rng.random(), seed=1)
    alone, shared = view.loader(8, shuffle=True), view.loader(8, shuffle=True, workers=2)
    assert flat(alone) == flat(shared)
    assert flat(itertools.islice(shared, 3)) == flat(itertools.islice(alone, 3))
    del alone, shared
    assert set(psutil.Process().children()) <= before[0]
    while set(threading.enumerate()) - before[1]:
        time.sleep(0.02)


def test_stopping_a_feeder_wakes_its_consumer():
    reading, release = threading.Event(), threading.Event()
    node = hub.View([1]).map(lambda n: (reading.set(), release.wait()))._node
    feeder = Feeder(node, Steps(1, 0, 1, 1, False), None, 0, 0, None, 0)
    with ThreadPoolExecutor(1) as thread:
        consumer = thread.submit(list, feeder)
        reading.wait()
        feeder.stop()
        assert isinstance(consumer.exception(), hub.UsageError)
    release.set()


def test_draws_depend_on_the_seed_epoch_rank_and_batch_and_not_on_the_worker():
    view = hub.View(np.arange(12)).map(lambda n: [random.random(), np.random.random(), "torch" in sys.modules])

    def loader(seed=0, rank=0, workers=1):
        return view.loader(2, seed=seed, rank=rank, world_size=2, workers=workers)

    def rows(batches):
        return [list(row) for batch in batches for row in batch]

    one, resumed = loader(), loader(workers=2)
    batches = iter(one)
    first = rows([next(batches)])
    resumed.load_state_dict(one.state_dict())
    rest = rows(batches)
    assert rows(resumed) == rest
    drawn = np.array(first + rest + rows(one) + rows(loader(seed=1)) + rows(loader(rank=1)))
    assert len(np.unique(drawn[:, :2])) == 4 * 6 * 2
    assert not drawn[:, 2].any()


def test_torch_is_seeded_when_a_function_is_the_first_to_import_it():
    def draw(n):
        import torch

        return torch.rand(()).item() + 10 * torch.get_num_threads()

    loader = hub.View(np.arange(4)).map(draw).loader(2, workers=1)
    start = loader.state_dict()
    first = flat(loader)
    loader.load_state_dict(start)
    assert flat(loader) == first
    assert len(set(first)) == 4 and max(first) < 11


NOTEBOOK = """
import numpy as np, hub
class Source:
    def __len__(self): return 4
    def __getitem__(self, row): return row
class Note:
    def __init__(self, n): self.n = n
    def scale(self): return SCALE
def apply(batch, op): return op(batch) + len(view) - 4
SCALE = 10
view = hub.View(Source()).map(lambda n: n + 1).transform(apply, op=lambda batch: batch * SCALE)
"""


def test_a_script_needs_no_guard_under_any_start_method_and_can_end_mid_epoch(run, tag):
    script = """
import multiprocessing, sys
ds = hub.Dataset(sys.argv[1], schema={"s": hub.schema.Text()}, tokenizer=lambda s: [len(s) * SCALE])
ds.extend({"s": ["a"] * 500})
notes = ds["s"].text().map(lambda s: s * 2).tokens().map(lambda ids: Note(ids[0] + 1))
loaders = []
for method, each in zip(["fork", "forkserver", "spawn"], [view, view, notes]):
    multiprocessing.set_start_method(method, force=True)
    loaders.append(iter(each.loader(2, workers=1)))
print(next(loaders[0]), next(loaders[1]))
note = next(loaders[2])[0]
SCALE = 5
print(type(note) is Note, note.n, note.scale())
"""
    done = run(NOTEBOOK + script, tag)
    assert (done.stdout, done.stderr) == ("[10 20] [10 20]\nTrue 21 5\n", "")


@pytest.fixture
def main(monkeypatch):
    """The globals of a __main__ that no other process can import, like a notebook's."""
    monkeypatch.setitem(sys.modules, "__main__", module := type(sys)("__main__"))
    exec(NOTEBOOK, vars(module))
    return module


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_a_dataloader_takes_a_notebooks_functions(main, method):
    import torch

    shared = torch.zeros(())
    exec("def noted(n, add): return Note(n + add())", vars(main))
    noted = main.noted
    rows = main.view.to_pytorch(lambda n: noted(n, shared.item))
    options = {"num_workers": 1, "multiprocessing_context": method, "persistent_workers": True, "timeout": 200}
    loader = torch.utils.data.DataLoader(rows, 4, collate_fn=list, **options)
    shared.share_memory_()
    for added in (0, 1):
        shared.fill_(added)
        [notes] = loader
        assert [(type(note), note.n - added) for note in notes] == [(main.Note, n) for n in (10, 20, 30, 40)]


def test_a_pickled_loader_carries_its_functions(main):
    assert flat(pickle.loads(pickle.dumps(main.view.loader(2)))) == [10, 20, 30, 40]


def test_a_scripts_function_keeps_its_own_globals(main):
    exec("import threading; lock = threading.Lock()\ndef locked(n): return lock and n * SCALE", vars(main))
    view = hub.View([1]).map(main.locked)
    with pytest.raises(hub.UsageError, match=r"cannot be sent.*lock"):
        pickle.dumps(view)
    main.__file__ = "script.py"
    copies = [pickle.loads(pickle.dumps(view)), copy.copy(view), copy.deepcopy(view)]
    main.SCALE = 3
    assert [list(each) for each in copies] == [[3]] * 3
    with pytest.raises(hub.UsageError, match=r"cannot be sent.*lock"):
        list(view.loader(1, workers=1))
