"""A stored column after a function: whether its values still suit its type, and which rows are as they were."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from hub.arrays import untyped as cells
from hub.arrays.ragged import Ragged
from hub.columns.column import Column
from hub.columns.inference import Kind, kind_of, type_of
from hub.errors import SchemaError
from hub.schema import Audio, Chat, ClassLabel, Json, Text
from hub.schema.base import BadCellError, Parts, to_values
from hub.schema.casting import check_shape


@dataclass
class Changed:
    """Values, with the stored parts of the rows that the function left as they were."""

    values: Any
    same: np.ndarray
    parts: Parts

    def __len__(self) -> int:
        return len(self.same)

    def __getitem__(self, rows: slice) -> Changed:
        first, same = int(self.same[: rows.start].sum()), self.same[rows]
        parts = cells.cut(self.parts, first, first + int(same.sum()))
        return Changed(cells.cut(self.values, rows.start, rows.stop), same, parts)

    def encode(self, column: Column) -> Parts:
        if self.same.all():
            return self.parts
        rest = np.flatnonzero(~self.same)
        try:
            encoded = column.codec.encode_values(cells.take(self.values, rest))
        except BadCellError as error:
            raise BadCellError(str(error), int(rest[error.index])) from error.__cause__
        return cells.merge(self.same, self.parts, encoded) if self.same.any() else encoded


def suited(former: Column, given: Any) -> Kind:
    values = given.values if isinstance(given, Changed) else given
    kind = kind_of(values)
    untouched = isinstance(given, Changed) and bool(given.same.all())
    return replace(kind, fits=untouched or kind.family == "null" or _fits(former, kind, values))


def _fits(former: Column, kind: Kind, values: Any) -> bool:
    type: Any = former.type
    whole = kind.family == "array" and np.dtype(kind.dtype).kind in "iu"
    if isinstance(type, Text):
        size = former.tokenizer.profile.vocab_size or 2**32 if former.tokenizer else 0
        ids = kind.family == "empty" or (whole and len(kind.shape) == 1 and kind.low >= 0 and kind.high < size)
        return kind.family == "text" or (ids and size > 0 and _shapes_fit(_limits(type), values))
    if isinstance(type, ClassLabel):
        if kind.family == "text":
            return set(to_values(values)) <= {None, *(type.names or ())}
        return whole and not kind.shape and kind.low >= 0 and kind.high < (type.num_classes or 2**63)
    if isinstance(type, Chat):
        return kind.family in ("chat", "empty")
    if isinstance(type, Json):
        return kind.family not in ("bytes", "image") and not isinstance(values, np.ndarray | Ragged)
    if isinstance(type, Audio):
        return kind.dtype == type.dtype and len(kind.shape) == 1
    if not hasattr(type, "shape") or kind.family not in ("array", "empty"):
        return isinstance(type_of(kind), type.__class__)
    if whole and type.dtype.kind in "iu":
        holds = np.iinfo(type.dtype).min <= kind.low and kind.high <= np.iinfo(type.dtype).max
    else:
        holds = kind.family == "empty" or (
            np.dtype(kind.dtype).kind == type.dtype.kind and np.can_cast(kind.dtype, type.dtype)
        )
    return holds and _shapes_fit((type.shape, type.max_shape), values)


def _limits(text: Text) -> tuple[Any, Any]:
    return text.shape, None if text.overflow == "truncate" else text.max_shape


def _shapes_fit(limits: tuple[Any, Any], values: Any) -> bool:
    if isinstance(values, np.ndarray):
        shapes = {values.shape[1:]}
    else:
        shapes = {np.shape(each) for each in to_values(values) if each is not None}
    try:
        for shape in shapes:
            check_shape(shape, *limits)
    except SchemaError:
        return False
    return True
