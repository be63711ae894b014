"""An in-memory index of where every row of a column's part is, which makes shuffled reads cheap."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np

from hub.arrays.ragged import Ragged, offsets_of
from hub.storage.read import array as arrays
from hub.storage.read.column_part import ColumnPart, Places
from hub.storage.read.memory import Budget
from hub.storage.read.part import PartReader
from hub.storage.table.ranges import Ranges

BUDGET = Budget(128 << 20)


def cost(part: ColumnPart) -> int:
    """How many rows can be located without a directory for the cost of making one."""
    # One rank of many should download only its share of the offsets.
    return int(part.ranges.starts[-1]) // (2 if part.remote else 32) + 16 * len(part.ranges.starts)


def make(part: ColumnPart) -> Directory | Scalars | None:
    if max(dtype.itemsize for dtype in part.dtypes) > 8:  # A memoryview has no such item.
        return None
    readers = [part.open(piece) for piece in part.ranges.piece[:-1].tolist()]
    present = [reader for reader in readers if reader]
    scalar = present == readers and all(reader.offsets is None and reader.width == 1 for reader in present)
    if part.remote:
        needed = filter(None, {reader.values if scalar else reader.offsets for reader in present})
        arrays.load(missing for array in needed for missing in array.missing(np.array([0]), np.array([array.nbytes])))
    return Scalars(part.ranges, present) if scalar else Directory(part.ranges, readers)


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
        self.nbytes = offsets.nbytes

    def places(self, rows: np.ndarray) -> Places:
        which, starts = self.ends.searchsorted(rows, "right"), self.starts.take(rows, mode="clip")
        return self.piece[which], starts + self.shift[which], self.stops.take(rows, mode="clip") - starts

    def lengths(self, rows: np.ndarray) -> np.ndarray:
        lengths = self.stops.take(rows, mode="clip")
        lengths -= self.starts.take(rows, mode="clip")
        return lengths


class Scalars:
    """A part with one value in each row takes no more room than its offsets would, so its values are held."""

    def __init__(self, ranges: Ranges, readers: Sequence[PartReader]) -> None:
        self.values = np.empty(ranges.starts[-1], np.result_type(*{reader.dtype for reader in readers}))
        for reader, first, (start, stop) in zip(readers, ranges.first.tolist(), pairwise(ranges.starts.tolist())):
            self.values[start:stop] = reader.values.slice(first, first + stop - start)
        self.nbytes = self.values.nbytes

    def read(self, rows: np.ndarray, limit: int) -> Ragged:
        with suppress(IndexError):  # Some rows lie in the endless gap.
            if limit:
                return Ragged(self.values[rows], np.arange(len(rows) + 1))
        filled = (rows < len(self.values)) & (limit > 0)
        return Ragged(self.values[rows[filled]], offsets_of(filled))
