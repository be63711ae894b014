"""Compact indexes give the rows that plain arrays give, in little memory."""

import pickle
import tracemalloc

import numpy as np
import pytest

import hub
from hub.views import indexes
from hub.views.indexes import fingerprint_of, rows_at
from hub.views.subsets import Marks
from hub.views.tree import may_be_null
from tests.formats.make_v1_orders import numbers


@pytest.mark.parametrize("total", [0, 1, 7, 255, 256, 257, 40_001])
@pytest.mark.parametrize("share", [0, 0.003, 0.02, 0.5, 0.98, 0.997, 1])
@pytest.mark.parametrize("side", ["marked", "unmarked"])
def test_marks_agree_with_an_array(total, share, side):
    rng = np.random.default_rng(total)
    flags = rng.random(total) < share
    if share == 0.5:
        flags[1000:3000], flags[5000:7000] = False, True
    marks = Marks(total)
    for rows in np.array_split(rng.permutation(np.flatnonzero(flags)), 5):
        marks.add(rows)
        marks.add(rows[:2])
    index, expected = getattr(marks, side)(), np.flatnonzero(flags == (side == "marked"))
    copy = pickle.loads(pickle.dumps(index))
    assert (len(index), fingerprint_of(copy)) == (len(expected), fingerprint_of(index))
    every = np.arange(len(expected))
    for positions in (every, every[:0], every[-3:], *np.array_split(rng.permutation(every)[:4000], 40)):
        found = rows_at(copy, positions)
        assert found.dtype == np.int64
        assert np.array_equal(found, expected[positions])
    assert [index[int(each)] for each in every[::997]] == expected[::997].tolist()


@pytest.mark.parametrize("seed", range(30))
def test_selections_of_selections_agree_with_a_list(seed, monkeypatch):
    monkeypatch.setattr(indexes, "FEW_ROWS", 0)
    rng = np.random.default_rng(seed)
    view, rows = numbers(1500), list(range(1500))
    for step in rng.integers(5, size=6):
        if step == 0:
            gone = set(rng.choice(1500, rng.choice([3, 500])).tolist())
            view, rows = view.filter(lambda n, gone=gone: n not in gone), [n for n in rows if n not in gone]
        elif step == 1:
            view, rows = view.split(0.9, 0.1)[0], list(hub.View(rows).split(0.9, 0.1)[0])
        elif step == 2:
            key = slice(*[(3, -2), (None, None, -1), (1, None, 2), (-4, 0, -1)][rng.integers(4)])
            view, rows = view[key], rows[key]
        elif step == 3:
            view, rows = view.shuffle(seed), list(hub.View(rows).shuffle(seed))
        else:
            view = pickle.loads(pickle.dumps(view))
        assert view.compute().tolist() == view.indices().tolist() == rows
        assert view[-1].compute() == rows[-1]


def test_a_state_tells_compact_selections_apart(monkeypatch):
    monkeypatch.setattr(indexes, "FEW_ROWS", 0)
    view = numbers(1000)
    views = [view.filter(lambda n, gone=gone: n != gone) for gone in (3, 4)]
    views += [view.filter(lambda n, rest=rest: n % 2 == rest) for rest in (0, 1)]
    views += [*view.split(0.5, 0.5), *view.split(0.5, 0.5, seed=1), views[0][1:], views[0][:-1], views[1][1:]]
    assert len({each.loader(1).state_dict()["data"] for each in views}) == len(views)


def peak(make):
    tracemalloc.start()
    try:
        make()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def read_ends(views):
    return [view[[0, -1]].compute() for view in views]


@pytest.mark.parametrize("shares", [(0.99, 0.01), (0.9, 0.05, 0.05)])
def test_a_split_takes_under_half_a_byte_for_each_row(shares):
    small, large = (peak(lambda n=n: read_ends(numbers(n).split(*shares)[:2])) for n in (8_000_000, 16_000_000))
    assert (large - small) / 8_000_000 < 0.4


@pytest.mark.parametrize("every", [3, 100])
def test_drop_nulls_takes_under_half_a_byte_for_each_row(every):
    ds = hub.Dataset("ds", schema={"n": "int8"})
    peaks = []
    for _ in range(2):
        ds.extend({"n": np.ma.MaskedArray(np.ones(4_000_000, np.int8), np.arange(4_000_000) % every == 0)})
        ds.commit()
        kept = ds.drop_nulls()  # This also fills the reader's cache.
        assert np.array_equal(kept.indices(), np.flatnonzero(np.arange(len(ds)) % 4_000_000 % every))
        peaks.append(peak(ds.drop_nulls))
    assert (peaks[1] - peaks[0]) / 4_000_000 < 0.4


def test_drop_nulls_reads_only_the_pieces_that_hold_a_null(monkeypatch):
    monkeypatch.setattr(indexes, "FEW_ROWS", 0)
    ds = hub.Dataset("ds", schema={"n": int})
    for piece in range(6):
        values = np.arange(5000) + 5000 * piece
        ds.extend({"n": np.ma.MaskedArray(values, np.isin(values, [5000, 9999, 25_007]))})
        ds.commit()
    del ds[4990:5000]
    ds.resize(len(ds) + 2)
    expected = sorted(set(range(30_000)) - {*range(4990, 5001), 9999, 25_007})
    assert ds.drop_nulls()["n"].compute().tolist() == expected
    ds.commit()
    assert len(may_be_null(ds["n"]._node)) == 10_000
    assert ds.drop_nulls()["n"].compute().tolist() == expected
    ds["n", 0] = None
    assert ds.drop_nulls()["n"].compute().tolist() == expected[1:]
