"""The batch that nodes pass around, and its way to and from what users see."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hub.arrays.ragged import Ragged
from hub.errors import TransformError, brief
from hub.schema.base import is_arrow, to_values
from hub.schema.casting import as_array

# Cells by column name.
Batch = dict[str, Any]

BARE_NAME = "value"  # for a column that nothing has named


class Bare(Batch):
    """One column, which users get without a dict around it."""


class Positional(Batch):
    """Columns "0", "1" and so on, which users get as a tuple."""


def shaped(kind: type, columns: dict[str, Any]) -> Any:
    if kind is Bare:
        return next(iter(columns.values()))
    return tuple(columns.values()) if kind is Positional else columns


def to_user(batch: Batch) -> Any:
    """An array for a column whose rows have a declared shape, and a list for any other."""
    return shaped(
        type(batch), {name: each.to_list() if isinstance(each, Ragged) else each for name, each in batch.items()}
    )


def to_rows(batch: Batch) -> list[Any]:
    columns = [to_values(cells) for cells in batch.values()]
    if type(batch) is Bare:
        return columns[0]
    if type(batch) is Positional:
        return list(zip(*columns))
    return [dict(zip(batch, values)) for values in zip(*columns)]


def from_user(value: Any, name: str) -> Batch:
    """A batch as a function returned it. `name` is for one that is a bare column."""
    if isinstance(value, Mapping):
        return {key: cells_from_user(each) for key, each in value.items()}
    if hasattr(value, "column_names") or (hasattr(value, "iloc") and hasattr(value, "columns")):
        return {key: cells_from_user(value[key]) for key in getattr(value, "column_names", value.columns)}
    if isinstance(value, tuple):
        return Positional({str(index): cells_from_user(each) for index, each in enumerate(value)})
    return Bare({name: cells_from_user(value)})


def cells_from_user(value: Any) -> Any:
    if is_arrow(value):
        return value.to_pylist()
    if hasattr(value, "detach") or (hasattr(value, "__array__") and not isinstance(value, np.ndarray)):
        value = as_array(value)
    if isinstance(value, np.ndarray) and value.ndim:
        return value.tolist() if value.dtype.kind in "OUT" else value
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return value if isinstance(value, list) else list(value)
    raise TransformError(f"it returned {brief(value)} where a list or an array with a value for each row belongs")


def from_rows(rows: Sequence[Any], name: str) -> Batch:
    """Rows as a function returned them: all mappings, all tuples, or bare values."""
    first = rows[0] if len(rows) else None
    if isinstance(first, Mapping | tuple):
        keys: Any = first.keys() if isinstance(first, Mapping) else range(len(first))
        for row in rows:
            if not isinstance(row, Mapping if isinstance(first, Mapping) else tuple) or (
                row.keys() != keys if isinstance(row, Mapping) else len(row) != len(keys)
            ):
                raise TransformError(f"its rows do not all have the same columns: {brief(first)} and {brief(row)}")
        if isinstance(first, tuple):
            return Positional({str(key): stack([row[key] for row in rows]) for key in keys})
        return {key: stack([row[key] for row in rows]) for key in keys}
    return Bare({name: stack(list(rows))})


def stack(values: list[Any]) -> Any:
    """Numbers become an array where that changes none of them. Anything else stays a list."""
    kinds = set(map(type, values))
    if kinds and all(issubclass(kind, int | float | complex | np.number | np.bool_ | np.datetime64) for kind in kinds):
        array = as_array(values)
        return values if array.dtype.kind == "O" else array
    if any(hasattr(kind, "detach") for kind in kinds):
        return stack([as_array(value)[()] if hasattr(value, "detach") else value for value in values])
    return values
