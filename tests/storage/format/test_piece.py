"""Pieces beside two Zarr readers that are not ours."""

import numpy as np
import pytest
import tensorstore
import zarr

from hub.arrays.ragged import Ragged
from hub.storage.format import piece
from hub.storage.read import array, shard
from hub.storage.read.memory import Budget
from hub.storage.read.reader import ColumnReader, Reader
from hub.storage.stores.local import LocalStore
from hub.storage.stores.store import open_store
from hub.storage.table.ranges import Ranges
from tests.plain import plain


def column_of(store, parts, compress):
    pieces = [piece.write_piece(store, len(each), {"values": each}, compress) for each in parts]
    rows = sum(map(len, parts))
    return ColumnReader(Reader(store), Ranges.unwritten().put(np.array([0]), np.array([rows]), pieces)), pieces


@pytest.mark.parametrize("compress", [(), ("values",)])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "uint16", "int64", "float16", "float64", "complex64"])
@pytest.mark.parametrize("rows", [1, 7, 2500])
def test_zarr_and_tensorstore_read_what_hub_writes(tmp_path, tiny, compress, dtype, rows):
    rng = np.random.default_rng(rows)
    part = Ragged.from_rows([rng.integers(0, 3, 1 + row % 3).astype(dtype) for row in range(rows)])
    column, [written] = column_of(LocalStore(str(tmp_path)), [part], compress)
    folder = tmp_path / "pieces" / written.name
    for name, expected in {"values": part.values, "offsets": part.offsets}.items():
        if written.array(name):
            if rows < 100:  # zarr-python takes a millisecond for each chunk.
                np.testing.assert_array_equal(zarr.open_group(folder, mode="r")[name][:], expected)
            opened = tensorstore.open({"driver": "zarr3", "kvstore": {"driver": "file", "path": str(folder / name)}})
            np.testing.assert_array_equal(opened.result().read().result(), expected)
    assert plain(column.read("values", np.arange(rows)).to_list()) == plain(part.to_list())


@pytest.mark.parametrize("compress", [(), ("values",)])
@pytest.mark.parametrize("widths", [(0, 1, 70, 3), (5,), (100,)])
def test_reads_agree_with_lists_under_tight_memory(tag, monkeypatch, compress, widths):
    monkeypatch.setattr(piece, "CHUNK_BYTES", 128)
    monkeypatch.setattr(array, "BUDGET", Budget(150_000))
    monkeypatch.setattr(array, "MIN_SHARD_BYTES", 30_000)
    monkeypatch.setattr(shard, "REQUEST_BYTES", 20_000)
    rng = np.random.default_rng(0)
    rows = [rng.integers(0, 999, rng.choice(widths)).astype(np.uint16) for _ in range(1500)]
    column, pieces = column_of(
        open_store(tag), [Ragged.from_rows(rows[:1000]), Ragged.from_rows(rows[1000:])], compress
    )
    model = [*plain(rows), [], []]
    for chosen in (np.arange(1502), rng.integers(0, 1502, 9), rng.integers(0, 1502, 900), np.arange(1501, 3, -2)):
        assert plain(column.read("values", chosen).to_list()) == [model[row] for row in chosen]
        assert column.lengths("values", chosen).tolist() == [len(model[row]) for row in chosen]
    assert column.cell("values", 1203).tolist() == model[1203]
    readers = [column.reader.part(each, "values") for each in pieces]
    assert sum(len(each.shards.entries) for one in readers for each in (one.values, one.offsets) if each) <= 5


def test_a_cell_reads_as_a_file(tmp_path, tiny):
    data = np.random.default_rng(0).bytes(40_000)
    column, _ = column_of(LocalStore(str(tmp_path)), [Ragged.from_bytes([b"before", data])], ())
    file = column.open_cell("values", 1)
    assert (file.seek(-20_000, 2), file.read(18_000), file.read(), file.read(1)) == (
        20_000,
        data[20_000:38_000],
        data[38_000:],
        b"",
    )
