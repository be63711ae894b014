import itertools
import json
import random
import sys
import threading
import tracemalloc

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import hub
from hub.schema import Json, Tensor, Text
from hub.training import order
from tests.plain import letters, plain


class Numbers:
    def __init__(self, rows):
        self.rows = rows

    def __len__(self):
        return self.rows

    def read(self, indices):
        return indices


def flat(batches):
    return [row for batch in batches for row in batch.tolist()]


@pytest.mark.parametrize("seed", range(120))
def test_any_ranks_take_the_next_positions_of_one_order(seed, monkeypatch):
    monkeypatch.setattr(order, "BLOCK_ROWS", 2)
    rng = random.Random(seed)
    rows, shuffle, drop_last = rng.choice([rng.randrange(12), rng.randrange(400)]), seed % 4 > 0, seed % 3 == 0
    view = hub.View(np.arange(rows) if seed % 2 else Numbers(rows))
    options = {"shuffle": shuffle, "seed": seed}
    expected = flat(view.loader(7, **options))
    assert sorted(expected) == list(range(rows))
    state, done = None, 0
    for last in (False, False, True):
        batch_size, world_size = rng.randint(1, 9), rng.randint(1, 5)
        step = batch_size * world_size

        def possible(left):
            return drop_last or left >= -(-left // step) * world_size  # noqa: B023

        try:
            ranks = [
                view.loader(batch_size, drop_last=drop_last, rank=rank, world_size=world_size, **options)
                for rank in range(world_size)
            ]
            for loader in ranks if state else ():
                loader.load_state_dict(json.loads(state))
        except hub.UsageError as error:
            assert "drop_last" in str(error)
            assert not (possible(rows) and possible(rows - done))
            continue
        left = (rows - done) // step if drop_last else -(-(rows - done) // step)
        for loader in ranks:
            loader.set_epoch(0)  # Without this, a state with no step left would go on to the next epoch.
        taken = [
            list(itertools.islice(loader, None if last else count))
            for count in [rng.randint(0, left)]
            for loader in ranks
        ]
        assert not last or [len(each) for each in taken] == [left] * world_size
        assert state or len(ranks[0]) == left
        for batches in zip(*taken, strict=True):
            assert all(drop_last * (batch_size - 1) < len(batch) <= batch_size for batch in batches)
            found = flat(batches)
            assert sorted(found) == sorted(expected[done : done + len(found)])
            done += len(found)
        [state] = {json.dumps(loader.state_dict()) for loader in ranks}
        if last:
            assert done == rows or (drop_last and rows - done < step)


def twenty(**options):
    return hub.View(np.arange(20)).loader(4, shuffle=True, **options)


@pytest.fixture
def epochs():
    loader = twenty()
    found = [flat(loader) for _ in range(5)]
    assert (loader.epoch, len(set(map(tuple, found)))) == (5, 5)
    return found


def take(loader, batches):
    return flat(itertools.islice(loader, batches))


@pytest.mark.parametrize("batches", [2, 4, 5])
def test_each_pass_starts_the_next_epoch_however_the_last_one_ended(epochs, batches):
    loader = twenty()
    iter(loader)
    assert [take(loader, batches) for _ in range(5)] == [epoch[: 4 * batches] for epoch in epochs]


def test_one_look_does_not_count_and_repeated_looks_do(epochs):
    loader = twenty()
    for epoch in epochs[:2]:
        assert (take(loader, 1), flat(loader)) == (epoch[:4], epoch)
    assert [take(loader, 1) for _ in range(4)] == [epochs[epoch][:4] for epoch in (2, 2, 3, 4)]


def test_a_look_at_the_only_batch_left_does_not_count(epochs):
    single = hub.View(np.arange(20)).loader(20, shuffle=True)
    assert [(take(single, 1), flat(single)) for _ in range(5)] == [(epoch, epoch) for epoch in epochs]
    loader = twenty()
    take(loader, 4)
    loader.load_state_dict(loader.state_dict())
    assert (take(loader, 1), flat(loader), flat(loader)) == (epochs[0][16:], epochs[0][16:], epochs[1])


def test_a_kept_iterator_goes_on_after_a_break_a_look_and_a_close(epochs):
    loader = twenty()
    batches = iter(loader)
    seen = take(batches, 2)
    assert take(loader, 1) == epochs[1][:4]
    seen += take(batches, 1)
    loader.close()
    assert (seen + flat(batches), flat(loader)) == (epochs[0], epochs[1])


def test_set_epoch_chooses_the_next_pass(epochs):
    loader = twenty()
    batches = iter(loader)
    loader.sampler.set_epoch(3)
    assert take(batches, 2) == epochs[3][:8]
    loader.set_epoch(3)
    assert (flat(loader), flat(loader)) == (epochs[3], epochs[4])
    for _ in loader:
        loader.set_epoch(1)
    assert flat(loader) == epochs[1]


def test_a_state_resumes_once_after_a_look_or_set_epoch(epochs):
    loader = twenty()
    loader.set_epoch(1)
    take(loader, 2)
    state = loader.state_dict()
    for before in (iter, lambda each: take(each, 1), lambda each: each.set_epoch(1)):
        loader.load_state_dict(state)
        before(loader)
        assert (flat(loader), flat(loader)) == (epochs[1][8:], epochs[2])
        loader.set_epoch(1)
        assert flat(loader) == epochs[1]
    loader.load_state_dict(state)
    loader.set_epoch(3)
    assert flat(loader) == epochs[3]


def test_a_state_from_the_last_batch_resumes_with_the_next_epoch(epochs, monkeypatch):
    ended, loader = twenty(), twenty()
    take(ended, 5)
    loader.load_state_dict(ended.state_dict())
    assert (loader.epoch, flat(loader)) == (1, epochs[1])
    loader.load_state_dict(ended.state_dict())
    loader.set_epoch(0)  # A loop that asks for the finished epoch will ask for the next one too.
    assert (flat(loader), flat(loader)) == ([], epochs[1])

    ended, loader = twenty(rank=0, world_size=2, drop_last=True), twenty(drop_last=True)
    take(ended, 2)
    loader.load_state_dict(ended.state_dict())
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert flat(loader) == flat(ended) != []


def test_a_state_that_the_first_release_saved():
    loader = twenty(seed=7)
    state = {
        "epoch": 1,
        "position": 8,
        "shuffle": True,
        "seed": 7,
        "rows": 20,
        "data": "ff95d3f756469937af0fcdd2b36e107c",
        "versions": [],
    }
    loader.load_state_dict(state)
    assert [flat(loader), flat(loader)] == [
        [16, 0, 8, 19, 6, 5, 15, 1, 12, 2, 13, 7],
        [2, 15, 19, 9, 13, 1, 14, 7, 12, 6, 10, 4, 8, 11, 5, 16, 17, 3, 18, 0],
    ]


def test_a_state_from_other_data_is_refused():
    ds = hub.Dataset("ds", schema={"n": int})
    ds.extend({"n": range(9)})
    state = ds[:8].loader(2, shuffle=True).state_dict()
    ds.name_version("trained")
    ds.compact()
    ds.copy("copy")[:8].map(dict).loader(3, shuffle=True).load_state_dict(state)
    others = [view.loader(2, shuffle=True) for view in (ds, ds[1:], ds[:8].shuffle(), hub.View(list(range(8))))]
    others += [ds[:8].loader(2), ds[:8].loader(2, shuffle=True, seed=1)]
    ds["n", 0] = 5
    for loader in [*others, ds[:8].loader(2, shuffle=True)]:
        with pytest.raises(hub.UsageError, match=r"other data: 8 rows at version 1|seed=0"):
            loader.load_state_dict(state)
    with pytest.raises(hub.UsageError, match="not a loader's state"):
        others[0].load_state_dict({})


def test_ranks_come_from_the_environment_when_a_pass_starts(monkeypatch):
    view = hub.View(np.arange(6))
    loader = view.loader(2)
    with pytest.raises(hub.UsageError, match="Pass rank="):
        list(view.loader(1, world_size=2))
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert len(loader) == 2
    with pytest.raises(hub.UsageError, match="Pass rank="):
        list(loader)
    monkeypatch.setenv("RANK", "1")
    assert (flat(loader), loader.rank, loader.world_size) == ([2, 3, 5], 1, 2)
    assert flat(view.loader(2, world_size=1)) == list(range(6))
    with pytest.raises(hub.UsageError, match="in a job of 2 processes"):
        list(view.loader(2, world_size=3))
    monkeypatch.setenv("RANK", "one")
    with pytest.raises(hub.UsageError, match="RANK"):
        list(loader)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"rank": 2, "world_size": 2}, "count from 0"), ({"group": "dp"}, "mesh"), ({"group": 1, "rank": 0}, "Leave out")],
)
def test_ranks_that_cannot_be_are_refused(options, message):
    with pytest.raises(hub.UsageError, match=message):
        twenty(**options)


