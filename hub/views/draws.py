"""The arithmetic of a mix: which source a position draws from, and which row a draw gives. Pure, with no table."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from hub.views.permutation import scramble

MAX_ROWS = 1 << 53  # Shares are worked out in floats.
# A sample's blocks are several chunks long, unless that would leave it too few to stand for its source.
BLOCK_ROWS, FEWEST_BLOCKS = 4096, 32
GOLDEN = (math.sqrt(5) - 1) / 2


def scaled(values: np.ndarray, factor: int, divisor: int) -> tuple[np.ndarray, np.ndarray]:
    """divmod(values * factor, divisor), exact also where the product overflows. No value is larger than `divisor`."""
    if factor * divisor < 1 << 63:
        quotient = (product := values * factor) // divisor
        return quotient, product - quotient * divisor
    # Floats miss the quotient by a few, so the true rest is small, and comes out right in arithmetic that wraps.
    estimate = (values * (factor / divisor)).astype(np.int64)
    error, rest = np.divmod(values * factor - estimate * divisor, divisor)
    return estimate + error, rest


def _nearest_draws(positions: np.ndarray, size: int, total: int, key: int) -> tuple[np.ndarray, np.ndarray]:
    """Each of `size` draws has an equal share of the positions. Gives each position's draw, and where that falls."""
    draws = scaled(positions, size, total)[0]
    low, high = -scaled(-draws, total, size)[0], -scaled(-draws - 1, total, size)[0]
    return draws, low + (scramble(draws, key) >> np.uint64(1)).astype(np.int64) % (high - low)


def interleave(
    positions: np.ndarray, sizes: Sequence[int], keys: Sequence[int]
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each source that some positions fall on: its number, its draws, and which of `positions` those are.

    A source's draws spread evenly over the positions that earlier sources left, each at random in its share.
    """
    places, total = np.arange(len(positions)), sum(sizes)
    for source, (size, key) in enumerate(zip(sizes, keys)):
        if not size or not len(places):
            continue
        if size == total:
            yield source, positions, places
            return
        draws, chosen = _nearest_draws(positions, size, total, key)
        if (mine := positions == chosen).any():
            yield source, draws[mine], places[mine]
        positions, places, total = (positions - draws - (positions > chosen))[~mine], places[~mine], total - size


def draws_before(position: int, sizes: Sequence[int], keys: Sequence[int]) -> list[int]:
    """How many draws interleave() gives each source before a position."""
    counts, total = [], sum(sizes)
    for size, key in zip(sizes, keys):
        count = size
        if size and position < total:
            [draw], [chosen] = _nearest_draws(np.array([position]), size, total, key)
            count = int(draw + (position > chosen))
        counts.append(count)
        position, total = position - count, total - size
    return counts


class Sample:
    """An order of a source's rows, block by block, in which any run of blocks is spread evenly over the source."""

    def __init__(self, rows: int, taken: int, key: int) -> None:
        """`taken` is about how many rows are drawn in one run."""
        self.rows, self._first = rows, key % rows
        self._block = max(1, min(BLOCK_ROWS, min(rows, taken) // FEWEST_BLOCKS))
        self._blocks = rows // self._block
        self._stride = _stride(self._blocks)

    def __getitem__(self, draws: np.ndarray) -> np.ndarray:
        turn = draws // self._block
        # The rows that fill no block come last.
        block = np.where(turn < self._blocks, scaled(turn, self._stride, self._blocks)[1], turn)
        return (self._first + draws + (block - turn) * self._block) % self.rows


def _stride(count: int) -> int:
    """A step that visits each of `count` places once, always in one of the largest gaps, as the golden ratio does."""

    def unevenness(stride: int) -> int:
        """The sum of the terms of its continued fraction. A large term is a long run of visits side by side."""
        total, whole = 0, count
        while stride:
            total, whole, stride = total + whole // stride, stride, whole % stride
        return total

    near = range(max(1, int(count * GOLDEN) - 64), int(count * GOLDEN) + 64)
    return min((stride for stride in near if stride <= count and math.gcd(stride, count) == 1), key=unevenness)
