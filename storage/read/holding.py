"""Holds the rows that a loader will soon read, where their decoded chunks would not all stay in memory.

Each row would else decode a chunk of its own. Here a chunk is decoded once for all its rows among those held.
"""

from itertools import pairwise

import numpy as np

from hub.arrays.ragged import Ragged, distinct, inverse, offsets_of
from hub.storage.read.column_part import ColumnPart

MIN_ROWS_PER_CHUNK = 1.5  # With fewer, reading rows as they are due costs about the same.


class Wanted:
    """Where some rows of a part are stored, and what reading them would decode."""

    def __init__(self, part: ColumnPart, rows: np.ndarray) -> None:
        [self.dtype] = part.dtypes
        self.rows = distinct(rows)
        pieces, starts, lengths = part.places(self.rows)
        self.order = np.lexsort((starts, pieces))
        pieces, starts, self.lengths = pieces[self.order], starts[self.order], lengths[self.order]
        cuts = [0, *(np.flatnonzero(np.diff(pieces)) + 1).tolist(), len(pieces)]
        self.ranges = [
            (reader.values, starts[a:b] * reader.itemsize, self.lengths[a:b] * reader.itemsize)
            for a, b in pairwise(cuts)
            if (reader := part.open(int(pieces[a])))
        ]
        counts = [(len(np.unique(starts // array.chunk_bytes)), array.chunk_bytes) for array, starts, _ in self.ranges]
        self.decoded_bytes = sum(count * size for count, size in counts)
        self.share_chunks = len(self.rows) >= MIN_ROWS_PER_CHUNK * sum(count for count, _ in counts)


class Held:
    """The values of those rows, in the order in which they are stored."""

    def __init__(self, wanted: Wanted) -> None:
        offsets = offsets_of(wanted.lengths)
        data, at = np.empty(offsets[-1] * wanted.dtype.itemsize, np.uint8), 0
        for array, starts, sizes in wanted.ranges:
            for block in array.scan(starts, sizes):
                data[at : at + len(block)] = block
                at += len(block)
        self.rows, self.places = wanted.rows, inverse(wanted.order)
        self.values = Ragged(data.view(wanted.dtype), offsets)

    def covers(self, rows: np.ndarray) -> bool:
        return bool((self.rows.take(self.rows.searchsorted(rows), mode="clip") == rows).all())

    def read(self, rows: np.ndarray, limit: int) -> Ragged:
        values = self.values.take(self.places[self.rows.searchsorted(rows)])
        return values.cut(np.minimum(values.lengths, limit))
