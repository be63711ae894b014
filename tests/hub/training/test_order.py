import numpy as np
import pytest

from hub.training import order
from hub.training.order import Shuffle, Steps


@pytest.mark.parametrize("rows", [1, 2, 255, 256, 257, 383, 1000, 4099, 65_537])
def test_an_epoch_is_a_permutation(monkeypatch, rows):
    monkeypatch.setattr(order, "BLOCK_ROWS", 4)
    shuffle = Shuffle(rows, 0, 0)
    found = shuffle[np.arange(rows)]
    assert sorted(found) == list(range(rows))
    assert shuffle[np.arange(rows)[::-7]].tolist() == found[::-7].tolist()
    if rows > 2:
        assert Shuffle(rows, 0, 1)[np.arange(rows)].tolist() not in (
            found.tolist(),
            Shuffle(rows, 1, 0)[np.arange(rows)].tolist(),
        )


@pytest.mark.parametrize("seed", range(5))
def test_batches_of_sorted_labels_are_well_mixed(seed):
    def entropy(rows):
        shares = np.array([np.bincount(batch // 10**6, minlength=10) / 256 for batch in rows.reshape(100, 256)])
        return -(shares * np.log(np.maximum(shares, 1e-9))).sum(axis=1).mean()

    full = np.random.default_rng(seed).choice(10**7, 25_600, replace=False)
    assert entropy(Shuffle(10**7, seed, 0)[np.arange(25_600)]) >= 0.9 * entropy(full)


def test_the_order_is_the_same_in_every_release():
    """Saved loader states depend on it."""
    assert Shuffle(10, 0, 0)[np.arange(4)].tolist() == [8, 9, 4, 3]
    assert Shuffle(10**5, 0, 0)[np.arange(4)].tolist() == [64453, 98050, 1023, 51722]
    assert Shuffle(10**12, 0, 0)[10**12 - 10**9 + np.arange(2)].tolist() == [522048408858, 971135962559]


@pytest.mark.parametrize("batch_size", [3, 32, 50])
def test_each_of_eight_ranks_keeps_an_eighth_of_the_lanes(batch_size):
    steps = Steps(10**6, 0, batch_size, 8, False)
    positions, _ = steps.positions(steps.bounds(0, 200), 5, by_lane=True)
    assert len(set(positions % order.LANES)) == order.LANES // 8
