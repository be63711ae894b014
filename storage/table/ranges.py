"""Where one column's rows are: a map from row ranges to ranges of pieces. Pure, and never changed in place."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hub.arrays.ragged import offsets_of
from hub.storage.format.piece import Piece

GAP = -1


class Ranges:
    """Range i runs from row starts[i] to the next start. It is pieces[piece[i]] from its row first[i] on, or a gap.

    The first range starts at row 0, and the last is an endless gap, so adding rows changes nothing here.
    """

    def __init__(self, starts: np.ndarray, piece: np.ndarray, first: np.ndarray, pieces: Sequence[Piece]) -> None:
        self.starts, self.piece, self.first, self.pieces = starts, piece, first, pieces

    @classmethod
    def unwritten(cls) -> Ranges:
        return cls(np.zeros(1, np.int64), np.full(1, GAP), np.zeros(1, np.int64), ())

    def locate(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's piece, or GAP, and its row inside that piece."""
        if len(self.starts) < np.size(rows) >> 10:
            first, last = self.starts.searchsorted([rows.min(), rows.max()], "right") - 1
            if first == last:
                return np.full(len(rows), self.piece[first]), rows + self.shift[first]
        which = self.starts[1:].searchsorted(rows, "right")
        return self.piece[which], rows + self.shift[which]

    def pieces_among(self, rows: np.ndarray) -> int:
        """At most how many pieces these rows lie in."""
        first, last = self.starts.searchsorted([rows.min(), rows.max()], "right").tolist()
        return min(len(self.pieces), last - first + 1)

    @cached_property
    def shift(self) -> np.ndarray:
        return self.first - self.starts

    def lengths(self, rows: int) -> np.ndarray:
        return np.diff(self.starts, append=rows)

    @cached_property
    def used(self) -> np.ndarray:
        """The numbers of the pieces that some row still comes from."""
        return np.flatnonzero(np.bincount(self.piece + 1)[1:])

    @cached_property
    def live(self) -> list[Piece]:
        return [self.pieces[index] for index in self.used.tolist()]

    def put(self, starts: np.ndarray, lengths: np.ndarray, pieces: Sequence[Piece]) -> Ranges:
        """Lays the rows of the pieces, one piece after another, over ranges that are sorted and apart."""
        skipped, sizes = zip(*(piece.span for piece in pieces))
        pieces = [piece.whole() for piece in pieces]
        if len(self.starts) == len(starts) == len(pieces) == 1 and not starts[0]:  # a column's first rows
            bounds, piece, first = np.array([[0, sizes[0]], [0, GAP], [skipped[0], 0]], np.int64)
            return Ranges(bounds, piece, first, tuple(pieces))
        offsets, piece_starts = offsets_of(lengths), offsets_of(list(sizes))
        holder = offsets.searchsorted(piece_starts[:-1], "right") - 1
        cuts = self._cuts(starts, starts + lengths, starts[holder] + piece_starts[:-1] - offsets[holder])
        piece, first = self.locate(cuts)
        which, inside = _covering(starts, lengths, cuts)
        position = (offsets[which] + cuts - starts[which])[inside]
        new = piece_starts.searchsorted(position, "right") - 1
        every, numbers = (*self.pieces, *pieces), len(self.pieces) + np.arange(len(pieces))
        if sizes != tuple(each.rows for each in pieces):  # Parts of one piece may come many times, as in a merge.
            every = tuple({each.name: each for each in every}.values())
            by_name = {each.name: number for number, each in enumerate(every)}
            piece = np.array([*(by_name[each.name] for each in self.pieces), GAP])[piece]
            numbers = np.array([by_name[each.name] for each in pieces])
        piece[inside], first[inside] = numbers[new], position - (piece_starts[:-1] - skipped)[new]
        return _merged(cuts, piece, first, every)

    def delete(self, starts: np.ndarray, lengths: np.ndarray) -> Ranges:
        """Removes ranges that are sorted and apart. Later rows move up."""
        if len(starts) == 1:
            return self._without(int(starts[0]), int(lengths[0]))
        cuts = self._cuts(starts, starts + lengths)
        which, inside = _covering(starts, lengths, cuts)
        cuts, which = cuts[~inside], which[~inside]
        return _merged(cuts - offsets_of(lengths)[which + 1], *self.locate(cuts), self.pieces)

    def _without(self, start: int, count: int) -> Ranges:
        """One range changes only its neighbours, so the others are copied and not looked at."""
        before, after = self.starts.searchsorted([start - 1, start + count], "right").tolist()
        piece = self.piece[after - 1]
        first = 0 if piece == GAP else self.first[after - 1] + start + count - self.starts[after - 1]
        # The rest of the last range that is cut may now go on from the range before it.
        joins = before and self.piece[before - 1] == piece
        joins = joins and (piece == GAP or self.first[before - 1] + start - self.starts[before - 1] == first)
        rest = np.array([[start], [piece], [first]], np.int64)[:, : 0 if joins else 1]
        return Ranges(
            np.concatenate([self.starts[:before], rest[0], self.starts[after:] - count]),
            np.concatenate([self.piece[:before], rest[1], self.piece[after:]]),
            np.concatenate([self.first[:before], rest[2], self.first[after:]]),
            self.pieces,
        )

    def pruned(self) -> Ranges:
        """The same map, without the pieces that it no longer uses."""
        if len(self.used) == len(self.pieces):
            return self
        piece = np.where(self.piece == GAP, GAP, self.used.searchsorted(self.piece))
        return Ranges(self.starts, piece, self.first, self.live)

    def _cuts(self, *more: np.ndarray) -> np.ndarray:
        cuts = np.sort(np.concatenate([self.starts, *more]), kind="stable")
        return cuts[np.append(True, cuts[1:] != cuts[:-1])]


def _covering(starts: np.ndarray, lengths: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the last range that starts at or before it (-1 if none), and whether it is inside that one."""
    which = starts.searchsorted(rows, "right") - 1
    return which, (which >= 0) & (rows < (starts + lengths)[which])


def _merged(starts: np.ndarray, piece: np.ndarray, first: np.ndarray, pieces: Sequence[Piece]) -> Ranges:
    first = np.where(piece == GAP, 0, first)
    shift = first - starts
    keep = np.append(True, (piece[1:] != piece[:-1]) | ((piece[1:] != GAP) & (shift[1:] != shift[:-1])))
    return Ranges(starts[keep], piece[keep], first[keep], pieces)
