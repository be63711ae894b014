"""Infers what a column holds. Kinds join in any order, so blocks that were read apart agree on the result."""

import datetime
from collections.abc import Collection, Sequence
from functools import reduce
from itertools import chain
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from hub.arrays.arrow import Tensors
from hub.arrays.cells import Cells, Fixed
from hub.arrays.convert import NUMBERS, is_from
from hub.arrays.ragged import Ragged, Strings
from hub.errors import SchemaError
from hub.schema import Bytes, Chat, ClassLabel, ColumnType, Image, Json, List, Scalar, Tensor, Text
from hub.schema.casting import MAX_AXES
from hub.schema.image_files import own_channels
from hub.schema.lists import LEVELS
from hub.schema.messages import as_chat

MAX_CLASSES = 1_000_000
EXACT_IN_FLOAT = 2**53

# "empty" is lists with nothing in them, and "blank" is such objects. "nan" is NaN alone, which may stand for null.
Family = Literal["null", "nan", "empty", "blank", "array", "text", "bytes", "chat", "image", "class", "json"]


class Kind(msgspec.Struct, frozen=True, omit_defaults=True):
    family: Family = "null"
    dtype: str = ""
    shape: tuple[int | None, ...] = ()
    low: int = 0  # of its integers and 0
    high: int = 0
    from_text: bool = False  # All of it came as text, to which it can go back.
    classes: frozenset[str] = frozenset()
    fits: bool = True  # whether it suits the type that the column had before a function changed it
    lists: int = 0  # how deep in lists its bytes or pictures are


NULL, JSON = Kind(), Kind("json")


def class_order(names: Collection[str], first: Collection[str] = ()) -> list[str]:
    """Sorted, by value if all are integers. Those in `first` get the numbers that they would have alone."""
    if first:
        return class_order(first) + class_order(set(names).difference(first))
    whole = all(name.removeprefix("-").isdecimal() for name in names)
    return sorted(names, key=lambda name: (int(name) if whole else 0, name))


def type_of(kind: Kind) -> ColumnType:
    if kind.lists:
        return List(type_of(replace(kind, lists=kind.lists - 1)))
    match kind.family:
        case "nan":
            return Scalar("float64")
        case "array":
            return Tensor(kind.shape, kind.dtype) if kind.shape else Scalar(kind.dtype)
        case "class":
            return ClassLabel(class_order(kind.classes))
        case "image":
            return Image(kind.shape, kind.dtype)
    return {"null": Text, "text": Text, "bytes": Bytes, "chat": Chat}.get(kind.family, Json)()


def join(a: Kind, b: Kind) -> Kind:
    """The narrowest kind that holds the values of both, unchanged."""
    fits = a.fits and b.fits
    if "null" in (a.family, b.family):
        return replace(b if a.family == "null" else a, fits=fits)
    if (found := _common(a, b) or _common(b, a)) is None:
        found = Kind("text") if all(each.from_text or each.family == "text" for each in (a, b)) else JSON
    return replace(found, from_text=a.from_text and b.from_text, fits=fits)


def _common(a: Kind, b: Kind) -> Kind | None:
    if a.family == "nan":
        numbers = b.family == "array" and not b.shape and np.dtype(b.dtype).kind in "iufc"
        return _common(Kind("array", "float64"), b) if numbers else b
    if a.family == "empty" and (b.family == "chat" or (b.family == "array" and b.shape)):
        return replace(b, shape=b.shape and (None, *b.shape[1:]))
    if a.family == "empty" and b.lists:
        return b
    if (a.family, a.lists) != (b.family, b.lists):
        return None
    if a.family == "class":
        if len(classes := a.classes | b.classes) > MAX_CLASSES:
            raise SchemaError(f"it has more than {MAX_CLASSES:,} classes. Declare it as Text().")
        return replace(a, classes=classes)
    if a.family == "image":
        shape = a.shape if a.shape == b.shape else (None,) * 3
        return Kind("image", np.result_type(a.dtype, b.dtype).name, shape, lists=a.lists)
    if a.family != "array":
        return a
    low, high = min(a.low, b.low), max(a.high, b.high)
    if len(a.shape) != len(b.shape) or not (dtype := _common_dtype(np.dtype(a.dtype), np.dtype(b.dtype), low, high)):
        return None
    return Kind("array", dtype, tuple(x if x == y else None for x, y in zip(a.shape, b.shape)), low, high)


