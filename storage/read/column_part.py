"""One part of a column, across all its pieces: opens each piece's reader, and sorts rows by piece."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

import numpy as np

from hub.arrays.ragged import inverse
from hub.storage.format.piece import ITEM_BYTES, Piece
from hub.storage.read.memory import Budget, MemoryCache
from hub.storage.read.part import Group, PartReader
from hub.storage.read.prefetch import prefetch_offsets
from hub.storage.table.ranges import GAP, Ranges

OPEN_READERS = Budget(1 << 16)

# For some rows: each one's piece, where its values start in that piece, and how many it has.
Places = tuple[np.ndarray, np.ndarray, np.ndarray]
Opener = Callable[[Piece, str], PartReader | None]


class ColumnPart:
    def __init__(self, opener: Opener, ranges: Ranges, name: str, dtypes: set[np.dtype], remote: bool) -> None:
        self._opener, self.ranges, self.name, self.dtypes, self.remote = opener, ranges, name, dtypes, remote
        self.readers: MemoryCache[int, PartReader | None] = MemoryCache(OPEN_READERS)

    def open(self, piece: int) -> PartReader | None:
        """None for a gap, and for a piece that lacks the part."""
        try:
            return self.readers.entries[piece]
        except KeyError:
            return self.readers.put(piece, None if piece == GAP else self._opener(self.ranges.pieces[piece], self.name))

    @cached_property
    def row_bytes(self) -> float:
        """The mean size of a row's values, judged by a few pieces."""
        some = self.ranges.live[:: len(self.ranges.live) // 64 + 1]
        arrays = filter(None, (piece.array(self.name) for piece in some))
        return sum(each.length * ITEM_BYTES[each.dtype] for each in arrays) / max(1, sum(piece.rows for piece in some))

    def by_piece(self, pieces: np.ndarray, inner: np.ndarray) -> tuple[np.ndarray | None, list[Group]]:
        """The order that sorts rows as they are stored (None if they are sorted), and each piece's rows."""
        order = None
        changes = pieces[1:] != pieces[:-1]
        if ((pieces[1:] < pieces[:-1]) | ((inner[1:] < inner[:-1]) > changes)).any():
            order = (pieces * (int(inner.max()) + 1) + inner).argsort()
            pieces, inner = pieces[order], inner[order]
            changes = pieces[1:] != pieces[:-1]
        cuts = [0, *(np.flatnonzero(changes) + 1).tolist(), len(pieces)]
        return order, [(self.open(int(pieces[a])), inner[a:b]) for a, b in pairwise(cuts)]

    def places(self, rows: np.ndarray) -> Places:
        pieces, inner = self.ranges.locate(rows)
        order, groups = self.by_piece(pieces, inner)
        if self.remote:
            prefetch_offsets(groups)
        spans = np.concatenate([reader.places(some) if reader else (0 * some,) * 2 for reader, some in groups], axis=1)
        starts, lengths = spans if order is None else spans[:, inverse(order)]
        return pieces, starts, lengths
