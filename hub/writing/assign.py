"""Writes of many cells. Each lands whole or not at all: a small one in the buffer, a large one as pieces."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from hub.arrays.arrow import is_json
from hub.arrays.cells import Cells, Objects
from hub.arrays.combine import merge
from hub.arrays.convert import as_array, is_arrow, is_from, struct_fields, to_cells
from hub.arrays.parts import StoredParts
from hub.arrays.ragged import Ragged
from hub.columns.column import Column, no_column
from hub.errors import HubError, RowIndexError, SchemaError, brief
from hub.schema import Json
from hub.schema.base import BadCellError
from hub.schema.casting import cast
from hub.storage.format import piece as pieces
from hub.storage.format.piece import UNWRITTEN
from hub.storage.table.table import Edit
from hub.writing.buffer import ABSENT
from hub.writing.handle import Handle
from hub.writing.pipeline import (
    SHARING_BYTES,
    SHARING_COLUMNS,
    PieceWriter,
    abandoning,
    flush_all,
    limit_memory,
    table_edits,
)

# Past either of these, a write is worth a piece of its own.
LARGE_ROWS = 1 << 15
LARGE_BYTES = 4 << 20

Columns = Mapping[str, Column]
# Gives edits that land with a write. It is called under the lock, so it can check them against the latest table.
First = Callable[[], Iterable[Edit]]


def match(url: str, columns: Columns, row: object, prefix: str = "") -> dict[Column, object]:
    """Pairs a row's values, or a batch's, with their columns. A nested dict gives the columns a/b."""
    if not isinstance(row, Mapping):
        raise SchemaError(f"{url}: expected a dict with the columns {brief(list(columns))}, got {brief(row)}.")
    matched = {}
    for key, value in row.items():
        name = f"{prefix}{key}" if prefix else key
        if name in columns:
            matched[columns[name]] = value
            continue
        group = [column for each, column in columns.items() if each.startswith(f"{name}/")]
        if not group:
            raise no_column(url, name, columns)
        matched |= dict.fromkeys(group) if value is None else match(url, columns, _by_key(value), f"{name}/")
    return matched


def _by_key(values: object) -> object:
    """A column of structs or dicts as a dict of columns. Anything else comes back as it is."""
    rows = to_cells(values).to_list() if is_from(values, "pandas", "Series") else values
    if isinstance(rows, Objects):
        rows = rows.values
    if isinstance(rows, list) and all(row is None or isinstance(row, Mapping) for row in rows):
        keys = dict.fromkeys(key for row in rows if row for key in row)
        return {key: [row.get(key) if row else None for row in rows] for key in keys}
    return struct_fields(values) or values


def cells_for(url: str, column: Column, values: object) -> Cells:
    if is_arrow(values) and is_json(values) and not isinstance(column.type, Json):
        values = values.to_pylist()
    try:
        return to_cells(values)
    except SchemaError as error:
        raise SchemaError(f"{url}: column {column.name!r}: {error}") from None


@contextmanager
def placing(url: str, column: Column, rows: range | np.ndarray) -> Iterator[None]:
    try:
        yield
    except BadCellError as error:
        raise column.placed(url, int(rows[error.index]), error) from error.__cause__


def write_columns(
    handle: Handle, given: Mapping[Column, object], rows: np.ndarray | None, first: First = tuple
) -> None:
    """Writes values over `rows`, or as new rows."""
    handle.check_writable()
    batch = {column: cells_for(handle.url, column, values) for column, values in given.items()}
    count = len(rows) if rows is not None else len(next(iter(batch.values()), ()))
    for column, cells in batch.items():
        if len(cells) != count:
            raise SchemaError(
                f"{handle.url}: column {column.name!r} got {len(cells):,} values for {count:,} rows. "
                "Give one for each row; append and extend add rows."
            )
    numbers = range(handle.rows, handle.rows + count) if rows is None else rows
    nbytes = sum(sum(column.codec.input_sizes(cells) or [cells.nbytes]) for column, cells in batch.items())
    if count < LARGE_ROWS and nbytes < LARGE_BYTES and first is tuple:
        captured = {}
        for column, cells in batch.items():
            with placing(handle.url, column, numbers):
                captured[column] = column.codec.capture_all(cells)
        nbytes = sum(column.codec.size(tuple(values)) for column, values in captured.items())
        if count:
            handle.hold(captured, count if rows is None else rows.tolist(), nbytes)
        return
    if rows is not None and (rows[1:] <= rows[:-1]).any():
        # Where a row is given twice, the last value wins.
        rows, last = np.unique(rows[::-1], return_index=True)
        numbers, batch = rows, {column: cells.take(count - 1 - last) for column, cells in batch.items()}
    writers = [PieceWriter(handle.store, column) for column in batch]
    with abandoning(lambda: writers):
        for writer, cells in zip(writers, batch.values()):
            with placing(handle.url, writer.column, numbers):
                writer.add(cells)
            if len(writers) < SHARING_COLUMNS or writer.nbytes > SHARING_BYTES:
                writer.flush()
        land(handle, writers, count if rows is None else rows, first)


def append_batches(handle: Handle, batches: Iterable[Mapping[Column, object]]) -> None:
    """Streams new rows into pieces. Every batch has the same columns."""
    writers: dict[Column, PieceWriter] = {}
    count = 0
    with abandoning(writers.values):
        for number, batch in enumerate(batches):
            if number and batch.keys() != writers.keys():
                raise SchemaError(
                    f"{handle.url}: new row {count} has other columns than those before it. Give all the same."
                )
            rows = range(0)
            for column, values in batch.items():
                cells = cells_for(handle.url, column, values)
                rows = range(handle.rows + count, handle.rows + count + len(cells))
                with placing(handle.url, column, rows):
                    writers.setdefault(column, PieceWriter(handle.store, column)).add(cells)
            count += len(rows)
            limit_memory(writers.values())
        land(handle, list(writers.values()), count)


def land(handle: Handle, writers: list[PieceWriter], rows: np.ndarray | int, first: First = tuple) -> None:
    """Puts finished pieces over sorted rows, or over that many new ones."""
    flush_all(writers)
    written = [(writer.column, writer.finish()) for writer in writers]
    with handle.lock:
        edits = [*first(), *table_edits(written, rows, handle.rows)]
        if not isinstance(rows, int):
            handle.check_row(rows.max(initial=-1))
        if edits:
            handle.edit(*edits)


def capture_row(url: str, columns: Columns, row: object, number: int) -> tuple[dict[Column, object], int]:
    """A row's captured values, and their size."""
    captured, nbytes = match(url, columns, row), 0
    for column, value in captured.items():
        if value is not None:
            try:
                captured[column] = value = column.codec.capture(value)
            except HubError as error:
                raise column.placed(url, number, error) from error.__cause__
            nbytes += column.codec.size(value)
    return captured, nbytes


