"""A view as Arrow data, holding the values that compute() gives. Flat values and offsets are shared, not copied."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from hub.errors import SchemaError
from hub.ragged import Ragged, Strings, Tokens, offsets_of
from hub.schema import Audio, Bytes, ClassLabel, Json, Tensor, Text
from hub.schema.base import brief, null_rows, to_values
from hub.schema.casting import cast
from hub.schema.opaque import dump
from hub.views.batch import Batch
from hub.views.choose import scan
from hub.views.node import FIRST_EPOCH, UNKNOWN, Info, Node

T = TypeVar("T")

JSON = pa.json_(pa.large_string())
# How Hugging Face holds a picture or a recording, which most Parquet readers have come to expect.
FILE = pa.struct({"bytes": pa.binary(), "path": pa.string()})
SAMPLE_ROWS = 16


class MisfitError(SchemaError):
    """A function gave values that the types seen so far cannot hold."""


def arrow_schema(node: Node) -> pa.Schema:
    """Declared types need no read. Those that come out of a function are found from the first rows."""
    declared = {name: _declared(info) for name, info in node.columns.items()}
    if not len(node) or (node.known and all(kind is not None for kind in declared.values())):
        return _empty_schema(node)
    return _inferred(node, node.read(np.arange(min(len(node), SAMPLE_ROWS)), FIRST_EPOCH)).schema


def record_batch(node: Node, rows: np.ndarray, schema: pa.Schema | None = None) -> pa.RecordBatch:
    """These rows. Without a schema, a function's results have the types that these rows show."""
    if not len(rows):
        return pa.RecordBatch.from_pylist([], arrow_schema(node) if schema is None else schema)
    batch = node.read(np.asarray(rows, np.int64), FIRST_EPOCH)
    return _inferred(node, batch) if schema is None else _fitted(node, batch, schema)


def to_arrow(node: Node) -> pa.Table:
    return consume(node, lambda schema, batches: pa.Table.from_batches(batches, schema))


def consume(node: Node, take: Callable[[pa.Schema, Iterator[pa.RecordBatch]], T]) -> T:
    """Hands `take` every row under one schema. Where later rows need wider types, it is called a second time."""

    def attempt(schema: pa.Schema) -> T:
        return take(schema, (_fitted(node, batch, schema) for _, batch in scan(node, "export")))

    schema = arrow_schema(node)
    try:
        return attempt(schema)
    except MisfitError:
        pass
    for _, batch in scan(node, "types"):
        require_columns(node, {str(name): None for name in batch}, schema.names)
        found = _inferred(node, batch).schema
        schema = pa.schema({each.name: _wider(each.type, found.field(each.name).type) for each in schema})
    return attempt(schema)


def _empty_schema(node: Node) -> pa.Schema:
    def kind(info: Info) -> pa.DataType:
        found = _declared(Info(info.type, info.tokenizer, info.form))
        if found is None and isinstance(info.type, Audio):
            return pa.large_list(_number_type(info.type.dtype))
        return pa.null() if found is None else found

    return pa.schema({name: kind(info) for name, info in node.columns.items()})


def _declared(info: Info) -> pa.DataType | None:
    kind = info.type
    if info.changed:
        return None
    if info.form == "file":
        return FILE
    if isinstance(kind, Tensor):
        return _nested(_number_type(kind.dtype), kind.shape)
    if info.ids:
        return _nested(pa.int64(), getattr(kind, "shape", (None,)))
    if isinstance(kind, Json):
        return JSON
    if isinstance(kind, ClassLabel) and info.form == "value":
        return pa.int64()
    if isinstance(kind, Text | ClassLabel):
        return pa.large_string()
    return pa.large_binary() if isinstance(kind, Bytes) else None


def _nested(kind: pa.DataType, shape: Sequence[int | None]) -> pa.DataType:
    for axis in reversed(shape):
        kind = pa.list_(kind, axis) if axis else pa.large_list(kind)
    return kind


