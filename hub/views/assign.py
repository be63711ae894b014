"""An assignment through a view that only selects."""

from collections.abc import Iterable, Mapping
from numbers import Number

import numpy as np

from hub.arrays.convert import to_columns
from hub.columns.column import Column
from hub.errors import ReadOnlyError, SchemaError, brief
from hub.views.adapt import adapted
from hub.views.node import FIRST_EPOCH, Node
from hub.views.ops.inside import Inside
from hub.views.ops.take import Take
from hub.views.sources.stored import Stored
from hub.views.tree import may_hold, origin, scan
from hub.writing import assign as writing
from hub.writing.handle import Handle

FEW_ROWS = 64  # They go through the buffer, so that a loop of small views makes no piece for each.


def _target(node: Node) -> tuple[Handle, dict[str, Column]]:
    while isinstance(node, Take):
        node = node.child
    if not isinstance(node, Stored) or not isinstance(node.source, Handle):
        raise ReadOnlyError(
            f"{node.place}: this view does more than select, so it cannot be assigned to. Write to the dataset."
        )
    return node.source, {name: output.column for name, output in node.outputs.items()}


def targets(node: Node) -> dict[str, Column]:
    """The dataset's columns that an assignment to this view writes to, by the view's names for them."""
    return _target(node.child if isinstance(node, Inside) else node)[1]


def assign(node: Node, row: int | None, value: object) -> None:
    key, node = (node.key, node.child) if isinstance(node, Inside) else (None, node)
    handle, columns = _target(node)
    handle.check_writable()
    rows = origin(node, np.arange(len(node)) if row is None else np.array([row]))
    if not node.known_schema.bare:
        if row is None:
            writing.write_columns(handle, _by_column(handle.url, columns, value), rows)
        else:
            writing.write_row(handle, columns, value, int(rows[0]))
        return
    [column] = columns.values()
    if row is not None:
        value = [value]
    elif value is None or isinstance(value, Number | np.number | np.bool_):
        value = [value] * len(rows)
    if key is None:
        writing.write_columns(handle, {column: value}, rows)
    else:
        writing.write_inside(handle, column, rows.tolist(), key, value)


def _by_column(url: str, columns: writing.Columns, value: object) -> Mapping[Column, object]:
    if (table := to_columns(value)) is not None:
        return writing.match(url, columns, table)
    if not isinstance(value, list | tuple):
        raise SchemaError(f"{url}: expected a list of rows or a dict of columns, got {brief(value)}.")
    rows = [writing.match(url, columns, row) for row in value]
    if any(row.keys() != rows[0].keys() for row in rows):
        raise SchemaError(f"{url}: the rows do not all have the same columns. Assign them one at a time.")
    named = rows[0] if rows else columns.values()
    return {column: [row[column] for row in rows] for column in named}


def extend(handle: Handle, rows: object) -> None:
    if isinstance(rows, Node):
        _extend_from(handle, rows)
    elif (table := to_columns(rows)) is not None:
        writing.write_columns(handle, writing.match(handle.url, handle.columns, table), None)
    elif isinstance(rows, Iterable) and not isinstance(rows, str | bytes):
        writing.append_rows(handle, rows)
    else:
        raise SchemaError(f"{handle.url}: extend takes rows, a dict of columns, a table or a view, not {brief(rows)}.")


def _extend_from(handle: Handle, node: Node) -> None:
    """A column that is stored alike is copied as it is."""
    handle.check_writable()
    total = len(node)
    if total <= FEW_ROWS and not may_hold(node, "unwritten"):
        batch = adapted(node, handle.columns).read(np.arange(total), FIRST_EPOCH)
        writing.write_columns(handle, writing.match(handle.url, handle.columns, batch.columns), None)
        return
    batches = scan(adapted(node, handle.columns, copy_parts=True), "extend")
    writing.append_batches(handle, (writing.match(handle.url, handle.columns, batch.columns) for _, batch in batches))
