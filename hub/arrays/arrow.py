"""Arrow's numbers, and its lists of numbers at any depth, as numpy arrays of the same dtype."""

from typing import Any

import numpy as np

from hub.arrays.ragged import Ragged, offsets_of


class Tensors(list[Any]):
    """An array or None for each row, with the shape that their source declares."""

    shape: tuple[int | None, ...]
    flat: np.ndarray  # all their values


def is_number(type: Any) -> bool:
    import pyarrow as pa

    return pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_boolean(type)


def as_numpy(numbers: Any) -> Any:
    """Booleans, and numbers among nulls, stay as they are. Arrow's own to_numpy would import pandas."""
    return numbers if numbers.null_count or numbers.type == "bool" else np.from_dlpack(numbers)


def tensors(values: Any) -> np.ndarray | Tensors | None:
    """None for anything but lists of numbers in which every row is null or rectangular."""
    import pyarrow as pa

    present = values.drop_null()
    if isinstance(values, pa.FixedShapeTensorArray):
        dense = present.to_numpy_ndarray()
        shape = list(dense.shape[1:])
        return _rows(values, dense.reshape(-1), shape, np.tile(shape, (len(dense), 1)))
    level, counts = getattr(present, "storage", present), np.ones(len(present), np.int64)
    shape, sizes = [], []
    while hasattr(level, "value_lengths") and not pa.types.is_map(level.type) and not level.null_count:
        shape.append(getattr(level.type, "list_size", None))
        lengths, size = as_numpy(level.value_lengths()), np.full(len(present), shape[-1] or 0)
        size[counts > 0] = lengths[offsets_of(counts)[:-1][counts > 0]]
        if not np.array_equal(size.repeat(counts), lengths):
            return None
        sizes.append(size)
        level, counts = level.flatten(), counts * size
    if not shape or not is_number(level.type) or level.null_count:
        return None
    return _rows(values, level.to_numpy(zero_copy_only=False), shape, np.stack(sizes, 1))


def _rows(values: Any, flat: np.ndarray, shape: list[Any], shapes: np.ndarray) -> np.ndarray | Tensors:
    if None not in shape and not values.null_count:
        return flat.reshape(len(values), *shape)
    cells = map(np.reshape, Ragged(flat, offsets_of(shapes.prod(axis=1))).to_list(), shapes.tolist(), strict=False)
    found = Tensors(None if null else next(cells) for null in values.is_null().to_pylist())
    found.shape, found.flat = tuple(shape), flat
    return found
