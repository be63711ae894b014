"""Fetches a remote view's rows before a loader reads them, many steps at a time so that requests can be joined."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from hub.errors import HubError
from hub.runtime import threads
from hub.runtime.threads import Future
from hub.training.length_order import AnySteps, window_stop
from hub.training.order import Order
from hub.views.node import Epoch, Node
from hub.views.tree import prefetch, row_bytes

SPAN_BYTES = 64 << 20
SPAN_ROWS = 1 << 14


class ReadAhead:
    """While one span of steps is read, the next is being fetched."""

    def __init__(
        self,
        node: Node,
        steps: AnySteps,
        order: Order | None,
        epoch: Epoch,
        rows_of: Callable[[int, int], np.ndarray],
    ) -> None:
        self.node, self.steps, self.epoch, self.rows_of = node, steps, epoch, rows_of
        rows = int(SPAN_BYTES / max(1, row_bytes(node)))
        # A window that is small enough is fetched whole: its first steps would need most of its chunks anyway.
        self.windowed = order if order and order.window <= rows * steps.world_size else None
        self.span = max(1, min(rows // 2, SPAN_ROWS) // steps.batch_size)
        self.fetched = self.asked = 0  # in steps
        self.fetching: Future[None] | None = None

    def reach(self, stop: int) -> None:
        """Returns once the steps before `stop` are fetched."""
        while self.fetched < stop:
            with suppress(HubError):  # The read that needs it will say which rows.
                (self.fetching or self._ask()).result()
            self.fetched, self.fetching = self.asked, None
        # Not before the first batch is out, which would have to share the processor with it.
        if self.fetching is None and stop > 1 and self.asked < len(self.steps):
            self.fetching = self._ask()

    def _ask(self) -> Future[None]:
        first, steps = self.asked, self.steps
        if self.windowed:
            stop = max(first + 1, window_stop(steps, self.windowed, first))
        else:
            stop = first + self.span if first else 1
        self.asked = stop = min(stop, len(steps))
        return threads.stages.submit(lambda: prefetch(self.node, self.rows_of(first, stop), self.epoch))
