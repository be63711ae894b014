"""Sets of rows, and which rows of one table are which of another. As runs, they are as large as what changed."""

from collections.abc import Callable
from typing import Self

import numpy as np

from hub.arrays.ragged import distinct, expand, offsets_of


def _integers(values: object) -> np.ndarray:
    return np.asarray(values, np.int64)


class Rows:
    """The rows from edges[0] to edges[1], from edges[2] to edges[3], and so on."""

    def __init__(self, edges: object = ()) -> None:
        self.edges = _integers(edges)

    @classmethod
    def of(cls, starts: object, lengths: object) -> Self:
        """From runs in any order, which may overlap."""
        starts, lengths = _integers(starts), _integers(lengths)
        starts, stops = np.sort(starts[lengths > 0]), np.sort((starts + lengths)[lengths > 0])
        apart = np.flatnonzero(starts[1:] > stops[:-1])
        edges = np.stack([np.append(starts[:1], starts[apart + 1]), np.append(stops[apart], stops[-1:])], axis=1)
        return cls(edges.ravel())

    @classmethod
    def first(cls, count: int) -> Self:
        return cls([0, count] if count else ())

    @property
    def starts(self) -> np.ndarray:
        return self.edges[::2]

    @property
    def lengths(self) -> np.ndarray:
        return self.edges[1::2] - self.edges[::2]

    def __len__(self) -> int:
        return int(self.lengths.sum())

    def array(self) -> np.ndarray:
        return expand(self.starts, self.lengths)

    def head(self, count: int) -> list[int]:
        """The first few, however many there are."""
        return Rows.of(self.starts[:count], np.minimum(self.lengths[:count], count)).array()[:count].tolist()

    def _combined(self, other: Rows, keep: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Rows:
        cuts = distinct(np.append(self.edges, other.edges))
        inside = keep(*(each.edges.searchsorted(cuts, "right") % 2 == 1 for each in (self, other)))
        return Rows(cuts[np.diff(inside, prepend=False)])

    def __or__(self, other: Rows) -> Rows:
        return self._combined(other, np.logical_or) if len(other.edges) else self

    def __and__(self, other: Rows) -> Rows:
        return self._combined(other, np.logical_and) if len(self.edges) else self

    def __sub__(self, other: Rows) -> Rows:
        return self._combined(other, np.greater) if len(self.edges) else self


class Matching:
    """Rows from old[i] on are those from new[i] on, for lengths[i] rows. Runs are sorted by `old`."""

    def __init__(self, old: object = (), new: object = (), lengths: object = ()) -> None:
        order = np.argsort(_integers(old), kind="stable")
        old, new, lengths = (_integers(each)[order] for each in (old, new, lengths))
        heads = np.ones(len(old), bool)
        heads[1:] = (np.diff(old) != lengths[:-1]) | (np.diff(new) != lengths[:-1])
        self.old, self.new = old[heads], new[heads]
        self.lengths = np.diff(offsets_of(lengths)[np.append(heads, True)])

    @classmethod
    def same(cls, rows: Rows) -> Self:
        return cls(rows.starts, rows.starts, rows.lengths)

    @classmethod
    def packed(cls, rows: Rows, first: int = 0) -> Self:
        """These rows, one after another from `first` on."""
        return cls(rows.starts, first + offsets_of(rows.lengths)[:-1], rows.lengths)

    @property
    def olds(self) -> Rows:
        return Rows.of(self.old, self.lengths)

    @property
    def news(self) -> Rows:
        return Rows.of(self.new, self.lengths)

    def inverse(self) -> Matching:
        return Matching(self.new, self.old, self.lengths)

    def locate(self, rows: np.ndarray) -> np.ndarray:
        """Each old row's new number, or -1."""
        if not len(self.old):
            return np.full(len(rows), -1)
        run = self.old.searchsorted(rows, "right") - 1
        within = rows - self.old[run]
        return np.where((run >= 0) & (within < self.lengths[run]), self.new[run] + within, -1)

    def then(self, later: Matching) -> Matching:
        back = self.inverse()
        cuts = distinct(np.concatenate([back.old, back.old + back.lengths, later.old, later.old + later.lengths]))
        old, new = back.locate(cuts[:-1]), later.locate(cuts[:-1])
        both = (old >= 0) & (new >= 0)
        return Matching(old[both], new[both], np.diff(cuts)[both])

    def within(self, olds: Rows) -> Matching:
        return Matching.same(olds).then(self)

    def follow(self, olds: Rows) -> Rows:
        """The new numbers of those of these rows that have one."""
        return self.within(olds).news if len(olds.edges) else olds

    def __or__(self, other: Matching) -> Matching:
        """With those of the other's matches whose rows have none yet."""
        more = other.within(other.olds - self.olds).then(Matching.same(other.news - self.news))
        return Matching(
            *map(np.append, (self.old, self.new, self.lengths), (more.old, more.new, more.lengths), strict=True)
        )

    def agreeing(self, other: Matching) -> Rows:
        """The old rows to which both give the same new number."""
        back = self.then(other.inverse())
        return Rows.of(back.old[back.old == back.new], back.lengths[back.old == back.new])
