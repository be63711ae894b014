"""A view as a DataFrame."""

from typing import Any

import numpy as np
import pyarrow as pa

from hub.arrays import untyped as cells
from hub.arrays.ragged import Strings
from hub.batches.batch import stack
from hub.errors import import_extra
from hub.exports.arrow_arrays import arrow_array
from hub.exports.streaming import uniform_batches
from hub.schema.base import is_arrow, null_rows, to_values
from hub.schema.casting import as_array
from hub.views.node import FIRST_EPOCH, Node


def to_pandas(node: Node) -> Any:
    pandas = import_extra("pandas", "pandas")
    batches = list(uniform_batches(node)) or [node.read(np.arange(0), FIRST_EPOCH)]
    columns = {name: _column(pandas, _joined([batch[name] for batch in batches])) for name in batches[0]}
    return pandas.DataFrame(columns, copy=False)


def _joined(many: list[Any]) -> Any:
    if all(isinstance(each, Strings) for each in many):
        return pa.chunked_array([each.to_arrow() for each in many])
    if len({each.dtype for each in many if isinstance(each, np.ndarray)}) < 2:
        return cells.concat(many)
    return stack([value for each in many for value in to_values(each)])  # numpy would round large integers.


def _column(pandas: Any, values: Any) -> Any:
    if isinstance(values, list) and (plain := _plain(values)) is not None:
        values = plain
    if is_arrow(values):
        return values.to_pandas()
    if not isinstance(values, np.ndarray) or values.ndim > 1:
        return pandas.Series(np.fromiter(to_values(values), object, len(values)), dtype=object, copy=False)
    if values.dtype.kind == "M":
        return arrow_array(values).to_pandas(date_as_object=False)
    data, nulls = np.ma.getdata(values), null_rows(values)
    if nulls is None:
        return data
    if data.dtype.kind == "c":
        return np.array(values.tolist(), object)
    # pandas' nullable types, since NaN would round large integers, and could not be told from a stored NaN.
    masked = {"b": pandas.arrays.BooleanArray, "f": pandas.arrays.FloatingArray}.get(data.dtype.kind)
    return (masked or pandas.arrays.IntegerArray)(data.astype("f4") if data.dtype == "f2" else data, nulls)


def _plain(values: list[Any]) -> Any:
    """Values that a function gave as a list, where they are all text, or all numbers of one type."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {str}:
        return arrow_array(values)
    if len(kinds) != 1 or not issubclass(kinds.pop(), int | float | np.number | np.bool_ | np.datetime64):
        return None
    some = next(value for value in values if value is not None)
    data = as_array([some if value is None else value for value in values])
    return None if data.dtype.kind == "O" else np.ma.MaskedArray(data, [value is None for value in values])
