"""Reads HDF5: each array is a column, and its first axis is the rows."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, override

import numpy as np

from hub.arrays.cells import size_of
from hub.errors import InputError, brief, import_extra
from hub.ingesting.block import MAX_ROW_BYTES, Block, Blocks, numbered, rows_for, same_length
from hub.ingesting.files.layers import File, check_decoded
from hub.ingesting.flatten import is_wanted
from hub.ingesting.readers.base import Reader
from hub.ingesting.sources.scanned import ArrayFile

if TYPE_CHECKING:
    import h5py


class Array:
    """One column: an array, or a field of an array of records."""

    def __init__(self, array: h5py.Dataset, field: str | None) -> None:
        self.array, self.field = array, field
        dtype = array.dtype if field is None else array.dtype[field]
        self.strings = import_extra("h5py", "hdf5").check_string_dtype(dtype)
        # Rows of varying length give no size, so they are taken to be a few kilobytes.
        self.nbytes = array.size * (4096 if dtype.kind == "O" else dtype.itemsize)
        self.least_bytes = array.size * dtype.itemsize

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray | list[str]:
        values = (self.array if self.field is None else self.array.fields(self.field))[rows]
        return np.frompyfunc(bytes.decode, 1, 1)(values.astype(object)).tolist() if self.strings else values


def _columns(root: h5py.File, wanted: Sequence[str] | None) -> dict[str, Array]:
    columns: dict[str, Array] = {}
    names = []

    def visit(name: str, array: h5py.Dataset | h5py.Group) -> None:
        if getattr(array, "shape", None):  # A single value is metadata, not a column.
            for field in array.dtype.names or [None]:
                names.append(column := name if field is None else f"{name}/{field}")
                if is_wanted(column, wanted):
                    if array.external or array.is_virtual:
                        raise InputError(f"{name!r} lies in other files, which hub does not follow. Use h5repack.")
                    columns[column] = Array(array, field)
                    if (size := math.prod(array.shape[1:]) * array.dtype.itemsize) > MAX_ROW_BYTES:
                        raise InputError(
                            f"a row of {name!r} has {size:,} bytes, past the limit of {MAX_ROW_BYTES:,}. "
                            "Divide it, or leave it out with columns=."
                        )

    root.visititems(visit)
    if not columns:
        raise InputError(f"it has no array to read. Its arrays are {brief(names)}.")
    return columns


def read(file: File, wanted: Sequence[str] | None) -> Blocks:
    with file.seekable() as stream, import_extra("h5py", "hdf5").File(stream, "r") as root:
        columns = _columns(root, wanted)
        rows = same_length({name: len(each) for name, each in columns.items()})
        check_decoded(sum(each.least_bytes for each in columns.values()), file.size, file.max_expansion)
        step = rows_for(sum(each.nbytes for each in columns.values()), rows)
        for start in range(0, rows, step):
            values = {name: each[start : start + step] for name, each in columns.items()}
            yield Block(values, size_of(values), numbered(f"{file.name}, row", start + 1))


class Hdf5Scan(ArrayFile):
    @override
    def connect(self) -> dict[str, Array]:
        entry = self.entry
        return _columns(
            import_extra("h5py", "hdf5").File(entry.open() if entry.bucket else entry.url, "r"), self.wanted
        )


READER = Reader("table", [".h5", ".hdf5"], read, scan=Hdf5Scan)
