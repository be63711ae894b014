"""A view as a tf.data.Dataset."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from hub.arguments import whole_number
from hub.batches.batch import Columns
from hub.batches.collate import Collator
from hub.batches.field import INT64, Schema
from hub.batches.present import arranged
from hub.columns.column import no_column
from hub.errors import SchemaError, UsageError, import_extra
from hub.exports.value_types import JSON, value_type
from hub.schema.casting import Shape, cast
from hub.schema.opaque import dump
from hub.training.batching import ByRows
from hub.training.checks import for_training
from hub.training.feeder import Feeder
from hub.training.order import Steps
from hub.views.indexes import evenly
from hub.views.node import FIRST_EPOCH, Node
from hub.views.permutation import key_of
from hub.views.projection import select
from hub.views.tree import tokenizer_of

if TYPE_CHECKING:
    from tensorflow.data import Dataset

SAMPLE_ROWS = 32

Spec = tuple[np.dtype, Shape]  # a column's dtype, and the shape of one of its rows
Names = str | Sequence[str] | None


def to_tensorflow(node: Node, batch_size: int | None, x: Names, y: Names, shuffle: bool, seed: int) -> Dataset:
    tf = import_extra("tensorflow", "tensorflow")
    key_of(seed)
    size = 1 if batch_size is None else whole_number("batch_size", batch_size)
    if x is not None and not (known := node.known_schema).open:
        node = select(
            node, [name if name in known else name.removesuffix("_mask") for name in (*_names(x), *_names(y))]
        )
    node = for_training(node)
    schema = node.schema
    collator, steps, epochs = (
        Collator(schema, node.place, tokenizer_of(node)),
        Steps(len(node), 0, size, 1, False),
        count(),
    )
    specs = {name: _spec(node, collator, name) for name in schema}
    masked = [
        name
        for name, (_, shape) in specs.items()
        if batch_size and shape == (None,) and collator.paddings[name].masked and f"{name}_mask" not in schema
    ]
    specs |= {f"{name}_mask": (INT64, (None,)) for name in masked}

    def element(columns: Mapping[str, object]) -> object:
        if x is None and y is None:
            return arranged(schema.layout, dict(columns))
        inputs = [name for name in columns if name not in _names(y)] if x is None else x
        parts = tuple(_pick(node, columns, names) for names in (inputs, y) if names is not None)
        return parts if y is not None else parts[0]

    def elements() -> Iterator[object]:
        epoch = next(epochs)
        feeder = Feeder(
            node, steps, ByRows(node, 1, seed if shuffle else None, False).order(epoch), 0, epoch, None, seed
        )
        try:
            for batch, _, _ in feeder:
                columns = _arrays(collator, schema, batch)
                for name in masked:
                    if f"{name}_mask" not in columns:  # A function gave its rows as one array.
                        columns[f"{name}_mask"] = np.ones_like(columns[name], np.int64)
                if batch_size is None:
                    columns = {name: _unpadded(collator, batch, name, columns[name]) for name in specs}
                yield element({name: _fitted(node, name, columns[name], spec) for name, spec in specs.items()})
        finally:
            feeder.stop()

    leading = () if batch_size is None else (None,)
    signature = {
        name: tf.TensorSpec((*leading, *shape), tf.string if dtype.kind == "O" else dtype)
        for name, (dtype, shape) in specs.items()
    }
    dataset = tf.data.Dataset.from_generator(elements, output_signature=element(signature))
    return dataset.apply(tf.data.experimental.assert_cardinality(len(steps)))


def _names(chosen: Names) -> Sequence[str]:
    return [chosen] if isinstance(chosen, str) else chosen or ()


def _pick(node: Node, columns: Mapping[str, object], chosen: str | Sequence[str]) -> object:
    for name in _names(chosen):
        if name not in columns:
            raise no_column(node.place, name, columns)
    return columns[chosen] if isinstance(chosen, str) else {name: columns[name] for name in chosen}


def _arrays(collator: Collator, schema: Schema, batch: Columns) -> dict[str, np.ndarray]:
    """Padded. Text, bytes and JSON become arrays of objects, and timestamps int64."""
    arrays = {}
    for name, values in collator.pad(batch).items():
        if isinstance(values, list):
            is_json = name in schema and value_type(schema[name]) is JSON
            is_text = not is_json and all(isinstance(value, str | bytes) for value in values)
            values = np.array(values if is_text else list(map(dump, values)), object)
        arrays[name] = values.view(np.int64) if values.dtype.kind == "M" else values
    return arrays


def _unpadded(collator: Collator, batch: Columns, name: str, padded: np.ndarray) -> np.ndarray:
    rounded_up = collator.paddings[name].multiple > 1 and padded.ndim > 1
    return np.asarray(batch[name].to_list()[0], padded.dtype) if rounded_up else padded[0, ...]


def _fitted(node: Node, name: str, array: np.ndarray, spec: Spec) -> np.ndarray:
    """TensorFlow would convert it without a word."""
    dtype, shape = spec
    try:
        if any(size not in (None, own) for size, own in zip(shape[::-1], array.shape[::-1])):
            raise SchemaError(f"expected rows of shape {shape}, as in those sampled, got {array.shape}.")
        return cast(array, dtype)
    except SchemaError as error:
        raise SchemaError(f"{node.place}: column {name!r}: {error} Make the function's results alike.") from None


def _spec(node: Node, collator: Collator, name: str) -> Spec:
    """From the field. Rows across the view show only what that leaves open, such as the size of resized pictures."""
    field, dtype = node.schema[name], collator.paddings[name].dtype
    values = value_type(field)
    if values and values.kind != "numbers":
        return np.dtype(object), ()
    if values and dtype and (field.basis == "declared" or len(values.shape) < 2 or not len(node)):
        return INT64 if dtype.kind == "M" else dtype, values.shape
    if not len(node):
        raise UsageError(f"{node.place}: the view is empty, so nothing shows what column {name!r} holds.")
    rows = evenly(len(node), SAMPLE_ROWS)
    arrays = [_arrays(collator, node.schema, node.read(row, FIRST_EPOCH).columns)[name] for row in rows[:, None]]
    shapes = {array.shape[1:] for array in arrays}
    if len(set(map(len, shapes))) > 1:
        raise SchemaError(f"{node.place}: column {name!r} has rows of shapes {sorted(shapes)}. Make them alike.")
    shape = tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes))
    varies = field.shape == (None,)  # even if not in these rows
    return np.result_type(*[array for array in arrays if array.size] or arrays), (None, *shape[1:]) if varies else shape
