import random

import numpy as np
import pytest

from hub.views.draws import Sample, draws_before, interleave, scaled


def test_scaling_is_exact_where_products_overflow():
    rng = random.Random(0)
    for _ in range(300):
        factor, divisor = (rng.randint(1, 2 ** rng.randint(1, 53)) for _ in range(2))
        values = [0, 1, divisor, -divisor, divisor - 1, *(rng.randint(-divisor, divisor) for _ in range(20))]
        quotients, rests = scaled(np.array(values), factor, divisor)
        assert list(zip(quotients.tolist(), rests.tolist())) == [divmod(each * factor, divisor) for each in values]


@pytest.mark.parametrize("sizes", [[5, 0, 17, 1], [0, 9], [40, 3, 0]])
def test_draws_before_a_position_are_those_that_interleaving_gives(sizes):
    keys = range(len(sizes))
    for position in range(sum(sizes) + 1):
        found = {source: draws.tolist() for source, draws, _ in interleave(np.arange(position), sizes, keys)}
        counts = draws_before(position, sizes, keys)
        assert found == {source: list(range(count)) for source, count in enumerate(counts) if count}


def test_a_sample_is_an_order_of_all_rows():
    for rows in [*range(1, 140), 4097, 300_007]:
        for taken in (1, rows // 2, 10 * rows):
            assert np.array_equal(np.sort(Sample(rows, taken, 12345)[np.arange(rows)]), np.arange(rows))


@pytest.mark.parametrize("rows", [1000, 12_345, 2_000_000, 10**10 + 7, 2**53])
@pytest.mark.parametrize("taken", [100, 640, 200_000])
def test_any_run_of_a_sample_reaches_every_tenth_of_the_source(rows, taken):
    taken = min(taken, rows // 2)
    for start in (0, rows // 3):
        drawn = Sample(rows, taken, 7)[np.arange(start, start + taken)]
        assert len(np.unique(drawn)) == taken
        assert np.bincount(drawn * 10 // rows, minlength=10).min() > taken // 25
