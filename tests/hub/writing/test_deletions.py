"""Rows that are deleted one at a time, against a plain list."""

import random

import numpy as np
import pytest

import hub
from hub.schema import Tensor
from hub.storage.commits import transaction
from hub.writing import handle


def numbered(path, rows):
    ds = hub.Dataset(path, schema={"n": int, "pair": Tensor((2,), "int64")})
    ds.extend({"n": np.arange(rows), "pair": np.arange(rows).repeat(2).reshape(-1, 2)})
    ds.commit()
    return ds


@pytest.mark.parametrize("seed", range(6))
def test_deletes_among_other_writes_and_reads(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(handle, "MAX_DELETIONS", 5)
    rng, ds = random.Random(seed), numbered(tmp_path, 300)
    model = list(range(300))
    committed = list(model)
    for new in range(1000, 1150):
        row = rng.choice([0, len(model) - 1, rng.randrange(len(model)), rng.randrange(len(model))])
        match rng.choices(["del", "span", "set", "append", "attr", "commit", "discard"], [24, 1, 3, 2, 1, 1, 1])[0]:
            case "del":
                del ds[row], model[row]
            case "span":
                del ds[row : row + 3], model[row : row + 3]
            case "set":
                ds[row], model[row] = {"n": new, "pair": [new, new]}, new
            case "append":
                ds.append({"n": new, "pair": [new, new]})
                model.append(new)
            case "attr":
                ds.attrs["last"] = new
            case "commit":
                ds.commit()
                committed = list(model)
            case "discard":
                ds.discard()
                model = list(committed)
        row = rng.randrange(len(model))
        assert ds["n"].compute().tolist() == model
        assert ds["n", row].compute() == ds["pair", row, 1].compute() == model[row]
    ds.commit()
    assert hub.load_dataset(tmp_path)["pair"].compute()[:, 0].tolist() == model


def test_views_go_stale_at_a_delete_and_not_when_it_reaches_the_table(tmp_path):
    ds = numbered(tmp_path, 10)
    before = ds["n"]
    del ds[3]
    after = ds["n"]
    ds.commit()
    assert after.compute().tolist() == [0, 1, 2, 4, 5, 6, 7, 8, 9]
    with pytest.raises(hub.StaleViewError):
        before.compute()
    del ds[0]
    ds.append({"n": 10})
    discarded = ds["n"]
    ds.discard()
    with pytest.raises(hub.StaleViewError):
        discarded.compute()


def test_many_deletes_are_few_edits(tmp_path):
    ds = numbered(tmp_path, 2000)
    for row in range(1000):
        del ds[row]
    ds.commit()
    assert [type(edit).__name__ for edit in ds._handle.snapshot.entry.edits].count("Delete") == 1
    assert ds["n"].compute().tolist() == list(range(1, 2000, 2))


def test_committed_deletes_do_not_pile_up_in_the_table(tmp_path, monkeypatch):
    monkeypatch.setattr(transaction, "MAX_ENTRY_EDITS", 8)
    ds = numbered(tmp_path, 200)
    for row in range(100):
        del ds[row]
        ds.commit()
        assert max(len(column.ranges.starts) for column in ds._handle.snapshot.table.columns.values()) < 50
    assert hub.load_dataset(tmp_path)["n"].compute().tolist() == list(range(1, 200, 2))
