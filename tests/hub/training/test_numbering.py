"""A loader's step, seek and rows."""

import random

import numpy as np
import pytest

import hub
from hub.training import order


def numbers(batch):
    return [int(row[0]) for row in batch]


@pytest.mark.parametrize("seed", range(40))
def test_rows_and_seek_agree_with_the_batches(seed, monkeypatch):
    monkeypatch.setattr(order, "BLOCK_ROWS", 2)
    rng = random.Random(seed)
    view = hub.View([np.full(rng.randint(1, 5), n) for n in range(rng.randint(100, 300))])
    view = hub.mix([view, view[:7]], [3, 1]) if seed % 4 == 1 else view
    size = {"max_tokens": 20} if seed % 3 == 0 else {"batch_size": rng.randint(2, 9)}
    options, world = {"shuffle": seed % 5 > 0, "seed": seed, **size}, rng.randint(1, 3)
    ranks = [view.loader(rank=rank, world_size=world, **options) for rank in range(world)]
    earlier = view.loader(rank=0, world_size=1, **options)
    earlier.set_epoch(2)
    earlier.seek(rng.choice([0, 5]))
    for loader in ranks:
        loader.load_state_dict(earlier.state_dict())
    first, seen = ranks[0].step, []
    for batches in zip(*ranks):
        seen.append([n for batch in batches for n in numbers(batch)])
        assert ranks[0].step == first + len(seen)
        assert numbers(ranks[-1].rows(ranks[-1].step - 1)) == seen[-1]
    loader = ranks[0]
    assert (loader.epoch, loader.step) == (3, 0) and numbers(loader.rows(first + 1, epoch=2)) == seen[1]
    skipped = rng.randrange(len(seen))
    for loader in ranks:
        loader.set_epoch(2)
        loader.seek(first + skipped)
        loader.set_epoch(2)  # as Lightning does before each pass
    assert [[n for batch in batches for n in numbers(batch)] for batches in zip(*ranks)] == seen[skipped:]


def test_rows_have_their_epochs_random_draws():
    loader = hub.View(range(6)).map(lambda n, rng: rng.random(), seed=0).loader(2)
    epochs = [[batch.tolist() for batch in loader] for _ in range(2)]
    assert [list(loader.rows(1, epoch)) for epoch in range(2)] == [epochs[0][1], epochs[1][1]]
    assert epochs[0] != epochs[1]


def test_a_step_past_the_epoch_is_refused():
    loader = hub.View(range(6)).loader(2)
    for call, step in [(loader.rows, 3), (loader.seek, 4), (loader.seek, -1), (loader.rows, 1.5)]:
        with pytest.raises(hub.UsageError, match="step"):
            call(step)
    loader.seek(3)
    assert (loader.epoch, loader.step, len(list(loader))) == (1, 0, 3)


def test_a_state_keeps_its_own_order(monkeypatch):
    view = hub.View(range(300_000))
    state = view.loader(8, shuffle=True).state_dict()
    released = {name: value for name, value in state.items() if name != "lanes"}
    for saved, lanes in [(released, None), (state | {"lanes": [[4, 9]]}, [order.Lanes(4, 9)])]:
        loader, again = view.loader(8, shuffle=True), view.loader(8, shuffle=True)
        loader.load_state_dict(saved)
        next(iter(loader))
        again.load_state_dict(loader.state_dict())
        assert next(iter(again)).tolist() == order.shuffled([0, 300_000], 0, 0, lanes)[np.arange(8, 16)].tolist()
    for lanes in ([[3, 9]], [[4, 0]], [], "many"):
        with pytest.raises(hub.UsageError, match="lanes"):
            view.loader(8, shuffle=True).load_state_dict(state | {"lanes": lanes})


@pytest.mark.parametrize("seed", range(24))
def test_a_loop_under_way_follows_a_seek_or_a_state(seed):
    rng = random.Random(seed)
    view = hub.View([np.full(rng.randint(1, 5), n) for n in range(90)])
    size = {"max_tokens": 20} if seed % 3 == 0 else {"batch_size": 4}
    plain, loader = (view.loader(shuffle=True, rank=1, world_size=2, workers=int(seed == 1), **size) for _ in range(2))
    states, epoch = [plain.state_dict()], []
    for batch in plain:
        epoch.append(numbers(batch))
        states.append(plain.state_dict())
    step, jumps = 0, 4
    for batch in loader:
        assert numbers(batch) == epoch[step] and loader.step == step + 1
        step += 1
        if jumps and (step == len(epoch) or rng.random() < 0.4):
            step, jumps = rng.randint(0, len(epoch)), jumps - 1
            loader.seek(step) if seed % 2 else loader.load_state_dict(states[step])
    assert (step, loader.epoch, loader.step) == (len(epoch), 1, 0)
    assert [numbers(batch) for batch in loader] == [numbers(batch) for batch in plain]


def test_a_state_from_another_epoch_ends_the_loop_and_resumes_in_the_next():
    loader = hub.View(range(8)).loader(2, shuffle=True)
    first, states = zip(*[(batch.tolist(), loader.state_dict()) for batch in loader])
    batches = iter(loader)
    next(batches)
    loader.load_state_dict(states[1])
    assert list(batches) == []
    assert tuple(batch.tolist() for batch in loader) == first[2:]


def test_rows_after_a_pass_are_those_that_it_had():
    loader = hub.View(range(40)).loader(4, shuffle=True)
    for _ in range(2):
        seen = [batch.tolist() for batch in loader]
        assert [list(loader.rows(step)) for step in range(10)] == seen
    loader.set_epoch(5)
    assert list(loader.rows(0)) == next(iter(loader)).tolist()


def test_a_state_from_another_schedule_is_refused_with_that_among_the_causes():
    views = [hub.View(range(8)), hub.View(range(8, 16))]
    before, after = (hub.mix(views, {0: [1, 1], 8: late}).loader(2) for late in ([1, 3], [3, 1]))
    with pytest.raises(hub.UsageError, match="same weights, schedule, length and seed"):
        after.load_state_dict(before.state_dict())
