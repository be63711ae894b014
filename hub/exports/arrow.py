"""A view as Arrow data. Its fields give the types, which widen only if a function's later results need that."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from hub.arrays.arrow import as_lists
from hub.arrays.cells import Cells, Objects
from hub.batches.batch import Batch
from hub.batches.field import Field
from hub.batches.present import conformed
from hub.errors import SchemaError
from hub.exports.arrow_arrays import FILE, JSON, arrow_array, nested_type, number_type
from hub.exports.streaming import converted, uniform_batches, with_text_names
from hub.exports.value_types import value_type, widened
from hub.schema import ClassLabel, List
from hub.schema.lists import flattened
from hub.views.node import FIRST_EPOCH, Epoch, Node
from hub.views.tree import is_stored, unwritten_as_null

SAMPLE_ROWS = 16


class MisfitError(SchemaError):
    """A function gave values that the types seen so far cannot hold."""


def arrow_schema(node: Node) -> pa.Schema:
    """Where a field does not give the type, the first rows do."""
    node = unwritten_as_null(node)
    fields = {str(name): field for name, field in node.schema.items()}
    types = {name: _arrow_type(field) for name, field in fields.items()}
    if untyped := [name for name, kind in types.items() if kind is None]:
        sample = with_text_names(node.read(np.arange(min(len(node), SAMPLE_ROWS)), FIRST_EPOCH))
        for name in untyped:
            types[name] = _column(node, sample, name).type if name in sample.columns else pa.null()
            if types[name] == pa.null() and (dtype := fields[name].dtype):
                types[name] = pa.large_list(number_type(dtype))
    return pa.schema(types)


def record_batch(
    node: Node, rows: np.ndarray, schema: pa.Schema | None = None, epoch: Epoch = FIRST_EPOCH
) -> pa.RecordBatch:
    """These rows. Without a schema, a function's results have the types that these rows show."""
    if not len(rows):
        return pa.RecordBatch.from_pylist([], arrow_schema(node) if schema is None else schema)
    batch = with_text_names(unwritten_as_null(node).read(np.asarray(rows, np.int64), epoch))
    return _inferred(node, batch) if schema is None else _fitted(node, batch, schema)


def to_arrow(node: Node) -> pa.Table:
    node = unwritten_as_null(node)
    if not (
        is_stored(node) and node.known_schema.declared and None not in map(_arrow_type, node.known_schema.values())
    ):
        return consume(node, lambda schema, batches: pa.Table.from_batches(batches, schema))
    schema = arrow_schema(node)
    return pa.Table.from_batches(converted(node, schema.names, lambda batch: _fitted(node, batch, schema)), schema)


def fitted_batches(node: Node, schema: pa.Schema, label: str = "export") -> Iterator[pa.RecordBatch]:
    """Every row. Raises MisfitError at one that the schema cannot hold."""
    return (_fitted(node, batch, schema) for batch in uniform_batches(node, schema.names, label))


def consume[T](node: Node, take: Callable[[pa.Schema, Iterator[pa.RecordBatch]], T]) -> T:
    """Hands `take` every row under one schema. Where later rows need wider types, it is called a second time."""

    def attempt(schema: pa.Schema) -> T:
        return take(schema, fitted_batches(node, schema))

    schema = arrow_schema(node)
    try:
        return attempt(schema)
    except MisfitError:
        pass
    seen, misfits = dict.fromkeys(schema.names, pa.null()), set[str]()
    for batch in uniform_batches(node, schema.names, "types"):
        for field in schema:
            array = _column(node, batch, field.name, as_json=field.type == JSON)
            seen[field.name] = _wider(seen[field.name], array.type)
            if _cast(array, field.type) is None:
                misfits.add(field.name)
    return attempt(pa.schema({each.name: seen[each.name] if each.name in misfits else each.type for each in schema}))


def _arrow_type(field: Field) -> pa.DataType | None:
    if isinstance(field.type, List):
        item = _arrow_type(replace(field, type=field.type.type))
        return None if item is None else pa.large_list(item)
    if isinstance(field.type, ClassLabel) and field.form == "text":
        return nested_type(pa.large_string(), field.type.shape)
    if (values := value_type(field)) is None:
        return None
    if values.kind == "numbers":
        return nested_type(number_type(values.dtype), values.shape)
    if field.form == "file":
        return FILE
    return {"text": pa.large_string(), "json": JSON, "bytes": pa.large_binary()}[values.kind]


def _wider(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    if {one, other} == {pa.large_string(), pa.large_binary()}:  # Arrow would turn the text into bytes.
        return JSON
    try:
        return pa.unify_schemas([pa.schema({"": one}), pa.schema({"": other})], promote_options="permissive")[0].type
    except pa.ArrowException:
        return JSON


def _cast(array: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """None if that would change a value."""
    if array.type == kind:
        return array
    try:
        return array.cast(kind) if _wider(_any_length(kind), _any_length(array.type)) == _any_length(kind) else None
    except pa.ArrowException:
        return None


def _any_length(kind: pa.DataType) -> pa.DataType:
    is_list = pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    return pa.large_list(_any_length(kind.value_type)) if is_list else kind


def _inferred(node: Node, batch: Batch) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([_column(node, batch, name) for name in batch.columns], list(batch.columns))


def _fitted(node: Node, batch: Batch, schema: pa.Schema) -> pa.RecordBatch:
    arrays = []
    batch = batch if batch.schema.declared else conformed(batch, node.schema)
    for field in schema:
        array = _column(node, batch, field.name, as_json=field.type == JSON)
        if (fitted := _cast(array, field.type)) is None:
            raise MisfitError(
                f"{node.place}: column {field.name!r} is {field.type} in some rows and {array.type} in others. "
                "Make the function return one type, or declare the type with schema=."
            )
        arrays.append(fitted)
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _column(node: Node, batch: Batch, name: str, as_json: bool = False) -> pa.Array:
    try:
        return _array(batch.columns[name], batch.schema[name], as_json)
    except (SchemaError, UnicodeError) as error:
        raise SchemaError(f"{node.place}: column {name!r} has no Arrow form: {error}") from error


def _array(cells: Cells, field: Field, as_json: bool = False) -> pa.Array:
    if isinstance(field.type, List) and field.basis == "declared" and not as_json:
        items, offsets = flattened(cells.to_list())
        return as_lists(_array(Objects(items), replace(field, type=field.type.type)), offsets, cells.null_rows())
    kind = JSON if as_json else _arrow_type(field) if field.basis == "declared" else None
    return arrow_array(widened(cells, field), kind)
