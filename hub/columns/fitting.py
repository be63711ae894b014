"""Whether what a function returned still suits the type of the column that it was given."""

from dataclasses import replace

import numpy as np

from hub.arrays.cells import Cells, Fixed, Objects
from hub.columns.column import Column
from hub.columns.inference import Kind, kind_of, type_of
from hub.errors import SchemaError
from hub.schema import Audio, Chat, ClassLabel, ColumnType, Json, List, Mask, Tensor, Text
from hub.schema.casting import Shape, check_shape
from hub.schema.lists import flattened, is_list


def fits(column: Column, kind: Kind, cells: Cells) -> bool:
    """`kind` is that of the cells."""
    type = column.type
    integers = kind.family == "array" and np.dtype(kind.dtype).kind in "iu"
    if isinstance(type, Text | Chat):
        size = column.tokenizer.profile.vocab_size or 2**32 if column.tokenizer else 0
        ids = kind.family == "empty" or (integers and len(kind.shape) == 1 and kind.low >= 0 and kind.high < size)
        if isinstance(type, Chat):
            return ids or kind.family == "chat"
        limit = None if type.overflow == "truncate" else type.max_shape
        return kind.family == "text" or (ids and size > 0 and _shapes_fit(cells, type.shape, limit))
    if isinstance(type, List):
        if not all(row is None or is_list(row) for row in cells.to_list()):
            return False
        items = Objects(flattened(cells.to_list())[0])
        return bool(items.nulls.all()) or fits(replace(column, type=type.type), kind_of(items), items)
    if isinstance(type, Mask) and kind.family == "image" and not kind.lists:
        return _takes(type, cells)
    if isinstance(type, ClassLabel):
        if type.shape:
            return (integers or kind.family in ("empty", "json")) and _takes(type, cells)
        if kind.family == "text":
            return set(cells.to_list()) <= {None, *(type.names or ())}
        return integers and not kind.shape and kind.low >= 0 and kind.high < (type.num_classes or 2**63)
    if isinstance(type, Json):
        return kind.family not in ("bytes", "image") and isinstance(cells, Objects)
    if isinstance(type, Audio):
        return kind.dtype == type.dtype and len(kind.shape) == 1
    if not isinstance(type, Tensor) or kind.family not in ("array", "empty"):
        return isinstance(type_of(kind), type.__class__)
    if integers and type.dtype.kind in "iu":
        holds = np.iinfo(type.dtype).min <= kind.low and kind.high <= np.iinfo(type.dtype).max
    else:
        same_kind = kind.family == "array" and np.dtype(kind.dtype).kind == type.dtype.kind
        holds = kind.family == "empty" or (same_kind and np.can_cast(kind.dtype, type.dtype))
    return holds and _shapes_fit(cells, type.shape, type.max_shape)


def _takes(type: ColumnType, cells: Cells) -> bool:
    try:
        type.encode_values(cells)
    except SchemaError:
        return False
    return True


def _shapes_fit(cells: Cells, shape: Shape, max_shape: Shape | None) -> bool:
    if isinstance(cells, Fixed):
        shapes = {cells.values.shape[1:]}
    else:
        shapes = {np.shape(each) for each in cells.to_list() if each is not None}
    try:
        for each in shapes:
            check_shape(each, shape, max_shape)
    except SchemaError:
        return False
    return True
