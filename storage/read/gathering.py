"""Takes ranges of one part's values from any number of pieces, in any order."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hub.arrays.ragged import Flat, Ragged, Scattered, inverse, joined, offsets_of
from hub.storage.format.piece import ITEM_BYTES, SHARD_CHUNKS, Piece
from hub.storage.read import array as arrays
from hub.storage.read.prefetch import prefetch_chunks

# Below this many, a Python slice for each range costs less than laying them out for Arrow.
FEW_RANGES = 256


class Gathering:
    def __init__(self, pieces: Sequence[Piece], part: str, dtypes: set[np.dtype], remote: bool) -> None:
        stored = [*(piece.array(part) for piece in pieces), None]  # The last is GAP's.
        self.chunk, self.length = np.array([(each.chunk, each.length) if each else (1, 0) for each in stored]).T.copy()
        self.dtype, self.mixed, self.remote = np.result_type(*dtypes), len(dtypes) > 1, remote
        unmapped = [each for each in stored if each and (remote or each.compressed)]
        # Every chunk that is taken from stays open until the end, so a large part is better read piece by piece.
        self.fits = sum(each.length * ITEM_BYTES[each.dtype] for each in unmapped) <= arrays.MAX_HELD_BYTES
        # By piece. Only a reader that is alive has its chunks closed when too many are open.
        self._readers: dict[int, arrays.ArrayReader] = {}
        self._chunks: list[dict[int, memoryview]] = [{}] * len(stored)

    def take(
        self, open: Callable[[int], Any], pieces: np.ndarray, starts: np.ndarray, lengths: np.ndarray, total: int
    ) -> Flat:
        """`total` values in all. `open` gives a piece's PartReader."""
        if min(len(pieces), len(self.chunk)) > arrays.MAX_READ_PIECES:
            turns = ((np.bincount(pieces + 1) > 0).cumsum() - 1) // arrays.MAX_READ_PIECES  # GAP is -1.
            if turns[-1]:
                return self._in_turns(open, pieces, starts, lengths, turns[pieces + 1])
        many = len(pieces) >= FEW_RANGES and not self.mixed
        if many and (starts | lengths | (self.length[pieces] - starts - lengths)).min() < 0:
            raise ValueError("rows lie outside their array")
        sizes = self.chunk[pieces]
        chunks, firsts = np.divmod(starts, sizes)
        lasts = firsts + lengths
        if len(((lasts - 1) // sizes).nonzero()[0]):  # Some range crosses the end of a chunk, or is empty and has none.
            whose, chunks, firsts, lasts = arrays.by_chunk(chunks, firsts, lasts, sizes)
            pieces = pieces[whose]
        if many and total:
            return self._scattered(open, pieces, chunks, firsts, lasts)
        which, numbers, spans = pieces.tolist(), chunks.tolist(), (firsts.tolist(), lasts.tolist())
        opened = self._chunks
        try:  # Nearly always, the chunks are open.
            cells: list[Any] = [opened[piece][chunk][a:b] for piece, chunk, a, b in zip(which, numbers, *spans)]
        except KeyError:
            cells = [chunk[a:b] for chunk, a, b in zip(self._open(open, which, numbers), *spans)]
        if self.mixed:
            cells = [np.frombuffer(cell, open(piece).dtype).astype(self.dtype) for cell, piece in zip(cells, which)]
        values = np.frombuffer(bytearray().join(cells), self.dtype)
        if len(values) != total:
            raise ValueError("rows lie outside their array")
        return values

    def _in_turns(
        self, open: Callable[[int], Any], pieces: np.ndarray, starts: np.ndarray, lengths: np.ndarray, turns: np.ndarray
    ) -> np.ndarray:
        """Copies from some pieces at a time, since not all can be mapped at once."""
        order = turns.argsort(kind="stable")
        values = np.concatenate(
            [
                joined(self.take(open, pieces[some], starts[some], lengths[some], lengths[some].sum()))
                for some in np.split(order, np.bincount(turns).cumsum()[:-1])
            ]
        )
        return Ragged(values, offsets_of(lengths[order])).take(inverse(order)).values

    def _open(self, open: Callable[[int], Any], pieces: list[int], chunks: list[int]) -> list[memoryview]:
        for piece in set(pieces):
            reader = self._readers[piece] = open(piece).values
            self._chunks[piece] = reader.chunks
        readers = [self._readers[piece] for piece in pieces]
        if self.remote:
            prefetch_chunks(zip(readers, chunks))
        return list(map(arrays.ArrayReader.chunk, readers, chunks, strict=False))

    def _scattered(
        self,
        open: Callable[[int], Any],
        pieces: np.ndarray,
        chunks: np.ndarray,
        firsts: np.ndarray,
        lasts: np.ndarray,
    ) -> Scattered:
        """Ranges that cross no chunk's end. Python runs only for each shard."""
        numbers = chunks // SHARD_CHUNKS
        chunks, most = chunks - numbers * SHARD_CHUNKS, int(numbers.max()) + 1
        keys = pieces * most + numbers
        used = np.bincount(keys) > 0
        which = (used.cumsum() - 1)[keys]
        places = [(open(key // most).values, key % most) for key in np.flatnonzero(used).tolist()]
        shards = arrays.ready(places, which, chunks)
        heads, strides = np.array([(shard.first, shard.stride) for shard in shards]).T
        size = self.dtype.itemsize
        starts = heads[which] + chunks * strides[which] + firsts * size
        return Scattered([shard.data for shard in shards], which, starts, (lasts - firsts) * size, self.dtype)
