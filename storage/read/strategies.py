"""The ways to read rows of a column's part, and the planner that picks the cheapest. All give the same rows."""

import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from itertools import accumulate, pairwise

import numpy as np

from hub.arrays.ragged import Ragged, inverse, joined, offsets_of
from hub.errors import CorruptDataError
from hub.storage.read import array as arrays
from hub.storage.read import directory as directories
from hub.storage.read.column_part import ColumnPart
from hub.storage.read.directory import Directory, Scalars
from hub.storage.read.gathering import Gathering
from hub.storage.read.holding import Held, Wanted
from hub.storage.read.memory import MemoryCache
from hub.storage.read.part import NO_LIMIT, read_cells
from hub.storage.read.prefetch import prefetch

# An array operation costs about as much as this many rows done one by one.
ROWS_PER_CALL = 192

type Strategy = Callable[[np.ndarray, int], Ragged]  # from rows, and the most values to read of each


class Planner:
    def __init__(self, part: ColumnPart) -> None:
        self.part = part
        self.asked = 0  # rows that were located without a directory
        self._directory: MemoryCache[None, Directory | Scalars | None] = MemoryCache(directories.BUDGET)
        self._held: list[weakref.ref[Held]] = []

    def hold(self, wanted: Wanted) -> Held:
        """Reads these rows now. They serve later reads for as long as the caller keeps the result."""
        held = Held(wanted)
        self._held = [*(each for each in self._held if each()), weakref.ref(held)]
        return held

    def choose(self, rows: np.ndarray) -> Strategy:
        for each in self._held:
            if (held := each()) and held.covers(rows):
                return held.read
        part, directory = self.part, self._directory.entries.get(None)
        if type(directory) is not Scalars:
            consecutive = rows[-1] - rows[0] == len(rows) - 1  # only a guess, which at worst costs time
            directory = None if consecutive else directory or self.directory(len(rows))
        if type(directory) is Scalars:
            return directory.read
        few = len(rows) < ROWS_PER_CALL or len(rows) < ROWS_PER_CALL * part.ranges.pieces_among(rows)
        if type(directory) is Directory and (few or self.gathering.fits):
            return partial(by_directory, directory, self.gathering)
        return partial(row_by_row if few and len(part.dtypes) == 1 else piece_by_piece, part)

    @cached_property
    def gathering(self) -> Gathering:
        return Gathering(self.part)

    def directory(self, asked: int = 0) -> Directory | Scalars | None:
        """The part's directory, which is made once locating rows without one has cost as much."""
        self.asked += asked
        if (entries := self._directory.entries) or not asked or self.asked < directories.cost(self.part):
            return entries.get(None)
        self.asked, directory, size = 0, None, 8 * int(self.part.ranges.starts[-1])
        if not self._directory.budget.has_room(size):  # If they evicted each other, each would be made again and again.
            return None
        with suppress(CorruptDataError):  # Damage must fail only the reads of its own rows.
            directory = directories.make(self.part)
        return self._directory.put(None, directory, directory.nbytes if directory else 0)


def by_directory(directory: Directory, gathering: Gathering, rows: np.ndarray, limit: int) -> Ragged:
    """For shuffled rows, once their offsets are in memory."""
    pieces, starts, lengths = directory.places(rows)
    offsets = offsets_of(np.minimum(lengths, limit, out=lengths))
    return Ragged(joined(gathering.take(pieces, starts, lengths, offsets[-1])), offsets)


def row_by_row(part: ColumnPart, rows: np.ndarray, limit: int) -> Ragged:
    """For a few rows from each piece, all of one dtype."""
    pieces, inner = part.ranges.locate(rows)
    numbers, most = pieces.tolist(), arrays.MAX_READ_PIECES
    if len(distinct := set(numbers)) > most:  # Each cell keeps its piece mapped until it is copied.
        return Ragged.concat([row_by_row(part, rows[at : at + most], limit) for at in range(0, len(rows), most)])
    if part.remote and len(rows) > 1:
        prefetch(part.by_piece(pieces, inner)[1])
    readers = {piece: part.open(piece) for piece in distinct}
    cells = read_cells(map(readers.get, numbers), inner.tolist(), limit)
    offsets = np.fromiter(accumulate(map(len, cells), initial=0), np.int64, len(cells) + 1)
    [dtype] = part.dtypes
    return Ragged(np.frombuffer(bytearray().join(cells), dtype), offsets if dtype.itemsize <= 8 else offsets // 2)


def piece_by_piece(part: ColumnPart, rows: np.ndarray, limit: int) -> Ragged:
    """For many rows from each piece."""
    if limit == NO_LIMIT and rows[-1] - rows[0] == len(rows) - 1 and (rows[1:] > rows[:-1]).all():
        ranges, start, stop = part.ranges, int(rows[0]), int(rows[-1]) + 1
        first, last = ranges.starts.searchsorted([start, stop - 1], "right").tolist()
        if not part.remote and last - first < len(rows) // ROWS_PER_CALL:
            return _runs(part, [start, *ranges.starts[first:last].tolist(), stop], first - 1)
    order, groups = part.by_piece(*part.ranges.locate(rows))
    if part.remote:
        prefetch(groups)
    values = Ragged.concat([reader.read(some, limit) if reader else Ragged.empty(len(some)) for reader, some in groups])
    return values if order is None else values.take(inverse(order))


def _runs(part: ColumnPart, cuts: list[int], first: int) -> Ragged:
    """For a scan, with no work for each row. The cuts divide its rows among the ranges from `first` on."""
    runs = []
    for which, (start, stop) in enumerate(pairwise(cuts), first):
        reader, shift = part.open(int(part.ranges.piece[which])), int(part.ranges.shift[which])
        runs.append(reader.run(start + shift, stop + shift) if reader else Ragged.empty(stop - start))
    return Ragged.concat(runs)
