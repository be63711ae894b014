import random

import numpy as np
import pytest

from hub.storage.table.rows import Matching, Rows


def some_rows(rng):
    runs = [(rng.randrange(30), rng.randrange(6)) for _ in range(rng.randrange(5))]
    rows = Rows.of([start for start, _ in runs], [length for _, length in runs])
    return rows, {row for start, length in runs for row in range(start, start + length)}


def some_matching(rng):
    olds, news = (sorted(rng.sample(range(30), 20)) for _ in range(2))
    turn = rng.randrange(20)
    pairs = dict(list(zip(olds, news[turn:] + news[:turn]))[: rng.choice([0, 1, 20, 20])])
    return Matching(list(pairs), list(pairs.values()), [1] * len(pairs)), pairs


def as_dict(matching):
    return {old: new for old, new in enumerate(matching.locate(np.arange(40)).tolist()) if new >= 0}


@pytest.mark.parametrize("seed", range(60))
def test_rows_are_sets_and_matchings_are_dicts(seed):
    rng = random.Random(seed)
    (a, a_set), (b, b_set) = some_rows(rng), some_rows(rng)
    for rows, expected in [(a | b, a_set | b_set), (a & b, a_set & b_set), (a - b, a_set - b_set)]:
        assert rows.array().tolist() == sorted(expected) and len(rows) == len(expected)
        assert rows.head(3) == sorted(expected)[:3] and (np.diff(rows.edges) > 0).all()
    (m, first), (n, second) = some_matching(rng), some_matching(rng)
    assert as_dict(m.inverse()) == {new: old for old, new in first.items()}
    assert as_dict(m.then(n)) == {old: second[new] for old, new in first.items() if new in second}
    assert set(m.follow(a).array()) == {first[row] for row in a_set if row in first}
    assert as_dict(m | n) == {old: new for old, new in second.items() if new not in first.values()} | first
    assert set(m.agreeing(n).array()) == {old for old, new in first.items() if second.get(old) == new}
    assert as_dict(Matching.packed(a, 2)) == {row: 2 + place for place, row in enumerate(sorted(a_set))}
