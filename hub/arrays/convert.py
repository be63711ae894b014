"""The way in: a column as users have it (a list, or numpy, torch, pandas or Arrow data) becomes Cells."""

import sys
from collections.abc import Mapping
from typing import Any, TypeGuard

import numpy as np

from hub.arrays.arrow import Arrow, from_arrow
from hub.arrays.cells import Cells, Fixed, Objects
from hub.errors import SchemaError, brief

NUMBERS = "biufcM"  # the kinds of dtype that hub keeps in arrays


def is_from(value: object, module: str, *names: str) -> bool:
    """isinstance, without importing the module. Another thread may be half-way through that, and lack the names."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name, ()) for name in names))


def is_arrow(values: object) -> TypeGuard[Arrow]:
    return is_from(values, "pyarrow", "Array", "ChunkedArray")


def as_array(value: Any) -> np.ndarray:
    """One value as an array, with none of its numbers changed."""
    if type(value) is np.ndarray:
        return value
    if is_from(value, "torch", "Tensor"):
        return (value.float() if "bfloat16" in str(value.dtype) else value).numpy(force=True)
    if is_from(value, "numpy.ma", "MaskedArray") and np.ma.is_masked(value):
        raise SchemaError("part of the value is masked, and only a whole cell can be null. Fill it in first.")
    try:
        array = np.asarray(value)
    except (ValueError, TypeError) as error:
        raise SchemaError(f"{brief(value)} is not a rectangular array. Give each axis one length.") from error
    if array.dtype.kind == "f" and isinstance(value, list | tuple) and (np.abs(array) >= 2**53).any():
        return np.asarray(value, object)  # numpy may have rounded large integers on the way in
    return array


def to_columns(table: Any) -> Mapping[str, object] | None:
    """The columns of a mapping, a DataFrame or an Arrow table. None for anything else."""
    if isinstance(table, Mapping):
        return table
    if is_from(table, "pandas", "DataFrame"):
        names, columns = list(table.columns), [series for _, series in table.items()]
    elif is_from(table, "pyarrow", "Table", "RecordBatch"):
        names, columns = table.column_names, table.columns
    else:
        return None
    if len(set(names)) < len(names):
        raise SchemaError(f"The table repeats a name among {brief(names)}. Rename its columns.")
    return dict(zip(names, columns))


def struct_fields(column: object) -> dict[str, Arrow] | None:
    """The members of an Arrow column of structs, as columns. None for anything else."""
    if is_arrow(column) and str(column.type).startswith("struct<") and column.type.num_fields:
        return dict(zip(column.type.names, column.flatten()))
    return None


def to_cells(column: Any) -> Cells:
    """A value for each row. The cells may share its memory."""
    if isinstance(column, Cells):
        return column
    if isinstance(column, list):
        return Objects(column)
    if is_arrow(column):
        return from_arrow(column)
    if is_from(column, "pandas", "Series", "Index"):
        return _from_series(column)
    if (
        isinstance(column, str | bytes | Mapping | set)
        or not hasattr(column, "__iter__")
        or getattr(column, "ndim", 1) == 0
    ):
        raise SchemaError(f"expected a list or an array with a value for each row, got {brief(column)}.")
    if not hasattr(column, "__array__"):
        return Objects(list(column))
    if is_from(column, "numpy.ma", "MaskedArray"):
        masked = np.ma.getmaskarray(column).reshape(len(column), column[:1].size)
        nulls = masked.all(axis=1) & masked.any(axis=1)
        if (masked.any(axis=1) != nulls).any():  # It is for the column's type to refuse or keep such cells.
            return Objects(list(column)).with_nulls(nulls)
        return to_cells(column.data).with_nulls(nulls)
    array = as_array(column)
    if array.dtype.kind not in NUMBERS:
        return Objects(array.tolist())
    return Fixed(array.astype(array.dtype.newbyteorder("="), copy=False))


def stack(values: list[Any]) -> Cells:
    """Values that came one by one. Numbers become an array where that changes none of them."""
    kinds = set(map(type, values))
    tensor = getattr(sys.modules.get("torch"), "Tensor", ())
    if any(issubclass(kind, tensor) for kind in kinds):
        return stack([as_array(value)[()] if isinstance(value, tensor) else value for value in values])
    scalars = int, float, complex, np.number, np.bool_, np.datetime64
    if not (present := kinds - {type(None)}) or not all(issubclass(kind, scalars) for kind in present):
        return Objects(values)
    array = as_array(values if present == kinds else [value for value in values if value is not None])
    if array.dtype.kind == "O":
        return Objects(values)
    if present == kinds:
        return Fixed(array)
    nulls, spread = Objects(values).nulls, np.zeros(len(values), array.dtype)
    spread[~nulls] = array
    return Fixed(spread, nulls)


def _from_series(series: Any) -> Cells:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biufc":
        return Fixed(series.to_numpy())
    if series.dtype != object:
        import pyarrow as pa

        return from_arrow(pa.array(series))
    return Objects(series.tolist()).with_nulls(np.asarray(series.isna()))  # pandas spells a null in many ways
