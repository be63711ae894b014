"""The way out: a batch as users and their functions get it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from hub.arrays.cells import Cells, Fixed, blanked
from hub.arrays.ragged import Ragged
from hub.batches.batch import Batch
from hub.batches.collate import Collator
from hub.batches.field import INT64, Field, Layout, Schema
from hub.batches.guards import ClassNumber, ClassNumbers, Ids
from hub.errors import SchemaError
from hub.schema.casting import cast

LIVE_ROWS = 512


def arranged(layout: Layout, columns: dict[str, Any]) -> Any:
    if layout == "bare":
        return next(iter(columns.values()))
    return tuple(columns.values()) if layout == "tuple" else columns


def guarded(value: Any, field: Field) -> Any:
    """One row's value."""
    if field.ids and type(value) is np.ndarray:
        return value.view(Ids)
    if field.classes and type(value) is np.ndarray:
        return value.view(ClassNumbers)
    return ClassNumber(value) if field.classes and type(value) is np.int64 else value


def to_values(cells: Cells, field: Field) -> list[Any]:
    """Each row's value, as a row read gives it."""
    if not (field.ids or field.classes):
        return cells.to_list(field.dtype)
    if type(cells) is Ragged:
        return cells.to_list(field.dtype, Ids if field.ids else ClassNumbers)
    if type(cells) is Fixed and field.classes and field.dtype == INT64 and cells.values.ndim == 1:
        return blanked(list(map(ClassNumber, cells.values.tolist())), cells.nulls)
    return [guarded(value, field) for value in cells.to_list(field.dtype)]


def to_rows(batch: Batch) -> list[Any]:
    columns = [to_values(cells, batch.schema[name]) for name, cells in batch.columns.items()]
    if batch.schema.layout == "bare":
        return columns[0]
    if batch.schema.layout == "tuple":
        return list(zip(*columns))
    rows: list[dict[str, Any]] = [{} for _ in range(len(batch))]
    for name, values in zip(batch.columns, columns):  # Twice as quick as a dict(zip()) for each row.
        for row, value in zip(rows, values):
            row[name] = value
    return rows


def each_row(batch: Batch) -> Iterator[Any]:
    """As to_rows, but few rows are alive at once, so that the garbage collector never goes through them."""
    for start in range(0, len(batch), LIVE_ROWS):
        yield from to_rows(batch.slice(start, min(start + LIVE_ROWS, len(batch))))


def to_column(cells: Cells, field: Field, guard: bool = False) -> np.ndarray | list[Any]:
    """An array where the rows have one declared shape, and else a list."""
    if not isinstance(cells, Fixed):
        return to_values(cells, field) if guard else cells.to_list(field.dtype)
    array = cells.to_array(field.dtype)
    if guard and type(array) is np.ndarray and (field.ids or field.classes):
        return array.view(Ids if field.ids else ClassNumbers)
    return array


def present(batch: Batch, place: str, guard: bool = False) -> Any:
    """A batch as compute() gives it, or with `guard` as a transform gets it. Only model inputs come padded."""
    schema = batch.schema
    if schema.layout == "preference" and not guard:
        return Collator(schema, place).pad(batch.columns)
    inputs = {name: cells for name, cells in batch.columns.items() if schema[name].multiple}
    padded = Collator(schema, place).pad(inputs) if inputs else {}
    columns = {
        name: padded[name] if name in inputs else to_column(cells, schema[name], guard)
        for name, cells in batch.columns.items()
    }
    return arranged(schema.layout, columns)


def conformed(batch: Batch, schema: Schema) -> Batch:
    """The batch with the view's dtypes, so that those do not depend on the rows. What does not fit stays as it is."""
    columns, fields = dict(batch.columns), {}
    for name, cells in batch.columns.items():
        field, own = schema.get(name), batch.schema[name]
        if field is None or field.dtype is None or field.shape != ():
            continue
        if len(cells) and cells.null_flags().all():
            columns[name], fields[name] = Fixed(np.zeros(len(cells), field.dtype), cells.nulls), field
        elif isinstance(cells, Fixed) and own.dtype != field.dtype:
            with suppress(SchemaError):
                columns[name], fields[name] = Fixed(cast(cells.values, field.dtype), cells.nulls), field
    return Batch(columns, batch.schema.updated(fields))
