"""Copies ranges of a part's values from any number of pieces, in any order, into one array."""

import numpy as np

from hub.arrays.ragged import Flat, Ragged, Scattered, inverse, joined, offsets_of
from hub.storage.format.piece import ITEM_BYTES, SHARD_CHUNKS
from hub.storage.read import array as arrays
from hub.storage.read.column_part import ColumnPart
from hub.storage.read.shard import Shard

# Below this many, a Python slice for each range costs less than describing them to Arrow.
FEW_RANGES = 256


class Gathering:
    def __init__(self, part: ColumnPart) -> None:
        stored = [*(piece.array(part.name) for piece in part.ranges.pieces), None]  # The last is GAP's.
        self.chunk, self.length = np.array([(each.chunk, each.length) if each else (1, 0) for each in stored]).T.copy()
        self.part, self.dtype, self.mixed = part, np.result_type(*part.dtypes), len(part.dtypes) > 1
        unmapped = [each for each in stored if each and (part.remote or each.compressed)]
        self.unmapped_bytes = sum(each.length * ITEM_BYTES[each.dtype] for each in unmapped)
        # Every chunk that is taken from stays open until the end, so a large part is better read piece by piece.
        self.fits = self.unmapped_bytes <= arrays.BUDGET.limit

    def take(self, pieces: np.ndarray, starts: np.ndarray, lengths: np.ndarray, total: int) -> Flat:
        """Range i is lengths[i] values from starts[i] in pieces[i]. There are `total` values in all."""
        if min(len(pieces), len(self.chunk)) > arrays.MAX_READ_PIECES:
            turns = ((np.bincount(pieces + 1) > 0).cumsum() - 1) // arrays.MAX_READ_PIECES  # GAP is -1.
            if turns[-1]:
                return self._in_turns(pieces, starts, lengths, turns[pieces + 1])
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
            shards, holder = self._load(pieces, chunks)
            heads, strides = np.array([(shard.first, shard.stride) for shard in shards]).T
            size = self.dtype.itemsize
            starts = heads[holder] + (chunks & (SHARD_CHUNKS - 1)) * strides[holder] + firsts * size
            return Scattered([shard.data for shard in shards], holder, starts, (lasts - firsts) * size, self.dtype)
        which, numbers, spans = pieces.tolist(), chunks.tolist(), (firsts.tolist(), lasts.tolist())
        readers = self.part.readers.entries
        try:  # Nearly always, the chunks are open.
            cells = [readers[piece].chunks[chunk][a:b] for piece, chunk, a, b in zip(which, numbers, *spans)]  # type: ignore[union-attr]
        except KeyError, AttributeError:
            if self.part.remote:  # in one round of requests
                self._load(pieces, chunks)
            cells = [self._array(piece).chunk(chunk)[a:b] for piece, chunk, a, b in zip(which, numbers, *spans)]
        if self.mixed:
            dtypes = (self._array(piece).dtype for piece in which)
            cells = [np.frombuffer(cell, dtype).astype(self.dtype).data for cell, dtype in zip(cells, dtypes)]
        if len(values := np.frombuffer(bytearray().join(cells), self.dtype)) != total:
            raise ValueError("rows lie outside their array")
        return values

    def _in_turns(self, pieces: np.ndarray, starts: np.ndarray, lengths: np.ndarray, turns: np.ndarray) -> np.ndarray:
        """Copies from some pieces at a time, since not all can be mapped at once."""
        order = turns.argsort(kind="stable")
        groups = np.split(order, np.bincount(turns).cumsum()[:-1])
        taken = [joined(self.take(pieces[some], starts[some], lengths[some], lengths[some].sum())) for some in groups]
        return Ragged(np.concatenate(taken), offsets_of(lengths[order])).take(inverse(order)).values

    def _array(self, piece: int) -> arrays.ArrayReader:
        if (reader := self.part.open(piece)) is None:
            raise ValueError("rows lie outside their array")
        return reader.values

    def _load(self, pieces: np.ndarray, chunks: np.ndarray) -> tuple[list[Shard], np.ndarray]:
        """Loads these chunks, with Python run only for each shard. Returns the shards, and which holds each chunk."""
        numbers = chunks // SHARD_CHUNKS
        most = int(numbers.max()) + 1
        keys = pieces * most + numbers
        used = np.bincount(keys) > 0
        which = (used.cumsum() - 1)[keys]
        places = [(self._array(key // most), key % most) for key in np.flatnonzero(used).tolist()]
        shards = [array.shard(number) for array, number in places]
        if not all(shard.complete for shard in shards):
            wanted = np.zeros((len(shards), SHARD_CHUNKS), bool)
            wanted[which, chunks % SHARD_CHUNKS] = True
            lacking = [np.flatnonzero(some[: len(shard.ready)] > shard.ready) for shard, some in zip(shards, wanted)]
            arrays.load((array, shard, some) for (array, _), shard, some in zip(places, shards, lacking) if len(some))
        return shards, which
