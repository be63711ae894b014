"""Where every row of one part of a column is, held in memory for a reader that goes all over it."""

import weakref
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from hub.arrays.ragged import Ragged
from hub.storage.read import array as arrays
from hub.storage.read.part import PartReader
from hub.storage.table.ranges import Ranges

ROW_BYTES = 8
MAX_BYTES = 128 << 20  # for all directories of a process

_sizes: dict[int, int] = {}

# For some rows: each one's piece, where its values start in that piece, and how many it has.
Places = tuple[np.ndarray, np.ndarray, np.ndarray]


def is_worth(ranges: Ranges, asked: int, remote: bool) -> bool:
    """Whether finding `asked` rows without a directory has cost as much as making one, and there is room."""
    rows = int(ranges.starts[-1])
    # One rank of many should download only its share of the offsets.
    enough = rows // (2 if remote else 32) + 16 * len(ranges.starts)
    return asked >= enough and sum(list(_sizes.values())) + ROW_BYTES * rows <= MAX_BYTES


def make(ranges: Ranges, readers: Sequence[Any]) -> Directory | Scalars:
    """From each range's reader, or None where it lacks the part."""
    scalar = all(reader and reader.offsets is None and reader.width == 1 for reader in readers)
    needed = {reader.values if scalar else reader.offsets for reader in readers if reader}
    arrays.load(
        missing
        for array in needed
        if array and array.cache
        for missing in array.missing(np.array([0]), np.array([array.nbytes]))
    )
    return Scalars(ranges, readers) if scalar else Directory(ranges, readers)


class Directory:
    """The offsets of a part's rows across all its pieces."""

    def __init__(self, ranges: Ranges, readers: Sequence[PartReader | None]) -> None:
        self.ends, self.piece = ranges.starts[1:], ranges.piece
        # The last two stand for every row of the endless gap.
        self.offsets = offsets = np.zeros(ranges.starts[-1] + 2, np.int64)
        self.starts, self.stops = offsets[:-1], offsets[1:]
        self.shift = np.zeros(len(ranges.starts), np.int64)  # from an offset here to one in the range's piece
        for index, (reader, start, stop, first) in enumerate(zip(readers, ranges.starts, self.ends, ranges.first)):
            own = reader.bounds(first, first + stop - start) if reader else np.zeros(1, np.int64)
            self.shift[index] = shift = int(own[0]) - offsets[start]
            np.subtract(own, shift, out=offsets[start : stop + 1], dtype=np.int64, casting="unsafe")
        offsets[-1], self.shift[-1] = offsets[-2], -offsets[-2]
        _count(self, offsets.nbytes)

    def places(self, rows: np.ndarray) -> Places:
        which, starts = self.ends.searchsorted(rows, "right"), self.starts.take(rows, mode="clip")
        return self.piece[which], starts + self.shift[which], self.stops.take(rows, mode="clip") - starts

    def lengths(self, rows: np.ndarray) -> np.ndarray:
        lengths = self.stops.take(rows, mode="clip")
        lengths -= self.starts.take(rows, mode="clip")
        return lengths


class Scalars:
    """A part with one value in each row takes no more room than its offsets would, so it is held itself."""

    def __init__(self, ranges: Ranges, readers: Sequence[PartReader]) -> None:
        self.values = np.empty(ranges.starts[-1], np.result_type(*{reader.dtype for reader in readers}))
        for reader, first, (start, stop) in zip(readers, ranges.first.tolist(), pairwise(ranges.starts.tolist())):
            self.values[start:stop] = reader.values.slice(first, first + stop - start)
        _count(self, self.values.nbytes)

    def read(self, rows: np.ndarray) -> Ragged:
        """Raises IndexError for a row in the endless gap."""
        return Ragged(self.values[rows], np.arange(len(rows) + 1))


def _count(holder: object, nbytes: int) -> None:
    weakref.finalize(holder, _sizes.pop, id(holder), None)
    _sizes[id(holder)] = nbytes
