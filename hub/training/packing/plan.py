"""Which segments of the stream of documents each packed row is made of.

A plan is a small index over blocks of documents. It works out the rest for the rows that are read.
"""

from typing import NamedTuple

import numpy as np

from hub.arrays.ragged import expand, offsets_of
from hub.training.packing.details import Details
from hub.training.packing.sizes import Sizes

WHOLE_BYTES = 128 << 20  # A plan whose details are no larger is worked out whole,
WHOLE_SHARE = 64  # once one in so many of its rows has been read.


class Segments(NamedTuple):
    """Of some rows, in a stream of just some documents, which include theirs."""

    begin: np.ndarray  # in that stream
    size: np.ndarray
    first: np.ndarray  # among those documents
    last: np.ndarray
    by_row: np.ndarray | None  # the rows' offsets among the segments, or None for one segment a row
    documents: np.ndarray  # their numbers in the view
    offsets: np.ndarray  # of their own ids
    trimmed: np.ndarray  # those of them that lose their last tokens, to truncation or as end tokens, in order

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self if array is not None)

    def take(self, rows: np.ndarray) -> Segments:
        by_row = None
        if self.by_row is not None:
            counts = self.by_row[rows + 1] - self.by_row[rows]
            rows, by_row = expand(self.by_row[rows], counts), offsets_of(counts)
        return Segments(self.begin[rows], self.size[rows], self.first[rows], self.last[rows], by_row, *self[5:])


class Plan:
    """A subclass is a strategy."""

    rows: int
    tokens: int  # in the whole stream
    segment_count: int

    def __init__(self, sizes: Sizes, length: int) -> None:
        self.sizes, self.length = sizes, length
        self._asked = 0
        self._whole: Details[Segments] = Details(slow=True)

    def segments(self, rows: np.ndarray) -> Segments:
        if (whole := self._whole.entries.get(0)) is None:
            if not len(rows):
                return Segments(rows, rows, rows, rows, None, rows, offsets_of(rows), rows)
            self._asked += len(rows)
            size = 16 * self.sizes.documents + 40 * self.segment_count
            if self._asked < self.rows // WHOLE_SHARE or size > WHOLE_BYTES:
                return self._some(rows)
            self._asked = 0
            if not self._whole.budget.has_room(size):  # If they evicted each other, each would be made again and again.
                return self._some(rows)
            whole = self._whole.keep(0, self._all())
        return whole.take(rows)

    def _some(self, rows: np.ndarray) -> Segments:
        raise NotImplementedError

    def _all(self) -> Segments:
        return self._some(np.arange(self.rows))
