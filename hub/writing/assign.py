"""Writes of many cells. Each lands whole or not at all: a small one in the buffer, a large one as pieces."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from hub.arrays import untyped as cells
from hub.arrays.ragged import Ragged, offsets_of, runs
from hub.columns.column import Column, no_column
from hub.errors import HubError, RowIndexError, SchemaError, brief
from hub.schema import Json
from hub.schema.base import BadCellError, Parts, is_arrow, plain
from hub.schema.casting import as_array, cast
from hub.storage.format import piece as pieces
from hub.storage.format.piece import UNWRITTEN
from hub.storage.table.table import Edit, Grow, Put, Spans
from hub.writing.buffer import ABSENT
from hub.writing.handle import Handle
from hub.writing.stream import PieceWriter

# Past either of these, a write is worth a piece of its own.
LARGE_ROWS = 1 << 15
LARGE_BYTES = 4 << 20

Columns = Mapping[str, Column]
# Gives edits that land with a write. It is called under the lock, so it can check them against the latest table.
First = Callable[[], Iterable[Edit]]


def match(url: str, columns: Columns, row: Any, prefix: str = "") -> dict[Column, Any]:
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


def _by_key(values: Any) -> Any:
    """A column of structs or dicts as a dict of columns. Anything else comes back as it is."""
    if is_arrow(values) and str(values.type).startswith("struct<"):
        return dict(zip(values.type.names, values.flatten()))
    rows = values.tolist() if hasattr(values, "iloc") else values
    if isinstance(rows, list) and all(row is None or isinstance(row, Mapping) for row in rows):
        keys = dict.fromkeys(key for row in rows if row for key in row)
        return {key: [row.get(key) if row else None for row in rows] for key in keys}
    return values


def as_batch(values: Any) -> Any:
    """A DataFrame or an Arrow table as a dict of columns. Anything else comes back as it is."""
    if hasattr(values, "iloc") and hasattr(values, "columns"):
        return {name: values[name] for name in values.columns}
    if hasattr(values, "schema") and hasattr(values, "num_rows") and hasattr(values, "column_names"):
        batch = dict(zip(values.column_names, values.columns))
        if len(batch) < len(values.column_names):
            raise SchemaError(f"The table repeats a name among {brief(values.column_names)}. Rename its columns.")
        return batch
    return values


def as_column(url: str, column: Column, values: Any) -> Any:
    """A list, a numpy or Arrow array, or a Ragged."""
    values = plain(values)
    if is_arrow(values) and getattr(values.type, "extension_name", None) == "arrow.json":
        texts = values.to_pylist()
        return [text and msgspec.json.decode(text) for text in texts] if isinstance(column.type, Json) else texts
    if isinstance(values, list | Ragged) or is_arrow(values):
        return values
    if hasattr(values, "iloc"):  # pandas spells a null in many ways
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biufc":
            return values.to_numpy()
        return [None if null else value for value, null in zip(values.tolist(), values.isna().tolist())]
    if hasattr(values, "detach"):
        values = as_array(values)
    if isinstance(values, np.ndarray) and values.ndim:
        return values.tolist() if values.dtype.kind in "UT" else values
    if isinstance(values, str | bytes | Mapping | set | np.ndarray) or not isinstance(values, Iterable):
        raise SchemaError(f"{url}: column {column.name!r}: expected a value for each row, got {brief(values)}.")
    return list(values)


@contextmanager
def placing(url: str, column: Column, rows: Any) -> Iterator[None]:
    try:
        yield
    except BadCellError as error:
        raise column.placed(url, rows[error.index], error) from error.__cause__


def write_columns(handle: Handle, batch: Mapping[Column, Any], rows: np.ndarray | None, first: First = tuple) -> None:
    """Writes values over `rows`, or as new rows."""
    handle.check_writable()
    batch = {column: as_column(handle.url, column, values) for column, values in batch.items()}
    count = len(rows) if rows is not None else len(next(iter(batch.values()), ()))
    for column, values in batch.items():
        if len(values) != count:
            raise SchemaError(
                f"{handle.url}: column {column.name!r} got {len(values):,} values for {count:,} rows. "
                "Give one for each row; append and extend add rows."
            )
    numbers: Any = range(handle.rows, handle.rows + count) if rows is None else rows
    nbytes = sum(sum(column.codec.input_sizes(each) or [cells.nbytes(each)]) for column, each in batch.items())
    if count < LARGE_ROWS and nbytes < LARGE_BYTES and first is tuple:
        captured = {}
        for column, values in batch.items():
            with placing(handle.url, column, numbers):
                captured[column] = column.codec.capture_all(values)
        nbytes = sum(column.codec.size(tuple(values)) for column, values in captured.items())
        if count:
            handle.hold(captured, count if rows is None else rows.tolist(), nbytes)
        return
    if rows is not None and (rows[1:] <= rows[:-1]).any():
        # Where a row is given twice, the last value wins.
        numbers, last = np.unique(rows[::-1], return_index=True)
        batch = {column: cells.take(values, count - 1 - last) for column, values in batch.items()}
    writers = [PieceWriter(handle.store, column) for column in batch]
    for writer, values in zip(writers, batch.values()):
        add_values(handle.url, writer, values, numbers)
        writer.flush()
    land(handle, writers, count if rows is None else numbers, first)


def add_values(url: str, writer: PieceWriter, values: Any, numbers: Any) -> None:
    """Encodes a piece's worth at a time, so memory does not grow with the write."""
    if sizes := writer.column.codec.input_sizes(values):
        # Values that begin and end within one stretch go together, so a huge one is alone, and is never copied.
        stretch = offsets_of(sizes) // (pieces.PIECE_BYTES // 2)
        crossing = np.flatnonzero(np.diff(stretch))
        huge = crossing[np.array(sizes)[crossing] > pieces.PIECE_BYTES]
        starts = sorted({0, *huge.tolist(), *(crossing + 1).tolist()} - {len(values)})
    else:
        step = max(1, len(values) * (pieces.PIECE_BYTES // 2) // max(1, cells.nbytes(values)))
        starts = list(range(0, len(values), step))
    for start, stop in pairwise([*starts, len(values)]):
        some = cells.cut(values, start, stop)
        with placing(url, writer.column, numbers[start:stop]):
            writer.add(writer.column.codec.encode_values(some), len(some))


def land(handle: Handle, writers: list[PieceWriter], rows: np.ndarray | int, first: First = tuple) -> None:
    """Puts finished pieces over sorted rows, or over that many new ones."""
    for writer in writers:
        writer.flush()
    written = [(writer.column, writer.finish()) for writer in writers]
    with handle.lock:
        edits = list(first())
        if isinstance(rows, int):
            spans = Spans([handle.rows], [rows])
            edits += [Grow(rows)] * bool(rows)
        else:
            handle.check_row(rows.max(initial=-1))
            spans = Spans.of(*runs(rows))
        if edits := edits + [Put(column.id, spans, found) for column, found in written if found]:
            handle.edit(*edits)


def capture_row(url: str, columns: Columns, row: Any, number: int) -> tuple[dict[Column, Any], int]:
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


def write_row(handle: Handle, columns: Columns, row: Any, number: int | None) -> None:
    """Columns that the row lacks stay as they are; in a new row, unwritten."""
    handle.check_writable()
    captured, nbytes = capture_row(handle.url, columns, row, handle.rows if number is None else number)
    handle.hold({column: (value,) for column, value in captured.items()}, 1 if number is None else (number,), nbytes)


def append_rows(handle: Handle, rows: Iterable[Any]) -> None:
    """Each row is captured as it arrives, since a generator may reuse its arrays."""
    handle.check_writable()
    columns = handle.columns
    writers = [PieceWriter(handle.store, column) for column in columns.values()]
    waiting: list[dict[Column, Any]] = []
    count = nbytes = 0

    def by_column() -> dict[Column, list[Any]]:
        return {column: [row.get(column, ABSENT) for row in waiting] for column in columns.values()}

    def stream() -> None:
        for writer, values in zip(writers, by_column().values()):
            writer.add(_encode(writer.column, values), len(values))
        waiting.clear()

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


def _encode(column: Column, captured: list[Any]) -> Parts:
    absent = np.array([value is ABSENT for value in captured], bool)
    if not absent.any():
        return column.codec.encode(captured)
    unwritten = {UNWRITTEN: Ragged.from_dense(absent[absent])}
    if absent.all():
        return unwritten
    return cells.merge(absent, unwritten, column.codec.encode([value for value in captured if value is not ABSENT]))


def write_inside(handle: Handle, column: Column, rows: list[int], key: tuple[Any, ...], patches: list[Any]) -> None:
    """cell[key] = patch. The patch is checked as a value of its own, since numpy would cast it without a word."""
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


def _plain_index(key: Any) -> Any:
    return np.asarray(key) if hasattr(key, "__array__") else key


@contextmanager
def _patching(url: str, column: Column, row: int) -> Iterator[None]:
    try:
        yield
    except IndexError as error:
        raise column.placed(url, row, RowIndexError(f"{error}.")) from None
    except (ValueError, TypeError) as error:
        raise column.placed(url, row, SchemaError(str(error))) from None
