"""Reads the rows of one part of one piece."""

import io
from collections.abc import Buffer, Iterable
from typing import override

import numpy as np

from hub.arrays.ragged import Ragged, offsets_of
from hub.errors import CorruptDataError
from hub.storage.format.piece import Piece, offsets_name
from hub.storage.read.array import ArrayReader, Missing
from hub.storage.read.cache import DiskCache
from hub.storage.stores.store import Store

NO_LIMIT = 1 << 60


class PartReader:
    """One part of one piece. Rows are numbered within the piece."""

    def __init__(self, store: Store, cache: DiskCache | None, piece: Piece, part: str) -> None:
        values, offsets = piece.array(part), piece.array(offsets_name(part))
        assert values is not None
        self.values = ArrayReader(store, cache, piece.name, values)
        self.dtype = self.values.dtype
        self.itemsize = self.dtype.itemsize
        self.offsets = None
        self.width = values.length // piece.rows
        if offsets and offsets.length == piece.rows + 1 and offsets.dtype in ("uint32", "uint64"):
            self.offsets = ArrayReader(store, cache, piece.name, offsets)
            self.step = self.offsets.dtype.itemsize
        elif offsets or values.length % piece.rows:
            raise CorruptDataError(f"{store.url}: piece {piece.name} does not have the rows that its metadata says.")
        self.chunks = self.values.chunks if self.itemsize <= 8 else {}  # the open ones, indexed by value
        self._arrays = self.values.shards.arrays
        offset_chunks = self.offsets.chunks if self.offsets else None
        self.open_chunks = (offset_chunks, (offsets or values).chunk, self.chunks, values.chunk)

    def place(self, row: int) -> tuple[int, int]:
        if self.offsets is None:
            return row * self.width, (row + 1) * self.width
        size, chunk = self.offsets.array.chunk, self.offsets.chunk
        return chunk(row // size)[row % size], chunk((row + 1) // size)[(row + 1) % size]

    def cell(self, row: int) -> np.ndarray:
        """One row's values, read-only. As in read_cells, the usual case is inlined."""
        offsets, offsets_chunk, _, size = self.open_chunks
        number, at = divmod(row, offsets_chunk)
        if offsets and (chunk := offsets.get(number)) and at + 1 < len(chunk):
            start, stop = chunk[at], chunk[at + 1]
        else:
            start, stop = self.place(row)
        number, first = divmod(start, size)
        last = first + stop - start
        if (values := self._arrays.get(number)) is None and first < last <= size:
            values = self._arrays[number] = np.frombuffer(self.values.chunk(number), self.dtype)
        if values is not None and first <= last <= len(values):
            return values[first:last]
        return self.values.slice(start, stop)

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

    def missing_places(self, rows: np.ndarray) -> Iterable[Missing]:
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

    def run(self, start: int, stop: int) -> Ragged:
        """As read, for all the rows from start to stop."""
        offsets = self.bounds(start, stop).astype(np.int64)
        if (offsets[1:] < offsets[:-1]).any():
            raise ValueError("rows lie outside their array")
        first = offsets[:1] * self.itemsize
        offsets -= offsets[0]
        return Ragged(self.values.ranges(first, offsets[-1:] * self.itemsize).view(self.dtype), offsets)


def _are_close(rows: np.ndarray) -> bool:
    """Whether the offsets of these rows are cheapest to get as one span."""
    return rows[-1] - rows[0] < 8 * len(rows)


Group = tuple[PartReader | None, np.ndarray]  # some rows of one piece, in order; the piece may lack the part


def read_cells(readers: Iterable[PartReader | None], rows: Iterable[int], limit: int) -> list[bytes | memoryview]:
    """Each row's values. Nearly always a row lies within one chunk that is open, so that case is inlined."""
    cells: list[bytes | memoryview] = []
    for reader, row in zip(readers, rows):
        if reader is None:
            cells.append(b"")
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
                cells.append(values[start // values_chunk][first:last])
                continue
        except LookupError:
            pass
        start, stop = reader.place(row)
        data = reader.values.span(start * reader.itemsize, min(stop, start + limit) * reader.itemsize)
        cells.append(memoryview(data).cast(reader.values.format) if len(data) else b"")
    return cells


class CellFile(io.RawIOBase):
    """One cell's bytes as a read-only file."""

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
    def readinto(self, buffer: Buffer) -> int:
        target = memoryview(buffer).cast("B")
        count = max(0, min(len(target), self.size - self.position))
        if count and self.reader:
            start = self.start + self.position
            target[:count] = self.reader.values.span(start, start + count)
        self.position += count
        return count
