"""One table's cells, read from storage and decoded."""

from collections.abc import Callable, Iterable
from typing import Any, NoReturn, override

import msgspec
import numpy as np

from hub.arrays.cells import Cells, Fixed
from hub.arrays.parts import NULLS, Parts, StoredParts, flags
from hub.arrays.ragged import Flat, Ragged
from hub.columns.column import Column
from hub.errors import ColumnNotFoundError, CorruptDataError, DatasetNotFoundError, HubError, TooLargeError
from hub.schema.base import ColumnType, Form
from hub.storage.commits import log
from hub.storage.commits.documents import Entry
from hub.storage.format.piece import UNWRITTEN
from hub.storage.read.part import NO_LIMIT, CellFile
from hub.storage.read.prefetch import prefetch
from hub.storage.read.reader import ColumnReader, Reader
from hub.storage.read.strategies import Planner
from hub.storage.table.ranges import GAP
from hub.storage.table.table import Table

# Checksums vouch for the bytes, but metadata that lies about them can make decoding fail in any of these ways.
UNREADABLE = (ValueError, TypeError, IndexError, OverflowError, MemoryError, msgspec.DecodeError)


class LazyParts(dict[str, Ragged]):
    """Reads a part when a type first asks for it."""

    def __init__(self, read: Callable[[str], Ragged], has_nulls: bool) -> None:
        self.read = read
        if has_nulls:
            self[NULLS] = read(NULLS)

    def __missing__(self, part: str) -> Ragged:
        found = self[part] = self.read(part)
        return found