def _number_type(dtype: np.dtype) -> pa.DataType:
    if dtype.kind == "c":
        return pa.struct(dict.fromkeys(("real", "imag"), pa.from_numpy_dtype(np.finfo(dtype).dtype)))
    if dtype.kind != "M":
        return pa.from_numpy_dtype(dtype.newbyteorder("="))
    unit = np.datetime_data(dtype)[0]
    if unit in ("Y", "M", "W", "D"):
        return pa.date32()
    return pa.timestamp(unit if unit in ("ms", "us") else "s" if unit in ("h", "m", "s") else "ns")


def _wider(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    if {one, other} == {pa.large_string(), pa.large_binary()}:  # Arrow would turn the text into bytes.
        return JSON
    try:
        return pa.unify_schemas([pa.schema({"": one}), pa.schema({"": other})], promote_options="permissive")[0].type
    except pa.ArrowException:
        return JSON


def _inferred(node: Node, batch: Batch) -> pa.RecordBatch:
    arrays = [_column(node, name, cells, _declared(node.columns.get(name, UNKNOWN))) for name, cells in batch.items()]
    return pa.RecordBatch.from_arrays(arrays, [str(name) for name in batch])


def require_columns(node: Node, batch: Batch, names: Collection[str]) -> None:
    if batch.keys() != set(names):
        raise SchemaError(
            f"{node.place}: some rows have the columns {brief(list(names))}, and others {brief(list(batch))}. "
            "Give every row the same columns, with None where there is no value."
        )


def _fitted(node: Node, batch: Batch, schema: pa.Schema) -> pa.RecordBatch:
    batch = {str(name): cells for name, cells in batch.items()}
    require_columns(node, batch, schema.names)
    arrays = []
    for field in schema:
        kind = JSON if field.type == JSON else _declared(node.columns.get(field.name, UNKNOWN))
        array = _column(node, field.name, batch[field.name], kind)
        if array.type != field.type:
            try:
                if _wider(field.type, array.type) != field.type:
                    raise pa.ArrowInvalid
                array = array.cast(field.type)
            except pa.ArrowException:
                raise MisfitError(
                    f"{node.place}: column {field.name!r} is {field.type} in some rows and {array.type} in others. "
                    "Make the function return one type."
                ) from None
        arrays.append(array)
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _column(node: Node, name: str, cells: Any, kind: pa.DataType | None) -> pa.Array:
    try:
        return arrow_array(cells, kind)
    except (SchemaError, UnicodeError) as error:
        raise SchemaError(f"{node.place}: column {name!r} has no Arrow form: {error}") from error


def arrow_array(cells: Any, kind: pa.DataType | None = None) -> pa.Array:
    """One column's cells. `kind` is their declared type, if they have one."""
    if kind == JSON:
        texts = [None if value is None else dump(value) for value in to_values(cells)]
        return pa.ExtensionArray.from_storage(JSON, pa.array(texts, JSON.storage_type))
    if isinstance(cells, Strings):
        return cells.to_arrow()
    nulls = null_rows(cells)
    if kind == FILE:
        fields = [pa.array(cells, pa.binary()), pa.nulls(len(cells), pa.string())]
        return pa.StructArray.from_arrays(fields, fields=list(FILE), mask=None if nulls is None else pa.array(nulls))
    if isinstance(cells, Ragged):
        values = cells.values.astype(np.int64) if isinstance(cells, Tokens) else cells.values
        return _lists(_numbers(values), cells.lengths[:, None], nulls, kind)
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biufcM":
        values = np.ma.getdata(cells)
        if cells.ndim == 1:
            return _numbers(values, nulls)
        holes = np.ma.getmaskarray(cells).reshape(-1) if kind is None and np.ma.is_masked(cells) else None
        shapes = np.broadcast_to(cells.shape[1:], (len(cells), cells.ndim - 1))
        return _lists(_numbers(values.reshape(-1), holes), shapes, nulls, kind)
    cells = to_values(cells)
    present = [cell for cell in cells if cell is not None]
    if present and all(isinstance(cell, np.ndarray) and cell.ndim and cell.dtype.kind in "biufcM" for cell in present):
        return _arrays(cells, present, nulls, kind)
    return pa.array(cells, kind) if kind is not None else _objects(cells)


def _arrays(cells: list[Any], present: list[np.ndarray], nulls: np.ndarray | None, kind: Any) -> pa.Array:
    axes = {cell.ndim for cell in present}
    if len(axes) > 1:
        return arrow_array(cells, JSON)
    shapes = np.zeros((len(cells), axes.pop()), np.int64)
    shapes[slice(None) if nulls is None else ~nulls] = [cell.shape for cell in present]
    dtype = np.result_type(*{cell.dtype for cell in present if cell.size} or [present[0].dtype])
    values = Ragged.from_rows([cast(np.ma.getdata(cell), dtype).reshape(-1) for cell in present], dtype).values
    masked = any(map(np.ma.is_masked, present))
    holes = np.concatenate([np.ma.getmaskarray(cell).reshape(-1) for cell in present]) if masked else None
    return _lists(_numbers(values, holes), shapes, nulls, kind)


def _objects(values: list[Any]) -> pa.Array:
    """Whatever a function returned. Dicts go as JSON, since a struct would give each of them the others' keys."""
    try:
        array = pa.array(values)
    except (pa.ArrowException, OverflowError, TypeError):
        return arrow_array(values, JSON)
    kind, depth = array.type, 0
    while pa.types.is_list(kind):
        kind, depth = kind.value_type, depth + 1
    if pa.types.is_struct(kind) or (kind == pa.binary() and any(isinstance(value, str) for value in values)):
        return arrow_array(values, JSON)
    kind = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}.get(kind, kind)
    return array.cast(_nested(kind, [None] * depth))


