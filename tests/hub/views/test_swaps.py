import random

import pytest

import hub
from tests.plain import plain


@pytest.fixture
def rows():
    return [{"n": n, "s": f"text {n}"} for n in range(12)]


@pytest.mark.parametrize("seed", range(3))
def test_shuffling_in_place_gives_what_a_list_would(rows, seed):
    ds = hub.ingest(rows, "ds")
    for each in (ds, rows):
        random.Random(seed).shuffle(each)
    assert plain(list(ds)) == rows


def test_shuffling_one_column(rows):
    ds, numbers = hub.ingest(rows, "ds"), list(range(12))
    for each in (ds["n"], numbers):
        random.Random(0).shuffle(each)
    assert plain(ds["n"].compute()) == numbers


def test_swaps_and_rotations(rows):
    ds = hub.ingest(rows, "ds")
    for each in (ds, rows):
        each[0], each[1] = each[1], each[0]
        each[2], each[3], each[4] = each[3], each[4], each[2]
        each[:3], each[6:9] = each[6:9], each[:3]
        held = each[10]
        each[10] = each[11]
        each[11] = held
    assert plain(list(ds)) == rows


def test_swapping_slices_that_overlap(rows):
    ds = hub.ingest(rows, "ds")
    for each in (ds, rows):
        each[0:4], each[2:6] = each[2:6], each[0:4]
    assert plain(list(ds)) == rows


def test_swapping_two_columns():
    ds = hub.ingest({"a": [1, 2], "b": [3, 4]}, "ds")
    ds["a"], ds["b"] = ds["b"], ds["a"]
    assert plain(ds.compute()) == {"a": [3, 4], "b": [1, 2]}


def test_a_view_still_shows_later_writes(rows):
    ds = hub.ingest(rows, "ds")
    first = ds["n", 0]
    ds["n", 0] = ds["n", 5]
    assert first.compute() == 5
