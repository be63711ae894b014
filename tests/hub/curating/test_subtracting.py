import pickle

import numpy as np
import pytest

import hub


@pytest.fixture
def ds(tmp_path):
    return hub.ingest({"n": list(range(10)), "word": list("abcdefghij")}, tmp_path / "ds")


def test_it_equals_a_list_whatever_the_order_repeats_and_columns(tmp_path):
    rng = np.random.default_rng(0)
    columns = {"n": np.arange(300), "m": np.arange(300)}
    for whole in (hub.ingest(columns, tmp_path / "ds"), hub.View(columns)):
        for size in (0, 1, 40, 900):
            ours, theirs = rng.integers(300, size=500), rng.integers(300, size=size)
            rest = whole[ours]["n"].without(whole["m"].map(lambda m: 1 / 0)[theirs])
            assert list(rest) == [n for n in ours if n not in theirs]


def test_several_datasets_keep_their_rows_apart(ds, tmp_path):
    other = hub.ingest({"n": [100, 101, 102]}, tmp_path / "other")
    both = hub.concat([ds["n", :3], other["n"]])
    assert list(both.without(other[:1])) == [0, 1, 2, 101, 102]
    assert list(both.without(both[1::3])) == [0, 2, 100, 102]


def test_another_handle_or_a_version_with_the_same_numbers(ds):
    early = hub.load_dataset(ds.url)[::2]
    ds.append({"n": 10, "word": "k"})
    assert list(ds["n"].without(early)) == [1, 3, 5, 7, 9, 10]
    assert list(early["n"].without(pickle.loads(pickle.dumps(ds[4:])))) == [0, 2]


def test_it_commits_nothing_within_one_handle(ds):
    del ds[0]
    assert list(ds["n"].without(ds[1:])) == [1] and ds.version == 1


def test_rows_that_moved_are_refused(ds):
    early, own = hub.load_dataset(ds.url)[:2], ds[:2]
    del ds[0]
    with pytest.raises(hub.StaleViewError, match="Make the view again"):
        ds.without(own)
    for one, other in ((ds, early), (early, ds)):
        with pytest.raises(hub.StaleViewError, match="version 1 and the other of version 2"):
            one.without(other)


def test_a_new_dataset_in_the_same_place_is_refused(ds):
    early, url = hub.load_dataset(ds.url)[:2], ds.url
    ds.delete()
    new = hub.ingest({"n": [5, 6, 7]}, url)
    for _ in range(2):
        with pytest.raises(hub.StaleViewError, match="replaced"):
            new.without(early)
        new.append({"n": 8})


def test_bad_arguments(ds, tmp_path):
    for other in (ds.store(tmp_path / "copy"), hub.View([1, 2]), hub.View({"n": [1]})[:0]):
        with pytest.raises(hub.UsageError, match="from the same dataset"):
            ds.without(other)
    with pytest.raises(hub.UsageError, match="same dataset"):
        hub.View({"n": [1]}).without(hub.View({"n": [1]}))
    with pytest.raises(hub.UsageError, match=r"without\(ds\[rows\]\)"):
        ds.without([1, 2])
    with pytest.raises(hub.UsageError, match="before they are grouped"):
        ds.batch(2).without(ds[:1])
