import random
from itertools import pairwise

import numpy as np
import pytest

from hub.training import order
from hub.training.order import Lanes, Steps, lanes_for, shuffled


def epoch_of(rows, seed=0, epoch=0):
    return shuffled([0, rows], seed, epoch, lanes_for([0, rows]))


def share(epoch, steps, rank, count):
    return epoch[steps.positions(steps.bounds(0, count), rank, epoch.lanes)[0]]


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("rows", [1, 2, 255, 256, 257, 383, 1000, 4099, 65_537])
def test_an_epoch_is_a_permutation(monkeypatch, rows, released):
    monkeypatch.setattr(order, "BLOCK_ROWS", 4)
    lanes = None if released else lanes_for([0, rows])
    first, *others = (shuffled([0, rows], *key, lanes) for key in [(0, 0), (0, 1), (1, 0)])
    found = first[np.arange(rows)]
    assert sorted(found) == list(range(rows))
    assert first[np.arange(rows)[::-7]].tolist() == found[::-7].tolist()
    if rows > 2:
        assert len({tuple(each[np.arange(rows)]) for each in (first, *others)}) == 3


@pytest.mark.parametrize("seed", range(30))
def test_stages_stay_in_order_with_any_lanes(seed):
    rng = random.Random(seed)
    sizes = [rng.randint(1, 3000) for _ in range(3)]
    cuts = np.cumsum([0, *sizes]).tolist()
    lanes = [Lanes(1 << rng.randrange(size.bit_length()), rng.randint(1, 50)) for size in sizes]
    epoch = shuffled(cuts, seed, 0, lanes)
    for start, stop in pairwise(cuts):
        assert sorted(epoch[np.arange(start, stop)]) == list(range(start, stop))
        assert start < epoch.window_end(start) <= stop == epoch.window_end(stop - 1)


@pytest.mark.parametrize("ranks", [1, 3, 8, 16, 24, 48, 64])
def test_each_ranks_batches_of_sorted_labels_are_well_mixed(ranks):
    def entropy(rows):
        shares = np.array([np.bincount(batch // 10**5, minlength=10) / 32 for batch in rows.reshape(-1, 32)])
        return -(shares * np.log(np.maximum(shares, 1e-9))).sum(axis=1).mean()

    full = entropy(np.random.default_rng(0).choice(10**6, 32_000, replace=False))
    epoch, steps = epoch_of(10**6, ranks), Steps(10**6, 0, 32, ranks, False)
    assert min(entropy(share(epoch, steps, rank, 100)) for rank in range(ranks)) >= 0.9 * full


def test_a_contiguous_hundredth_is_in_every_global_batch():
    starts = np.random.default_rng(0).integers(10**8 - 4096, size=200)
    rows = epoch_of(10**8)[(starts[:, None] + np.arange(4096)).ravel()].reshape(200, -1)
    assert all(len(set(batch // 10**6)) == 100 for batch in rows)


def test_the_order_is_the_same_in_every_release():
    """Saved loader states depend on it."""
    for lanes in (None, [Lanes(1, 10)]):
        assert shuffled([0, 10], 0, 0, lanes)[np.arange(4)].tolist() == [8, 9, 4, 3]
    assert shuffled([0, 10**5], 0, 0, None)[np.arange(4)].tolist() == [64453, 98050, 1023, 51722]
    late = 10**12 - 10**9 + np.arange(2)
    assert shuffled([0, 10**12], 0, 0, None)[late].tolist() == [522048408858, 971135962559]
    assert shuffled([0, 10**12], 0, 0, [Lanes(4096, 256)])[late].tolist() == [71829070634, 759276605458]


@pytest.mark.parametrize("seed", range(40))
def test_ranks_share_a_step_by_the_reversed_bits_of_its_lanes(seed):
    rng = random.Random(seed)
    bits, ranks, size, start = rng.randrange(1, 11), rng.randint(2, 70), rng.randint(1, 40), rng.randrange(10**9)
    steps = Steps(start + 3 * ranks * size - rng.randrange(size), start, size, ranks, False)
    bounds = steps.bounds(2, 3)
    expected = sorted(range(*bounds), key=lambda position: f"{position % 2**bits:0{bits}b}"[::-1])
    assert [each for rank in range(ranks) for each in steps.positions(bounds, rank, 2**bits)[0]] == expected


@pytest.mark.parametrize(("ranks", "size"), [(8, 3), (8, 50), (64, 32), (6, 32), (24, 16)])
def test_ranks_together_touch_little_more_than_the_data(ranks, size):
    """In chunks of 256 rows, as short texts fill them."""
    epoch, steps = epoch_of(10**6), Steps(10**6, 0, size, ranks, False)
    chunks = sum(len(np.unique(share(epoch, steps, rank, len(steps)) // 256)) for rank in range(ranks))
    assert chunks <= 1.5 * 10**6 / 256
