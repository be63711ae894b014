"""Reads ahead of the training loop, on a thread of its own."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from queue import Empty, SimpleQueue

import numpy as np

from hub.arrays.ragged import offsets_of
from hub.batches.batch import Columns
from hub.errors import UsageError
from hub.runtime.threads import Future
from hub.training.holding import Holding
from hub.training.length_order import AnySteps
from hub.training.order import Order
from hub.training.read_ahead import ReadAhead
from hub.training.workers import Workers
from hub.views.node import Epoch, Node
from hub.views.permutation import key_of
from hub.views.tree import READ_BYTES, READ_ROWS, is_remote

AHEAD = 2
PLANNED_READS = 16  # A node is told of so many reads at once.
STOPPED = "The loader was closed or moved while this pass was reading from it. Start a new pass."

# A rank's rows in some steps, where each step's rows begin among them, and the position after each step.
Span = tuple[np.ndarray, list[int], list[int]]
# The same, after the rows' cells, which may still be being read.
Read = tuple[Columns | Future[Columns], np.ndarray, list[int], list[int]]
# One step's cells, the numbers of its rows, and the position after it.
Step = tuple[Columns, np.ndarray, int]


class Feeder:
    """Gives one rank's share of each of the steps."""

    def __init__(
        self,
        node: Node,
        steps: AnySteps,
        order: Order | None,
        rank: int,
        epoch: int,
        workers: Workers | None,
        seed: int,
    ) -> None:
        self.node, self.steps, self.order, self.rank, self.epoch = node, steps, order, rank, Epoch(epoch)
        self.workers = workers
        self._key = key_of(seed), epoch, rank
        # A user's function, a worker and a remote store each get rows only as they are due.
        self._remote = is_remote(node)
        self._planned = node.mergeable and not self._remote and not workers
        self.pid = os.getpid()
        # Unlike a bounded Queue, these have no lock for Ctrl-C or the garbage collector to catch half taken.
        self._ready: SimpleQueue[Read | BaseException | None] = SimpleQueue()
        self._room: SimpleQueue[None] = SimpleQueue()
        for _ in range(AHEAD + 2 * workers.count if workers else AHEAD):
            self._room.put(None)
        self._stopped = False
        self._thread = threading.Thread(target=self._run, name="hub-loader", daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[Step]:
        while read := self._next():
            batch, (rows, cuts, positions) = _result(read[0]), read[1:]
            if len(positions) == 1:
                yield batch, rows, positions[0]
            else:
                for (start, stop), position in zip(pairwise(cuts), positions):
                    yield {name: cells.slice(start, stop) for name, cells in batch.items()}, rows[start:stop], position

    def _next(self) -> Read | None:
        if self.pid != os.getpid():
            raise UsageError("This pass began in the process that this one was forked from. Start a new pass.")
        found = None if self._stopped else self._ready.get()
        if self._stopped:  # To end quietly would look like the end of the epoch.
            raise UsageError(STOPPED)
        if isinstance(found, BaseException):
            raise found
        self._room.put(None)
        return found

    def stop(self, wait: float = 0) -> None:
        """Ends the thread, and wakes a consumer that waits for it, which raises."""
        if self.pid != os.getpid():
            return
        self._stopped = True
        self._room.put(None)
        with suppress(Empty):
            while True:
                if isinstance(read := self._ready.get_nowait(), tuple) and isinstance(read[0], Future):
                    read[0].cancel()  # The next pass would wait behind it.
        self._ready.put(None)
        if wait and self._thread is not threading.current_thread() and not sys.is_finalizing():
            self._thread.join(wait)

    def _run(self) -> None:
        try:
            for read in self._read():
                self._room.get()
                if self._stopped:
                    return
                self._ready.put(read)
                if self._stopped:
                    return
            self._ready.put(None)
        except BaseException as error:
            self._ready.put(error)

    def _read(self) -> Iterator[Read]:
        plan = self.node, self.steps, self.order, self.epoch, lambda *span: self._span(*span)[0]
        ahead = ReadAhead(*plan) if self._remote else None
        holding = None if self._remote or self.workers else Holding(*plan)
        # The first step is read alone: it comes soonest that way, and shows how large rows are.
        step, per_read, per_span = 0, 1, 1
        while step < len(self.steps):
            # A few steps at the end are not worth a plan of their own.
            last = len(self.steps) - step <= per_span + per_span // 4
            rows, cuts, positions = self._span(step, len(self.steps) if last else step + per_span)
            edges = [*range(0, len(positions), per_read), len(positions)]
            batches = self._start(rows, [cuts[edge] for edge in edges], positions[::per_read])
            for first, stop in pairwise(edges):
                if ahead:
                    ahead.reach(step + stop)
                if holding:
                    holding.reach(step + first, step + stop)
                batch = next(batches)
                if not step:  # It is measured before the training loop, which may change it, gets it.
                    batch = _result(batch)
                    sizes = [each.nbytes for each in batch.values()]
                    # The largest column is held to half a read, since it is often made by way of a copy.
                    row_bytes = max(sum(sizes), 2 * max(sizes, default=0)) // len(rows) + 1
                inner = [cut - cuts[first] for cut in cuts[first : stop + 1]]
                yield batch, rows[cuts[first] : cuts[stop]], inner, positions[first:stop]
            if not step:
                per_read = self._steps_in(min(READ_ROWS, READ_BYTES // row_bytes)) if self.node.mergeable else 1
                reads = max(1, self._steps_in(READ_ROWS) // per_read)
                per_span = per_read * (min(reads, PLANNED_READS) if self._planned else reads)
            step += len(positions)

    def _start(self, rows: np.ndarray, cuts: list[int], positions: list[int]) -> Iterator[Future[Columns] | Columns]:
        if self._planned:
            return (batch.columns for batch in self.node.reads(rows, cuts, self.epoch))
        parts = (rows[start:stop] for start, stop in pairwise(cuts))
        if workers := self.workers:
            return (workers.submit(part, self.epoch, (*self._key, at)) for part, at in zip(parts, positions))
        return (self.node.read(part, self.epoch).columns for part in parts)

    def _steps_in(self, rows: int) -> int:
        return max(1, rows // self.steps.batch_size)

    def _span(self, first: int, stop: int) -> Span:
        bounds = self.steps.bounds(first, stop)
        positions, counts = self.steps.positions(bounds, self.rank, self.order.lanes if self.order else 1)
        rows = positions if self.order is None else self.order[positions]
        return rows, offsets_of(counts).tolist(), bounds[1:].tolist()


def _result(read: Columns | Future[Columns]) -> Columns:
    return read.result() if isinstance(read, Future) else read
