"""One stored object of an array, opened as one buffer whose chunks are fetched and checked on first use."""

import hashlib
import mmap
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np

from hub.errors import CorruptDataError
from hub.runtime import threads
from hub.storage.format.checksums import CRC_BYTES, all_intact, intact
from hub.storage.format.piece import MAX_CHUNK_BYTES, SHARD_CHUNKS, Array, shard_key
from hub.storage.read.cache import DiskCache
from hub.storage.stores.local import LocalStore
from hub.storage.stores.store import MissingObjectError, Store

# Large enough to hide a request's latency, small enough to spread one shard over many connections.
REQUEST_BYTES = 2 << 20
STREAM_CHUNKS, MAX_STREAM_CHUNKS = 8, 24  # A longer read is a scan, which is decoded up to so many at a time.
GROUP_CHUNKS = 32  # Mapped chunks are checked so many at a time, where half are wanted.
INDEX = -1


class Shard:
    """Once ready[k] is set, chunk k stands decoded in `data`, at first + k * stride."""

    def __init__(self, store: Store, cache: DiskCache | None, piece: str, array: Array, number: int) -> None:
        self.store, self.cache, self.array, self.number = store, cache, array, number
        self.key = shard_key(piece, array.name, number)
        self.chunk_bytes = array.chunk * np.dtype(array.dtype).itemsize
        if self.chunk_bytes > MAX_CHUNK_BYTES:
            raise self.damaged("has chunks of an impossible size")
        count = min(SHARD_CHUNKS, array.chunks - number * SHARD_CHUNKS)
        self.ready = np.zeros(count, bool)
        self.complete = False
        self.opened = 0  # how many chunks were asked for one at a time
        self.bounds: list[int] = []  # where the stored chunks begin and end, once that is known
        if not array.compressed:
            self.bounds = (array.index_bytes + np.arange(count + 1) * (self.chunk_bytes + CRC_BYTES)).tolist()
        elif array.chunks == 1:  # It is all that follows the index, which saves a request.
            self.bounds = [array.index_bytes, array.stored_bytes]
        if isinstance(store, LocalStore) and self.bounds and count > 1:
            self.mapped, self.first, self.stride = True, array.index_bytes, self.chunk_bytes + CRC_BYTES
            self.data = self._map(store, self.bounds[-1])
        else:
            self.mapped, self.first, self.stride = False, 0, self.chunk_bytes
            self.data = _untouched(count * self.chunk_bytes)
        self.view = self.data.data.toreadonly()
        if cache:
            self._cached_as = hashlib.sha256(f"{store.identity}/{self.key}".encode()).hexdigest()[:32]

    def _map(self, store: LocalStore, size: int) -> np.ndarray:
        import pyarrow as pa

        # Unlike Python's own, Arrow's map outlives its descriptor, so thousands of pieces can be open.
        with store.reading(self.key), pa.memory_map(store.path(self.key)) as file:
            data = np.frombuffer(file.read_buffer(), np.uint8)
        if len(data) != size:
            raise self.damaged(f"has {len(data):,} bytes instead of {size:,}")
        return data

    def damaged(self, how: str) -> CorruptDataError:
        return CorruptDataError(f"{self.store.url}: {self.key} {how}. Run verify() to see the rows that are affected.")

    def missing(self, chunks: np.ndarray) -> np.ndarray:
        """Those of the chunks that are not ready, sorted and distinct."""
        if self.complete:
            return chunks[:0]
        wanted = np.zeros(len(self.ready), bool)
        wanted[chunks] = True
        return np.flatnonzero(wanted > self.ready)

    def read_index(self) -> None:
        block = self._cached(INDEX) or self._fetch(INDEX, [0, self.array.index_bytes])[0]
        starts, sizes = np.frombuffer(block[:-CRC_BYTES], "<u8").reshape(-1, 2)[: len(self.ready)].T.tolist()
        bounds = [self.array.index_bytes, *map(sum, zip(starts, sizes))]
        if bounds[:-1] != starts or max(sizes) > 2 * MAX_CHUNK_BYTES:
            raise self.damaged("has an index that does not fit its chunks")
        self.bounds = bounds

    def requests(self, chunks: np.ndarray) -> Iterator[tuple[Shard, int, int]]:
        """Takes what the cache has, and groups the other chunks into runs that one request each can fetch."""
        if self.cache:
            for chunk in chunks.tolist():
                if block := self._cached(chunk):
                    self._accept(chunk, block)
            chunks = chunks[~self.ready[chunks]]
        if len(chunks) and not self.store.serves_ranges:  # All of it is downloaded anyway, and should be only once.
            chunks = np.flatnonzero(~self.ready)
        step = max(1, REQUEST_BYTES // self.chunk_bytes)
        for _, run in groupby(enumerate(chunks.tolist()), lambda pair: pair[1] - pair[0]):
            some = [chunk for _, chunk in run]
            yield from ((self, first, min(first + step, some[-1] + 1)) for first in some[::step])

    def read(self, start: int, stop: int) -> None:
        for chunk, block in enumerate(self._fetch(start, self.bounds[start : stop + 1]), start):
            self._accept(chunk, block)

    def open_mapped(self, chunk: int) -> None:
        if not self.ready[chunk]:
            self.read(chunk, chunk + 1)
        self.opened += 1
        if self.opened == len(self.ready) // 8:  # The rest will follow, and cost far less in groups.
            check_groups([(self, np.flatnonzero(~self.ready))])

    def check_group(self, chunk: int) -> None:
        """Leaves a damaged group as it was: the damage may be in a chunk that nobody wants."""
        start = self.first + chunk * self.stride
        if all_intact(self.data[start : start + GROUP_CHUNKS * self.stride], self.stride):
            self.ready[chunk : chunk + GROUP_CHUNKS] = True

    def stream(self, start: int, stop: int) -> np.ndarray:
        """These chunks, decoded and not kept: a scan will not come back for them."""
        if not self.bounds:
            self.read_index()
        decoded = np.empty((stop - start, self.chunk_bytes), np.uint8)
        step = min(MAX_STREAM_CHUNKS, -(-len(decoded) // threads.CORES))

        def decode(first: int) -> None:
            blocks = self._fetch(first, self.bounds[first : min(first + step, stop) + 1])
            self._decode(first, blocks, decoded[first - start :][:step].reshape(-1))

        threads.compute.share(decode, range(start, stop, step))
        return decoded.reshape(-1)

    def _cached(self, chunk: int) -> bytes | None:
        block = self.cache.get(f"{self._cached_as}-{chunk + 1}") if self.cache else None
        return block if block and intact(block) else None

    def _fetch(self, start: int, bounds: list[int]) -> list[memoryview]:
        first, last = bounds[0], bounds[-1]
        try:
            data = self.view[first:last] if self.mapped else memoryview(self.store.get(self.key, first, last))
        except MissingObjectError:
            raise self.damaged("is missing: it was removed, or vacuum() has dropped this version") from None
        blocks = [data[a - first : b - first] for a, b in pairwise(bounds)]
        for chunk, block in enumerate(blocks, start):
            if len(data) != last - first or not intact(block):
                raise self.damaged("has a damaged index" if chunk == INDEX else f"is damaged in chunk {chunk}")
        if self.cache:
            self.cache.put({f"{self._cached_as}-{chunk + 1}": block for chunk, block in enumerate(blocks, start)})
        return blocks

    def _accept(self, chunk: int, block: bytes | memoryview) -> None:
        if not self.mapped:
            self._decode(chunk, [block], self.data[chunk * self.stride : (chunk + 1) * self.stride])
        self.ready[chunk] = True

    def _decode(self, chunk: int, blocks: Sequence[bytes | memoryview], into: np.ndarray) -> None:
        # zstd takes frames end to end, and one long call leaves the interpreter to other threads.
        decoded = b"".join([block[:-CRC_BYTES] for block in blocks])
        try:
            if self.array.compressed:
                import pyarrow as pa

                decoded = pa.decompress(decoded, len(into), "zstd")
            into[:] = np.frombuffer(decoded, np.uint8)
        except (OSError, ValueError) as error:
            raise self.damaged(f"cannot be decoded from chunk {chunk} on") from error


def _untouched(size: int) -> np.ndarray:
    """Memory that costs only the pages written to. numpy would ask for huge pages."""
    if size <= MAX_CHUNK_BYTES or not hasattr(mmap, "MAP_PRIVATE"):
        return np.empty(size, np.uint8)
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE), np.uint8)


def check_groups(wanted: list[tuple[Shard, np.ndarray]]) -> None:
    """Makes ready those mapped chunks that have many wanted neighbours and no damaged one."""
    groups = [
        (shard, min(number * GROUP_CHUNKS, len(shard.ready) - GROUP_CHUNKS))  # The last overlaps the one before it.
        for shard, chunks in wanted
        if shard.mapped and len(chunks) >= GROUP_CHUNKS
        for number in np.flatnonzero(np.bincount(chunks // GROUP_CHUNKS) >= GROUP_CHUNKS // 2).tolist()
    ]
    if groups:
        threads.compute.share(lambda group: Shard.check_group(*group), groups)


def load(wanted: list[tuple[Shard, np.ndarray]]) -> None:
    """Makes the chunks ready. Each shard's are sorted and distinct."""
    pool = threads.requests if any(shard.cache for shard, _ in wanted) else threads.compute
    pool.map(Shard.read_index, [shard for shard, _ in wanted if not shard.bounds])
    check_groups(wanted)
    requests: list[tuple[Shard, int, int]] = []
    for shard, chunks in wanted:
        if shard.mapped:
            for chunk in chunks[~shard.ready[chunks]].tolist():
                shard.read(chunk, chunk + 1)
        else:
            requests += shard.requests(chunks)
    pool.map(lambda request: Shard.read(*request), requests)
    for shard, _ in wanted:
        shard.complete = bool(shard.ready.all())
