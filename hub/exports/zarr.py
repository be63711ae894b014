"""A view as one plain Zarr v3 group, with an array for each column.

Rows that vary in shape are flat, with `<name>_offsets` beside them, and `<name>_shapes` if they have several axes.
Nulls are flagged in `<name>_nulls`. Bytes are rows of uint8, and JSON is text.
"""

import re
from pathlib import Path

import numpy as np
import zarr
from numpy.typing import DTypeLike

from hub.arrays.cells import Cells, Fixed
from hub.arrays.convert import as_array
from hub.arrays.ragged import Ragged
from hub.batches.field import Field
from hub.errors import SchemaError
from hub.exports.features import with_files
from hub.exports.streaming import uniform_batches
from hub.exports.value_types import BYTES, JSON, TEXT, ValueType, declared_type, value_type, widened
from hub.schema.casting import Shape, cast
from hub.schema.opaque import dump
from hub.views.node import Node
from hub.views.projection import select

CHUNK_BYTES = 2 << 20
NODE_NAME = re.compile(r"(?!__|\.+$|zarr\.json$)[^\\\0]+", re.DOTALL)


def write(node: Node, path: Path) -> None:
    node = with_files(node)
    fields = {str(name): field for name, field in node.schema.items()}
    types = _value_types(node, fields)
    _check_names(node, types)
    described = {
        name: {"kind": stored.kind, "shape": stored.shape, **_about(fields[name])} for name, stored in types.items()
    }
    group = zarr.create_group(path, attributes={"hub": {"rows": len(node), "columns": described}})
    columns = {name: ColumnWriter(group, name, stored) for name, stored in types.items()}
    for batch in uniform_batches(node, columns):
        for name, column in columns.items():
            try:
                column.add(widened(batch.columns[name], batch.schema[name]))
            except SchemaError as error:
                raise SchemaError(f"{node.place}: column {name!r} does not fit one Zarr array: {error}") from error
    for column in columns.values():
        for array in column.arrays.values():
            array.flush(last=True)


