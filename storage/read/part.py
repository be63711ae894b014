"""Reads the rows of one part of one piece."""

import io
import struct
from collections.abc import Iterable
from typing import Any, override

import numpy as np

from hub.arrays.ragged import Ragged, offsets_of
from hub.errors import CorruptDataError
from hub.storage.format.piece import Piece, offsets_name
from hub.storage.read.array import ArrayReader
from hub.storage.read.cache import Cache
from hub.storage.stores.store import Store

NO_LIMIT = 1 << 60
OFFSET_PAIRS = {"uint32": struct.Struct("<II"), "uint64": struct.Struct("<QQ")}


class PartReader:
    """One part of one piece. Rows are numbered within the piece."""

    def __init__(self, store: Store, cache: Cache | None, piece: Piece, part: str) -> None:
        values, offsets = piece.array(part), piece.array(offsets_name(part))
        assert values is not None
        self.values = ArrayReader(store, cache, piece.name, values)
        self.dtype = self.values.dtype
        self.itemsize = self.dtype.itemsize
        self.offsets = None
        self.width = values.length // piece.rows
        if offsets and offsets.length == piece.rows + 1 and offsets.dtype in OFFSET_PAIRS:
            self.offsets = ArrayReader(store, cache, piece.name, offsets)
            self.unpack, self.step = OFFSET_PAIRS[offsets.dtype].unpack, self.offsets.dtype.itemsize
        elif offsets or values.length % piece.rows:
            raise CorruptDataError(f"{store.url}: piece {piece.name} does not have the rows that its metadata says.")
        offsets_open = (self.offsets.chunks, self.offsets.array.chunk) if self.offsets else (None, 0)
        self.open_chunks: Any = (*offsets_open, self.values.chunks if self.itemsize <= 8 else {}, values.chunk)

    def place(self, row: int) -> tuple[int, int]:
        if self.offsets is None:
            return row * self.width, (row + 1) * self.width
        start = row * self.step
        return self.unpack(self.offsets.span(start, start + 2 * self.step))

    def row(self, row: int, limit: int) -> Any:
        start, stop = self.place(row)
        data = self.values.span(start * self.itemsize, min(stop, start + limit) * self.itemsize)
        return memoryview(data).cast(self.values.format) if len(data) else b""

    def bounds(self, start: int, stop: int) -> np.ndarray:
        """Where these rows start, and where the last ends."""
        return np.arange(start, stop + 1) * self.width if self.offsets is None else self.offsets.slice(start, stop + 1)

    def places(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where rows that are in order start, and their lengths."""
        if self.offsets is None:
            return rows * self.width, np.full(len(rows), self.width)
        first, last = int(rows[0]), int(rows[-1])
        if _are_close(rows):
            offsets = self.bounds(first, last + 1)
            starts, stops = offsets[rows - first], offsets[1:][rows - first]
        else:
            starts, stops = (self.offsets.items(each, self.step).view(self.offsets.dtype) for each in (rows, rows + 1))
        starts = starts.astype(np.int64)
        return starts, stops.astype(np.int64) - starts

    def missing_places(self, rows: np.ndarray) -> Iterable[tuple[ArrayReader, int, np.ndarray]]:
        """What must be fetched for places() not to wait."""
        if self.offsets is None:
            return ()
        starts, counts = (rows[:1], rows[-1:] - rows[:1] + 2) if _are_close(rows) else (rows, np.full(len(rows), 2))
        return self.offsets.missing(starts * self.step, counts * self.step)

    def read(self, rows: np.ndarray, limit: int = NO_LIMIT) -> Ragged:
        starts, lengths = self.places(rows)
        if self.offsets is None and self.width <= limit:
            data = self.values.items(rows, self.width * self.itemsize)
        else:
            lengths = np.minimum(lengths, limit)
            data = self.values.ranges(starts * self.itemsize, lengths * self.itemsize)
        return Ragged(data.view(self.dtype), offsets_of(lengths))


def _are_close(rows: np.ndarray) -> bool:
    """Whether the offsets of these rows are cheapest to get as one span."""
    return rows[-1] - rows[0] < 8 * len(rows)


Group = tuple[PartReader | None, np.ndarray]  # some rows of one piece, in order; the piece may lack the part


def rows_of(readers: Iterable[PartReader | None], rows: Iterable[int], limit: int) -> list[Any]:
    """Each row's values as a memoryview. Nearly always its chunks are open and it crosses none, so that comes first."""
    found: list[Any] = []
    for reader, row in zip(readers, rows):
        if reader is None:
            found.append(b"")
            continue
        offsets, offsets_chunk, values, values_chunk = reader.open_chunks
        try:
            if offsets is None:
                start, count = row * reader.width, reader.width
            else:
                chunk, at = offsets[row // offsets_chunk], row % offsets_chunk
                start = chunk[at]
                count = chunk[at + 1] - start
            first = start % values_chunk
            last = first + (count if count < limit else limit)
            if last <= values_chunk:
                found.append(values[start // values_chunk][first:last])
                continue
        except LookupError:
            pass
        found.append(reader.row(row, limit))
    return found


class CellFile(io.RawIOBase):
    def __init__(self, reader: PartReader | None, start: int, stop: int) -> None:
        self.reader, self.dtype, self.position = reader, reader.dtype if reader else np.dtype(np.uint8), 0
        self.start, self.size = start * self.dtype.itemsize, (stop - start) * self.dtype.itemsize

    @override
    def readable(self) -> bool:
        return True

    @override
    def seekable(self) -> bool:
        return True

    @override
    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = max(0, offset + (0, self.position, self.size)[whence])
        return self.position

    @override
    def readinto(self, buffer: Any) -> int:
        count = max(0, min(len(buffer), self.size - self.position))
        if count and self.reader:
            start = self.start + self.position
            memoryview(buffer).cast("B")[:count] = self.reader.values.span(start, start + count)
        self.position += count
        return count
