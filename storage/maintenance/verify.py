"""Checks every object of a version against its checksums, straight from the store."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, override

import numpy as np

from hub.arrays.ragged import runs
from hub.errors import CorruptDataError
from hub.runtime import threads
from hub.storage.format.piece import SHARD_CHUNKS, Array, Piece, shard_key, zarr_metadata
from hub.storage.read.part import PartReader
from hub.storage.read.shard import Shard, load
from hub.storage.stores.store import Store
from hub.storage.table.ranges import Ranges
from hub.storage.table.table import Table


class Damage(NamedTuple):
    key: str
    problem: str
    column: str | None
    rows: list[range]
    branch: str | None = None  # where that is another than the handle's own

    @override
    def __str__(self) -> str:
        shown = ", ".join(f"{each.start} to {each.stop - 1}" for each in self.rows[:5])
        rows = f", rows {shown}{' and more' if len(self.rows) > 5 else ''}" if self.rows else ""
        column = f" (column {self.column!r}{rows})" if self.column is not None else ""
        return f"{self.key} {self.problem}{column}" + (f" on branch {self.branch!r}" if self.branch else "")


def pieces_of(tables: Iterable[Table]) -> list[Piece]:
    return list({piece.name: piece for table in tables for piece in table.pieces()}.values())


def verify(store: Store, tables: Mapping[str | None, Table], advance: Callable[[int], object]) -> list[Damage]:
    """`tables` are by branch. A piece that several have is read once."""

    def check(piece: Piece) -> tuple[str, list[tuple[str, str, np.ndarray]]]:
        damages = _check(store, piece)
        advance(piece.stored_bytes)
        return piece.name, damages

    found = dict(threads.compute.map(check, pieces_of(tables.values())))
    return [
        Damage(key, how, column.name, _rows(column.ranges, index, bad), branch)
        for branch, table in tables.items()
        for column in table.columns.values()
        for index in column.ranges.used.tolist()
        for key, how, bad in found[column.ranges.pieces[index].name]
    ]


def _check(store: Store, piece: Piece) -> list[tuple[str, str, np.ndarray]]:
    """Each damaged object, what is wrong with it, and the piece's rows that cannot be read for it."""
    damages = []
    for key, document in zarr_metadata(piece).items():
        try:
            if store.get(key) != document:
                damages.append((key, "is damaged; only other Zarr readers need it", np.arange(0)))
        except CorruptDataError:
            damages.append((key, "is missing; only other Zarr readers need it", np.arange(0)))
    for array in piece.arrays:
        for number in range(array.shards):
            shard = None
            try:
                shard = Shard(store, None, piece.name, array, number)
                shard.read_index()
                load([(shard, np.arange(len(shard.ready)))])
            except CorruptDataError as error:
                key = shard_key(piece.name, array.name, number)
                how = str(error).partition(f"{key} ")[2].partition(". ")[0]
                damages.append((key, how, _affected(store, piece, array, number, shard)))
    return damages


def _affected(store: Store, piece: Piece, array: Array, number: int, shard: Shard | None) -> np.ndarray:
    rows = np.arange(piece.rows)
    if shard is None or not shard.bounds or array.name not in piece.parts:
        return rows
    bad = np.zeros(array.chunks + 1, np.int64)
    for chunk in np.flatnonzero(~shard.ready).tolist():
        try:
            shard.read(chunk, chunk + 1)
        except CorruptDataError:
            bad[number * SHARD_CHUNKS + chunk + 1] = 1
    try:
        starts, lengths = PartReader(store, None, piece, array.name).places(rows)
    except CorruptDataError:
        return rows
    before = bad.cumsum()
    return rows[(lengths > 0) & (before[-(-(starts + lengths) // array.chunk)] > before[starts // array.chunk])]


def _rows(ranges: Ranges, index: int, inner: np.ndarray) -> list[range]:
    """Where a piece's rows are in the column."""
    own = np.flatnonzero(ranges.piece == index)
    which = own[np.maximum(ranges.first[own].searchsorted(inner, "right") - 1, 0)]
    rows = inner - ranges.shift[which]
    rows = rows[(rows >= ranges.starts[which]) & (rows < ranges.starts[which + 1])]
    return [range(start, start + length) for start, length in zip(*(each.tolist() for each in runs(rows)))]