class Appender:
    """Writes whole chunks, each once. The array is made when enough has arrived to choose their size."""

    def __init__(self, group: zarr.Group, name: str, dtype: DTypeLike, shape: Shape) -> None:
        self.group, self.name = group, name
        self.waiting: list[np.ndarray] = [np.empty((0, *(size or 0 for size in shape)), dtype)]
        self.nbytes = 0
        self.array: zarr.Array | None = None

    def add(self, values: np.ndarray, nbytes: int = 0) -> None:
        self.waiting.append(values)
        self.nbytes += values.nbytes + nbytes
        if self.nbytes >= 8 * CHUNK_BYTES:
            self.flush()

    def flush(self, last: bool = False) -> None:
        values = np.concatenate(self.waiting)
        if self.array is None:
            rows = min(len(values), len(values) * CHUNK_BYTES // max(1, self.nbytes))
            chunks = tuple(max(1, size) for size in (rows, *values.shape[1:]))
            dtype = str if values.dtype == TEXT.dtype else values.dtype
            self.array = self.group.create_array(self.name, shape=values[:0].shape, dtype=dtype, chunks=chunks)
        count = len(values) if last else len(values) - len(values) % self.array.chunks[0]
        if count:
            self.array.append(values[:count])
        self.waiting, self.nbytes = [values[count:].copy()], 0


class ColumnWriter:
    def __init__(self, group: zarr.Group, name: str, stored: ValueType) -> None:
        self.group, self.name, self.stored = group, name, stored
        self.fixed = None not in stored.shape
        self.arrays: dict[str, Appender] = {}
        self.rows = self.total = 0
        self._begin("", stored.dtype, stored.shape if self.fixed else ())
        if not self.fixed:
            self._begin("_offsets", np.int64, ()).add(np.zeros(1, np.int64))
            if len(stored.shape) > 1:
                self._begin("_shapes", np.int64, (len(stored.shape),))

    def _begin(self, ending: str, dtype: DTypeLike, shape: Shape) -> Appender:
        self.arrays[ending] = Appender(self.group, self.name + ending, dtype, shape)
        return self.arrays[ending]

    def add(self, cells: Cells) -> None:
        kind, dtype, shape = self.stored
        nulls = cells.null_rows()
        if nulls is not None and "_nulls" not in self.arrays:
            self._begin("_nulls", bool, ()).add(np.zeros(self.rows, bool))
        if "_nulls" in self.arrays:
            self.arrays["_nulls"].add(np.zeros(len(cells), bool) if nulls is None else nulls)
        self.rows += len(cells)
        if kind in ("text", "json"):
            texts = cells.to_list()
            if kind == "json" or nulls is not None:
                texts = ["" if each is None else each if kind == "text" else dump(each).decode() for each in texts]
            self.arrays[""].add(np.array(texts, dtype), sum(map(len, texts)))
        elif self.fixed and isinstance(cells, Fixed) and cells.values.shape[1:] == shape:
            values = cells.values if nulls is None else np.ma.filled(cells.to_array(), 0)
            self.arrays[""].add(cast(values, dtype))
        elif isinstance(cells, Ragged) and not self.fixed:
            self._add_flat(cells)
        else:
            blank = np.zeros([size or 0 for size in shape], dtype)
            rows = [blank if each is None else cast(_array(each), dtype) for each in cells.to_list()]
            if any(row.ndim != len(shape) or (self.fixed and row.shape != shape) for row in rows):
                raise SchemaError("its function gave other shapes when it was called again.")
            if self.fixed:
                self.arrays[""].add(np.stack(rows))
                return
            self._add_flat(Ragged.from_rows([row.reshape(-1) for row in rows], dtype))
            if len(shape) > 1:
                self.arrays["_shapes"].add(np.array([row.shape for row in rows], np.int64))

    def _add_flat(self, cells: Ragged) -> None:
        values, dtype = cells.values, self.stored.dtype
        self.arrays[""].add(values.astype(dtype) if np.can_cast(values.dtype, dtype) else cast(values, dtype))
        self.arrays["_offsets"].add(cells.offsets[1:] + self.total)
        self.total += len(cells.values)


def _array(value: object) -> np.ndarray:
    return np.frombuffer(value, np.uint8) if isinstance(value, bytes) else as_array(value)


def _value_types(node: Node, fields: dict[str, Field]) -> dict[str, ValueType]:
    """The fields' types. What is not declared takes a pass of its own, in case some rows need wider ones."""
    types = {name: value_type(field) for name, field in fields.items()}
    if undeclared := [name for name, field in fields.items() if declared_type(field) is None]:
        for batch in uniform_batches(node if node.known_schema.open else select(node, undeclared), label="types"):
            for name in batch.columns.keys() & undeclared:
                cells = batch.columns[name]
                for value in (cells.slice(0, 1) if type(cells) is Fixed and cells.nulls is None else cells).to_list():
                    types[name] = _wider(types[name], _type_of(value))
    return {name: stored or JSON for name, stored in types.items()}


def _type_of(value: object) -> ValueType | None:
    if value is None or isinstance(value, str | bytes):
        return None if value is None else BYTES if isinstance(value, bytes) else TEXT
    try:
        array = as_array(value) if not isinstance(value, list) or value else np.zeros(0, bool)
    except SchemaError:
        return JSON
    return ValueType("numbers", array.dtype, array.shape) if array.dtype.kind in "biufcM" else JSON


def _wider(one: ValueType | None, other: ValueType | None) -> ValueType | None:
    if one is None or other is None or one == other:
        return one or other
    if {one.kind, other.kind} != {"numbers"} or len(one.shape) != len(other.shape):
        return JSON
    if (one.dtype.kind == "M") != (other.dtype.kind == "M"):
        return JSON
    shape = tuple(a if a == b else None for a, b in zip(one.shape, other.shape))
    return ValueType("numbers", np.result_type(one.dtype, other.dtype), shape)


def _about(field: Field) -> dict[str, object]:
    if field.tokenizer and field.ids:
        return {"tokenizer": field.tokenizer.profile.name}
    names = getattr(field.type, "names", None) if field.basis == "declared" else None
    return {"names": names} if names else {}


def _check_names(node: Node, types: dict[str, ValueType]) -> None:
    """Each becomes a path, on a disk that may not tell upper case from lower."""
    taken: set[str] = set()
    groups = {name.casefold()[: each.start()] for name in types for each in re.finditer("/", name.casefold())}
    for name, stored in types.items():
        endings = ["", "_nulls", *["_offsets", "_shapes"] * (None in stored.shape)]
        paths = {name.casefold() + ending for ending in endings}
        if paths & taken or paths & groups or not all(map(NODE_NAME.fullmatch, name.casefold().split("/"))):
            raise SchemaError(f"{node.place}: {name!r} cannot be the name of a Zarr array here. Use rename() first.")
        taken |= paths
