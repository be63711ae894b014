"""Rows and stretches against lists, before and after a directory is made."""

import numpy as np
import pytest

from hub.arrays.ragged import Ragged, offsets_of, slices
from hub.errors import CorruptDataError
from hub.storage.format import piece
from hub.storage.read import directory, gathering
from hub.storage.read.memory import Budget
from hub.storage.read.reader import ColumnReader, Reader
from hub.storage.stores.local import LocalStore
from hub.storage.stores.store import open_store
from hub.storage.table.ranges import Ranges
from tests.plain import plain


@pytest.fixture(autouse=True, params=[1, 10**6], ids=["by-arrow", "by-slices"])
def few_ranges(request, monkeypatch):
    monkeypatch.setattr(gathering, "FEW_RANGES", request.param)


def directory_of(column):
    return column._planners["values"].directory()


def patchwork(store, rng, widths, dtypes, gaps):
    """Pieces laid over one another, with some rows deleted."""
    ranges, model = Ranges.unwritten(), [[]] * 300
    for start, count in [(0, 300), (20, 50), (60, 100), (250, 1), *[(330, 20)] * gaps]:
        dtype = rng.choice(dtypes)
        rows = [rng.integers(0, 999, rng.choice(widths)).astype(dtype) for _ in range(count)]
        written = piece.write_piece(store, count, {"values": Ragged.from_rows(rows)})
        ranges = ranges.put(np.array([start]), np.array([count]), [written])
        model += [[]] * (start - len(model))
        model[start : start + count] = plain(rows)
    del model[100:110]
    return ColumnReader(Reader(store), ranges.delete(np.array([100]), np.array([10]))), [*model, [], []]


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("dtypes", [["uint16"], ["uint16", "uint32"], ["complex128"]])
@pytest.mark.parametrize("widths", [(0, 1, 40, 3), (1,), (8,)])
def test_scattered_rows_agree_with_a_list(tmp_path, tiny, widths, dtypes, gaps):
    rng = np.random.default_rng(0)
    column, model = patchwork(LocalStore(str(tmp_path)), rng, widths, dtypes, gaps)
    for _ in range(40):
        rows, limit = rng.integers(0, len(model), 20), int(rng.choice([0, 2, 99]))
        assert plain(column.read("values", rows, limit).to_list()) == [model[row][:limit] for row in rows]
        assert column.lengths("values", rows).tolist() == [len(model[row]) for row in rows]
    assert plain(column.read("values", np.arange(len(model))).to_list()) == model
    assert (directory_of(column) is None) == (dtypes == ["complex128"])


@pytest.mark.parametrize("dtypes", [["uint16"], ["uint16", "uint32"]])
def test_stretches_agree_with_a_list(tag, monkeypatch, dtypes):
    monkeypatch.setattr(piece, "CHUNK_BYTES", 128)
    rng = np.random.default_rng(0)
    column, model = patchwork(open_store(tag), rng, (0, 1, 90, 3), dtypes, True)
    for _ in range(40):
        first = rng.integers(0, len(model) - 40, 10)
        last = first + rng.integers(0, 40, 10)
        skip = np.array([rng.integers(len(model[row]) + 1) for row in first])
        whole = [[each for row in model[a : b + 1] for each in row][at:] for a, b, at in zip(first, last, skip)]
        count = np.array([len(ids) - rng.integers(min(len(ids), len(model[b])) + 1) for ids, b in zip(whole, last)])
        found = column.stretches("values", first, last, skip, count)
        rows = [each.tolist() for each in slices(found, offsets_of(count))]
        assert rows == [ids[:size] for ids, size in zip(whole, count)]


@pytest.mark.parametrize("widths", [(0, 1, 90, 3), (1,)])
def test_scattered_rows_of_a_remote_store_agree_with_a_list(bucket, monkeypatch, widths):
    monkeypatch.setattr(piece, "CHUNK_BYTES", 128)
    rng = np.random.default_rng(0)
    column, model = patchwork(open_store(bucket), rng, widths, ["uint16"], False)
    for _ in range(40):
        rows = rng.integers(0, len(model), 20)
        assert plain(column.read("values", rows).to_list()) == [model[row] for row in rows]
    assert directory_of(column) is not None


@pytest.mark.parametrize("width", [1, 2])
def test_damage_elsewhere_does_not_fail_a_read(tmp_path, tiny, width):
    store, values = LocalStore(str(tmp_path)), np.arange(100)[:, None].repeat(width, 1)
    written = piece.write_piece(store, 100, {"values": Ragged.from_dense(values)})
    path = tmp_path / piece.shard_key(written.name, "values", 0)
    path.write_bytes(path.read_bytes()[:-5] + b"wrong")
    column = ColumnReader(Reader(store), Ranges.unwritten().put(np.array([0]), np.array([100]), [written]))
    for _ in range(50):
        assert column.read("values", np.array([9, 3])).values.tolist() == [9] * width + [3] * width
    with pytest.raises(CorruptDataError):
        column.read("values", np.array([99, 3]))


def test_directories_stay_within_their_room(tmp_path, monkeypatch):
    monkeypatch.setattr(directory, "BUDGET", Budget(3000))
    rng, rows = np.random.default_rng(0), np.arange(290)[::-1]
    columns = [patchwork(LocalStore(str(tmp_path)), rng, (1, 2), ["uint16"], False)[0] for _ in range(2)]
    for column in columns:
        column.lengths("values", rows)
    assert [directory_of(column) is not None for column in columns] == [True, False]
    del columns[0]
    column.lengths("values", rows)
    assert directory_of(column) is not None


def test_a_scan_of_lengths_makes_no_directory(tmp_path):
    column, model = patchwork(LocalStore(str(tmp_path)), np.random.default_rng(0), (1, 2), ["uint16"], False)[:2]
    assert column.lengths("values", np.arange(290)).tolist() == [len(row) for row in model[:290]]
    assert directory_of(column) is None
