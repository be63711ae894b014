"""Holds a local view's compressed rows before a loader reads them, where a shuffle's window outgrows memory."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from hub.columns.snapshot import UNREADABLE
from hub.errors import HubError
from hub.storage.read import array as arrays
from hub.storage.read.holding import Held, Wanted
from hub.storage.read.strategies import Planner
from hub.training.length_order import AnySteps, window_stop
from hub.training.order import BLOCK_ROWS, LANES, Order
from hub.views.node import Epoch, Node
from hub.views.sources.stored import Stored
from hub.views.tree import leaves, stored_rows

SAMPLE_STEPS = 16  # So many show how large a step is.


class Holding:
    """Holds one span of steps at a time, in the memory that decoded chunks would have taken."""

    def __init__(
        self,
        node: Node,
        steps: AnySteps,
        order: Order | None,
        epoch: Epoch,
        rows_of: Callable[[int, int], np.ndarray],
    ) -> None:
        self.node, self.steps, self.order, self.epoch, self.rows_of = node, steps, order, epoch, rows_of
        self.held: list[Held] = []
        planners = {planner for leaf in leaves(node) for planner in _compressed(leaf)}
        fits = sum(planner.gathering.unmapped_bytes for planner in planners) <= arrays.BUDGET.limit
        self.reached = len(steps) if fits else 1  # The first step comes soonest if it is read alone.

    def reach(self, first: int, stop: int) -> None:
        """Gets ready for one read of these steps."""
        if stop <= self.reached:
            return
        self.held, self.reached = [], stop
        with suppress(HubError, *UNREADABLE):  # The read that needs it will say which rows.
            self.reached = max(stop, self._span_end(first))
            found = self._by_part(self.rows_of(first, self.reached))
            wanted = {each: Wanted(each.part, rows) for each, rows in found.items() if (np.diff(rows) < 0).any()}
            if sum(each.decoded_bytes for each in wanted.values()) > arrays.BUDGET.limit:
                self.held = [planner.hold(each) for planner, each in wanted.items() if each.share_chunks]

    def _span_end(self, first: int) -> int:
        steps, sample = self.steps, self.rows_of(first, min(len(self.steps), first + SAMPLE_STEPS))
        size = sum(planner.part.row_bytes * len(rows) for planner, rows in self._by_part(sample).items())
        count = min(arrays.BUDGET.limit * SAMPLE_STEPS // (size + 1), LANES * BLOCK_ROWS * SAMPLE_STEPS // len(sample))
        stop = min(len(steps), first + int(count))
        if self.order is None:
            return stop
        # Two windows share no chunks, so a span gains nothing by going on into the next.
        return min(stop, window_stop(steps, self.order, first))

    def _by_part(self, rows: np.ndarray) -> dict[Planner, np.ndarray]:
        found = defaultdict(list)
        for leaf, inner, _ in stored_rows(self.node, rows, self.epoch):
            for planner in _compressed(leaf) if len(inner) else ():
                found[planner].append(inner)
        return {planner: np.concatenate(some) for planner, some in found.items()}


def _compressed(leaf: Stored) -> list[Planner]:
    return leaf.source.pinned().compressed(leaf.forms)
