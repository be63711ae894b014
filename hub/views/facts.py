"""What a view tells users about itself: its columns' types, and one column's shape and dtype."""

from dataclasses import replace

import numpy as np

from hub.batches.field import Field
from hub.schema import Audio, Chat, ColumnType, Text, Video
from hub.schema.casting import Shape
from hub.views.node import Node
from hub.views.tree import tokenizer_of


def column_types(node: Node) -> dict[str, ColumnType]:
    """A text column whose tokenizer is not the view's names its own, so that a new dataset gets the same."""
    shared = tokenizer_of(node)

    def declared(field: Field) -> ColumnType:
        theirs = field.tokenizer
        alike = theirs is shared or (theirs is not None and theirs.same_ids(shared))
        return replace(field.column, own_tokenizer=isinstance(field.type, Text | Chat) and not alike).declared()

    return {name: declared(field) for name, field in node.schema.items()}


def cell_shape(field: Field) -> Shape:
    """None for an axis that varies. A string or another object has no axes, as in numpy."""
    return (None, None, None, 3) if _is_video(field) else field.shape or ()


def cell_axes(field: Field) -> int:
    """The most axes that a cell can have: a recording has a second one only if it has several channels."""
    return len(cell_shape(field)) + (isinstance(field.type, Audio) and not field.type.mono and not field.arrays)


def cell_dtype(field: Field) -> np.dtype:
    if field.dtype is not None:
        return field.dtype
    return np.dtype(np.uint8 if _is_video(field) else object)


def _is_video(field: Field) -> bool:
    return isinstance(field.type, Video) and field.form == "value" and not field.arrays
