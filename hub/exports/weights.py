"""Named arrays in TensorFlow.js's weights format: one buffer with no header or padding, and a spec for each array."""

import math
from collections.abc import Buffer, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Literal, NamedTuple

import numpy as np

from hub.arrays.convert import as_array
from hub.errors import SchemaError, UsageError, brief
from hub.schema.casting import MAX_AXES, cast
from hub.schema.text import utf8

DTYPES = {"b": "bool", "i": "int32", "u": "int32", "f": "float32", "c": "complex64"}
QUANTIZED = ("uint8", "uint16", "float16")
Quantize = Literal["uint8", "uint16", "float16"] | type[np.generic] | np.dtype


class Weights(NamedTuple):
    data: bytes
    specs: list[dict[str, Any]]


def encode_weights(
    named: Mapping[str, object] | Iterable[tuple[str, object]],
    quantize: Quantize | Mapping[str, Quantize] | None = None,
) -> Weights:
    """Returns arrays in TensorFlow.js's weight format: their bytes, and a spec for each.

    Integers become int32 and must fit. Floats are rounded to float32.

    Args:
        named: A dict of arrays or tensors, or (name, array) pairs.
        quantize: "uint8", "uint16" or "float16" for every array of floats, or a dict that gives one by name.

    Example:
        >>> data, specs = hub.encode_weights({"bias": [0.5, 1.5]})
        >>> len(data), specs[0]["shape"]
        (8, [2])
    """
    pairs = list(named.items() if isinstance(named, Mapping) else named)
    chosen = dict(quantize) if isinstance(quantize, Mapping) else {}
    chunks: list[Buffer] = []
    specs: dict[str, dict[str, object]] = {}
    for name, value in pairs:
        with _naming(name):
            if not isinstance(name, str) or name in specs:
                raise SchemaError("each name is a string, and is used once.")
            array = _strings(value)
            array = _numbers(value) if array is None else array
            dtype = "string" if array.dtype.kind == "O" else array.dtype.name
            specs[name] = {"name": name, "shape": list(array.shape), "dtype": dtype}
            if dtype == "string":
                chunks += [each for text in array.flat for each in (len(text).to_bytes(4, "little"), text)]
                continue
            to = chosen.pop(name, None) if isinstance(quantize, Mapping) else quantize if dtype == "float32" else None
            if to is not None:
                array, specs[name]["quantization"] = _quantize(array, getattr(to, "__name__", str(to)))
            chunks.append(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8))
    if chosen:
        raise UsageError(f"quantize names {brief(list(chosen))}, which are not among the arrays of numbers.")
    return Weights(b"".join(chunks), list(specs.values()))


def _numbers(value: object) -> np.ndarray:
    array = as_array(value)
    huge = array.dtype.kind == "O" and all(type(each) is int for each in array.flat)
    if not (dtype := DTYPES.get("i" if huge else array.dtype.kind)):
        raise SchemaError(f"TensorFlow.js has no type for {brief(value)}. Give numbers or strings.")
    return cast(array, np.dtype(dtype))


def _strings(value: object) -> np.ndarray | None:
    """UTF-8 in an array of objects, since numpy's own strings drop the zeros that they end in."""
    first = value
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if not isinstance(first, str | bytes) and getattr(getattr(first, "dtype", None), "kind", "?") not in "OSTU":
        return None
    array = np.array(value, object)
    if not all(isinstance(each, str | bytes) for each in array.flat):
        if any(isinstance(each, str | bytes) for each in array.flat) or isinstance(first, str | bytes):
            raise SchemaError("it mixes strings with other values, or is not rectangular.")
        return None
    return np.array([utf8(each) if isinstance(each, str) else each for each in array.flat], object).reshape(array.shape)


