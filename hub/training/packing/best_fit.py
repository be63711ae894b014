"""The strategy "best_fit". Only what is longer than a row is cut: into whole rows, and a rest that is packed as any."""

from bisect import bisect_left, insort
from typing import NamedTuple, override

import numpy as np

from hub.arrays.ragged import expand, offsets_of
from hub.training import passes
from hub.training.packing.details import Details, narrow
from hub.training.packing.plan import Plan, Segments
from hub.training.packing.sizes import Sizes
from hub.training.passes import block_cuts, shared_pass, subkey

# Segments are packed among this many neighbours, so a row's documents are near each other in storage.
NEIGHBOURS = 1 << 14


class Group(NamedTuple):
    """The rows that some neighbours are packed into."""

    first: int  # document
    segments: np.ndarray  # a line for each: its document, counted from the first, and which of its segments it is
    by_row: np.ndarray

    @property
    def nbytes(self) -> int:
        return self.segments.nbytes + self.by_row.nbytes


class BestFit(Plan):
    """The index has how many segments come before each block of documents, and how many rows before each group."""

    def __init__(self, sizes: Sizes, length: int) -> None:
        super().__init__(sizes, length)
        self._cuts = cuts = block_cuts(sizes.documents)
        tokens, counts = sizes.summed(("segments", length), cuts[:-1], np.diff(cuts), lambda n: [n, -(-n // length)])
        self._by_block = offsets_of(counts)
        self.tokens, self.segment_count = int(tokens.sum()), int(self._by_block[-1])
        self._groups: Details[Group] = Details(slow=True)
        key = subkey(sizes.key, "rows", length, NEIGHBOURS)
        self._by_group = offsets_of(shared_pass(key, "pack", -(-self.segment_count // NEIGHBOURS), self._count_rows))
        self.rows = int(self._by_group[-1])

    def _count_rows(self, start: int, stop: int) -> np.ndarray:
        groups = [self._group(number, keep=False) for number in range(start, stop)]
        if self.segment_count <= passes.PART_BLOCKS * NEIGHBOURS:  # A small view is packed just once.
            for number, group in enumerate(groups, start):
                self._groups.keep(number, group)
        return np.array([len(group.by_row) - 1 for group in groups], np.int64)

    def _group(self, number: int, keep: bool = True) -> Group:
        start, stop = number * NEIGHBOURS, min(self.segment_count, (number + 1) * NEIGHBOURS)
        first, end = self._by_block.searchsorted(start, "right") - 1, self._by_block.searchsorted(stop)
        sizes = self.sizes.of(np.arange(self._cuts[first], self._cuts[end]), keep)[0] + self.sizes.added
        by_document = offsets_of(-(-sizes // self.length)) + self._by_block[first]
        counts = np.diff(by_document.clip(start, stop))
        documents = np.arange(len(sizes)).repeat(counts)
        turns = expand(np.maximum(start - by_document[:-1], 0), counts)
        rows = _assign(np.minimum(self.length, sizes[documents] - turns * self.length), self.length)
        leaders = np.unique(rows, return_index=True)[1][rows]  # Rows go in the order of their first segments.
        order = narrow(leaders).argsort(kind="stable")
        by_row = np.flatnonzero(np.diff(leaders[order], prepend=-1, append=len(order)))
        segments = np.stack([documents - documents[0], turns], axis=1)[order]
        return Group(int(self._cuts[first] + documents[0]), narrow(segments), narrow(by_row))

    @override
    def _some(self, rows: np.ndarray) -> Segments:
        numbers = self._by_group.searchsorted(rows, "right") - 1
        distinct, which = np.unique(numbers, return_inverse=True)
        groups = self._groups.each(distinct, lambda missing: map(self._group, distinct[missing].tolist()))
        chosen = zip(map(groups.__getitem__, which.tolist()), (rows - self._by_group[numbers]).tolist())
        shares = [segments[by_row[row] : by_row[row + 1]] for (_, segments, by_row), row in chosen]
        counts = np.fromiter(map(len, shares), np.int64, len(shares))
        documents, turns = np.concatenate(shares, dtype=np.int64).T
        documents = documents + np.array([group.first for group in groups])[which].repeat(counts)
        # In this stream, a document comes once for each of its segments.
        own, lost = self.sizes.of(documents)
        each, offsets, added, before = np.arange(len(own)), offsets_of(own), self.sizes.added, turns * self.length
        begin, size = offsets[:-1] + each * added + before, np.minimum(self.length, own + added - before)
        return Segments(begin, size, each, each, offsets_of(counts), documents, offsets, np.flatnonzero(lost))


def _assign(sizes: np.ndarray, length: int) -> np.ndarray:
    """Largest first, each into the row that it leaves least room in."""
    order = (-sizes).argsort(kind="stable")
    rooms: list[int] = []  # the distinct amounts of room that rows have, sorted
    rows_with: dict[int, list[int]] = {}
    found, count = [], 0
    for size in sizes[order].tolist():
        at = bisect_left(rooms, size)
        if at == len(rooms):
            row, room, count = count, length, count + 1
        else:
            room = rooms[at]
            row = rows_with[room].pop()
            if not rows_with[room]:
                del rooms[at], rows_with[room]
        found.append(row)
        if room := room - size:
            if room not in rows_with:
                insort(rooms, room)
            rows_with.setdefault(room, []).append(row)
    rows = np.empty(len(sizes), np.int64)
    rows[order] = found
    return rows
