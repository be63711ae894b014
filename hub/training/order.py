"""Which row stands at each position of an epoch, and which positions each rank takes at each step. Pure.

A large shuffled epoch cuts the rows into equal stretches, its lanes, and takes a row from each lane in turn. So every
batch spans the data, a rank keeps to its own lanes, and resuming needs one integer. A lane goes through its rows one
shuffled block at a time, so a remote store is read in whole chunks. The price: rows of one block come close together.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self, override

import numpy as np

from hub.arrays.ragged import expand
from hub.errors import UsageError
from hub.views.permutation import Permutation, key_of, permute, scramble

# A window is a block of each lane. It has this many rows, as more lanes have smaller blocks.
LANES, BLOCK_ROWS = 64, 4096
# Each lane keeps a chunk or two in memory, so more are only for data that thousands of ranks train on.
MOST_LANES, HUGE_ROWS = 1024, 1 << 30
# As a fraction of each power of two up to 4,096, this is far from any simple one, as the golden ratio is.
SPREAD = 2651


class Lanes(NamedTuple):
    """The numbers that decide an order. A loader's state holds them, so the choice below may change."""

    number: int  # a power of two; 1 is a full shuffle
    block_rows: int

    @classmethod
    def for_rows(cls, rows: int, most: int = MOST_LANES) -> Lanes:
        if rows <= LANES * BLOCK_ROWS:
            return cls(1, max(1, rows))
        # Neighbouring lanes share a chunk, so a lane must be several chunks long for ranks to share the download.
        number = 1 << (rows // max(1, BLOCK_ROWS * 3 // 8)).bit_length() - 1
        number = min(number, most)
        block_rows = max(1, LANES * BLOCK_ROWS // number)
        return cls(number * (4 if rows >= HUGE_ROWS else 1), block_rows)


class Order:
    """A shuffled epoch's rows, by position."""

    window: int  # in positions
    lanes = LANES  # Ranks share a step's positions out by their remainders modulo this.

    def __getitem__(self, positions: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def window_end(self, position: int) -> int:
        return (position // self.window + 1) * self.window


class FullShuffle(Order):
    def __init__(self, rows: int, key: int) -> None:
        self.window, self._rows = max(1, rows), Permutation(rows, key)

    @override
    def __getitem__(self, positions: np.ndarray) -> np.ndarray:
        return self._rows[positions]


class _InStretches(Order):
    """Of rows in `count` equal stretches. The few that those leave over lie evenly between them, and come last."""

    def __init__(self, rows: int, key: int, count: int) -> None:
        self.rows, self.key, self.count = rows, key, count
        self.size, self.spare = divmod(rows, count)
        self._spare_order = Permutation(self.spare, key)

    def _places(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each position's stretch, and its row in that."""
        raise NotImplementedError

    @override
    def __getitem__(self, positions: np.ndarray) -> np.ndarray:
        found = np.empty_like(positions)
        if (regular := positions < self.count * self.size).any():
            stretch, row = self._places(positions[regular])
            found[regular] = stretch * self.size + stretch * self.spare // self.count + row
        if not regular.all():
            spare = self._spare_order[positions[~regular] - self.count * self.size]
            before = -(-(spare + 1) * self.count // self.spare)
            found[~regular] = before * self.size + spare
        # Turning everything moves the stretches' edges, and the spare rows, from epoch to epoch.
        return (found + self.key % self.rows) % self.rows


class LaneShuffle(_InStretches):
    def __init__(self, rows: int, key: int, lanes: Lanes) -> None:
        super().__init__(rows, key, lanes.number)
        self._block = -(-self.size // -(-self.size // lanes.block_rows))
        self.lanes, self.window = max(LANES, lanes.number), self._block * lanes.number
        # A rank's lanes are neighbours once their bits are reversed. Eight neighbours lie an eighth of the data apart,
        # and multiples of SPREAD put each further eight into the gaps.
        numbers, bits = np.arange(lanes.number), lanes.number.bit_length() - 1
        reverse = sum(((numbers >> bit & 1) << bits - 1 - bit for bit in range(bits)), 0 * numbers)
        self._stretches = (reverse % 8 * max(1, lanes.number // 8) + reverse // 8 * SPREAD) % lanes.number
        self._first_rows = (scramble(numbers, key_of(key)) % np.uint64(self.size)).astype(np.int64)

    @override
    def _places(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        turn, lane = np.divmod(positions, self.count)
        block, row = np.divmod(turn, self._block)
        keys, last = scramble(block * self.count + lane, self.key), block == self.size // self._block
        for chosen, size in ((~last, self._block), (last, self.size % self._block)):
            if chosen.any():
                row[chosen] = permute(row[chosen], size, keys[chosen])
        return self._stretches[lane], (self._first_rows[lane] + block * self._block + row) % self.size


class BlockShuffle(_InStretches):
    """The order of the states that 0.1.0 saved: each window has blocks from anywhere, one for each lane."""

    def __init__(self, rows: int, key: int) -> None:
        super().__init__(rows, key, LANES * -(-rows // (LANES * BLOCK_ROWS)))
        self.window, self._blocks = self.size * LANES, Permutation(self.count, key)

    @override
    def _places(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        turn, lane = np.divmod(positions, LANES)
        window, turn = np.divmod(turn, self.size)
        first = int(window.min()) * LANES
        blocks, which = self._blocks[np.arange(first, (int(window.max()) + 1) * LANES)], window * LANES + lane - first
        return blocks[which], permute(turn, self.size, scramble(blocks, self.key)[which])


class StagedOrder(Order):
    """Ranges of rows that stay in order, each shuffled in itself."""

    def __init__(self, cuts: Sequence[int], orders: Sequence[Order]) -> None:
        self._cuts, self._orders = cuts, orders
        self.window, self.lanes = max(each.window for each in orders), max(each.lanes for each in orders)

    @override
    def __getitem__(self, positions: np.ndarray) -> np.ndarray:
        found, stages = np.empty_like(positions), np.searchsorted(self._cuts, positions, "right") - 1
        for stage in np.unique(stages).tolist():
            inside, start = stages == stage, self._cuts[stage]
            found[inside] = start + self._orders[stage][positions[inside] - start]
        return found

    @override
    def window_end(self, position: int) -> int:
        stage = bisect_right(self._cuts, position) - 1
        start, stop = self._cuts[stage : stage + 2]
        return min(stop, start + self._orders[stage].window_end(position - start))


def lanes_for(cuts: Sequence[int], most: int = MOST_LANES) -> list[Lanes]:
    return [Lanes.for_rows(stop - start, most) for start, stop in pairwise(cuts)]


def shuffled(cuts: Sequence[int], seed: int, epoch: int, lanes: Sequence[Lanes] | None) -> Order:
    """The order of an epoch whose stages lie between `cuts`. With no `lanes`, it is that of 0.1.0."""
    key = key_of(seed, "loader", epoch)
    if lanes is None:
        return FullShuffle(cuts[-1], key) if cuts[-1] <= LANES * BLOCK_ROWS else BlockShuffle(cuts[-1], key)
    keys = [key, *(key_of(key, stage) for stage in range(1, len(lanes)))]
    orders = [
        FullShuffle(stop - start, key) if each.number == 1 else LaneShuffle(stop - start, key, each)
        for (start, stop), key, each in zip(pairwise(cuts), keys, lanes)
    ]
    return orders[0] if len(orders) == 1 else StagedOrder(cuts, orders)


@dataclass(frozen=True)
class Steps:
    """The steps that cover the positions from `start` to `rows`."""

    rows: int
    start: int
    batch_size: int
    world_size: int
    drop_last: bool

    def __post_init__(self) -> None:
        if self.rows - self.start < len(self) * self.world_size:
            raise UsageError(
                f"{self.rows - self.start:,} rows cannot give each of {self.world_size} ranks a row in each of "
                f"{len(self):,} steps of batch size {self.batch_size}. Pass drop_last=True, or use a larger batch."
            )

    def __len__(self) -> int:
        whole, rest = divmod(self.rows - self.start, self.batch_size * self.world_size)
        return whole + (rest > 0 and not self.drop_last)

    def after(self, position: int) -> Self:
        """The steps that are left once one has ended at this position."""
        return replace(self, start=position)

    def count_before(self, position: int) -> int:
        """How many steps end at this position or earlier."""
        shrunk = len(self) + (position - self.rows) // self.world_size
        return min(len(self), max(shrunk, (position - self.start) // (self.batch_size * self.world_size)))

    def bounds(self, first: int, stop: int) -> np.ndarray:
        """The position at which each of these steps begins, and where the last ends."""
        steps = np.arange(first, stop + 1)
        # The last steps shrink, so that every rank has a row in each.
        return np.minimum(
            self.start + steps * self.batch_size * self.world_size, self.rows - (len(self) - steps) * self.world_size
        )

    def positions(self, bounds: np.ndarray, rank: int, lanes: int) -> tuple[np.ndarray, np.ndarray]:
        """One rank's positions in these steps, and how many it has in each.

        A step's positions are sorted by their lane's bits, lowest first, and cut evenly among the ranks. Any run of
        positions is spread evenly in that order, so a rank keeps its lanes from step to step.
        """
        sizes = np.diff(bounds)
        low, high = sizes * rank // self.world_size, sizes * (rank + 1) // self.world_size
        counts = high - low
        if self.world_size == 1 or lanes == 1:
            return expand(bounds[:-1] + low, counts), counts
        # Without sorting all ranks' positions: at each bit, a place falls among the even ones or among the odd ones.
        place, start, stop = expand(low, counts), bounds[:-1].repeat(counts), bounds[1:].repeat(counts)
        lane = np.zeros_like(place)
        for bit in range(lanes.bit_length() - 1):
            even = (stop + 1 >> 1) - (start + 1 >> 1)
            odd = place >= even
            place -= even * odd
            lane += odd << bit
            start, stop = start + ~odd >> 1, stop + ~odd >> 1
        return (start + place) * lanes + lane, counts
