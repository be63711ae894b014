"""Reads byte ranges of one stored array, opening its shards and chunks as they are needed."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Literal, override

import numpy as np

from hub.arrays.ragged import Each, gather, offsets_of
from hub.errors import CorruptDataError
from hub.storage.format.piece import SHARD_CHUNKS, Array
from hub.storage.read import shard as shards
from hub.storage.read.cache import DiskCache
from hub.storage.read.memory import Budget, MemoryCache
from hub.storage.read.shard import Shard
from hub.storage.stores.store import Store

BUDGET = Budget(256 << 20)  # decoded bytes
MIN_SHARD_BYTES = 16 << 10  # Each counts as this much, so at most 16,384 are open. Linux allows 65,530 maps.
SCAN_CHUNKS = 48
MAX_READ_PIECES = 2048  # A read keeps its maps until it has copied from them, and many reads may run at once.

# By item size. A memoryview has no item of 16 bytes, so such a value counts as two.
FORMATS: dict[int, Literal["B", "H", "I", "Q"]] = {1: "B", 2: "H", 4: "I", 8: "Q", 16: "Q"}

type Missing = tuple[ArrayReader, Shard, np.ndarray]  # with the chunks to load
type Segments = tuple[int, np.ndarray, np.ndarray, np.ndarray]


class OpenShards(MemoryCache[int, Shard]):
    """An array's shards. One that is evicted while a read uses it lives until that read ends."""

    def __init__(self) -> None:
        super().__init__(BUDGET)
        self.chunks: dict[int, memoryview] = {}  # those that were opened one at a time
        self.arrays: dict[int, np.ndarray] = {}  # some of the same, which are quicker to take one cell from

    def keep(self, shard: Shard) -> Shard:
        """Adds a shard, or counts it again after more of it was loaded."""
        decoded = int(np.count_nonzero(shard.ready)) * shard.chunk_bytes
        return self.put(shard.number, shard, max(MIN_SHARD_BYTES, decoded))

    @override
    def evict(self, key: int) -> None:
        self.chunks.clear()
        self.arrays.clear()
        super().evict(key)


