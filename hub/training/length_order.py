"""An epoch whose batches hold rows of similar length, and how ranks share those batches. Pure.

The rows are dealt once into windows, which a remote store can read in whole blocks. In each window they are sorted by
length and cut into batches. An epoch shuffles the windows, their batches, and the rows of nearly equal length, none of
which changes the number of batches. The order does not depend on the ranks, so resuming needs one integer.
"""

from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self, override

import numpy as np

from hub.arrays.ragged import expand, offsets_of
from hub.errors import UsageError
from hub.training import order
from hub.views.permutation import key_of, scramble

# Lengths that agree in so many leading bits differ by at most 3%, and a shuffle treats them as equal.
LENGTH_BITS = 6
DEALT_LANES = 128  # Windows come in any order, so their blocks must be several chunks long.


class Window(NamedTuple):
    stage: int
    start: int  # its first position in the order that dealt the rows
    # Two ways to cut its rows, longest first, into the fewest batches: with the spare room in the last or the first.
    late_cuts: np.ndarray
    early_cuts: np.ndarray


class Windows:
    """What all epochs over the same lengths share."""

    def __init__(self, lengths: np.ndarray, max_tokens: int, seed: int | None, cuts: Sequence[int] = ()) -> None:
        """No length is over `max_tokens`. With no seed, nothing is shuffled. Stages lie between `cuts`."""
        self.lengths, self.max_tokens, self.seed = lengths, max_tokens, seed
        cuts = cuts or [0, len(lengths)]
        shuffles = seed is not None and len(lengths)
        self._deal = order.shuffled(cuts, seed or 0, 0, order.lanes_for(cuts, DEALT_LANES)) if shuffles else None
        self.each: list[Window] = []
        for stage, (first, end) in enumerate(pairwise(cuts) if len(lengths) else ()):
            size = self._deal.window_end(first) - first if self._deal else order.LANES * order.BLOCK_ROWS
            # A few rows left over could not be batched well, so they join the last window.
            starts = range(first, max(first + 1, end - size // 2), size)
            self.each += [self._cut(stage, start, stop) for start, stop in pairwise([*starts, end])]

    def _rows(self, start: int, stop: int) -> np.ndarray:
        positions = np.arange(start, stop)
        return self._deal[positions] if self._deal else positions

    def _classes(self, lengths: np.ndarray) -> np.ndarray:
        """Equal for rows that may take each other's place, and larger for longer rows."""
        shift = 0 if self.seed is None else np.maximum(np.frexp(lengths)[1] - LENGTH_BITS, 0)
        return lengths.astype(np.int64) >> shift << shift

    def _cut(self, stage: int, start: int, stop: int) -> Window:
        lengths, counts = np.unique(self.lengths[self._rows(start, stop)], return_counts=True)
        classes = self._classes(lengths)
        # Any row of a class may come first in a batch, so each counts as the longest.
        longest = lengths[classes.searchsorted(classes, "right") - 1].astype(np.int64)
        rows = stop - start
        # A batch that starts at row i can reach to reach[i], and one that ends at i back to back[i].
        reach = np.arange(rows) + (self.max_tokens // np.maximum(longest, 1)).repeat(counts)[::-1]
        back = reach.searchsorted(np.arange(rows + 1))
        late, early = [0], [rows]
        while late[-1] < rows:
            late.append(min(reach.item(late[-1]), rows))
            early.append(back.item(early[-1]))
        return Window(stage, start, np.array(late, np.int32), np.array(early[::-1], np.int32))

    def longest_first(self, window: Window, key: int | None) -> np.ndarray:
        """The window's rows. `key` shuffles those of a class."""
        rows = self._rows(window.start, window.start + int(window.late_cuts[-1]))
        if key is not None:
            rows = rows[scramble(rows, key).argsort()]
        return rows[(-self._classes(self.lengths[rows])).argsort(kind="stable")]


class LengthOrder(order.Order):
    """Which row stands at each position of one epoch. `cuts` has the positions at which its batches begin and end."""

    def __init__(self, windows: Windows, epoch: int) -> None:
        self._windows, self.lengths, self.epoch = windows, windows.lengths, epoch
        self._key = None if windows.seed is None else key_of(windows.seed, "max_tokens", epoch)
        turns = _shuffled(len(windows.each), self._key)
        self._each = sorted((windows.each[index] for index in turns), key=lambda window: window.stage)
        self._edges = offsets_of(np.array([window.late_cuts[-1] for window in self._each], np.int64))
        self.cuts = offsets_of(np.concatenate([np.zeros(0, np.int64), *(self._batches(w)[1] for w in self._each)]))
        self.window = int(np.diff(self._edges).max(initial=0))
        self._recent: dict[int, np.ndarray] = {}

    def _batches(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Where each of the window's batches starts among its sorted rows, and its size, in this epoch's order."""
        cuts, key = window.late_cuts, None if self._key is None else key_of(self._key, window.start)
        if key is not None:  # The spare room goes to a batch at random, which moves all the cuts after it.
            short = key % (len(cuts) - 1) + 1
            cuts = np.concatenate([cuts[:short], window.early_cuts[short:]])
        turns = _shuffled(len(cuts) - 1, key)
        return cuts[turns].astype(np.int64), np.diff(cuts)[turns].astype(np.int64)

    def _rows(self, index: int) -> np.ndarray:
        if (rows := self._recent.get(index)) is None:
            window = self._each[index]
            rows = self._windows.longest_first(window, self._key)[expand(*self._batches(window))]
            # Replaced whole, since the thread that reads and the one that fetches ahead both come here.
            self._recent = dict([*self._recent.items(), (index, rows)][-3:])
        return rows

    @override
    def __getitem__(self, positions: np.ndarray) -> np.ndarray:
        found, windows = np.empty_like(positions), self._edges.searchsorted(positions, "right") - 1
        for index in np.unique(windows).tolist():
            inside = windows == index
            found[inside] = self._rows(index)[positions[inside] - self._edges[index]]
        return found

    @override
    def window_end(self, position: int) -> int:
        return int(self._edges[self._edges.searchsorted(position, "right")])


def _shuffled(count: int, key: int | None) -> np.ndarray:
    return np.arange(count) if key is None else scramble(np.arange(count), key).argsort()


@dataclass(frozen=True, eq=False)
class UnevenSteps:
    """Steps in which the ranks take one batch each, in turn. It answers as order.Steps does."""

    cuts: np.ndarray
    world_size: int

    @classmethod
    def of(cls, cuts: np.ndarray, start: int, world_size: int, drop_last: bool) -> Self:
        """The batches from position `start` on. The last are split or dropped, so that each rank has as many."""
        cuts = np.concatenate([[start], cuts[cuts.searchsorted(start, "right") :]])
        end, batches = int(cuts[-1]), len(cuts) - 1
        spare = batches % world_size
        if drop_last or not spare:
            return cls(cuts[: len(cuts) - spare], world_size)
        wanted = batches + world_size - spare
        if end - start < wanted:
            raise UsageError(
                f"{end - start:,} rows cannot give each of {world_size} ranks a row in each of "
                f"{wanted // world_size:,} steps. Pass drop_last=True, or a larger max_tokens."
            )
        # Earlier steps shrink only where the last would have too few rows.
        before = wanted - world_size + 1
        shrunk = np.minimum(cuts[:before], end - wanted + np.arange(before))
        last = [int(shrunk[-1]), *cuts[cuts > shrunk[-1]].tolist()]
        while len(last) <= world_size:
            low, high = max(pairwise(last), key=lambda batch: batch[1] - batch[0])
            insort(last, (low + high) // 2)
        return cls(np.concatenate([shrunk[:-1], last]), world_size)

    def __len__(self) -> int:
        return (len(self.cuts) - 1) // self.world_size

    @property
    def batch_size(self) -> int:
        """The mean."""
        return max(1, int(self.cuts[-1] - self.cuts[0]) // max(1, len(self.cuts) - 1))

    def after(self, position: int) -> Self:
        return replace(self, cuts=self.cuts[self.cuts.searchsorted(position) :])

    def count_before(self, position: int) -> int:
        return (int(self.cuts.searchsorted(position, "right")) - 1) // self.world_size

    def bounds(self, first: int, stop: int) -> np.ndarray:
        return self.cuts[:: self.world_size][first : stop + 1]

    def positions(self, bounds: np.ndarray, rank: int, lanes: int) -> tuple[np.ndarray, np.ndarray]:
        batches = self.cuts.searchsorted(bounds[:-1]) + rank
        sizes = self.cuts[batches + 1] - self.cuts[batches]
        return expand(self.cuts[batches], sizes), sizes


type AnySteps = order.Steps | UnevenSteps


def window_stop(steps: AnySteps, shuffle: order.Order, step: int) -> int:
    """How many steps are over by the end of the window in which this one ends."""
    last_position = int(steps.bounds(step, step + 1)[1]) - 1
    return steps.count_before(shuffle.window_end(last_position))
