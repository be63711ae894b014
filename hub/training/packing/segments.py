"""Which segments of the stream of documents each packed row is made of. Pure.

A strategy takes the offsets of the documents' own ids, how many tokens each document gains, and the length of a row.
"""

from bisect import bisect_left, insort
from typing import NamedTuple

import numpy as np

from hub.arrays.ragged import expand, offsets_of

# Documents are packed among this many neighbours, so a row's documents are near each other in storage.
NEIGHBOURS = 1 << 14


class Segments(NamedTuple):
    begin: np.ndarray  # in the stream
    size: np.ndarray
    first: np.ndarray  # document
    last: np.ndarray
    by_row: np.ndarray | None  # the rows' offsets among the segments, or None for one segment a row

    @property
    def rows(self) -> int:
        return len(self.begin) if self.by_row is None else len(self.by_row) - 1

    def take(self, rows: np.ndarray) -> Segments:
        by_row = None
        if self.by_row is not None:
            counts = self.by_row[rows + 1] - self.by_row[rows]
            rows, by_row = expand(self.by_row[rows], counts), offsets_of(counts)
        return Segments(self.begin[rows], self.size[rows], self.first[rows], self.last[rows], by_row)


def end_to_end(offsets: np.ndarray, added: int, length: int) -> Segments:
    total = offsets[-1] + (len(offsets) - 1) * added
    begin = np.arange(0, total, length)
    first, last = np.empty((2, len(begin)), np.int64)
    # A few documents at a time, so that no second array of them all is made.
    for low in range(0, len(offsets) - 1, NEIGHBOURS):
        some = offsets[low : low + NEIGHBOURS + 1]
        starts = some + np.arange(low, low + len(some)) * added
        rows = slice(-(-starts[0] // length), -(-starts[-1] // length))
        found = starts.searchsorted(begin[rows], "right") - 1
        first[rows] = found + low
        last[rows] = first[rows] - (starts[found] == begin[rows])  # so far, that of the row before
    last[:-1], last[-1:] = last[1:], len(offsets) - 2
    return Segments(begin, np.minimum(length, total - begin), first, last, None)


def best_fit(offsets: np.ndarray, added: int, length: int) -> Segments:
    sizes = np.diff(offsets) + added
    starts = offsets_of(sizes)
    # Only what is longer than a row is cut: into whole rows, and a rest that is packed like any document.
    counts = -(-sizes // length)
    document = np.arange(len(sizes)).repeat(counts)
    begins = starts[document] + (np.arange(len(document)) - (counts.cumsum() - counts)[document]) * length
    sizes = np.minimum(length, starts[document + 1] - begins)
    leader = np.arange(len(sizes))
    for first in range(0, len(sizes), NEIGHBOURS):
        rows = _assign(sizes[first : first + NEIGHBOURS], length)
        leader[first : first + NEIGHBOURS] = first + np.unique(rows, return_index=True)[1][rows]
    order = leader.argsort(kind="stable")
    bounds = np.flatnonzero(np.diff(leader[order], prepend=-1, append=len(order)))
    document = document[order]
    return Segments(begins[order], sizes[order], document, document, bounds)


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