def _quantize(array: np.ndarray, to: str) -> tuple[np.ndarray, dict[str, object]]:
    if to not in QUANTIZED or array.dtype.name not in (("float32",) if to == "float16" else ("float32", "int32")):
        raise SchemaError(f"{array.dtype} cannot be quantized to {to}. Floats can, to one of {', '.join(QUANTIZED)}.")
    if to == "float16":
        return cast(array, np.dtype(to)), {"dtype": to}
    low, high = (float(array.min()), float(array.max())) if array.size else (0.0, 0.0)
    if not math.isfinite(high - low):
        raise SchemaError(f"it holds NaN or infinity, which {to} cannot. Quantize it to float16, or not at all.")
    steps = np.iinfo(to).max
    scale = max((high - low) / steps, float(array.dtype.kind == "i")) or 1.0
    if low < 0 < high:  # Zero stays exactly zero, as pruned weights need.
        low = round(low / scale) * scale
    levels = np.rint((array.astype(np.float64) - low) / scale).clip(0, steps)
    return levels.astype(to), {"dtype": to, "min": low, "scale": scale}


def decode_weights(
    data: bytes | bytearray | memoryview | np.ndarray, specs: Iterable[Mapping[str, Any]]
) -> dict[str, np.ndarray]:
    """Returns TensorFlow.js weights as arrays by name. Strings come as str, or as bytes where they are not UTF-8.

    Args:
        data: The weights' bytes.
        specs: Each weight's name, shape and dtype, as encode_weights() or a model.json gives them.

    Example:
        >>> hub.decode_weights(*hub.encode_weights({"bias": [0.5, 1.5]}))["bias"].tolist()
        [0.5, 1.5]
    """
    rest, arrays = memoryview(data).cast("B") if len(data) else memoryview(b""), {}
    for spec in specs:
        with _naming(spec.get("name") if isinstance(spec, Mapping) else spec):
            try:
                arrays[spec["name"]], rest = _decode(rest, spec)
            except SchemaError:
                raise
            except (KeyError, TypeError, ValueError, OverflowError) as error:
                raise SchemaError(f"its spec is not one of TensorFlow.js's ({error!r}).") from error
    return arrays


def _decode(rest: memoryview, spec: Mapping[str, Any]) -> tuple[np.ndarray, memoryview]:
    dtype, shape, quantization = spec["dtype"], spec["shape"], spec.get("quantization")
    if len(shape) > MAX_AXES or not all(isinstance(size, int | np.integer) and size >= 0 for size in shape):
        raise ValueError(f"shape {brief(shape)}")
    count = math.prod(map(int, shape))
    if dtype == "string" and not quantization:
        _take(rest, 4 * count)
        texts: list[Any] = []
        for _ in range(count):
            size, rest = _take(rest, 4)
            text, rest = _take(rest, int.from_bytes(size, "little"))
            texts.append(bytes(text))
        with suppress(UnicodeDecodeError):
            texts = [text.decode() for text in texts]
        return np.array(texts, object).reshape(shape), rest
    stored = quantization["dtype"] if quantization else dtype
    allowed = {"float32": QUANTIZED, "int32": QUANTIZED[:2]}.get(dtype, ()) if quantization else DTYPES.values()
    if stored not in allowed:
        raise ValueError(f"{brief(dtype)} stored as {brief(stored)}")
    stored = np.dtype("uint8" if stored == "bool" else stored).newbyteorder("<")
    chunk, rest = _take(rest, count * stored.itemsize)
    array = np.frombuffer(chunk, stored)
    if quantization and stored.kind == "u":
        array = array * float(quantization["scale"]) + float(quantization["min"])
        # JavaScript rounds halves up.
        array = np.floor(array + 0.5).clip(-(2**31), 2**31 - 1) if dtype == "int32" else array
    return array.astype(dtype).reshape(shape), rest


def _take(rest: memoryview, size: int) -> tuple[memoryview, memoryview]:
    if size > len(rest):
        raise SchemaError(
            f"it needs {size:,} bytes, and {len(rest):,} are left. Pass all the data, in the specs' order."
        )
    return rest[:size], rest[size:]


@contextmanager
def _naming(name: object) -> Iterator[None]:
    try:
        yield
    except SchemaError as error:
        shown = repr(name[:200]) if isinstance(name, str) else brief(name)
        raise SchemaError(f"tensor {shown}: {error}") from error.__cause__
