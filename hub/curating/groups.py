"""Joins rows into groups, each known by its first row: a union-find on arrays."""

from tempfile import TemporaryFile

import numpy as np

from hub.curating.partitions import on_disk
from hub.views.indexes import Index
from hub.views.subsets import Marks

HELD_ROWS = 1 << 24


def numbers(count: int) -> np.ndarray:
    """So many zeros. Many lie in a file, so that the system can take their memory back."""
    if count <= HELD_ROWS:
        return np.zeros(count, np.int64)
    with on_disk(), TemporaryFile() as file:
        # A sparse file would end the process with SIGBUS when the disk filled up.
        for start in range(0, count, HELD_ROWS):
            file.write(bytes(8 * min(HELD_ROWS, count - start)))
        return np.asarray(np.memmap(file, np.int64, "r+", shape=count))


class Groups:
    """The result does not depend on the order in which pairs are joined."""

    def __init__(self, total: int) -> None:
        self._back = numbers(total)  # how far before each row another of its group is, or 0 for the first
        self._later = Marks(total)

    def first(self, rows: np.ndarray) -> np.ndarray:
        back, climbing = self._back, rows
        while len(climbing):
            further = back[climbing - back[climbing]]
            climbing = climbing[further > 0]
            back[climbing] += further[further > 0]
        return rows - back[rows]

    def apart(self, pairs: np.ndarray) -> np.ndarray:
        """A flag for each pair of rows that are not yet in one group."""
        firsts = self.first(pairs.ravel())
        return firsts[::2] != firsts[1::2]

    def join(self, pairs: np.ndarray) -> None:
        while len(pairs):
            firsts = self.first(pairs.ravel()).reshape(-1, 2)
            pairs = firsts[firsts[:, 0] != firsts[:, 1]]
            later, earlier = np.maximum(*pairs.T), np.minimum(*pairs.T)
            np.maximum.at(self._back, later, later - earlier)
            self._later.add(later)

    def firsts(self) -> Index:
        """The first row of each group. This or later() can be called once."""
        return self._later.unmarked()

    def later(self) -> Index:
        return self._later.marked()
