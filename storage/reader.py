"""Turns row numbers into ranges of stored arrays. A row that a part has nothing for reads as empty."""

import io
import struct
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from hub import threads
from hub.errors import CorruptDataError
from hub.ragged import Ragged, offsets_of
from hub.storage import array as arrays
from hub.storage.array import ArrayReader
from hub.storage.cache import Cache
from hub.storage.piece import ITEM_BYTES, UNWRITTEN, Piece, offsets_name
from hub.storage.ranges import GAP, Ranges
from hub.storage.store import Store

# An array operation costs about as much as this many rows done one by one.
ROWS_PER_CALL = 192
NO_LIMIT = 1 << 60
PREFETCH_BYTES = 128 << 20
OFFSET_PAIRS = {"uint32": struct.Struct("<II"), "uint64": struct.Struct("<QQ")}


_remote_pieces = threads.Pool("pieces", 16)  # Its jobs wait only for requests.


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
        offsets_open = (self.offsets.items_of, self.offsets.array.chunk) if self.offsets else (None, 0)
        self.open_chunks: Any = (*offsets_open, self.values.items_of, values.chunk)

    def place(self, row: int) -> tuple[int, int]:
        if self.offsets is None:
            return row * self.width, (row + 1) * self.width
        start = row * self.step
        return self.unpack(self.offsets.span(start, start + 2 * self.step))

    def row(self, row: int, limit: int) -> Any:
        start, stop = self.place(row)
        data = self.values.span(start * self.itemsize, min(stop, start + limit) * self.itemsize)
        return memoryview(data).cast(self.values.format) if len(data) else b""

    def places(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where rows that are in order start, and their lengths."""
        if self.offsets is None:
            return rows * self.width, np.full(len(rows), self.width)
        first, last = int(rows[0]), int(rows[-1])
        if last - first < 8 * len(rows):  # Close together, they are cheapest to get as one span.
            offsets = np.frombuffer(self.offsets.span(first * self.step, (last + 2) * self.step), self.offsets.dtype)
            starts, stops = offsets[rows - first], offsets[1:][rows - first]
        else:
            starts, stops = (self.offsets.items(each, self.step).view(self.offsets.dtype) for each in (rows, rows + 1))
        starts = starts.astype(np.int64)
        return starts, stops.astype(np.int64) - starts

    def read(self, rows: np.ndarray, limit: int = NO_LIMIT) -> Ragged:
        starts, lengths = self.places(rows)
        if self.offsets is None and self.width <= limit:
            data = self.values.items(rows, self.width * self.itemsize)
        else:
            lengths = np.minimum(lengths, limit)
            data = self.values.ranges(starts * self.itemsize, lengths * self.itemsize)
        return Ragged(data.view(self.dtype), offsets_of(lengths))


def _rows(readers: Iterable[PartReader | None], rows: Iterable[int], limit: int) -> list[Any]:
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


Group = tuple[PartReader | None, np.ndarray]  # some rows of one piece, which may lack the part


class Reader:
    """Keeps a dataset's pieces open, whichever version they are read through."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.cache = None if store.path("") else Cache()
        self._parts: dict[tuple[str, str], PartReader] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Reader, (self.store,)

    def part(self, piece: Piece, part: str) -> PartReader | None:
        found = self._parts.get((piece.name, part))
        if found is None and piece.array(part):
            if len(self._parts) >= arrays.MAX_OPEN_SHARDS:
                self._parts = {}
            found = self._parts[piece.name, part] = PartReader(self.store, self.cache, piece, part)
        return found


class ColumnReader:
    """One column of one table. Rows are int64 arrays, in any order and with repeats."""

    def __init__(self, reader: Reader, ranges: Ranges) -> None:
        self.reader = reader
        self.ranges = ranges
        self._open: dict[str, dict[int, PartReader | None]] = {}

    @cached_property
    def dtypes(self) -> dict[str, set[np.dtype]]:
        """The parts that some piece has, with the dtypes that they come in."""
        found: dict[str, set[np.dtype]] = {}
        for name, dtype in {(each.name, each.dtype) for piece in self.ranges.live for each in piece.arrays}:
            if not name.endswith("offsets"):
                found.setdefault(name, set()).add(np.dtype(dtype).newbyteorder("<"))
        return found

    @cached_property
    def _lists(self) -> tuple[list[int], list[int], list[int]]:
        return self.ranges.starts.tolist(), self.ranges.piece.tolist(), self.ranges.shift.tolist()

    def _part(self, piece: int, part: str) -> PartReader | None:
        try:
            return self._open[part][piece]
        except KeyError:
            opened = self._open.setdefault(part, {})
            if len(opened) >= arrays.MAX_OPEN_SHARDS:
                opened.clear()
            found = opened[piece] = None if piece == GAP else self.reader.part(self.ranges.pieces[piece], part)
            return found

    def cell(self, part: str, row: int) -> np.ndarray | None:
        """One row's values, read-only, or None where the part has none."""
        starts, pieces, shifts = self._lists
        which = bisect_right(starts, row) - 1
        reader = self._part(pieces[which], part)
        if reader is None:
            return None
        return np.frombuffer(_rows((reader,), (row + shifts[which],), NO_LIMIT)[0], reader.dtype)

    def open_cell(self, part: str, row: int) -> "CellFile":
        """One row's bytes as a file, for a cell too large to read whole."""
        piece, inner = map(int, self.ranges.locate(np.array(row)))
        reader = self._part(piece, part)
        return CellFile(reader, *(reader.place(inner) if reader else (0, 0)))

    def read(self, part: str, rows: np.ndarray, limit: int = NO_LIMIT) -> Ragged:
        """The rows' values, up to `limit` of each."""
        dtypes = self.dtypes.get(part)
        if dtypes is None or not len(rows):
            return Ragged.empty(len(rows))
        pieces, inner = self.ranges.locate(rows)
        few = len(rows) < ROWS_PER_CALL or len(rows) < ROWS_PER_CALL * min(len(self.ranges.pieces), np.ptp(pieces) + 1)
        if few and len(dtypes) == 1:
            [dtype] = dtypes
            if self.reader.cache and len(rows) > 1:
                prefetch([(self, part)], rows)
            return self._one_by_one(part, dtype, pieces.tolist(), inner.tolist(), limit)
        order, groups = self._grouped(part, pieces, inner)

        def read(group: Group) -> Ragged:
            return group[0].read(group[1], limit) if group[0] else Ragged.empty(len(group[1]))

        found = Ragged.concat(_remote_pieces.map(read, groups) if self.reader.cache else list(map(read, groups)))
        return found if order is None else found.take(_inverse(order))

    def _one_by_one(self, part: str, dtype: np.dtype, pieces: list[int], rows: list[int], limit: int) -> Ragged:
        readers = {piece: self._part(piece, part) for piece in set(pieces)}
        cells = _rows(map(readers.get, pieces), rows, limit)
        offsets = np.fromiter(accumulate(map(len, cells), initial=0), np.int64, len(cells) + 1)
        return Ragged(np.frombuffer(bytearray().join(cells), dtype), offsets if dtype.itemsize <= 8 else offsets // 2)

    def lengths(self, part: str, rows: np.ndarray) -> np.ndarray:
        """How many values each row has. Reads offsets alone."""
        if part not in self.dtypes or not len(rows):
            return np.zeros(len(rows), np.int64)
        order, groups = self._grouped(part, *self.ranges.locate(rows))
        if self.reader.cache:
            _load_offsets(groups)
        lengths = np.concatenate([reader.places(some)[1] if reader else 0 * some for reader, some in groups])
        return lengths if order is None else lengths[_inverse(order)]

    def stretches(self, part: str, first: np.ndarray, last: np.ndarray, skip: np.ndarray, count: np.ndarray) -> Ragged:
        """Rows first[i] to last[i] end to end, `count[i]` values of them after `skip[i]`, at no cost for each row."""
        crossing = self.ranges.starts.searchsorted(first, "right") != self.ranges.starts.searchsorted(last, "right")
        found: list[Any] = [b""] * len(first)
        dtype = np.result_type(*self.dtypes.get(part, [np.uint8]))
        for index in np.flatnonzero(crossing).tolist():  # the few that go from one range into another
            whole = self.read(part, np.arange(first[index], last[index] + 1)).values
            found[index] = whole[skip[index] : skip[index] + count[index]].astype(dtype)
        if len(chosen := np.flatnonzero(~crossing & (count > 0))):
            order, groups = self._grouped(part, *self.ranges.locate(first[chosen]))
            chosen = chosen if order is None else chosen[order]
            if self.reader.cache:
                _load_offsets(groups)
            spans = []
            for (reader, rows), some in zip(groups, np.split(chosen, np.cumsum([len(rows) for _, rows in groups]))):
                assert reader is not None  # A row that has values is in a piece that has the part.
                starts = (reader.places(rows)[0] + skip[some]) * reader.itemsize
                spans.append((reader.values, some, starts, count[some] * reader.itemsize))
            if self.reader.cache:
                arrays.load(each for values, _, starts, sizes in spans for each in values.missing(starts, sizes))
            for values, some, starts, sizes in spans:
                same = values.dtype == dtype
                for index, span in zip(some.tolist(), values.spans(starts, sizes)):
                    found[index] = span if same else np.frombuffer(span, values.dtype).astype(dtype)
        return Ragged(np.frombuffer(b"".join(found), dtype), offsets_of(count))

    def row_bytes(self, part: str) -> float:
        """The mean size of a row's values, judged by a few pieces."""
        some = self.ranges.live[:: len(self.ranges.live) // 64 + 1]
        found = filter(None, (piece.array(part) for piece in some))
        return sum(each.length * ITEM_BYTES[each.dtype] for each in found) / max(1, sum(piece.rows for piece in some))

    def unwritten(self, rows: np.ndarray) -> np.ndarray:
        return (self.ranges.locate(rows)[0] == GAP) | self.read(UNWRITTEN, rows).dense(1, bool)[:, 0]

    def _grouped(self, part: str, pieces: np.ndarray, inner: np.ndarray) -> tuple[np.ndarray | None, list[Group]]:
        """Each piece's rows in stored order, and the order that this puts them in, unless they were in it."""
        order = None
        changes = pieces[1:] != pieces[:-1]
        if ((pieces[1:] < pieces[:-1]) | ((inner[1:] < inner[:-1]) > changes)).any():
            order = (pieces * (int(inner.max()) + 1) + inner).argsort()
            pieces, inner = pieces[order], inner[order]
            changes = pieces[1:] != pieces[:-1]
        cuts = [0, *(np.flatnonzero(changes) + 1).tolist(), len(pieces)]
        return order, [(self._part(int(pieces[a]), part), inner[a:b]) for a, b in pairwise(cuts)]


def _inverse(order: np.ndarray) -> np.ndarray:
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return inverse


def prefetch(parts: Iterable[tuple[ColumnReader, str]], rows: np.ndarray) -> None:
    """Fetches what a remote store holds of these rows, in two concurrent rounds: offsets, then values."""
    groups = [
        group
        for column, part in parts
        if column.reader.cache and part in column.dtypes and len(rows)
        for group in column._grouped(part, *column.ranges.locate(rows))[1]
    ]
    _load_offsets(groups)
    arrays.load(_within_budget(groups))


def _load_offsets(groups: list[Group]) -> None:
    arrays.load(
        missing
        for reader, rows in groups
        if reader and reader.offsets
        for missing in reader.offsets.missing(rows * reader.step, np.full(len(rows), 2 * reader.step))
    )


def _within_budget(groups: list[Group]) -> Iterator[tuple[ArrayReader, int, np.ndarray]]:
    """More than fits in memory would be dropped before it is read. The rest is fetched when it is."""
    budget = PREFETCH_BYTES
    for reader, rows in groups:
        if reader:
            starts, lengths = reader.places(rows)
            for missing in reader.values.missing(starts * reader.itemsize, lengths * reader.itemsize):
                budget -= len(missing[2]) * reader.values.chunk_bytes
                if budget < 0:
                    return
                yield missing


class CellFile(io.RawIOBase):
    def __init__(self, reader: PartReader | None, start: int, stop: int) -> None:
        self.reader, self.dtype, self.position = reader, reader.dtype if reader else np.dtype(np.uint8), 0
        self.start, self.size = start * self.dtype.itemsize, (stop - start) * self.dtype.itemsize

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = max(0, offset + (0, self.position, self.size)[whence])
        return self.position

    def readinto(self, buffer: Any) -> int:
        count = max(0, min(len(buffer), self.size - self.position))
        if count and self.reader:
            start = self.start + self.position
            memoryview(buffer).cast("B")[:count] = self.reader.values.span(start, start + count)
        self.position += count
        return count
