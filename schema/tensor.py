"""Numbers and timestamps: arrays of any shape, and scalars."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, override

import numpy as np
from numpy.typing import DTypeLike

from hub.arrays.cells import Cells, Fixed
from hub.arrays.convert import as_array
from hub.arrays.parts import Parts
from hub.arrays.ragged import Ragged
from hub.errors import SchemaError
from hub.schema.base import ColumnType, Decoded, Form
from hub.schema.casting import MAX_CELL_BYTES, ShapeLike, cast, check_shape, parse_dtype, parse_shapes


class Tensor(ColumnType):
    """An array in each row.

    Args:
        shape: Its axes, with None for one that varies by row.
        dtype: A bool, integer, float, complex or datetime64 dtype.
        max_shape: A limit on each axis. Nothing is padded.

    Example:
        >>> ds = hub.Dataset("boxes", schema={"boxes": hub.schema.Tensor((None, 4), "int16")})
        >>> ds.append({"boxes": [[0, 0, 8, 8], [2, 2, 4, 4]]})
        >>> ds["boxes", 0].shape
        (2, 4)
    """

    tag = "Tensor"
    arguments: ClassVar[tuple[str, ...]] = ("shape", "dtype", "max_shape")

    def __init__(self, shape: ShapeLike = (None,), dtype: DTypeLike = "float32", max_shape: ShapeLike = None) -> None:
        self.shape, self.max_shape = parse_shapes(shape, max_shape)
        self.dtype = parse_dtype(dtype)
        self.fixed = None not in self.shape
        self._blank = tuple(axis or 0 for axis in self.shape)
        # The values that one step along the varying axes holds.
        self._width = math.prod(axis for axis in self.shape if axis is not None)
        if self._width * self.dtype.itemsize > MAX_CELL_BYTES:
            raise SchemaError(f"shape {self.shape} is past the limit of {MAX_CELL_BYTES:,} bytes in a cell.")
        self._stored = np.dtype(np.int64) if self.dtype.kind == "M" else self.dtype
        # With one varying axis, the number of values gives the shape.
        self._shaped = self.shape.count(None) > 1 or (not self.fixed and not self._width)
        self.parts = ("values", "shapes") if self._shaped else ("values",)
        self.cell_part = None if self._shaped else "values"
        self.step = self._width if self.shape[:1] == (None,) and not self._shaped else None
        self._inferred = tuple(-1 if axis is None else axis for axis in self.shape)

    @override
    def capture(self, value: object) -> Any:
        array = as_array(value)
        if array.shape[-1:] == (0,):  # Lists end at an empty axis, so [] stands for a shape such as (0, 4).
            array = array.reshape(*array.shape, *self._blank[array.ndim :])
        check_shape(array.shape, self.shape, self.max_shape)
        return np.array(cast(array, self.dtype), order="C")

    @override
    def _encode(self, captured: Sequence[np.ndarray]) -> Parts:
        if self.fixed:
            return {"values": Ragged.from_dense(np.array(captured, self.dtype).view(self._stored))}
        parts = {"values": Ragged.from_rows([each.reshape(-1).view(self._stored) for each in captured], self._stored)}
        if self._shaped:
            parts["shapes"] = Ragged.from_dense(np.array([each.shape for each in captured], np.int64))
        return parts

    @override
    def _encode_array(self, cells: Cells) -> Parts | None:
        if type(cells) is Ragged and len(self.shape) == 1:
            for length in (cells.lengths.min(), cells.lengths.max()):
                check_shape((int(length),), self.shape, self.max_shape)
            return {"values": Ragged(cast(cells.values, self.dtype).view(self._stored), cells.offsets)}
        if not isinstance(cells, Fixed):
            return None
        values = cells.values
        check_shape(values.shape[1:], self.shape, self.max_shape)
        parts = {"values": Ragged.from_dense(cast(values, self.dtype).view(self._stored))}
        if self._shaped:
            parts["shapes"] = Ragged.from_dense(np.tile(np.array(values.shape[1:], np.int64), (len(values), 1)))
        return parts

    @override
    def _decode(self, parts: Parts, form: Form) -> Decoded:
        values = parts["values"]
        if self.fixed:
            return values.dense(self._width, self._stored).view(self.dtype).reshape(len(values), *self._blank)
        cells = Ragged(values.values.astype(self._stored, copy=False).view(self.dtype), values.offsets)
        if len(self.shape) == 1:
            return cells
        if not self._shaped:
            return [cell.reshape(self._inferred) for cell in cells.to_list()]
        return [
            cell.reshape(shape if len(shape) else self._blank)
            for cell, shape in zip(cells.to_list(), parts["shapes"].to_list())
        ]

    @override
    def decode_cell(self, values: np.ndarray | None) -> object:
        if values is None or not len(values):
            return np.zeros(self._blank, self.dtype)[()]
        if self._stored is not self.dtype:
            values = values.view(self.dtype)
        return values.reshape(self._inferred).copy() if self.shape else values[0]


class Scalar(Tensor):
    """One number or timestamp in each row. In a schema, the bare dtype stands for it.

    Args:
        dtype: A bool, integer, float, complex or datetime64 dtype.

    Example:
        >>> hub.Dataset("numbers", schema={"n": "int8"}).schema == {"n": hub.schema.Scalar("int8")}
        True
    """

    tag = "Scalar"
    arguments = ("dtype",)

    def __init__(self, dtype: DTypeLike) -> None:
        super().__init__((), dtype)
        plain: Any = {"b": bool, "i": int, "u": int, "f": float}.get(self.dtype.kind)
        self._plain = plain
        self._low, self._high = False, True
        if self.dtype.kind in "iuf":
            limits: Any = np.finfo(self.dtype) if self.dtype.kind == "f" else np.iinfo(self.dtype)
            self._low, self._high = plain(limits.min), plain(limits.max)

    @override
    def capture(self, value: Any) -> Any:
        kind = type(value)
        if (kind is self._plain and self._low <= value <= self._high) or (kind is self.dtype.type and self._plain):
            return value
        return super().capture(value)[()]

    @override
    def size(self, captured: object) -> int:
        return 8

    @override
    def __eq__(self, other: object) -> bool:
        if isinstance(other, str | np.dtype | type):
            try:
                return self.dtype == parse_dtype(other)
            except SchemaError:
                return False
        return super().__eq__(other)

    @override
    def __hash__(self) -> int:
        return hash(str(self.dtype))

    @override
    def __repr__(self) -> str:
        return str(self.dtype)
