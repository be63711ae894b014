"""Turns what users assign into arrays of a declared dtype and shape, refusing whatever would change a value."""

import datetime
import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from hub.errors import SchemaError, brief

Shape = tuple[int | None, ...]
type ShapeLike = int | Sequence[int | None] | None

MAX_AXES = 32
MAX_CELL_BYTES = 1 << 40


def parse_dtype(dtype: DTypeLike) -> np.dtype:
    try:
        parsed = np.dtype(dtype) if dtype is not None else None
    except TypeError, ValueError, SyntaxError:
        parsed = None
    if parsed is None or parsed.kind not in "biufcM" or parsed.char in "gG":
        raise SchemaError(
            f"{brief(dtype)} is not a column type. Use a bool, integer, float, complex or datetime64 dtype, "
            "or a type from hub.schema."
        )
    return np.dtype("datetime64[us]") if parsed == "datetime64" else parsed.newbyteorder("=")


def parse_shapes(shape: ShapeLike, max_shape: ShapeLike) -> tuple[Shape, Shape | None]:
    def parse(name: str, given: ShapeLike) -> Shape:
        axes = tuple(given) if isinstance(given, Sequence) else (given,)
        fine = all(
            axis is None or (isinstance(axis, int | np.integer) and 0 <= axis <= MAX_CELL_BYTES) for axis in axes
        )
        if not fine or len(axes) > MAX_AXES:
            raise SchemaError(f"{name} is {brief(given)}. Give up to {MAX_AXES} axes, each a size or None.")
        return tuple(None if axis is None else int(axis) for axis in axes)

    shape = parse("shape", shape)
    if max_shape is None:
        return shape, None
    max_shape = parse("max_shape", max_shape)
    if len(max_shape) != len(shape) or any(a is not None and b is not None and a > b for a, b in zip(shape, max_shape)):
        raise SchemaError(f"max_shape {max_shape} does not cover shape {shape}. Give a limit, or None, for each axis.")
    return shape, max_shape


def check_shape(found: tuple[int, ...], shape: Shape, max_shape: Shape | None) -> None:
    if len(found) != len(shape) or any(axis is not None and axis != size for axis, size in zip(shape, found)):
        raise SchemaError(
            f"expected shape {shape}, got {found}. Reshape the value, or declare None for axes that vary."
        )
    if max_shape and any(most is not None and size > most for most, size in zip(max_shape, found)):
        raise SchemaError(f"shape {found} exceeds max_shape {max_shape}. Shorten the value, or raise max_shape.")


def cast(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The same values as `dtype`. Only a float may be rounded, to a narrower float. May return `array` itself."""
    if array.dtype == dtype or not array.size:
        return array.astype(dtype, copy=False) if array.size else np.empty(array.shape, dtype)
    if dtype.kind == "M":
        return _cast_times(array, dtype)
    if array.dtype.kind == "O":
        return np.array([_cast_object(value, dtype) for value in array.flat], dtype).reshape(array.shape)
    if array.dtype.kind not in "biufc" or (array.dtype.kind == "c" and dtype.kind != "c"):
        raise SchemaError(f"expected {dtype}, got {brief(array.flat[0].item())}. Convert it, or change the type.")
    with np.errstate(all="ignore"):
        result = array.astype(dtype)
        if dtype.kind in "fc" and array.dtype.kind in "fc":
            wrong = np.isfinite(array) & ~np.isfinite(result)
        else:
            wrong = (result != array) | (result.real.astype(array.dtype) != array)
            if array.dtype.kind == "f" and dtype.kind != "b":  # Some processors saturate, which survives the trip.
                wrong |= array >= float(np.iinfo(dtype).max + 1)
    if wrong.any():
        raise _lossy(array[wrong].flat[0], dtype)
    return result


def _cast_object(value: object, dtype: np.dtype) -> np.ndarray:
    if dtype.kind == "c" and isinstance(value, dict) and value.keys() == {"real", "imag"}:  # as exports spell it
        value = complex(*(_cast_object(value[half], np.dtype(float)) for half in ("real", "imag")))
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        if dtype.kind not in "fc" or abs(value) >= 2**1023 or float(value) != value:
            raise _lossy(value, dtype)
        value = float(value)
    if not isinstance(value, int | float | complex | np.number | np.bool_):
        raise SchemaError(f"expected {dtype}, got {brief(value)}. Convert it, or change the type.")
    return cast(np.asarray(value), dtype)


def _cast_times(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if array.dtype.kind != "M":
        return np.array([_cast_times(np.asarray(_time(each)), dtype) for each in array.flat]).reshape(array.shape)
    try:
        result = array.astype(dtype)
        wrong = (result.astype(array.dtype) != array) & ~np.isnat(array)
    except OverflowError:
        wrong = np.ones(array.shape, bool)
    if wrong.any():
        raise _lossy(str(array[wrong].flat[0]), dtype)
    return result


def _time(value: object) -> np.datetime64:
    if hasattr(value, "to_datetime64"):  # pandas keeps nanoseconds, and gives UTC
        return value.to_datetime64()
    if isinstance(value, datetime.datetime) and value.tzinfo:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(value, datetime.date | np.datetime64) or (isinstance(value, str) and value[4:5] == "-"):
        with warnings.catch_warnings(action="ignore"):  # numpy converts an offset to UTC, and warns that it did
            try:
                return np.datetime64(value)
            except ValueError:
                pass
    raise SchemaError(f"expected a timestamp, got {brief(value)}. Give a datetime, or ISO 8601 text.")


def _lossy(value: object, dtype: np.dtype) -> SchemaError:
    return SchemaError(f"{brief(value)} does not fit {dtype} exactly. Convert it yourself, or declare a wider dtype.")