def write_row(handle: Handle, columns: Columns, row: object, number: int | None) -> None:
    """Columns that the row lacks stay as they are; in a new row, unwritten."""
    handle.check_writable()
    captured, nbytes = capture_row(handle.url, columns, row, handle.rows if number is None else number)
    handle.hold({column: (value,) for column, value in captured.items()}, 1 if number is None else (number,), nbytes)


def append_rows(handle: Handle, rows: Iterable[object]) -> None:
    """Each row is captured as it arrives, since a generator may reuse its arrays."""
    handle.check_writable()
    columns = handle.columns
    writers = [PieceWriter(handle.store, column) for column in columns.values()]
    waiting: list[dict[Column, object]] = []
    count = nbytes = 0

    def by_column() -> dict[Column, list[object]]:
        return {column: [row.get(column, ABSENT) for row in waiting] for column in columns.values()}

    def stream() -> None:
        for writer, values in zip(writers, by_column().values()):
            writer.add(_encode(writer.column, values))
        limit_memory(writers)
        waiting.clear()

    with abandoning(lambda: writers):
        for row in rows:
            captured, size = capture_row(handle.url, columns, row, handle.rows + count)
            if waiting and size > pieces.PIECE_BYTES:  # A huge cell goes alone, so that it is never copied.
                stream()
            waiting.append(captured)
            count, nbytes = count + 1, nbytes + size + 64 * len(captured)
            if nbytes >= pieces.PIECE_BYTES // 2:
                stream()
                nbytes = 0
        if count > len(waiting):
            stream()
            land(handle, writers, count)
        elif count:
            handle.hold(by_column(), count, nbytes)


def _encode(column: Column, captured: list[object]) -> Cells:
    absent = np.array([value is ABSENT for value in captured], bool)
    present = [value for value in captured if value is not ABSENT]
    unwritten = StoredParts({UNWRITTEN: Ragged.from_dense(absent[absent])}, len(captured) - len(present))
    return merge(absent, unwritten, StoredParts(column.codec.encode(present) if present else {}, len(present)))


def write_inside(handle: Handle, column: Column, rows: list[int], key: tuple[Any, ...], given: object) -> None:
    """cell[key] = patch. The patch is checked as a value of its own, since numpy would cast it without a word."""
    patches = cells_for(handle.url, column, given).to_list()
    if len(patches) != len(rows):
        raise SchemaError(f"{handle.url}: column {column.name!r} got {len(patches):,} values for {len(rows):,} rows.")
    # Converting may run a user's code, which the lock must not be held for.
    key, arrays = tuple(map(_plain_index, key)), []
    for row, patch in zip(rows, patches):
        with _patching(handle.url, column, row):
            arrays.append(as_array(patch))
    with handle.lock:
        patched = []
        for row, patch in zip(rows, arrays):
            cell = handle.reading([column], [row]).cell(column, "value", row)
            with _patching(handle.url, column, row):
                if not isinstance(cell, np.ndarray):
                    raise SchemaError("only an array can be written in part. Assign the whole cell.")
                cell[key] = cast(patch, cell.dtype)
            patched.append(cell)
        write_columns(handle, {column: patched}, np.array(rows, np.int64))


def _plain_index(key: object) -> object:
    return np.asarray(key) if hasattr(key, "__array__") else key


@contextmanager
def _patching(url: str, column: Column, row: int) -> Iterator[None]:
    try:
        yield
    except IndexError as error:
        raise column.placed(url, row, RowIndexError(f"{error}.")) from None
    except (ValueError, TypeError) as error:
        raise column.placed(url, row, SchemaError(str(error))) from None
