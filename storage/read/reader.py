"""The entry to reading: rows of a column's parts, by row number. A row that a part has nothing for reads as empty."""

from bisect import bisect_right
from functools import cached_property
from typing import override

import numpy as np

from hub.arrays.ragged import Flat, Ragged, expand, offsets_of
from hub.storage.format.piece import UNWRITTEN, Piece
from hub.storage.read.cache import DiskCache
from hub.storage.read.column_part import OPEN_READERS, ColumnPart
from hub.storage.read.directory import Directory, Scalars
from hub.storage.read.memory import MemoryCache
from hub.storage.read.part import NO_LIMIT, CellFile, Group, PartReader
from hub.storage.read.strategies import ROWS_PER_CALL, Planner
from hub.storage.stores.branch_log import Forks, log_of
from hub.storage.stores.store import Store
from hub.storage.table.ranges import GAP, Ranges


class Reader:
    """Keeps a dataset's pieces open, whichever version they are read through."""

    def __init__(self, store: Store, forks: Forks = ()) -> None:
        """`forks` say which branch's log its versions are in, and are equal for two readers of one branch."""
        self.store, self.forks, self.log = store, list(forks), log_of(store, forks)
        self.cache = None if store.path("") else DiskCache()
        self._parts: MemoryCache[tuple[str, str], PartReader] = MemoryCache(OPEN_READERS)

    @override
    def __reduce__(self) -> tuple[type[Reader], tuple[Store, Forks]]:
        return Reader, (self.store, self.forks)

    def part(self, piece: Piece, part: str) -> PartReader | None:
        reader = self._parts.entries.get((piece.name, part))
        if reader is None and piece.array(part):
            return self._parts.put((piece.name, part), PartReader(self.store, self.cache, piece, part))
        return reader


class ColumnReader:
    """One column of one table. Rows are int64 arrays, in any order and with repeats."""

    def __init__(self, reader: Reader, ranges: Ranges) -> None:
        self.reader = reader
        self.ranges = ranges

    @cached_property
    def dtypes(self) -> dict[str, set[np.dtype]]:
        """The parts that some piece has, with the dtypes that they come in."""
        dtypes: dict[str, set[np.dtype]] = {}
        for name, dtype in {(each.name, each.dtype) for piece in self.ranges.live for each in piece.arrays}:
            if not name.endswith("offsets"):
                dtypes.setdefault(name, set()).add(np.dtype(dtype).newbyteorder("<"))
        return dtypes

    @cached_property
    def _planners(self) -> dict[str, Planner]:
        opener, remote = self.reader.part, bool(self.reader.cache)
        return {name: Planner(ColumnPart(opener, self.ranges, name, own, remote)) for name, own in self.dtypes.items()}

    @cached_property
    def _lists(self) -> tuple[list[int], list[int], list[int]]:
        return self.ranges.starts.tolist(), self.ranges.piece.tolist(), self.ranges.shift.tolist()

    def cell(self, part: str, row: int) -> np.ndarray | None:
        """One row's values, read-only, or None where the part has none."""
        starts, pieces, shifts = self._lists
        which = bisect_right(starts, row) - 1
        if not (planner := self._planners.get(part)) or not (reader := planner.part.open(pieces[which])):
            return None
        return reader.cell(row + shifts[which])

    def open_cell(self, part: str, row: int) -> CellFile:
        """One row's bytes as a file, for a cell too large to read at once."""
        piece, inner = map(int, self.ranges.locate(np.array(row)))
        reader = None if piece == GAP else self.reader.part(self.ranges.pieces[piece], part)
        return CellFile(reader, *(reader.place(inner) if reader else (0, 0)))

    def read(self, part: str, rows: np.ndarray, limit: int = NO_LIMIT) -> Ragged:
        """The rows' values, up to `limit` of each."""
        if not (planner := self._planners.get(part)) or not len(rows):
            return Ragged.empty(len(rows))
        return planner.choose(rows)(rows, limit)

    def lengths(self, part: str, rows: np.ndarray) -> np.ndarray:
        """How many values each row has. Reads offsets alone."""
        if not (planner := self._planners.get(part)) or not len(rows):
            return np.zeros(len(rows), np.int64)
        scan = ROWS_PER_CALL <= rows[-1] - rows[0] < 2 * len(rows)  # It would read a directory only once.
        directory = planner.directory(0 if scan else len(rows))
        return directory.lengths(rows) if type(directory) is Directory else planner.part.places(rows)[2]

    def stretches(self, part: str, first: np.ndarray, last: np.ndarray, skip: np.ndarray, count: np.ndarray) -> Flat:
        """Rows first[i] to last[i] end to end, `count[i]` values of them after `skip[i]`, at no cost for each row."""
        if not (planner := self._planners.get(part)):
            return np.empty(0, np.uint8)
        directory = planner.directory(len(first))
        places = directory.places if type(directory) is Directory else planner.part.places
        crossing = self.ranges.starts.searchsorted(first, "right") != self.ranges.starts.searchsorted(last, "right")
        if not crossing.any():
            pieces, starts, _ = places(first)
            return planner.gathering.take(pieces, starts + skip, count, count.sum())
        # The few that go from one range into another are read row by row.
        spanned = (last - first) * crossing + 1
        pieces, starts, lengths = places(expand(first, spanned))
        bounds = offsets_of(spanned)
        heads, tails = bounds[:-1], bounds[1:] - 1
        starts[heads] += skip
        lengths[heads] -= skip
        lengths[tails] += count - np.add.reduceat(lengths, heads)
        return planner.gathering.take(pieces, starts, lengths, count.sum())

    def row_bytes(self, part: str) -> float:
        return self._planners[part].part.row_bytes if part in self.dtypes else 0

    def compressed(self, part: str) -> Planner | None:
        """The planner of a part that has to be decoded, and whose rows can be held."""
        planner = self._planners.get(part)
        return planner if planner and len(planner.part.dtypes) == 1 and planner.gathering.unmapped_bytes else None

    def unwritten(self, rows: np.ndarray) -> np.ndarray:
        return (self.ranges.locate(rows)[0] == GAP) | self.read(UNWRITTEN, rows).dense(1, bool)[:, 0]

    def groups(self, part: str, rows: np.ndarray) -> list[Group]:
        """What to prefetch for these rows. With a directory, a few of them take only one round as they are read."""
        if not (planner := self._planners.get(part)):
            return []
        directory = planner.directory()
        if type(directory) is Scalars or len(rows) < (ROWS_PER_CALL if directory else 1):
            return []
        planner.asked += len(rows)  # Their offsets get fetched, which is most of what a directory costs.
        return planner.part.by_piece(*self.ranges.locate(rows))[1]
