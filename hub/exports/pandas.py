"""A view as a DataFrame. Its fields give the dtypes, and a column of numbers that has nulls gets a nullable one."""

from collections.abc import Iterable
from itertools import chain, pairwise
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from hub.arrays.cells import Cells, Fixed, Objects, blanked
from hub.arrays.combine import concat
from hub.arrays.convert import stack
from hub.arrays.ragged import Ragged, Strings
from hub.batches.batch import Batch, Columns
from hub.batches.field import Field
from hub.batches.present import conformed
from hub.errors import import_extra
from hub.exports.arrow_arrays import arrow_array
from hub.exports.streaming import converted, with_text_names
from hub.exports.value_types import JSON, TEXT, value_type, widened
from hub.views.node import Node
from hub.views.tree import unwritten_as_null

if TYPE_CHECKING:
    import pandas as pd


def to_pandas(node: Node) -> pd.DataFrame:
    pandas = import_extra("pandas", "pandas")
    node = unwritten_as_null(node)
    empty = with_text_names(Batch.empty(node.schema))
    schema = empty.schema

    def widen(batch: Batch) -> Columns:
        batch = batch if schema.declared else conformed(batch, schema)
        return {name: widened(cells, batch.schema[name]) for name, cells in batch.columns.items()}

    batches = converted(node, schema, widen) or [empty.columns]
    columns = {name: _column(pandas, [each[name] for each in batches], field) for name, field in schema.items()}
    return pandas.DataFrame(columns, copy=False)


def _column(pandas: ModuleType, many: list[Cells], field: Field) -> object:
    if all(isinstance(each, Strings) for each in many):
        return pa.chunked_array(list(map(arrow_array, many))).to_pandas()
    kind = value_type(field)
    if field.shape and all(type(each) is Ragged for each in many):
        return _series(pandas, chain.from_iterable(map(_values, many)), sum(map(len, many)))
    if all(isinstance(each, Fixed) and each.values.ndim == 1 for each in many):
        cells = concat(many)
    else:
        cells = Objects(list(chain.from_iterable(map(_values, many))))
    if kind is TEXT and {str, type(None)}.issuperset(map(type, cells.to_list())):
        return arrow_array(cells, pa.large_string()).to_pandas()
    if isinstance(cells, Objects) and kind is not JSON and not field.shape:
        cells = stack(cells.values)
    if not isinstance(cells, Fixed):
        return _series(pandas, cells.to_list(), len(cells))
    data, nulls = cells.values, cells.null_rows()
    if data.dtype.kind == "M":
        return arrow_array(cells).to_pandas(date_as_object=False)
    if nulls is None:
        return data
    if data.dtype.kind == "c":
        return np.array(cells.to_array().tolist(), object)
    # NaN would round large integers, and could not be told from a stored NaN.
    masked = {"b": pandas.arrays.BooleanArray, "f": pandas.arrays.FloatingArray}.get(data.dtype.kind)
    return (masked or pandas.arrays.IntegerArray)(data.astype("f4") if data.dtype == "f2" else data, nulls)


def _series(pandas: ModuleType, values: Iterable[object], count: int) -> object:
    return pandas.Series(np.fromiter(values, object, count), dtype=object, copy=False)


def _values(cells: Cells) -> list[object]:
    """Unlike to_list(), it does not copy ids that have just been widened."""
    if type(cells) is not Ragged or not isinstance(cells.values.base, pa.Buffer):
        return cells.to_list()
    values, offsets = cells.values, cells.offsets.tolist()
    return blanked([values[start:stop] for start, stop in pairwise(offsets)], cells.nulls)
