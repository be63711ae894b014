"""One column's cells as an Arrow array. Flat values and offsets are shared, not copied."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hub.arrays.arrow import as_lists
from hub.arrays.cells import Cells, Fixed, Objects
from hub.arrays.convert import NUMBERS
from hub.arrays.ragged import Ragged, Strings, offsets_of
from hub.schema.casting import cast
from hub.schema.lists import flattened
from hub.schema.opaque import dump

JSON = pa.json_(pa.large_string())
# How Hugging Face holds a picture or a recording, which most Parquet readers have come to expect.
FILE = pa.struct({"bytes": pa.binary(), "path": pa.string()})


def nested_type(kind: pa.DataType, shape: Sequence[int | None]) -> pa.DataType:
    for axis in reversed(shape):
        kind = pa.list_(kind, axis) if axis else pa.large_list(kind)
    return kind


def number_type(dtype: np.dtype) -> pa.DataType:
    if dtype.kind == "c":
        return pa.struct(dict.fromkeys(("real", "imag"), pa.from_numpy_dtype(np.finfo(dtype).dtype)))
    if dtype.kind != "M":
        return pa.from_numpy_dtype(dtype.newbyteorder("="))
    unit = np.datetime_data(dtype)[0]
    if unit in ("Y", "M", "W", "D"):
        return pa.date32()
    return pa.timestamp(unit if unit in ("ms", "us") else "s" if unit in ("h", "m", "s") else "ns")


def arrow_array(cells: Cells, kind: pa.DataType | None = None) -> pa.Array:
    """`kind` is their declared type, if they have one."""
    if kind == JSON:
        texts = [None if value is None else dump(value) for value in cells.to_list()]
        return pa.ExtensionArray.from_storage(JSON, pa.array(texts, JSON.storage_type))
    if isinstance(cells, Strings):
        return cells.to_arrow()
    nulls = cells.null_rows()
    if kind == FILE:
        fields = [pa.array(cells.to_list(), pa.binary()), pa.nulls(len(cells), pa.string())]
        return pa.StructArray.from_arrays(fields, fields=list(FILE), mask=None if nulls is None else pa.array(nulls))
    if isinstance(cells, Ragged):
        return _lists(_numbers(cells.values), cells.lengths[:, None], nulls, kind)
    if isinstance(cells, Fixed):
        array = cells.values
        if array.ndim == 1:
            return _numbers(array, nulls)
        shapes = np.broadcast_to(array.shape[1:], (len(array), array.ndim - 1))
        return _lists(_numbers(array.reshape(-1)), shapes, nulls, kind)
    values = cells.to_list()
    present = [cell for cell in values if cell is not None]
    if present and all(isinstance(cell, np.ndarray) and cell.ndim and cell.dtype.kind in NUMBERS for cell in present):
        return _arrays(cells, present, nulls, kind)
    return pa.array(values, kind) if kind is not None else _objects(values)


def _arrays(cells: Cells, present: list[np.ndarray], nulls: np.ndarray | None, kind: pa.DataType | None) -> pa.Array:
    # An empty list fits among lists of any depth.
    axes = max(cell.ndim for cell in present)
    if any(len(cell) and cell.ndim < axes for cell in present):
        return arrow_array(cells, JSON)
    shapes = np.zeros((len(cells), axes), np.int64)
    shapes[slice(None) if nulls is None else ~nulls] = [cell.shape if len(cell) else (0,) * axes for cell in present]
    dtype = np.result_type(*{cell.dtype for cell in present if cell.size} or [present[0].dtype])
    values = Ragged.from_rows([cast(np.ma.getdata(cell), dtype).reshape(-1) for cell in present], dtype).values
    masked = any(map(np.ma.is_masked, present))
    holes = np.concatenate([np.ma.getmaskarray(cell).reshape(-1) for cell in present]) if masked else None
    return _lists(_numbers(values, holes), shapes, nulls, kind)


def _objects(values: list[object]) -> pa.Array:
    """Whatever a function returned. Dicts go as JSON, since a struct would give each of them the others' keys."""
    if _holds_arrays(values):
        items, offsets = flattened(values)
        return as_lists(arrow_array(Objects(items)), offsets, Objects(values).null_rows())
    try:
        array = pa.array(values)
    except pa.ArrowException, OverflowError, TypeError:
        return arrow_array(Objects(values), JSON)
    kind, depth = array.type, 0
    while pa.types.is_list(kind):
        kind, depth = kind.value_type, depth + 1
    if pa.types.is_struct(kind) or (kind == pa.binary() and any(isinstance(value, str) for value in values)):
        return arrow_array(Objects(values), JSON)
    kind = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}.get(kind, kind)
    return array.cast(nested_type(kind, [None] * depth))


def _holds_arrays(values: list[Any]) -> bool:
    """Whether they are lists of arrays with several axes, which Arrow does not convert."""
    if not all(isinstance(value, list | None) for value in values):
        return False
    return any(isinstance(value[0], np.ndarray) and value[0].ndim > 1 for value in values if value)


def _numbers(values: np.ndarray, nulls: np.ndarray | None = None) -> pa.Array:
    """Built from buffers, since pa.array would import pandas."""
    kind = number_type(values.dtype)
    if values.dtype.kind == "c":
        halves = [_numbers(values.real), _numbers(values.imag)]
        return pa.Array.from_buffers(kind, len(values), [_validity(nulls)], children=halves)
    data = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    if values.dtype.kind == "M":
        nulls = np.isnat(data) if nulls is None else nulls | np.isnat(data)
        data = np.where(nulls, 0, cast(data, np.dtype(f"M8[{getattr(kind, 'unit', 'D')}]")).view(np.int64))
        data = cast(data, np.dtype(f"i{kind.byte_width}"))
    elif values.dtype.kind == "b":
        data = np.packbits(data, bitorder="little")
    return pa.Array.from_buffers(kind, len(values), [_validity(nulls), pa.py_buffer(np.require(data, None, "A"))])


def _lists(values: pa.Array, shapes: np.ndarray, nulls: np.ndarray | None, kind: pa.DataType | None) -> pa.Array:
    """Flat values as lists within lists, for rows of these shapes."""
    if kind is None and not len(values) and shapes.shape[1] == 1:  # Empty lists leave their type to other rows.
        values = pa.nulls(0)
    levels = []
    for _ in range(shapes.shape[1]):
        levels.append(getattr(kind, "list_size", None))
        kind = getattr(kind, "value_type", None)
    for axis, size in reversed(list(enumerate(levels))):
        counts = math.prod(shapes.T[:axis], start=np.ones(len(shapes), np.int64))
        validity = None if axis else _validity(nulls)
        if size:
            kind, buffers = pa.list_(values.type, size), [validity]
        else:
            offsets = offsets_of(shapes[:, axis].repeat(counts))
            kind, buffers = pa.large_list(values.type), [validity, pa.py_buffer(offsets)]
        if size and not axis and nulls is not None and len(values) < size * len(shapes):
            # A null takes room in a list of fixed size.
            present = pa.Array.from_buffers(kind, len(values) // size, [None], children=[values])
            return present.take(pa.array(np.cumsum(~nulls) - 1, mask=nulls))
        values = pa.Array.from_buffers(kind, int(counts.sum()), buffers, children=[values])
    return values


def _validity(nulls: np.ndarray | None) -> pa.Buffer | None:
    return None if nulls is None or not nulls.any() else pa.py_buffer(np.packbits(~nulls, bitorder="little"))
