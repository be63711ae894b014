"""Reads numpy's .npy as the column "value", or a column for each field of records. Pickled objects are refused."""

import math
from collections.abc import Sequence
from typing import IO, override

import numpy as np
from numpy.lib import format

from hub.arrays.ragged import runs
from hub.batches.field import BARE_NAME
from hub.errors import InputError
from hub.ingesting.block import MAX_ROW_BYTES, Block, Blocks, numbered, rows_for
from hub.ingesting.files.layers import File
from hub.ingesting.readers.base import Reader
from hub.ingesting.sources.scanned import ArrayFile


class Rows:
    """The rows of an array on disk. They are read rather than mapped, so the file may be remote or large."""

    def __init__(self, stream: IO[bytes], field: str | None = None) -> None:
        stream.seek(0)
        read_header = (
            format.read_array_header_1_0 if format.read_magic(stream) == (1, 0) else format.read_array_header_2_0
        )
        self.shape, self.fortran_order, self.dtype = read_header(stream)
        self.stream, self.start, self.field = stream, stream.tell(), field
        self.width = math.prod(self.shape[1:])
        if self.dtype.hasobject:
            raise InputError("it holds pickled objects, which hub never loads. Save numbers or strings.")
        if not self.shape or self.width * self.dtype.itemsize > MAX_ROW_BYTES:
            raise InputError(
                f"its shape is {self.shape}. Give it a first axis of rows, each of at most {MAX_ROW_BYTES:,} bytes."
            )

    def __len__(self) -> int:
        return self.shape[0]

    def _flat(self, first: int, count: int) -> np.ndarray:
        self.stream.seek(self.start + first * self.dtype.itemsize)
        if len(data := self.stream.read(count * self.dtype.itemsize)) < count * self.dtype.itemsize:
            raise EOFError("it ends too soon")
        return np.frombuffer(data, self.dtype)

    def read(self, first: int, count: int) -> np.ndarray:
        if not self.fortran_order:
            return self._flat(first * self.width, count * self.width).reshape(count, *self.shape[1:])
        columns = [self._flat(at * len(self) + first, count) for at in range(self.width)]
        return np.array(columns, self.dtype).reshape(*self.shape[:0:-1], count).T

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        values = np.concatenate([self.read(*run) for run in zip(*runs(rows))] or [self.read(0, 0)])
        return values if self.field is None else values[self.field]


def read(file: File, wanted: Sequence[str] | None) -> Blocks:
    with file.seekable() as stream:
        rows = Rows(stream)
        step = rows_for(rows.width * rows.dtype.itemsize, 1)
        for start in range(0, len(rows), step):
            array = rows.read(start, min(step, len(rows) - start))
            values = {name: array[name] for name in rows.dtype.names or ()} or {BARE_NAME: array}
            yield Block(values, array.nbytes, numbered(f"{file.name}, row", start + 1))


class NpyScan(ArrayFile):
    @override
    def connect(self) -> dict[str, Rows]:
        rows = Rows(stream := self.entry.open())
        return {name: Rows(stream, name) for name in rows.dtype.names or ()} or {BARE_NAME: rows}


READER = Reader("table", [".npy"], read, scan=NpyScan)