def test_ranks_come_from_jax(run):
    script = """
        import os, socket, jax, hub
        loader = hub.View(range(6)).loader(2)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        child = os.fork()
        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_cpu_collectives_implementation", None)
        jax.distributed.initialize(address, 2, int(not child), coordinator_bind_address=address)
        os.write(1, f"{loader.rank} {[batch.tolist() for batch in loader]};".encode())
        jax.distributed.shutdown()
        if child:
            os.waitpid(child, 0)
    """
    assert sorted(run(script).stdout.split(";")) == ["", "0 [[0, 1], [4]]", "1 [[2, 3], [5]]"]


def test_torch_distributed_comes_before_the_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/meeting", rank=0, world_size=1)
    try:
        assert flat(hub.View(np.arange(6)).loader(2)) == list(range(6))
    finally:
        torch.distributed.destroy_process_group()


def test_the_last_batches_shrink_so_that_every_rank_has_one():
    def batches(rows, **options):
        loaders = [hub.View(np.arange(rows)).loader(2, rank=rank, world_size=3, **options) for rank in range(3)]
        return [[len(batch) for batch in loader] for loader in loaders]

    sizes = batches(7)
    assert ([len(each) for each in sizes], sum(map(sum, sizes)), min(map(min, sizes))) == ([2, 2, 2], 7, 1)
    with pytest.raises(hub.UsageError, match="drop_last"):
        batches(2)
    assert (batches(7, drop_last=True), batches(2, drop_last=True)) == ([[2]] * 3, [[]] * 3)