class ArrayReader:
    """Positions are in bytes of the decoded array."""

    def __init__(self, store: Store, cache: DiskCache | None, piece: str, array: Array) -> None:
        self.store, self.cache, self.piece, self.array = store, cache, piece, array
        self.dtype = np.dtype(array.dtype).newbyteorder("<")
        self.nbytes = array.length * self.dtype.itemsize
        self.chunk_bytes = array.chunk * self.dtype.itemsize
        self.one_shard = array.chunks <= SHARD_CHUNKS
        self.shards = OpenShards()
        self.chunks = self.shards.chunks
        self.format = FORMATS[self.dtype.itemsize]

    def span(self, start: int, stop: int) -> bytes | memoryview:
        """One range, as a read-only buffer."""
        if start == stop:
            return b""
        self._check(min(start, stop - start), stop)
        chunk, first = divmod(start, self.chunk_bytes)
        last = first + stop - start
        if last <= self.chunk_bytes:
            return self.chunk(chunk).cast("B")[first:last]
        if last <= 2 * self.chunk_bytes and not self.cache:
            one, other = (self.chunk(each).cast("B") for each in (chunk, chunk + 1))
            return b"".join([one[first:], other[: last - self.chunk_bytes]])
        return self.ranges(np.array([start]), np.array([stop - start])).data

    def slice(self, start: int, stop: int) -> np.ndarray:
        """As span, in items."""
        return np.frombuffer(self.span(int(start) * self.dtype.itemsize, int(stop) * self.dtype.itemsize), self.dtype)

    def chunk(self, chunk: int) -> memoryview:
        """One chunk's items, read-only."""
        if (view := self.chunks.get(chunk)) is None:
            size = min(self.chunk_bytes, self.nbytes - chunk * self.chunk_bytes)
            if size <= 0 or chunk < 0:
                self._check(-1, 0)
            number, inner = divmod(chunk, SHARD_CHUNKS)
            shard = self.shard(number)
            if shard.mapped:
                shard.open_mapped(inner)
            elif not shard.ready[inner]:
                shard = self._ready(number, np.array([inner]))  # Another thread may have closed the first.
            start = shard.first + inner * shard.stride
            view = self.chunks[chunk] = shard.view[start : start + size].cast(self.format)
        return view

    def items(self, indices: np.ndarray, size: int) -> np.ndarray:
        """The bytes of equally sized items, whose indices are in order."""
        starts = indices * size
        if self.chunk_bytes % size or not self.one_shard:
            return self.ranges(starts, np.full(len(starts), size))
        self._check(starts[0], starts[-1] + size)
        chunks = starts // self.chunk_bytes
        shard = self._ready(0, chunks)
        # An item can start at any byte, so one fancy index steps over the checksums.
        shape = (len(shard.data) - shard.first - size + 1,)
        windows: np.ndarray = np.ndarray(shape, f"V{size}", shard.data, shard.first, (1,))
        return windows[starts + chunks * (shard.stride - self.chunk_bytes)].view(np.uint8)

    def ranges(self, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """The bytes of ranges that start in order, joined."""
        segments = []
        for number, chunks, firsts, sizes in self._segments(starts, lengths):
            if self.array.compressed and not self.cache and self._is_scan(chunks, firsts, sizes):
                data = self.shard(number).stream(int(chunks[0]), int(chunks[-1]) + 1)
                segments.append(data[firsts[0] : firsts[0] + sizes.sum()])
                continue
            shard = self._ready(number, chunks)
            segments.append(gather(shard.data, shard.first + chunks * shard.stride + firsts, sizes))
        return segments[0] if len(segments) == 1 else np.concatenate(segments or [np.empty(0, np.uint8)])

    def scan(self, starts: np.ndarray, lengths: np.ndarray) -> Iterator[np.ndarray]:
        """As ranges, a block at a time, and with no decoded chunk kept."""
        if not self.array.compressed:
            yield self.ranges(starts, lengths)
            return
        for number, chunks, firsts, sizes in self._segments(starts, lengths):
            ends = (np.diff(chunks // SCAN_CHUNKS) != 0) | (np.diff(chunks) > 2)
            for a, b in pairwise([0, *(np.flatnonzero(ends) + 1).tolist(), len(chunks)]):
                data = self.shard(number).stream(int(chunks[a]), int(chunks[b - 1]) + 1)
                yield gather(data, (chunks[a:b] - chunks[a]) * self.chunk_bytes + firsts[a:b], sizes[a:b])

    def missing(self, starts: np.ndarray, lengths: np.ndarray) -> Iterator[Missing]:
        """What load() must fetch before these ranges can be read without waiting."""
        for number, chunks, _, _ in self._segments(starts, lengths):
            if len(chunks := (shard := self.shard(number)).missing(chunks)):
                yield self, shard, chunks

    def _segments(self, starts: np.ndarray, lengths: np.ndarray) -> Iterator[Segments]:
        """Cuts ranges at chunk ends. Yields each shard's number with its segments' chunks, starts and sizes."""
        if not lengths.all():
            starts, lengths = starts[lengths != 0], lengths[lengths != 0]
        if not len(starts):
            return
        stops = starts + lengths
        self._check(min(starts.min(), lengths.min()), stops.max())
        apart = np.flatnonzero(starts[1:] != stops[:-1])
        if len(apart) < len(starts) // 2:  # Neighbours are copied as one.
            starts, stops = np.append(starts[0], starts[apart + 1]), np.append(stops[apart], stops[-1])
        chunks, firsts = np.divmod(starts, self.chunk_bytes)
        _, chunks, firsts, lasts = by_chunk(chunks, firsts, firsts + (stops - starts), self.chunk_bytes)
        sizes = lasts - firsts
        if self.one_shard:
            yield 0, chunks, firsts, sizes
            return
        numbers, chunks = np.divmod(chunks, SHARD_CHUNKS)
        for some in np.split(np.arange(len(chunks)), np.flatnonzero(np.diff(numbers)) + 1):
            yield int(numbers[some[0]]), chunks[some], firsts[some], sizes[some]

    def _is_scan(self, chunks: np.ndarray, firsts: np.ndarray, sizes: np.ndarray) -> bool:
        """Whether segments are one long range."""
        starts = chunks * self.chunk_bytes + firsts
        return len(chunks) > shards.STREAM_CHUNKS and bool((starts[1:] == (starts + sizes)[:-1]).all())

    def _check(self, start: int, stop: int) -> None:
        if start < 0 or stop > self.nbytes:
            raise CorruptDataError(
                f"{self.store.url}: piece {self.piece} has rows outside its array {self.array.name!r}. "
                "Its metadata is damaged; open an earlier version."
            )

    def shard(self, number: int) -> Shard:
        shard = self.shards.entries.get(number)
        return shard or self.shards.keep(Shard(self.store, self.cache, self.piece, self.array, number))

    def _ready(self, number: int, chunks: np.ndarray) -> Shard:
        shard = self.shard(number)
        if len(chunks := shard.missing(chunks)):
            load([(self, shard, chunks)])
        return shard


def by_chunk(chunks: np.ndarray, firsts: np.ndarray, lasts: np.ndarray, sizes: Each) -> tuple[np.ndarray, ...]:
    """Cuts ranges that run past the end of their chunk. Gives the range that each segment is from, then its place."""
    counts = (lasts - 1) // sizes + 1
    which = np.arange(len(counts)).repeat(counts)
    turn = np.arange(len(which)) - offsets_of(counts)[which]
    sizes = sizes[which] if isinstance(sizes, np.ndarray) else sizes
    passed = turn * sizes
    return which, chunks[which] + turn, np.maximum(firsts[which] - passed, 0), np.minimum(lasts[which] - passed, sizes)


def load(missing: Iterable[Missing]) -> None:
    """Fetches the chunks of many arrays at once."""
    merged: dict[Shard, Missing] = {}
    for reader, shard, chunks in missing:  # Columns may share a piece.
        merged[shard] = reader, shard, np.union1d(chunks, merged[shard][2]) if shard in merged else chunks
    if wanted := list(merged.values()):
        shards.load([(shard, chunks) for _, shard, chunks in wanted])
    for reader, shard, _ in wanted:
        if not shard.mapped and len(shard.data) > MIN_SHARD_BYTES:
            reader.shards.keep(shard)
