"""A view as Arrow data, holding the values that compute() gives."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from hub.batches.batch import Batch
from hub.errors import SchemaError
from hub.exports.arrow_arrays import FILE, JSON, arrow_array, nested_type, number_type
from hub.exports.layouts import declared_layout
from hub.exports.streaming import uniform_batches
from hub.schema import Audio
from hub.views.node import FIRST_EPOCH, UNKNOWN, Info, Node

SAMPLE_ROWS = 16


class MisfitError(SchemaError):
    """A function gave values that the types seen so far cannot hold."""


def arrow_schema(node: Node) -> pa.Schema:
    """Declared types need no read. Those that come out of a function are found from the first rows."""
    if not len(node) or (node.known and all(map(declared_layout, node.columns.values()))):
        return pa.schema({name: _stored_type(info) for name, info in node.columns.items()})
    return _inferred(node, node.read(np.arange(min(len(node), SAMPLE_ROWS)), FIRST_EPOCH)).schema


def record_batch(node: Node, rows: np.ndarray, schema: pa.Schema | None = None) -> pa.RecordBatch:
    """These rows. Without a schema, a function's results have the types that these rows show."""
    if not len(rows):
        return pa.RecordBatch.from_pylist([], arrow_schema(node) if schema is None else schema)
    batch = node.read(np.asarray(rows, np.int64), FIRST_EPOCH)
    return _inferred(node, batch) if schema is None else _fitted(node, batch, schema)


def to_arrow(node: Node) -> pa.Table:
    return consume(node, lambda schema, batches: pa.Table.from_batches(batches, schema))


def consume[T](node: Node, take: Callable[[pa.Schema, Iterator[pa.RecordBatch]], T]) -> T:
    """Hands `take` every row under one schema. Where later rows need wider types, it is called a second time."""

    def attempt(schema: pa.Schema) -> T:
        return take(schema, (_fitted(node, batch, schema) for batch in uniform_batches(node, schema.names)))

    schema = arrow_schema(node)
    try:
        return attempt(schema)
    except MisfitError:
        pass
    for batch in uniform_batches(node, schema.names, "types"):
        found = _inferred(node, batch).schema
        schema = pa.schema({each.name: _wider(each.type, found.field(each.name).type) for each in schema})
    return attempt(schema)


def _declared_type(info: Info) -> pa.DataType | None:
    if (layout := declared_layout(info)) is None:
        return None
    if layout.kind == "numbers":
        return nested_type(number_type(layout.dtype), layout.shape)
    if info.form == "file":
        return FILE
    return {"text": pa.large_string(), "json": JSON, "bytes": pa.large_binary()}[layout.kind]


def _stored_type(info: Info) -> pa.DataType:
    """The type before any function, which is all there is to go by in an empty view."""
    if isinstance(info.type, Audio) and info.form != "file":
        return pa.large_list(number_type(info.type.dtype))
    return _declared_type(replace(info, changed=False)) or pa.null()


def _wider(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    if {one, other} == {pa.large_string(), pa.large_binary()}:  # Arrow would turn the text into bytes.
        return JSON
    try:
        return pa.unify_schemas([pa.schema({"": one}), pa.schema({"": other})], promote_options="permissive")[0].type
    except pa.ArrowException:
        return JSON


def _inferred(node: Node, batch: Batch) -> pa.RecordBatch:
    arrays = [_column(node, name, cells) for name, cells in batch.items()]
    return pa.RecordBatch.from_arrays(arrays, [str(name) for name in batch])


def _fitted(node: Node, batch: Batch, schema: pa.Schema) -> pa.RecordBatch:
    arrays = []
    for field in schema:
        array = _column(node, field.name, batch[field.name], as_json=field.type == JSON)
        try:
            if array.type != field.type and _wider(field.type, array.type) != field.type:
                raise pa.ArrowInvalid
            arrays.append(array if array.type == field.type else array.cast(field.type))
        except pa.ArrowException:
            raise MisfitError(
                f"{node.place}: column {field.name!r} is {field.type} in some rows and {array.type} in others. "
                "Make the function return one type."
            ) from None
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _column(node: Node, name: str, cells: Any, as_json: bool = False) -> pa.Array:
    try:
        return arrow_array(cells, JSON if as_json else _declared_type(node.columns.get(name, UNKNOWN)))
    except (SchemaError, UnicodeError) as error:
        raise SchemaError(f"{node.place}: column {name!r} has no Arrow form: {error}") from error
