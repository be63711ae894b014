"""What a field says of its column's values, in terms that every export can use."""

from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from hub.arrays.cells import Cells, Fixed
from hub.arrays.ragged import Ragged
from hub.batches.field import Field
from hub.schema import Audio, Bytes, ClassLabel, Json, List, Text
from hub.schema.casting import Shape


class ValueType(NamedTuple):
    kind: Literal["numbers", "text", "json", "bytes"]
    dtype: np.dtype = np.dtypes.StringDType()
    shape: Shape = ()  # of one row


TEXT = ValueType("text")
JSON = ValueType("json")
BYTES = ValueType("bytes", np.dtype(np.uint8), (None,))


def value_type(field: Field) -> ValueType | None:
    """None where only the values can tell: how many channels a recording has, or what lists and objects hold."""
    kind = field.type
    if field.basis == "unknown" or (field.basis == "inferred" and type(kind) is Json):
        return None
    if isinstance(kind, List) or (isinstance(kind, ClassLabel) and kind.shape and field.form == "text"):
        return None
    if field.form == "file" or isinstance(kind, Bytes):
        return BYTES
    if isinstance(kind, Audio) and not kind.mono:
        return None
    if field.dtype is not None:
        return ValueType("numbers", field.dtype, field.shape or ())
    return JSON if isinstance(kind, Json) else TEXT if isinstance(kind, Text | ClassLabel) else None


def declared_type(field: Field) -> ValueType | None:
    """The same, where every row is sure to fit it."""
    return value_type(field) if field.basis == "declared" else None


def widened(cells: Cells, field: Field) -> Cells:
    """Integers that are held narrower than their field's dtype, in that dtype."""
    dtype = field.dtype
    if dtype is None or dtype.kind not in "iu" or not isinstance(cells, Fixed | Ragged):
        return cells
    if cells.values.dtype == dtype or not np.can_cast(cells.values.dtype, dtype):
        return cells
    if cells.values.dtype.kind == "b" and field.basis != "declared":
        return cells
    # Arrow's pool gives out large blocks with far fewer page faults than malloc does.
    values = np.ndarray(cells.values.shape, dtype, pa.allocate_buffer(cells.values.size * dtype.itemsize))
    values[...] = cells.values
    return Fixed(values, cells.nulls) if isinstance(cells, Fixed) else Ragged(values, cells.offsets, cells.nulls)
