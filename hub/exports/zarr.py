"""A view as one plain Zarr v3 group, with an array for each column.

Rows that vary in shape are flat, with `<name>_offsets` beside them, and `<name>_shapes` if they have several axes.
Nulls are flagged in `<name>_nulls`. Bytes are rows of uint8, and JSON is text.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from hub.arrays.ragged import Ragged
from hub.errors import SchemaError
from hub.exports.features import with_files
from hub.exports.layouts import BYTES, JSON, TEXT, Layout, declared_layout
from hub.exports.streaming import uniform_batches
from hub.schema.base import null_rows, to_values
from hub.schema.casting import as_array, cast
from hub.schema.opaque import dump
from hub.views.node import UNKNOWN, Info, Node

CHUNK_BYTES = 2 << 20
NODE_NAME = re.compile(r"(?!__|\.+$|zarr\.json$)[^\\\0]+", re.DOTALL)


def write(node: Node, path: Path) -> None:
    node = with_files(node)
    layouts = _layouts(node)
    _check_names(node, layouts)
    described = {
        name: {"kind": layout.kind, "shape": layout.shape, **_about(node.columns.get(name, UNKNOWN))}
        for name, layout in layouts.items()
    }
    group = zarr.create_group(path, attributes={"hub": {"rows": len(node), "columns": described}})
    columns = {name: ColumnWriter(group, name, layout) for name, layout in layouts.items()}
    for batch in uniform_batches(node, columns):
        for name, column in columns.items():
            try:
                column.add(batch[name])
            except SchemaError as error:
                raise SchemaError(f"{node.place}: column {name!r} does not fit one Zarr array: {error}") from error
    for column in columns.values():
        for array in column.arrays.values():
            array.flush(whole=True)


class Appender:
    """Writes whole chunks, each once. The array is made when enough has arrived to choose their size."""

    def __init__(self, group: zarr.Group, name: str, dtype: Any, shape: tuple[int, ...]) -> None:
        self.group, self.name = group, name
        self.waiting: list[np.ndarray] = [np.empty((0, *shape), dtype)]
        self.nbytes = 0
        self.array: Any = None

    def add(self, values: np.ndarray, nbytes: int = 0) -> None:
        self.waiting.append(values)
        self.nbytes += values.nbytes + nbytes
        if self.nbytes >= 8 * CHUNK_BYTES:
            self.flush()

    def flush(self, whole: bool = False) -> None:
        values = np.concatenate(self.waiting)
        if self.array is None:
            rows = min(len(values), len(values) * CHUNK_BYTES // max(1, self.nbytes))
            chunks = tuple(max(1, size) for size in (rows, *values.shape[1:]))
            dtype = str if values.dtype == TEXT.dtype else values.dtype
            self.array = self.group.create_array(self.name, shape=values[:0].shape, dtype=dtype, chunks=chunks)
        count = len(values) if whole else len(values) - len(values) % self.array.chunks[0]
        if count:
            self.array.append(values[:count])
        self.waiting, self.nbytes = [values[count:].copy()], 0


class ColumnWriter:
    def __init__(self, group: zarr.Group, name: str, layout: Layout) -> None:
        self.group, self.name, self.layout = group, name, layout
        self.fixed = None not in layout.shape
        self.arrays: dict[str, Appender] = {}
        self.rows = self.total = 0
        self._begin("", layout.dtype, layout.shape if self.fixed else ())
        if not self.fixed:
            self._begin("_offsets", np.int64, ()).add(np.zeros(1, np.int64))
            if len(layout.shape) > 1:
                self._begin("_shapes", np.int64, (len(layout.shape),))

    def _begin(self, ending: str, dtype: Any, shape: Any) -> Appender:
        self.arrays[ending] = Appender(self.group, self.name + ending, dtype, shape)
        return self.arrays[ending]

    def add(self, cells: Any) -> None:
        kind, dtype, shape = self.layout
        nulls = null_rows(cells)
        if nulls is not None and "_nulls" not in self.arrays:
            self._begin("_nulls", bool, ()).add(np.zeros(self.rows, bool))
        if "_nulls" in self.arrays:
            self.arrays["_nulls"].add(np.zeros(len(cells), bool) if nulls is None else nulls)
        self.rows += len(cells)
        if kind in ("text", "json"):
            texts = to_values(cells)
            if kind == "json" or nulls is not None:
                texts = ["" if each is None else each if kind == "text" else dump(each).decode() for each in texts]
            self.arrays[""].add(np.array(texts, dtype), sum(map(len, texts)))
        elif self.fixed and isinstance(cells, np.ndarray) and cells.shape[1:] == shape:
            self.arrays[""].add(cast(np.ma.getdata(cells), dtype))
        elif isinstance(cells, Ragged) and not self.fixed:
            self._add_flat(cells)
        else:
            blank = np.zeros([size or 0 for size in shape], dtype)
            rows = [blank if each is None else cast(_array(each), dtype) for each in to_values(cells)]
            if any(row.ndim != len(shape) or (self.fixed and row.shape != shape) for row in rows):
                raise SchemaError("its function gave other shapes when it was called again.")
            if self.fixed:
                self.arrays[""].add(np.stack(rows))
                return
            self._add_flat(Ragged.from_rows([row.reshape(-1) for row in rows], dtype))
            if len(shape) > 1:
                self.arrays["_shapes"].add(np.array([row.shape for row in rows], np.int64))

    def _add_flat(self, cells: Ragged) -> None:
        values, dtype = cells.values, self.layout.dtype
        self.arrays[""].add(values.astype(dtype) if np.can_cast(values.dtype, dtype) else cast(values, dtype))
        self.arrays["_offsets"].add(cells.offsets[1:] + self.total)
        self.total += len(cells.values)


def _array(value: Any) -> np.ndarray:
    return np.frombuffer(value, np.uint8) if isinstance(value, bytes) else as_array(value)


def _layouts(node: Node) -> dict[str, Layout]:
    """What no type declares takes a pass of its own to find out."""
    found = {name: declared_layout(info) for name, info in node.columns.items()}
    unknown = [name for name, layout in found.items() if layout is None]
    if len(node) and (unknown or not node.known):
        found = found if node.known else {}
        for batch in uniform_batches(node.select(unknown) if node.known else node, label="types"):
            for name, cells in batch.items():
                for value in to_values(cells[:1] if type(cells) is np.ndarray else cells) or [None]:
                    found[name] = _wider(found.get(name), _layout_of(value))
    return {name: layout or JSON for name, layout in found.items()}


def _layout_of(value: Any) -> Layout | None:
    if value is None or isinstance(value, str | bytes):
        return None if value is None else BYTES if isinstance(value, bytes) else TEXT
    try:
        array = as_array(value) if not isinstance(value, list) or value else np.zeros(0, bool)
    except SchemaError:
        return JSON
    return Layout("numbers", array.dtype, array.shape) if array.dtype.kind in "biufcM" else JSON


def _wider(one: Layout | None, other: Layout | None) -> Layout | None:
    if one is None or other is None or one == other:
        return one or other
    if {one.kind, other.kind} != {"numbers"} or len(one.shape) != len(other.shape):
        return JSON
    if (one.dtype.kind == "M") != (other.dtype.kind == "M"):
        return JSON
    shape = tuple(a if a == b else None for a, b in zip(one.shape, other.shape))
    return Layout("numbers", np.result_type(one.dtype, other.dtype), shape)


def _about(info: Info) -> dict[str, Any]:
    if info.tokenizer and info.ids:
        return {"tokenizer": info.tokenizer.profile.name}
    names = None if info.changed else getattr(info.type, "names", None)
    return {"names": names} if names else {}


def _check_names(node: Node, layouts: dict[str, Layout]) -> None:
    """Each becomes a path, on a disk that may not tell upper case from lower."""
    taken: set[str] = set()
    groups = {name.casefold()[: each.start()] for name in layouts for each in re.finditer("/", name.casefold())}
    for name, layout in layouts.items():
        endings = ["", "_nulls", *["_offsets", "_shapes"] * (None in layout.shape)]
        paths = {name.casefold() + ending for ending in endings}
        if paths & taken or paths & groups or not all(map(NODE_NAME.fullmatch, name.casefold().split("/"))):
            raise SchemaError(f"{node.place}: {name!r} cannot be the name of a Zarr array here. Use rename() first.")
        taken |= paths
