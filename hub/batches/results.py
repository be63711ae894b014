"""The way in for what a function or a user's source returns: it becomes a batch, and each column gets its field."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from hub.arrays.cells import Cells, Fixed, Objects
from hub.arrays.convert import stack, to_cells, to_columns
from hub.batches.batch import Batch
from hub.batches.field import UNKNOWN, Field, Layout, Schema
from hub.batches.guards import GuardedArray, Ids
from hub.columns.column import ROLES
from hub.columns.fitting import fits
from hub.columns.inference import Kind, kind_of, type_of
from hub.errors import SchemaError, TransformError, brief
from hub.schema import ClassLabel, Json, List, Text
from hub.schema.casting import cast

NOTHING = Batch({}, Schema({}))


def from_columns(result: object, name: str, given: Batch = NOTHING, bare: bool = False) -> Batch:
    """A whole batch, made from `given`. `name` is for a result that is one column."""
    layout: Layout = "dict"
    columns: Mapping[str, object] | None
    if not bare and isinstance(result, tuple):
        layout, columns = "tuple", {str(index): each for index, each in enumerate(result)}
    elif bare or (columns := to_columns(result)) is None:
        layout, columns = "bare", {name: result}
    try:
        return _typed({name: to_cells(column) for name, column in columns.items()}, layout, given)
    except SchemaError as error:
        raise TransformError(str(error)) from None


def from_rows(rows: Sequence[Any], name: str, given: Batch = NOTHING, bare: bool = False) -> Batch:
    """A result for each row of `given`: all mappings, all tuples, or bare values."""
    first = rows[0] if len(rows) else None
    if bare or not isinstance(first, Mapping | tuple):
        return _typed({name: _stacked(list(rows), name, given)}, "bare", given)
    keys = first.keys() if isinstance(first, Mapping) else range(len(first))
    for row in rows:
        if (row.keys() if isinstance(row, Mapping) else range(len(row)) if isinstance(row, tuple) else None) != keys:
            raise TransformError(f"its rows do not all have the same columns: {brief(first)} and {brief(row)}")
    names: dict[Any, Any] = {key: str(key) if isinstance(first, tuple) else key for key in keys}
    columns = {name: _stacked([row[key] for row in rows], name, given) for key, name in names.items()}
    return _typed(columns, "tuple" if isinstance(first, tuple) else "dict", given)


def _stacked(values: list[Any], name: str, given: Batch) -> Cells:
    """Numbers that were JSON values stay so, since the next row may hold a string."""
    if values and _stays_json(given, name, 0, values[0]):
        return Objects(values)
    cells, field = stack(values), given.schema.get(name)
    # Python's integers have no width of their own, so they keep their column's.
    if field and field.dtype and field.dtype.kind in "iu" and set(map(type, values)) <= {int, type(None)}:
        with suppress(SchemaError):
            return Fixed(cast(cells.values, field.dtype), cells.nulls) if isinstance(cells, Fixed) else cells
    return cells


def _stays_json(given: Batch, name: str, row: int, value: object) -> bool:
    field, cells = given.schema.get(name), given.columns.get(name)
    if field is None or type(field.type) is not Json or field.basis == "unknown" or not isinstance(cells, Objects):
        return False
    return isinstance(value, dict | list) or (row < len(cells) and type(value) is type(cells.values[row]))


def _typed(columns: dict[str, Cells], layout: Layout, given: Batch) -> Batch:
    fields = {name: _field(name, cells, given) for name, cells in columns.items()}
    for name, cells in columns.items():
        if type(cells) is Objects and fields[name].shape == () and fields[name].dtype and cells.nulls.all():
            columns[name] = Fixed(np.zeros(len(cells), fields[name].dtype), cells.nulls)
        elif type(cells) is Objects and any(issubclass(kind, GuardedArray) for kind in set(map(type, cells.values))):
            columns[name] = Objects(
                [np.asarray(each) if isinstance(each, GuardedArray) else each for each in cells.values]
            )
    return Batch(columns, Schema(fields, "packed" if (layout, given.schema.layout) == ("dict", "packed") else layout))


def infer_field(cells: Cells) -> Field:
    return _field("", cells, NOTHING)


def _field(name: str, cells: Cells, given: Batch) -> Field:
    """The input column's field while the values fit it, and else one that is inferred from a row."""
    row = _telling_row(cells)
    sample = cells.slice(row, row + 1)
    value = sample.values[0] if isinstance(sample, Objects) and len(sample) else None
    kind = kind_of(sample)
    is_array = kind.family == "array"
    before = given.schema.get(name)
    if before is not None and before.basis != "unknown":
        if type(before.type) is Json:
            inherits = kind.family == "null" or _stays_json(given, name, row, value)
        else:
            inherits = kind.family == "null" or fits(before.column, kind, sample)
        if inherits and isinstance(before.type, ClassLabel) and (isinstance(cells, Fixed) or before.type.shape):
            inherits = fits(before.column, kind_of(cells), cells)
        if inherits:
            return _inherited(before, kind)
    if isinstance(value, Ids) and ROLES.get(name, "ids") == "ids":  # ids under a new name
        candidates = [field for field in given.schema.values() if field.ids]
        if candidates and all(field.tokenizer is candidates[0].tokenizer for field in candidates):
            return Field(Text(), candidates[0].tokenizer, basis="inferred", multiple=candidates[0].multiple)
    shape = kind.shape if isinstance(cells, Fixed) else (None,) * len(kind.shape)
    field = _inferred(Kind(kind.family, kind.dtype, shape if is_array else kind.shape, lists=kind.lists))
    # What a function adds to a model's inputs is one too.
    multiple = max((each.multiple for each in given.schema.values()), default=0)
    if before is not None and is_array and before.role:
        field = replace(field, role=before.role)
    return replace(field, multiple=multiple) if multiple else field


def _inherited(before: Field, kind: Kind) -> Field:
    basis = "inherited" if before.basis == "declared" else before.basis
    if type(before.type) in (Json, List) or kind.family in ("null", "empty"):
        return replace(before, basis=basis)
    if kind.family != "array":
        has_numbers = before.tokenizer is not None or isinstance(before.type, ClassLabel)
        return replace(before, basis=basis, form="text" if has_numbers else "value", arrays=None)
    # The numbers keep the dtype that the function gave them, which the stored type may be narrower than.
    numbers = before.in_form("value")
    return replace(numbers, basis=basis, arrays=(np.dtype(kind.dtype), numbers.shape or ()))


@lru_cache(maxsize=256)
def _inferred(kind: Kind) -> Field:
    if kind.family in ("null", "empty"):
        return replace(UNKNOWN, arrays=(None, (None,)) if kind.family == "empty" else None)
    field = Field(type_of(kind), basis="inferred")
    return replace(field, arrays=(None, ())) if kind.family == "image" and not kind.lists else field


def _telling_row(cells: Cells) -> int:
    """The first row that shows a type: one that is no null and, if there is such a row, no empty list."""
    if not isinstance(cells, Objects):
        return 0 if cells.nulls is None or not len(cells) else int(cells.nulls.argmin())
    empty = None
    for row, value in enumerate(cells.values):
        if value is not None and not (isinstance(value, list | tuple) and not value):
            return row
        if value is not None and empty is None:
            empty = row
    return empty or 0
