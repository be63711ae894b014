"""Turns row numbers into ranges of stored arrays. A row that a part has nothing for reads as empty."""

from bisect import bisect_right
from collections import Counter
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, override

import numpy as np

from hub.arrays.ragged import Flat, Ragged, expand, inverse, joined, offsets_of
from hub.errors import CorruptDataError
from hub.storage.format.piece import ITEM_BYTES, UNWRITTEN, Piece
from hub.storage.read import array as arrays
from hub.storage.read import directory as directories
from hub.storage.read.cache import Cache
from hub.storage.read.directory import Directory, Places, Scalars
from hub.storage.read.gathering import Gathering
from hub.storage.read.part import NO_LIMIT, CellFile, Group, PartReader, rows_of
from hub.storage.read.prefetch import prefetch, prefetch_offsets
from hub.storage.stores.store import Store
from hub.storage.table.ranges import GAP, Ranges

# An array operation costs about as much as this many rows done one by one.
ROWS_PER_CALL = 192


class Reader:
    """Keeps a dataset's pieces open, whichever version they are read through."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.cache = None if store.path("") else Cache()
        self._parts: dict[tuple[str, str], PartReader] = {}

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        return Reader, (self.store,)

    def part(self, piece: Piece, part: str) -> PartReader | None:
        found = self._parts.get((piece.name, part))
        if found is None and piece.array(part):
            if len(self._parts) >= arrays.MAX_OPEN_SHARDS:
                self._parts = {}
            found = self._parts[piece.name, part] = PartReader(self.store, self.cache, piece, part)
        return found


class ColumnReader:
    """One column of one table. Rows are int64 arrays, in any order and with repeats."""

    def __init__(self, reader: Reader, ranges: Ranges) -> None:
        self.reader = reader
        self.ranges = ranges
        self._open: dict[str, dict[int, PartReader | None]] = {}
        self._directories: dict[str, Directory | Scalars | None] = {}
        self._asked: Counter[str] = Counter()
        self._gatherings: dict[str, Gathering] = {}

    @cached_property
    def dtypes(self) -> dict[str, set[np.dtype]]:
        """The parts that some piece has, with the dtypes that they come in."""
        found: dict[str, set[np.dtype]] = {}
        for name, dtype in {(each.name, each.dtype) for piece in self.ranges.live for each in piece.arrays}:
            if not name.endswith("offsets"):
                found.setdefault(name, set()).add(np.dtype(dtype).newbyteorder("<"))
        return found

    @cached_property
    def _lists(self) -> tuple[list[int], list[int], list[int]]:
        return self.ranges.starts.tolist(), self.ranges.piece.tolist(), self.ranges.shift.tolist()

    def _part(self, piece: int, part: str) -> PartReader | None:
        try:
            return self._open[part][piece]
        except KeyError:
            opened = self._open.setdefault(part, {})
            if len(opened) >= arrays.MAX_OPEN_SHARDS:
                opened.clear()
            found = opened[piece] = None if piece == GAP else self.reader.part(self.ranges.pieces[piece], part)
            return found

    def _directory(self, part: str, asked: int) -> Directory | Scalars | None:
        """Made once enough rows were looked for without it."""
        if part not in self._directories:
            self._asked[part] += asked
            if not directories.is_worth(self.ranges, self._asked[part], self.reader.cache is not None):
                return None
            found = None
            with suppress(CorruptDataError):  # Damage must fail only the reads of its own rows.
                if max(dtype.itemsize for dtype in self.dtypes[part]) <= 8:
                    pieces = self.ranges.piece[:-1].tolist()
                    found = directories.make(self.ranges, [self._part(piece, part) for piece in pieces])
            self._directories[part] = found
        return self._directories[part]

    def cell(self, part: str, row: int) -> np.ndarray | None:
        """One row's values, read-only, or None where the part has none."""
        starts, pieces, shifts = self._lists
        which = bisect_right(starts, row) - 1
        reader = self._part(pieces[which], part)
        if reader is None:
            return None
        return np.frombuffer(rows_of((reader,), (row + shifts[which],), NO_LIMIT)[0], reader.dtype)

    def open_cell(self, part: str, row: int) -> CellFile:
        """One row's bytes as a file, for a cell too large to read whole."""
        piece, inner = map(int, self.ranges.locate(np.array(row)))
        reader = self._part(piece, part)
        return CellFile(reader, *(reader.place(inner) if reader else (0, 0)))

    def read(self, part: str, rows: np.ndarray, limit: int = NO_LIMIT) -> Ragged:
        """The rows' values, up to `limit` of each."""
        dtypes = self.dtypes.get(part)
        if dtypes is None or not len(rows):
            return Ragged.empty(len(rows))
        in_order = rows[-1] - rows[0] == len(rows) - 1  # or so it seems, which is enough to choose a way
        directory = None if in_order else self._directory(part, len(rows))
        if type(directory) is Scalars:
            with suppress(IndexError):
                return directory.read(rows)
        few = len(rows) < ROWS_PER_CALL or len(rows) < ROWS_PER_CALL * self.ranges.pieces_among(rows)
        if type(directory) is Directory and (few or self._gathering(part).fits):
            pieces, starts, lengths = directory.places(rows)
            offsets = offsets_of(np.minimum(lengths, limit, out=lengths))
            return Ragged(joined(self._values(part, pieces, starts, lengths, offsets[-1])), offsets)
        pieces, inner = self.ranges.locate(rows)
        if few and len(dtypes) == 1:
            [dtype] = dtypes
            if self.reader.cache and len(rows) > 1:
                prefetch(self._grouped(part, pieces, inner)[1])
            return self._one_by_one(part, dtype, pieces.tolist(), inner.tolist(), limit)
        order, groups = self._grouped(part, pieces, inner)
        if self.reader.cache:
            prefetch(groups)
        found = Ragged.concat(
            [reader.read(some, limit) if reader else Ragged.empty(len(some)) for reader, some in groups]
        )
        return found if order is None else found.take(inverse(order))

    def _one_by_one(self, part: str, dtype: np.dtype, pieces: list[int], rows: list[int], limit: int) -> Ragged:
        distinct, most = set(pieces), arrays.MAX_READ_PIECES
        if len(distinct) > most:  # Each cell keeps its piece mapped until it is copied.
            turns = [slice(first, first + most) for first in range(0, len(rows), most)]
            return Ragged.concat([self._one_by_one(part, dtype, pieces[some], rows[some], limit) for some in turns])
        readers = {piece: self._part(piece, part) for piece in distinct}
        cells = rows_of(map(readers.get, pieces), rows, limit)
        offsets = np.fromiter(accumulate(map(len, cells), initial=0), np.int64, len(cells) + 1)
        return Ragged(np.frombuffer(bytearray().join(cells), dtype), offsets if dtype.itemsize <= 8 else offsets // 2)

    def lengths(self, part: str, rows: np.ndarray) -> np.ndarray:
        """How many values each row has. Reads offsets alone."""
        if part not in self.dtypes or not len(rows):
            return np.zeros(len(rows), np.int64)
        directory = self._directory(part, len(rows))
        return directory.lengths(rows) if type(directory) is Directory else self._places(part, rows)[2]

    def offsets(self, part: str, rows: int) -> np.ndarray | None:
        """Those of the first `rows` rows, end to end, if a directory has them. They are its own, not a copy."""
        directory = self._directory(part, rows) if part in self.dtypes else None
        return directory.offsets[: rows + 1] if type(directory) is Directory and rows < len(directory.offsets) else None

    def stretches(self, part: str, first: np.ndarray, last: np.ndarray, skip: np.ndarray, count: np.ndarray) -> Flat:
        """Rows first[i] to last[i] end to end, `count[i]` values of them after `skip[i]`, at no cost for each row."""
        if part not in self.dtypes:
            return np.empty(0, np.uint8)
        directory = self._directory(part, len(first))
        places = directory.places if type(directory) is Directory else lambda rows: self._places(part, rows)
        crossing = self.ranges.starts.searchsorted(first, "right") != self.ranges.starts.searchsorted(last, "right")
        if not crossing.any():
            pieces, starts, _ = places(first)
            return self._values(part, pieces, starts + skip, count, count.sum())
        # The few that go from one range into another are read row by row.
        spanned = (last - first) * crossing + 1
        pieces, starts, lengths = places(expand(first, spanned))
        bounds = offsets_of(spanned)
        heads, tails = bounds[:-1], bounds[1:] - 1
        starts[heads] += skip
        lengths[heads] -= skip
        lengths[tails] += count - np.add.reduceat(lengths, heads)
        return self._values(part, pieces, starts, lengths, count.sum())

    def _places(self, part: str, rows: np.ndarray) -> Places:
        pieces, inner = self.ranges.locate(rows)
        order, groups = self._grouped(part, pieces, inner)
        if self.reader.cache:
            prefetch_offsets(groups)
        found = np.concatenate([reader.places(some) if reader else (0 * some,) * 2 for reader, some in groups], axis=1)
        starts, lengths = found if order is None else found[:, inverse(order)]
        return pieces, starts, lengths

    def _gathering(self, part: str) -> Gathering:
        if part not in self._gatherings:
            self._gatherings[part] = Gathering(self.ranges.pieces, part, self.dtypes[part], bool(self.reader.cache))
        return self._gatherings[part]

    def _values(self, part: str, pieces: np.ndarray, starts: np.ndarray, lengths: np.ndarray, total: int) -> Flat:
        return self._gathering(part).take(lambda piece: self._part(piece, part), pieces, starts, lengths, total)

    def row_bytes(self, part: str) -> float:
        """The mean size of a row's values, judged by a few pieces."""
        some = self.ranges.live[:: len(self.ranges.live) // 64 + 1]
        found = filter(None, (piece.array(part) for piece in some))
        return sum(each.length * ITEM_BYTES[each.dtype] for each in found) / max(1, sum(piece.rows for piece in some))

    def unwritten(self, rows: np.ndarray) -> np.ndarray:
        return (self.ranges.locate(rows)[0] == GAP) | self.read(UNWRITTEN, rows).dense(1, bool)[:, 0]

    def groups(self, part: str, rows: np.ndarray) -> list[Group]:
        """What to prefetch for these rows. With a directory, a few of them take only one round as they are read."""
        directory = self._directories.get(part)
        if part not in self.dtypes or type(directory) is Scalars or len(rows) < (ROWS_PER_CALL if directory else 1):
            return []
        self._asked[part] += len(rows)  # Their offsets get fetched, which is most of what a directory costs.
        return self._grouped(part, *self.ranges.locate(rows))[1]

    def _grouped(self, part: str, pieces: np.ndarray, inner: np.ndarray) -> tuple[np.ndarray | None, list[Group]]:
        """Each piece's rows in stored order, and the order that this puts them in, unless they were in it."""
        order = None
        changes = pieces[1:] != pieces[:-1]
        if ((pieces[1:] < pieces[:-1]) | ((inner[1:] < inner[:-1]) > changes)).any():
            order = (pieces * (int(inner.max()) + 1) + inner).argsort()
            pieces, inner = pieces[order], inner[order]
            changes = pieces[1:] != pieces[:-1]
        cuts = [0, *(np.flatnonzero(changes) + 1).tolist(), len(pieces)]
        return order, [(self._part(int(pieces[a]), part), inner[a:b]) for a, b in pairwise(cuts)]