def _numbers(values: np.ndarray, nulls: np.ndarray | None = None) -> pa.Array:
    """Built from buffers, since pa.array would import pandas."""
    kind = _number_type(values.dtype)
    if values.dtype.kind == "c":
        halves = [_numbers(values.real), _numbers(values.imag)]
        return pa.Array.from_buffers(kind, len(values), [_validity(nulls)], children=halves)
    data = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    if values.dtype.kind == "M":
        nulls = np.isnat(data) if nulls is None else nulls | np.isnat(data)
        data = np.where(nulls, 0, cast(data, np.dtype(f"M8[{getattr(kind, 'unit', 'D')}]")).view(np.int64))
        data = cast(data, np.dtype(f"i{kind.byte_width}"))
    elif values.dtype.kind == "b":
        data = np.packbits(data, bitorder="little")
    return pa.Array.from_buffers(kind, len(values), [_validity(nulls), pa.py_buffer(np.require(data, None, "A"))])


def _lists(values: pa.Array, shapes: np.ndarray, nulls: np.ndarray | None, kind: Any) -> pa.Array:
    """Flat values as lists within lists, for rows of these shapes."""
    levels = []
    for _ in range(shapes.shape[1]):
        levels.append(getattr(kind, "list_size", None))
        kind = getattr(kind, "value_type", None)
    for axis, size in reversed(list(enumerate(levels))):
        counts = math.prod(shapes.T[:axis], start=np.ones(len(shapes), np.int64))
        validity = None if axis else _validity(nulls)
        if size:
            kind, buffers = pa.list_(values.type, size), [validity]
        else:
            kind, buffers = (
                pa.large_list(values.type),
                [validity, pa.py_buffer(offsets_of(shapes[:, axis].repeat(counts)))],
            )
        if size and not axis and nulls is not None and len(values) < size * len(shapes):
            # A null takes room in a list of fixed size.
            present = pa.Array.from_buffers(kind, len(values) // size, [None], children=[values])
            return present.take(pa.array(np.cumsum(~nulls) - 1, mask=nulls))
        values = pa.Array.from_buffers(kind, int(counts.sum()), buffers, children=[values])
    return values


def _validity(nulls: np.ndarray | None) -> pa.Buffer | None:
    return None if nulls is None or not nulls.any() else pa.py_buffer(np.packbits(~nulls, bitorder="little"))
