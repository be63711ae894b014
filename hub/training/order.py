"""Which row stands at each position of an epoch, and which positions each rank takes at each step. Pure.

A shuffled epoch permutes blocks of neighbouring rows, then the rows within each window of LANES blocks. So a remote
store is read in whole blocks, and resuming needs one integer. The price: rows of one block always share a window.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hub.arrays.ragged import expand
from hub.errors import UsageError
from hub.views.permutation import Permutation, key_of, permute, scramble

BLOCK_ROWS = 4096
LANES = 64

# Any run of positions is spread evenly over the lanes in this order, so a rank keeps its lanes from step to step.
_LANE_ORDER = np.array([int(f"{lane:06b}"[::-1], 2) for lane in range(LANES)])


class Shuffle:
    """Position p belongs to lane p mod LANES, and within a window each lane is one block."""

    def __init__(self, rows: int, seed: int, epoch: int) -> None:
        self.rows = rows
        self.key = key_of(seed, "loader", epoch)
        self.blocks = LANES * -(-rows // (LANES * BLOCK_ROWS))
        self.whole = Permutation(rows, self.key) if self.blocks <= LANES else None
        self.window = rows if self.whole is not None else rows // self.blocks * LANES  # in positions
        if self.whole is None:
            # The few rows that equal blocks leave over lie evenly between them, and come last.
            self.size, self.spare = divmod(rows, self.blocks)
            self.block_order = Permutation(self.blocks, self.key)
            self.spare_order = Permutation(self.spare, self.key)

    def __getitem__(self, positions: np.ndarray) -> np.ndarray:
        if self.whole is not None:
            return self.whole[positions]
        found = np.empty_like(positions)
        regular = positions < self.blocks * self.size
        turn, lane = np.divmod(positions[regular], LANES)
        window, turn = np.divmod(turn, self.size)
        if len(turn):
            first = int(window.min()) * LANES
            blocks = self.block_order[np.arange(first, (int(window.max()) + 1) * LANES)]
            starts, which = blocks * self.size + blocks * self.spare // self.blocks, window * LANES + lane - first
            found[regular] = starts[which] + permute(turn, self.size, scramble(blocks, self.key)[which])
        if not regular.all():
            spare = self.spare_order[positions[~regular] - self.blocks * self.size]
            before = -(-(spare + 1) * self.blocks // self.spare)
            found[~regular] = before * self.size + spare
        # Turning everything moves the blocks' edges, and the spare rows, from epoch to epoch.
        return (found + self.key % self.rows) % self.rows

    def window_end(self, position: int) -> int:
        return (position // self.window + 1) * self.window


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
        return len(self) if position >= self.rows else (position - self.start) // (self.batch_size * self.world_size)

    def bounds(self, first: int, stop: int) -> np.ndarray:
        """The position at which each of these steps begins, and where the last ends."""
        steps = np.arange(first, stop + 1)
        # The last steps shrink, so that every rank has a row in each.
        return np.minimum(
            self.start + steps * self.batch_size * self.world_size, self.rows - (len(self) - steps) * self.world_size
        )

    def positions(self, bounds: np.ndarray, rank: int, by_lane: bool) -> tuple[np.ndarray, np.ndarray]:
        """One rank's positions in these steps, and how many it has in each."""
        sizes = np.diff(bounds)
        low, high = sizes * rank // self.world_size, sizes * (rank + 1) // self.world_size
        chosen = expand(bounds[:-1] + low, high - low)
        if by_lane and self.world_size > 1:
            everything = np.arange(bounds[0], bounds[-1])
            keys = np.arange(len(sizes)).repeat(sizes) * LANES + _LANE_ORDER[everything % LANES]
            chosen = everything[keys.argsort(kind="stable")[chosen - bounds[0]]]
        return chosen, high - low