def _common_dtype(a: np.dtype, b: np.dtype, low: int, high: int) -> str | None:
    if a.kind != b.kind and {a.kind, b.kind} & {"b", "M"}:
        return None
    dtype = np.result_type(a, b)
    if dtype.kind == "f" and {a.kind, b.kind} == {"i", "u"}:
        return integers(low, high).dtype or None
    return None if dtype.kind in "fc" and max(-low, high) > EXACT_IN_FLOAT else dtype.name


def integers(low: int, high: int) -> Kind:
    low, high = min(low, 0), max(high, 0)
    dtype = "int64" if low >= -(2**63) and high < 2**63 else "uint64" if low == 0 and high < 2**64 else None
    return Kind("array", dtype, (), low, high) if dtype else JSON


def kind_of(cells: Cells) -> Kind:
    if isinstance(cells, Strings):
        return Kind("text")
    if isinstance(cells, Ragged):
        return _of_array(cells.values, (None,))
    if isinstance(cells, Fixed):
        nulls = cells.null_rows()
        return _of_array(cells.values if nulls is None else cells.values[~nulls], cells.values.shape[1:])
    if isinstance(cells, Tensors):
        flat = [each.reshape(-1) for each in cells.values if each is not None]
        return _of_array(np.concatenate([np.zeros(0, cells.dtype), *flat]), cells.shape)
    return _of_list(cells.to_list())


def _of_array(array: np.ndarray, shape: Sequence[int | None]) -> Kind:
    if array.dtype.kind not in NUMBERS:
        return JSON
    array = np.asarray(array)  # without any mask
    bounds = (int(array.min(initial=0)), int(array.max(initial=0))) if array.dtype.kind in "iu" else (0, 0)
    return Kind("array", array.dtype.name, tuple(shape), *bounds)


def _of_list(values: list[Any], depth: int = 0) -> Kind:
    classes = set(map(type, values))
    if depth > MAX_AXES:
        return JSON
    groups = (
        _of_type(cls, values if len(classes) == 1 else [each for each in values if type(each) is cls], depth)
        for cls in classes - {type(None)}
    )
    found = reduce(join, groups, NULL)
    # A List can hold nulls, and a Tensor cannot.
    return JSON if depth and type(None) in classes and found.family not in ("bytes", "image") else found


def _of_type(cls: type, values: list[Any], depth: int) -> Kind:
    if issubclass(cls, str):
        return Kind("text")
    if issubclass(cls, bytes | bytearray | memoryview):
        return Kind("bytes")
    if cls is int:
        return integers(min(values), max(values))
    if cls in (float, bool, complex):
        return Kind("array", np.dtype(cls).name)
    if issubclass(cls, np.generic):
        return _of_array(np.array(values), ())
    if issubclass(cls, np.ndarray):
        return reduce(join, {_of_objects(each, depth) or _of_array(each, each.shape) for each in values})
    if issubclass(cls, datetime.date):
        unit = "ns" if hasattr(cls, "nanosecond") else "us" if issubclass(cls, datetime.datetime) else "D"
        return Kind("array", f"datetime64[{unit}]")
    if issubclass(cls, list | tuple):
        return _of_sequences(values, depth)
    if issubclass(cls, dict):
        return Kind("chat") if not depth and all(map(as_chat, values)) else JSON if any(values) else Kind("blank")
    if is_from(values[0], "PIL.Image", "Image"):
        return reduce(join, set(map(_of_picture, values)))
    return JSON


def _of_objects(array: np.ndarray, depth: int) -> Kind | None:
    return _of_sequences([array], depth) if array.dtype.kind == "O" and array.ndim == 1 else None


def _of_picture(picture: Any) -> Kind:
    dtype = "uint16" if picture.mode.startswith("I;16") else {"I": "int32", "F": "float32"}.get(picture.mode, "uint8")
    return Kind("image", dtype, (None, None, own_channels(picture)))


def _of_sequences(values: list[Any], depth: int) -> Kind:
    inner = list(chain.from_iterable(values))
    if not inner:
        return Kind("empty")
    if type(inner[0]) is dict:
        return Kind("chat") if not depth and all(as_chat(each) for each in values if len(each)) else JSON
    found = _of_list(inner, depth + 1)
    if found.family in ("bytes", "image") and found.lists < len(LEVELS):
        return replace(found, lists=found.lists + 1)
    if found.family != "array" or len(found.shape) >= MAX_AXES:
        return JSON
    if found.shape and not all(_is_rectangular(each, 1 + len(found.shape)) for each in values if len(each)):
        return JSON
    return replace(found, shape=(None, *found.shape))


def _is_rectangular(value: Any, axes: int) -> bool:
    try:
        return np.ndim(value) == axes
    except ValueError:
        return False
