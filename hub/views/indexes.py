"""The kinds of index that a Take holds. Each gives the child's row for each of the Take's own."""

import hashlib
from collections.abc import Iterator
from typing import Any, override

import numpy as np

from hub.arrays.ragged import offsets_of

# An index of up to this many rows is a plain array, which is the quickest to look up.
FEW_ROWS = 1 << 16
STEP = 1 << 13  # rows that are worked out at once, so that their arrays stay in the CPU's cache


class Computed:
    """An index that works its rows out when asked. A subclass gives __len__, find() and fingerprint()."""

    _block: tuple[int, list[int]] = (-1, [])

    def __len__(self) -> int:
        raise NotImplementedError

    def find(self, positions: np.ndarray) -> np.ndarray:
        """The row at each position. Positions are within bounds, in any order and with repeats."""
        raise NotImplementedError

    def fingerprint(self) -> object:
        """JSON that differs where the rows differ, made without going through them. It must stay."""
        raise NotImplementedError

    def __getitem__(self, positions: Any) -> Any:
        return self.find(positions) if isinstance(positions, np.ndarray) else self.find_one(positions)

    def find_one(self, position: int) -> int:
        # Single positions mostly come in order, and their neighbours cost next to nothing.
        first, block = self._block
        if first != position & ~255:
            first = position & ~255
            self._block = _, block = first, self.find(np.arange(first, min(first + 256, len(self)))).tolist()
        return block[position - first]


Index = range | np.ndarray | Computed


class Chain(Computed):
    """A selection of a selection. The last link is the latest, and is looked up first."""

    def __init__(self, *links: Index) -> None:
        self.links = links

    @override
    def __len__(self) -> int:
        return len(self.links[-1])

    @override
    def find(self, positions: np.ndarray) -> np.ndarray:
        for link in reversed(self.links):
            positions = rows_at(link, positions)
        return positions

    @override
    def find_one(self, position: int) -> int:
        for link in reversed(self.links):
            position = int(link[position])
        return position

    @override
    def fingerprint(self) -> object:
        return ["Chain", *map(fingerprint_of, self.links)]


class Runs(Computed):
    """Runs of consecutive rows, one after another."""

    def __init__(self, starts: np.ndarray, lengths: np.ndarray) -> None:
        self.starts, self.before = starts, offsets_of(lengths)

    @override
    def __len__(self) -> int:
        return int(self.before[-1])

    @override
    def find(self, positions: np.ndarray) -> np.ndarray:
        run = self.before.searchsorted(positions, "right") - 1
        return positions + self.starts[run] - self.before[run]

    @override
    def fingerprint(self) -> object:
        return ["Runs", fingerprint_of(self.starts), fingerprint_of(self.before)]


def rows_at(index: Index, positions: np.ndarray) -> np.ndarray:
    return positions * index.step + index.start if isinstance(index, range) else index[positions]


def within(outer: Index, inner: Index) -> Index:
    """The rows of `outer` at the positions that `inner` gives."""
    if isinstance(inner, np.ndarray):
        return rows_at(outer, inner)
    if isinstance(inner, range):
        if not inner:
            return range(0)
        if not isinstance(outer, Computed):
            return outer[inner.start : inner.stop if inner.stop >= 0 else None : inner.step]
    *links, last = outer.links if isinstance(outer, Chain) else [outer]
    if isinstance(last, range) and isinstance(inner, range):
        return Chain(*links, within(last, inner))
    return Chain(*links, last, inner)


def listed_if_few(index: Index) -> Index:
    return index[np.arange(len(index))] if isinstance(index, Computed) and len(index) <= FEW_ROWS else index


def steps(start: int, stop: int) -> Iterator[np.ndarray]:
    """The numbers from start to stop, a few at a time."""
    return (np.arange(first, min(first + STEP, stop)) for first in range(start, stop, STEP))


def evenly(total: int, most: int) -> np.ndarray:
    """A few of `total` rows, at equal distances from the first to the last."""
    return np.linspace(0, total - 1, min(total, most)).astype(np.int64)


def fingerprint_of(index: Index) -> object:
    if isinstance(index, Computed):
        return index.fingerprint()
    return repr(index) if isinstance(index, range) else hashlib.sha256(np.ascontiguousarray(index)).hexdigest()


def fingerprint_as_array(index: Index) -> str:
    """What fingerprint_of() gives for an array of the same rows. It goes through them all."""
    digest = hashlib.sha256()
    for positions in steps(0, len(index)):
        digest.update(rows_at(index, positions))
    return digest.hexdigest()