def _decode(codec: ColumnType, form: Form, parts: Parts, rows: int) -> Cells:
    if form == "parts":
        return StoredParts({name: parts[name] for name in (*codec.parts, NULLS, UNWRITTEN)}, rows)
    if form == "nulls":
        return Fixed(flags(parts[NULLS]) if NULLS in parts else np.zeros(rows, bool))
    if form == "lengths":
        return Fixed(parts[codec.step_part].lengths // (codec.step or 1))
    return codec.decode(parts, form)


def decode_parts(codec: ColumnType, form: Form, parts: Parts, rows: int) -> Cells:
    """Decodes parts that were just encoded, as if they had been stored. The cells are the caller's to change."""
    every = LazyParts(lambda part: Ragged.empty(rows), False)
    every.update(parts)
    cells = _decode(codec, form, every, rows)
    return Fixed(cells.values.copy(), cells.nulls) if isinstance(cells, Fixed) else cells


def only_value(column: Column, cells: Cells) -> object:
    """The value of cells that are one row."""
    return cells.to_list(np.dtype(np.int64) if column.tokenizer else None)[0]


class Snapshot:
    """The source of a view that holds still. Its table is that of `entry`, or a handle's uncommitted one."""

    generation = 0

    def __init__(self, reader: Reader, entry: Entry, table: Table, before: Snapshot | None = None) -> None:
        self.reader = reader
        self.url = reader.store.url
        self.entry = entry
        self.table = table
        self.rows = table.rows
        self._readers: dict[str, ColumnReader] = {
            id: kept
            for id, kept in (list(before._readers.items()) if before else ())
            if id in table.columns and kept.ranges is table.columns[id].ranges
        }

    @override
    def __reduce__(self) -> tuple[object, ...]:
        if not self.entry.id:  # No log entry has this table yet.
            return Snapshot, (self.reader, self.entry, self.table)
        return _reopen, (self.reader, self.entry.version, self.entry.id)

    def pinned(self) -> Snapshot:
        return self

    def reading(self, columns: Iterable[Column], rows: np.ndarray | list[int]) -> Snapshot:
        return self

    def column_reader(self, column: Column) -> ColumnReader:
        found = self._readers.get(column.id)
        if found is None:
            if column.id not in self.table.columns:
                raise ColumnNotFoundError(f"{self.url}: column {column.name!r} was dropped after this view was made.")
            found = self._readers[column.id] = ColumnReader(self.reader, self.table.columns[column.id].ranges)
        return found

    def read(self, column: Column, form: Form, rows: np.ndarray, limit: int = NO_LIMIT) -> Cells:
        reader = self._readers.get(column.id) or self.column_reader(column)
        try:
            if form == "unwritten":
                return Fixed(reader.unwritten(rows))
            if form == "lengths":
                return Fixed(reader.lengths(column.codec.step_part, rows) // (column.codec.step or 1))
            parts = LazyParts(lambda part: reader.read(part, rows, limit), NULLS in reader.dtypes)
            if form == "parts" and (unwritten := reader.unwritten(rows)).any():
                parts[UNWRITTEN] = Ragged.from_dense(unwritten)
            return _decode(column.codec, form, parts, len(rows))
        except UNREADABLE as error:
            self._explain(column, rows, error)

    def cell(self, column: Column, form: Form, row: int) -> object:
        codec: ColumnType | None = column.codec
        reader = self._readers.get(column.id) or self.column_reader(column)
        if form == "text":
            codec = column.codec.text_type(reader.dtypes)
        if form not in ("value", "text") or codec is None or not codec.cell_part:
            return only_value(column, self.read(column, form, np.array([row])))
        try:
            if NULLS in reader.dtypes and (null := reader.cell(NULLS, row)) is not None and null.any():
                return None
            return codec.decode_cell(reader.cell(codec.cell_part, row))
        except UNREADABLE as error:
            self._explain(column, np.array([row]), error)

    def stretches(self, column: Column, part: str, first: np.ndarray, *rest: np.ndarray) -> Flat:
        try:
            return self.column_reader(column).stretches(part, first, *rest)
        except UNREADABLE as error:
            self._explain(column, first, error)

    def inside(self, column: Column, row: int, key: tuple[Any, ...]) -> Any:
        return column.codec.read_inside(self.open_cell(column, row), key)

    def open_cell(self, column: Column, row: int) -> Callable[[str], CellFile]:
        reader = self.column_reader(column)
        return lambda part: reader.open_cell(part, row)

    def prefetch(self, columns: Iterable[tuple[Column, Form]], rows: np.ndarray) -> None:
        if self.reader.cache:
            prefetch([group for reader, part in self._parts(columns) for group in reader.groups(part, rows)])

    def row_bytes(self, columns: Iterable[tuple[Column, Form]]) -> float:
        return sum(reader.row_bytes(part) for reader, part in self._parts(columns))

    def compressed(self, columns: Iterable[tuple[Column, Form]]) -> list[Planner]:
        return [planner for reader, part in self._parts(columns) if (planner := reader.compressed(part))]

    def _parts(self, columns: Iterable[tuple[Column, Form]]) -> list[tuple[ColumnReader, str]]:
        return [
            (self.column_reader(column), part)
            for column, form in columns
            for part in (*(column.codec.parts if form == "parts" else column.codec.needs(form) or ()), NULLS)
        ]

    def may_hold(self, column: Column, flag: Form) -> bool:
        """False where the table alone shows that no cell of the column is among the "nulls", "ended" or "unwritten"."""
        reader = self.column_reader(column)
        if flag != UNWRITTEN:
            return flag in reader.dtypes
        return UNWRITTEN in reader.dtypes or bool(reader.ranges.lengths(self.rows)[reader.ranges.piece == GAP].any())

    def runs_with_nulls(self, column: Column) -> tuple[np.ndarray, np.ndarray]:
        """The starts and lengths of the column's ranges whose pieces hold a null."""
        ranges = self.column_reader(column).ranges
        chosen = np.array([piece.array(NULLS) is not None for piece in ranges.pieces] + [False])[ranges.piece]
        return ranges.starts[chosen], ranges.lengths(self.rows)[chosen]

    def _explain(self, column: Column, rows: np.ndarray, error: Exception) -> NoReturn:
        which = (
            f"row {rows[0]}"
            if len(rows) == 1
            else f"{len(rows):,} rows among {rows.min(initial=0)} to {rows.max(initial=0)}"
        )
        place = f"{self.url}: column {column.name!r}, {which}"
        if isinstance(error, CorruptDataError):
            raise CorruptDataError(f"{place}: {str(error).removeprefix(f'{self.url}: ')}") from error.__cause__
        if isinstance(error, HubError):
            raise error
        if isinstance(error, MemoryError):
            raise TooLargeError(f"{place}: too large for memory. Read fewer rows, or use a loader.") from error
        raise CorruptDataError(
            f"{place}: what is stored does not fit {column.type}. Open an earlier version."
        ) from error


def _reopen(reader: Reader, version: int, id: str) -> Snapshot:
    found = log.open_version(reader.log, version)
    if found.entry.id != id:
        raise DatasetNotFoundError(f"{reader.store.url} was deleted after this view of it was pickled.")
    return Snapshot(reader, found.entry, found.table)
