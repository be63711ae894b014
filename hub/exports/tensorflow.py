"""A view as a tf.data.Dataset."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np

from hub.arrays.ragged import Ragged, Strings
from hub.batches.batch import Batch, shaped
from hub.batches.collate import Padding
from hub.columns.column import no_column
from hub.errors import SchemaError, UsageError, import_extra
from hub.schema import Tensor
from hub.schema.base import to_values
from hub.schema.casting import cast
from hub.schema.opaque import dump
from hub.training.checks import for_training
from hub.training.feeder import Feeder
from hub.training.order import Shuffle, Steps
from hub.views.node import FIRST_EPOCH, UNKNOWN, Info, Node
from hub.views.ops.choose import whole_number
from hub.views.permutation import key_of

SAMPLE_ROWS = 32

# A column's dtype, and the shape of one of its rows.
Spec = tuple[np.dtype, tuple[int | None, ...]]


def to_tensorflow(node: Node, batch_size: int | None, x: Any, y: Any, shuffle: bool, seed: int) -> Any:
    tf = import_extra("tensorflow", "tensorflow")
    key_of(seed)
    size = 1 if batch_size is None else whole_number("batch_size", batch_size)
    if x is not None and node.known:
        names = [name if name in node.columns else name.removesuffix("_mask") for name in (*_names(x), *_names(y))]
        node = node.select([name for name in dict.fromkeys(names) if node.info(name)])
    node = for_training(node)
    padding, steps, epochs = Padding(node), Steps(len(node), 0, size, 1, False), count()
    kind, specs, masks = _specs(node, padding, batch_size is not None)

    def arranged(columns: dict[str, Any]) -> Any:
        if x is None and y is None:
            return shaped(kind, columns)
        inputs = [name for name in columns if name not in _names(y)] if x is None else x
        found = tuple(_pick(node, columns, names) for names in (inputs, y) if names is not None)
        return found if y is not None else found[0]

    def elements() -> Iterator[Any]:
        epoch = next(epochs)
        feeder = Feeder(
            node, steps, Shuffle(len(node), seed, epoch) if shuffle and len(node) else None, 0, epoch, None, seed
        )
        try:
            for batch, _ in feeder:
                columns = _arrays(padding, batch)
                # Rows that happen to be equally long come without a mask.
                columns |= {
                    f"{name}_mask": np.ones_like(columns[name], np.int64)
                    for name in masks
                    if f"{name}_mask" not in columns
                }
                if batch_size is None:
                    columns = {name: _unpadded(padding, batch, name, columns[name]) for name in specs}
                yield arranged({name: _fitted(node, name, columns[name], spec) for name, spec in specs.items()})
        finally:
            feeder.stop()

    leading = () if batch_size is None else (None,)
    signature = {
        name: tf.TensorSpec((*leading, *shape), tf.string if dtype.kind == "O" else dtype)
        for name, (dtype, shape) in specs.items()
    }
    dataset = tf.data.Dataset.from_generator(elements, output_signature=arranged(signature))
    return dataset.apply(tf.data.experimental.assert_cardinality(len(steps)))


def _names(chosen: Any) -> Sequence[str]:
    return [chosen] if isinstance(chosen, str) else chosen or ()


def _pick(node: Node, columns: dict[str, Any], chosen: Any) -> Any:
    for name in _names(chosen):
        if name not in columns:
            raise no_column(node.place, name, columns)
    return columns[chosen] if isinstance(chosen, str) else {name: columns[name] for name in chosen}


def _arrays(padding: Padding, batch: Batch) -> dict[str, np.ndarray]:
    """Padded. Text, bytes and JSON become arrays of objects, and timestamps int64."""
    found = {}
    for name, cells in padding.pad(batch).items():
        if isinstance(cells, list):
            plain = name not in padding.opaque and all(isinstance(cell, str | bytes) for cell in cells)
            cells = np.array(cells if plain else [dump(cell) for cell in cells], object)
        found[name] = cells.view(np.int64) if cells.dtype.kind == "M" else cells
    return found


def _unpadded(padding: Padding, batch: Batch, name: str, padded: np.ndarray) -> Any:
    return np.asarray(to_values(batch[name])[0], padded.dtype) if padding.multiple > 1 else padded[0, ...]


def _fitted(node: Node, name: str, array: np.ndarray, spec: Spec) -> np.ndarray:
    """TensorFlow would convert it without a word."""
    dtype, shape = spec
    try:
        if any(size not in (None, found) for size, found in zip(shape[::-1], array.shape[::-1])):
            raise SchemaError(f"expected rows of shape {shape}, as in those sampled, got {array.shape}.")
        return cast(array, dtype)
    except SchemaError as error:
        raise SchemaError(f"{node.place}: column {name!r}: {error} Make the function's results alike.") from None


def _specs(node: Node, padding: Padding, batched: bool) -> tuple[type, dict[str, Spec], list[str]]:
    """The kind of batch, each column's spec, and the columns that get a mask. Rows across the view are sampled."""
    if not len(node) and not node.known:
        raise UsageError(f"{node.place}: the view is empty, so nothing shows what its function returns.")
    rows = np.linspace(0, len(node) - 1, min(len(node), SAMPLE_ROWS)).astype(np.int64)
    declared = node.known and not any(info.changed for info in node.columns.values())
    batches = [node.read(some, FIRST_EPOCH) for some in ([rows[:1]] if declared or not len(rows) else rows[:, None])]
    samples = [_arrays(padding, batch) for batch in batches]
    specs, masks = {}, []
    for name, cells in batches[0].items():
        info, arrays = node.columns.get(name, UNKNOWN), [sample[name] for sample in samples]
        shapes = {array.shape[1:] for array in arrays}
        if len(set(map(len, shapes))) > 1:
            raise SchemaError(f"{node.place}: column {name!r} has rows of shapes {sorted(shapes)}. Make them alike.")
        shape = tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes))
        dtype = (
            np.result_type(*(array for array in arrays if array.size)) if any(map(np.size, arrays)) else arrays[0].dtype
        )
        if not info.changed and isinstance(info.type, Tensor):
            dtype, shape = np.dtype("i8") if info.type.dtype.kind == "M" else info.type.dtype, info.type.shape
        elif _varies(info, cells, padding, name, samples[0]):
            shape = (None, *shape[1:])
        specs[name] = dtype, shape
        masked = (
            type(batches[0]) is dict and not padding.multiple and not {"attention_mask", f"{name}_mask"} & {*batches[0]}
        )
        if batched and masked and shape == (None,) and not isinstance(cells, np.ndarray):
            masks.append(name)
    return type(batches[0]), specs | {f"{name}_mask": (np.dtype(np.int64), (None,)) for name in masks}, masks


def _varies(info: Info, cells: Any, padding: Padding, name: str, sample: dict[str, np.ndarray]) -> bool:
    """Whether the first axis may differ between rows, even if it does not in those sampled."""
    ragged = isinstance(cells, Ragged) and not isinstance(cells, Strings)
    listed = isinstance(cells, list) and sample[name].ndim > 1
    return ragged or (listed and (name in padding.ragged or f"{name}_mask" in sample or not info.changed))
