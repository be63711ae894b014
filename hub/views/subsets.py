"""Some of a view's rows, in their order, in at most 0.16 bytes for each row of the view."""

from collections.abc import Iterable
from typing import override

import numpy as np

from hub.views.indexes import STEP, Computed, Index, fingerprint_of, steps

SPARSE = 64  # Up to one row in so many, a list of their numbers is no larger than a bit for each row.
BLOCK_BYTES = 32  # Flags are counted by the block.
# For each byte, the places of its set bits, in order.
_PLACES = (1 - np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], 1, bitorder="little")).argsort(1, stable=True)


class Marks:
    """Collects some of `total` rows, in any order and with repeats. marked() or unmarked() then uses it up."""

    def __init__(self, total: int, at_least: int = 0) -> None:
        """`at_least` is how many are sure to come. If they are many, no list is begun."""
        self.total, self._at_least = total, at_least
        self._listed: list[np.ndarray] = []
        self._count = 0
        self._bits: np.ndarray | None = None  # takes over once the list would be larger

    def add(self, rows: np.ndarray) -> None:
        if not len(rows):
            return
        self._listed.append(rows)
        self._count += len(rows)
        if max(self._count, self._at_least) * SPARSE > self.total:
            if self._bits is None:
                self._bits = np.zeros((self.total // (8 * BLOCK_BYTES) + 1) * BLOCK_BYTES, np.uint8)
            while self._listed:
                rows = self._listed.pop()
                np.bitwise_or.at(self._bits, rows >> 3, np.uint8(1) << (rows & 7).astype(np.uint8))

    def marked(self) -> Index:
        return self._sorted() if self._bits is None else _smallest(self._bits, self.total)

    def unmarked(self) -> Index:
        if self._bits is None:
            return AllBut(self._sorted(), self.total)
        return _smallest(_flipped(self._bits, self.total), self.total)

    def _sorted(self) -> np.ndarray:
        rows = np.concatenate([np.zeros(0, np.int64), *self._listed])
        self._listed.clear()
        rows.sort()  # in place, which np.unique is not
        repeats = np.flatnonzero(rows[1:] == rows[:-1])
        return np.delete(rows, repeats) if len(repeats) else rows


def flagged(runs: Iterable[np.ndarray], total: int) -> Index:
    """The rows for which consecutive runs of flags are true."""
    marks, start = Marks(total), 0
    for flags in runs:
        marks.add(np.flatnonzero(flags) + start)
        start += len(flags)
    return marks.marked()


class AllBut(Computed):
    """All of `total` rows but a few, which are sorted and distinct. It takes their array over."""

    def __init__(self, dropped: np.ndarray, total: int) -> None:
        for positions in steps(0, len(dropped)):
            dropped[positions] -= positions
        self.kept_before, self.total = dropped, total  # for each dropped row

    @override
    def __len__(self) -> int:
        return self.total - len(self.kept_before)

    @override
    def find(self, positions: np.ndarray) -> np.ndarray:
        if not len(positions):
            return positions
        low, high = self.kept_before.searchsorted([positions.min(), positions.max()], "right")
        return positions + low + self.kept_before[low:high].searchsorted(positions, "right")

    @override
    def find_one(self, position: int) -> int:
        return position + int(self.kept_before.searchsorted(position, "right"))

    @override
    def fingerprint(self) -> object:
        return ["AllBut", self.total, fingerprint_of(self.kept_before)]


class Bitmap(Computed):
    """The rows whose bits are set, in whole blocks of bytes, lowest bit first."""

    def __init__(self, bits: np.ndarray) -> None:
        self.bits = bits
        blocks = bits.view(np.uint64).reshape(-1, BLOCK_BYTES // 8)
        self.before = np.zeros(len(blocks) + 1, np.int64)  # for each block, the set bits in earlier ones
        for start in range(0, len(blocks), STEP):
            self.before[start + 1 : start + 1 + STEP] = np.bitwise_count(blocks[start : start + STEP]).sum(1)
        self.before.cumsum(out=self.before)

    @override
    def __len__(self) -> int:
        return int(self.before[-1])

    @override
    def find(self, positions: np.ndarray) -> np.ndarray:
        if not len(positions):
            return positions
        low, high = self.before.searchsorted([positions.min(), positions.max()], "right") - 1
        if (high - low) * BLOCK_BYTES <= 8 * len(positions):  # They lie so close that unpacking them all is quicker.
            return self._places(low, high)[positions - self.before[low]] + low * BLOCK_BYTES * 8
        blocks = self.before.searchsorted(positions, "right") - 1
        byte, skip = blocks * BLOCK_BYTES, positions - self.before[blocks]
        for width in (8, 8, 8, 4, 2, 1):  # Steps over so many bytes wherever the wanted bit lies behind them.
            counts = np.bitwise_count(self.bits.view(f"u{width}")[byte // width])
            behind = counts <= skip
            skip -= counts * behind
            byte += width * behind
        return byte * 8 + _PLACES[self.bits[byte], skip]

    @override
    def find_one(self, position: int) -> int:
        block = int(self.before.searchsorted(position, "right")) - 1
        return self._places(block, block).item(position - self.before.item(block)) + block * BLOCK_BYTES * 8

    def _places(self, first: int, last: int) -> np.ndarray:
        """Where the set bits of these blocks are, from the start of the first."""
        flags = np.unpackbits(self.bits[first * BLOCK_BYTES : (last + 1) * BLOCK_BYTES], bitorder="little")
        return flags.view(bool).nonzero()[0]

    @override
    def fingerprint(self) -> object:
        return ["Bitmap", fingerprint_of(self.bits)]


def _flipped(bits: np.ndarray, total: int) -> np.ndarray:
    """In place. The bits past the last row stay clear."""
    whole, rest = divmod(total, 8)
    np.invert(bits[:whole], out=bits[:whole])
    bits[whole] ^= (1 << rest) - 1
    return bits


def _smallest(bits: np.ndarray, total: int) -> Index:
    bitmap = Bitmap(bits)
    if len(bitmap) * SPARSE <= total:
        return _listed(bitmap)
    if (total - len(bitmap)) * SPARSE > total:
        return bitmap
    del bitmap
    return AllBut(_listed(Bitmap(_flipped(bits, total))), total)


def _listed(bitmap: Bitmap) -> np.ndarray:
    rows = np.empty(len(bitmap), np.int64)
    for positions in steps(0, len(rows)):
        rows[positions] = bitmap[positions]
    return rows
