import random

import pytest

from hub.arrays.ragged import offsets_of
from hub.training.packing import segments


@pytest.mark.parametrize("seed", range(60))
def test_end_to_end_agrees_with_a_list(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(segments, "NEIGHBOURS", rng.choice([1, 2, 5]))
    sizes = rng.choices([0, 1, 3, 4, 30], k=rng.randrange(25))
    added, length = rng.choice([1, 2]), rng.choice([1, 2, 4, 9, 500])
    stream = [document for document, size in enumerate(sizes) for _ in range(size + added)]
    rows = {begin: stream[begin : begin + length] for begin in range(0, len(stream), length)}
    found = segments.end_to_end(offsets_of(sizes), added, length)
    assert list(zip(*found[:4])) == [(begin, len(row), row[0], row[-1]) for begin, row in rows.items()]
