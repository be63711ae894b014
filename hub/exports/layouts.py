"""What a column's type says of the values that a view gives, in terms that every export can use."""

from typing import Any, Literal, NamedTuple

import numpy as np

from hub.schema import Bytes, ClassLabel, Json, Tensor, Text
from hub.views.node import Info


class Layout(NamedTuple):
    kind: Literal["numbers", "text", "json", "bytes"]
    dtype: Any = np.dtypes.StringDType()
    shape: tuple[int | None, ...] = ()  # of one row


TEXT = Layout("text")
JSON = Layout("json")
BYTES = Layout("bytes", np.dtype(np.uint8), (None,))


def declared_layout(info: Info) -> Layout | None:
    """None where only the values can tell."""
    kind = info.type
    if info.changed:
        return None
    if info.form == "file" or isinstance(kind, Bytes):
        return BYTES
    if isinstance(kind, Tensor):
        return Layout("numbers", kind.dtype, kind.shape)
    if info.ids:
        return Layout("numbers", np.dtype(np.int64), getattr(kind, "shape", (None,)))
    if isinstance(kind, ClassLabel) and info.form == "value":
        return Layout("numbers", np.dtype(np.int64))
    if isinstance(kind, Json):
        return JSON
    return TEXT if isinstance(kind, Text | ClassLabel) else None
