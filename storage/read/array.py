"""Reads ranges of a stored array, and bounds what the process holds open."""

import os
import weakref
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from hub.arrays.ragged import gather, offsets_of
from hub.errors import CorruptDataError
from hub.runtime import threads
from hub.storage.format.piece import SHARD_CHUNKS, Array
from hub.storage.read import shard as shards
from hub.storage.read.cache import Cache
from hub.storage.read.shard import Shard
from hub.storage.stores.store import Store

MAX_OPEN_SHARDS = 16_384  # Linux allows a process 65,530 maps.
MAX_READ_PIECES = 2048  # A read keeps its maps until it has copied from them, and many reads may run at once.
MAX_HELD_BYTES = 256 << 20


class ArrayReader:
    """Positions are in bytes of the decoded array."""

    def __init__(self, store: Store, cache: Cache | None, piece: str, array: Array) -> None:
        self.store, self.cache, self.piece, self.array = store, cache, piece, array
        self.dtype = np.dtype(array.dtype).newbyteorder("<")
        self.nbytes = array.length * self.dtype.itemsize
        self.chunk_bytes = array.chunk * self.dtype.itemsize
        self.shard_bytes = self.chunk_bytes * SHARD_CHUNKS
        self.shards: dict[int, Shard] = {}
        self.chunks: dict[int, memoryview] = {}  # those that were opened one at a time
        # A memoryview has no item of 16 bytes, so such a value counts as two.
        self.format: Any = {1: "B", 2: "H", 4: "I"}.get(self.dtype.itemsize, "Q")

    def span(self, start: int, stop: int) -> Any:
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
        view = self.chunks.get(chunk)
        if view is None:
            size = min(self.chunk_bytes, self.nbytes - chunk * self.chunk_bytes)
            if size <= 0 or chunk < 0:
                self._check(-1, 0)
            number, inner = divmod(chunk, SHARD_CHUNKS)
            shard = self.shards.get(number) or self._shard(number)
            if shard.mapped:
                shard.check(inner)
                shard.opened += 1
                if shard.opened == len(shard.ready) // 8:  # The rest will follow, and cost far less in groups.
                    shards.check_groups([(shard, np.flatnonzero(~shard.ready))])
            elif not shard.ready[inner]:
                shard = self._ready(number, np.array([inner]))  # Another thread may have closed the first.
            start = shard.first + inner * shard.stride
            view = self.chunks[chunk] = shard.view[start : start + size].cast(self.format)
        return view

    def items(self, indices: np.ndarray, size: int) -> np.ndarray:
        """The bytes of equally sized items, whose indices are in order."""
        starts = indices * size
        if self.chunk_bytes % size or self.nbytes > self.shard_bytes:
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
        found = []
        for number, chunks, firsts, sizes in self._segments(starts, lengths):
            if self.array.compressed and not self.cache and self._is_scan(chunks, firsts, sizes):
                data = self._shard(number).stream(int(chunks[0]), int(chunks[-1]) + 1)
                found.append(data[firsts[0] : firsts[0] + sizes.sum()])
                continue
            shard = self._ready(number, chunks)
            found.append(gather(shard.data, shard.first + chunks * shard.stride + firsts, sizes))
        return found[0] if len(found) == 1 else np.concatenate(found or [np.empty(0, np.uint8)])

    def missing(self, starts: np.ndarray, lengths: np.ndarray) -> Iterator[tuple[ArrayReader, int, np.ndarray]]:
        """What load() must fetch before these ranges can be read without waiting."""
        for number, chunks, _, _ in self._segments(starts, lengths):
            if len(chunks := _missing(self._shard(number), chunks)):
                yield self, number, chunks

    def _segments(self, starts: np.ndarray, lengths: np.ndarray) -> Iterator[tuple[int, Any, Any, Any]]:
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
        if self.nbytes <= self.shard_bytes:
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

    def _shard(self, number: int) -> Shard:
        shard = self.shards.get(number)
        if shard is None:
            shard = self.shards[number] = Shard(self.store, self.cache, self.piece, self.array, number)
            _held.note(self, number, 0)
        return shard

    def _ready(self, number: int, chunks: np.ndarray) -> Shard:
        shard = self._shard(number)
        if len(chunks := _missing(shard, chunks)):
            shards.load([(shard, chunks)])
            _held.note(self, number, shard.held_bytes)
        return shard


def by_chunk(chunks: np.ndarray, firsts: np.ndarray, lasts: np.ndarray, sizes: Any) -> tuple[np.ndarray, ...]:
    """Cuts ranges that run past the end of their chunk. Gives the range that each segment is from, then its place."""
    counts = (lasts - 1) // sizes + 1
    which = np.arange(len(counts)).repeat(counts)
    turn = np.arange(len(which)) - offsets_of(counts)[which]
    sizes = sizes[which] if np.ndim(sizes) else sizes
    passed = turn * sizes
    return which, chunks[which] + turn, np.maximum(firsts[which] - passed, 0), np.minimum(lasts[which] - passed, sizes)


def ready(places: list[tuple[ArrayReader, int]], which: np.ndarray, chunks: np.ndarray) -> list[Shard]:
    """The shard at each place, with every chunks[i] loaded in that of places[which[i]]."""
    opened = [reader._shard(number) for reader, number in places]
    if not all(shard.complete for shard in opened):
        wanted = np.zeros((len(opened), SHARD_CHUNKS), bool)
        wanted[which, chunks] = True
        lacking = [np.flatnonzero(some[: len(shard.ready)] > shard.ready) for shard, some in zip(opened, wanted)]
        _load([(*place, shard, some) for place, shard, some in zip(places, opened, lacking) if len(some)])
    return opened


def _missing(shard: Shard, chunks: np.ndarray) -> np.ndarray:
    if shard.complete:
        return chunks[:0]
    wanted = np.zeros(len(shard.ready), bool)
    wanted[chunks] = True
    return np.flatnonzero(wanted > shard.ready)


def load(missing: Iterable[tuple[ArrayReader, int, np.ndarray]]) -> None:
    """Fetches the chunks of many arrays at once."""
    _load([(reader, number, reader._shard(number), chunks) for reader, number, chunks in missing])


def _load(wanted: list[tuple[ArrayReader, int, Shard, np.ndarray]]) -> None:
    shards.load((shard, chunks) for _, _, shard, chunks in wanted)
    for reader, number, shard, _ in wanted:
        _held.note(reader, number, shard.held_bytes)


class Held:
    """Closes the shards that were filled longest ago. One still in use lives on until its reader is done."""

    def __init__(self) -> None:
        self.shards: OrderedDict[tuple[weakref.ref[ArrayReader], int], int] = OrderedDict()
        self.nbytes = 0
        self.lock = threads.Lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: setattr(self, "lock", threads.Lock()))

    def note(self, reader: ArrayReader, number: int, nbytes: int) -> None:
        key = (weakref.ref(reader), number)
        with self.lock:
            try:
                self.nbytes += nbytes - self.shards.pop(key, 0)
                self.shards[key] = nbytes
                while len(self.shards) > MAX_OPEN_SHARDS or (self.nbytes > MAX_HELD_BYTES and len(self.shards) > 1):
                    (owner, number), freed = self.shards.popitem(last=False)
                    self.nbytes -= freed
                    if (oldest := owner()) is not None:
                        oldest.shards.pop(number, None)
                        oldest.chunks.clear()
            except BaseException:  # Ctrl-C between two of those steps
                self.nbytes = sum(self.shards.values())
                raise


_held = Held()