def test_it_reads_ahead_and_its_state_counts_only_what_was_handed_out():
    ahead = threading.Event()

    def watched(batch):
        if batch.max() >= 4:
            ahead.set()
        return batch

    view = hub.View(np.arange(40))
    loader = view.transform(watched).loader(4)
    assert next(iter(loader)).tolist() == [0, 1, 2, 3]
    assert ahead.wait(60)
    state = json.dumps(loader.state_dict())
    assert len(state) < 300
    resumed = view.loader(5, workers=2)
    resumed.load_state_dict(json.loads(state))
    assert flat(resumed) == list(range(4, 40))


def test_a_billion_rows_resume_at_once_in_little_memory():
    tracemalloc.start()
    loader = hub.View(Numbers(10**9)).loader(250, shuffle=True)
    tracemalloc.reset_peak()  # past the block that is freed untouched, to tune the allocator
    loader.load_state_dict(loader.state_dict() | {"position": 10**9 - 250})
    [batch] = loader
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(set(batch.tolist())) == 250
    assert peak < 5_000_000


def test_padding_and_masks(bert):
    schema = {
        "s": Text(),
        "labels": Tensor(dtype="uint8"),
        "x": Tensor(),
        "fixed": Tensor((2,)),
        "raw": Text(tokenizer=False),
        "j": Json(),
    }
    ds = hub.Dataset("ds", schema=schema, tokenizer="gpt2")
    ds.extend(
        {
            "s": ["a", "a b"],
            "labels": [[1], [2, 3]],
            "x": [[0.5, 1], []],
            "fixed": [[1, 2], [3, 4]],
            "raw": ["u", "v"],
            "j": [[1], [2, 3]],
        }
    )
    expected = {
        "s": [[64, 50256], [64, 275]],
        "labels": [[1, -100], [2, 3]],
        "x": [[0.5, 1], [0, 0]],
        "fixed": [[1, 2], [3, 4]],
        "raw": ["u", "v"],
        "j": [[1], [2, 3]],
        "s_mask": [[1, 0], [1, 1]],
        "labels_mask": [[1, 0], [1, 1]],
        "x_mask": [[1, 1], [0, 0]],
    }
    for view in (ds, ds.map(dict)):
        assert plain(list(view.loader(2))) == [expected]
        assert [batch.keys() for batch in view.loader(1)] == [expected.keys()] * 2
    [batch] = ds.loader(2, output="torch", device="meta")
    assert (batch["s"].dtype, batch["x"].dtype, batch["s"].device.type) == (torch.int64, torch.float32, "meta")
    assert plain(list(ds["s"].loader(2))) == [expected["s"]]


def test_what_a_model_cannot_take_is_refused():
    ds = hub.Dataset("ds", shape=(4,), schema={"image": Tensor((None, None), "uint8")})
    ds["image", :3] = [np.ones((2, 2)), np.ones((2, 3)), None]
    with pytest.raises(hub.SchemaError, match="resize"):
        list(ds[:2].loader(2))
    with pytest.raises(hub.SchemaError, match=r"row 2 is null.*drop_nulls"):
        ds.loader(1)
    with pytest.raises(hub.SchemaError, match="drop_nulls"):
        list(ds[:3].map(dict).loader(1))
    assert len(list(ds.drop_nulls().map(dict).loader(1))) == 2


def test_a_loader_keeps_its_version():
    ds = hub.Dataset("ds", schema={"s": Text()}, tokenizer=letters)
    ds.extend({"s": ["a", "b"]})
    loader = ds["s"].loader(2)
    del ds[0]
    ds.commit()
    assert flat(loader) == [[97], [98]]


def test_inside_a_dataloader():
    def make():
        return hub.View(np.arange(30)).loader(4, shuffle=True)

    plain_loader, wrapped = make(), DataLoader(make(), batch_size=None)
    first, second = flat(plain_loader), flat(plain_loader)
    assert (flat(wrapped), flat(wrapped), len(wrapped)) == (first, second, 8)
    with pytest.raises(hub.UsageError, match="num_workers=0"):
        list(DataLoader(make(), batch_size=None, num_workers=2))
    for taken in (3, 8):
        stateful, resumed = (StatefulDataLoader(make(), batch_size=None) for _ in range(2))
        start = flat(itertools.islice(stateful, taken))
        resumed.load_state_dict(stateful.state_dict())
        assert start + flat(resumed) + (flat(resumed) if taken < 8 else []) == first + second
