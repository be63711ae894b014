"""Changes to a dataset's rows and columns as a whole. Each is an edit of the table, and reads no data."""

from collections.abc import Callable, Mapping

import numpy as np

from hub.arrays.ragged import distinct, runs
from hub.columns.column import Column, no_column, shared_tokenizer
from hub.errors import SchemaError, StaleViewError
from hub.schema.columns import check_names, flatten
from hub.storage.format.layout import new_name
from hub.storage.table.table import Delete, DropColumn, Edit, Grow, Spans
from hub.writing.assign import land, match, write_columns
from hub.writing.handle import Handle


def resize(handle: Handle, rows: int) -> None:
    with handle.lock:
        handle.check_writable()
        if rows < handle.rows:
            handle.edit(Delete(Spans([rows], [handle.rows - rows])))
        elif 0 < rows - handle.rows < 1 << 32:
            handle.hold({}, rows - handle.rows, 0)
        elif rows > handle.rows:
            handle.edit(Grow(rows - handle.rows))


def delete_rows(handle: Handle, rows: range | np.ndarray) -> None:
    handle.check_writable()
    if not len(rows):
        return
    if isinstance(rows, range) and abs(rows.step) == 1:
        spans = Spans([min(rows[0], rows[-1])], [len(rows)])
    else:
        spans = Spans.of(*runs(distinct(np.asarray(rows))))
    handle.delete(spans)


def add_column(handle: Handle, name: str, type: object, values_for: Callable[[Mapping[str, Column]], object]) -> None:
    """`values_for` gives the values once the columns are known, or None."""
    handle.check_writable()
    types = flatten({name: type})
    _check(handle, [*handle.columns, *types])
    shared = handle.tokenizer or shared_tokenizer(handle.columns)
    columns = {each: Column.declare(each, types[each], shared, new_name()) for each in types}
    generation, rows = handle.generation, handle.rows
    values = values_for({each.removeprefix(f"{name}/"): column for each, column in columns.items()})

    def declared() -> list[Edit]:
        """The values were made without the lock, so the dataset may have changed meanwhile."""
        _check(handle, [*handle.columns, *types])
        if values is not None and handle.generation != generation:
            raise StaleViewError(f"{handle.url}: rows were deleted or moved while {name!r} was made. Add it again.")
        handle.adopt(columns.values())
        return [column.edit() for column in columns.values()]

    if values is None:
        land(handle, [], 0, declared)
    else:
        write_columns(handle, match(handle.url, columns, {name: values}), np.arange(rows), declared)


def rename_column(handle: Handle, old: str, new: str) -> None:
    with handle.lock:
        handle.check_writable()
        _check(handle, [new])
        renamed = {each.id: each.renamed(new + each.name.removeprefix(old)) for each in _named(handle, old)}
        _check(handle, [renamed.get(column.id, column).name for column in handle.columns.values()])
        # The rest stays as it is stored, since this handle's tokenizer may only stand in for the stored one.
        edits = [column.edit() for column in renamed.values()]
        for edit in edits:
            edit.meta["tokenizer"] = handle.draft.table.columns[edit.column].meta["tokenizer"]
        handle.edit(*edits)


def drop_column(handle: Handle, name: str) -> None:
    with handle.lock:
        handle.check_writable()
        handle.edit(*(DropColumn(column.id) for column in _named(handle, name)))


def _named(handle: Handle, name: str) -> list[Column]:
    """A column, or all of a group's."""
    found = [column for each, column in handle.columns.items() if each == name or each.startswith(f"{name}/")]
    if not found:
        raise no_column(handle.url, name, handle.columns)
    return found


def _check(handle: Handle, names: list[str]) -> None:
    try:
        check_names(names)
    except SchemaError as error:
        raise SchemaError(f"{handle.url}: {error}") from None
