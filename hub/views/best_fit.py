"""Which row each document goes into, under strategy="best_fit". Pure."""

from bisect import bisect_left, insort

import numpy as np

# Documents are packed among this many neighbours, so a row's documents are near each other in storage.
NEIGHBOURS = 1 << 14


def best_fit(starts: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From documents' offsets in one stream: the starts and sizes of segments, and each row's offset among them."""
    sizes = np.diff(starts)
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
    return begins[order], sizes[order], bounds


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
