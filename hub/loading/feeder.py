"""Reads ahead of the training loop, on a thread of its own."""

import os
import queue
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from hub import cells
from hub.loading import workers as working
from hub.loading.ahead import ReadAhead
from hub.loading.order import Shuffle, Steps
from hub.ragged import offsets_of
from hub.views.batch import Batch
from hub.views.node import READ_BYTES, READ_ROWS, Epoch, Node

AHEAD = 2
PLANNED_READS = 16  # A node is told of so many reads at once.

# A rank's rows in some steps, where each step's rows begin among them, and the position after each step.
Span = tuple[np.ndarray, list[int], list[int]]


class Feeder:
    """Gives each step's batch, with the position after it, from `steps.start` to the end of the epoch."""

    def __init__(
        self, node: Node, steps: Steps, order: Shuffle | None, rank: int, epoch: int, workers: working.Workers | None
    ) -> None:
        self.node, self.steps, self.order, self.rank, self.epoch = node, steps, order, rank, Epoch(epoch)
        self.workers = workers
        # A user's function, a worker and a remote store each get rows only as they are due.
        self._planned = node.mergeable and not node.remote and not workers
        self.pid = os.getpid()
        self._queue: queue.Queue[Any] = queue.Queue(AHEAD + 2 * workers.count if workers else AHEAD)
        self._stopped = False
        self._thread = threading.Thread(target=self._run, name="hub-loader", daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[tuple[Batch, int]]:
        while (found := self._queue.get()) is not None:
            try:
                if isinstance(found, BaseException):
                    raise found
                batch, cuts, positions = found
                batch = working.result(batch)
            except Exception as error:
                if (explained := working.died(error)) is error:
                    raise
                raise explained from error
            if len(positions) == 1:
                yield batch, positions[0]
            else:
                for (start, stop), position in zip(pairwise(cuts), positions):
                    yield cells.cut(batch, start, stop), position

    def stop(self, wait: float = 0) -> None:
        if self.pid == os.getpid():
            self._stopped = True
            with suppress(queue.Empty):
                self._queue.get_nowait()  # The thread may be waiting for room.
            if wait and self._thread is not threading.current_thread():
                self._thread.join(wait)

    def _run(self) -> None:
        try:
            for item in self._read():
                if self._stopped:
                    return
                self._queue.put(item)
                if self._stopped:
                    return
            self._queue.put(None)
        except BaseException as error:
            if not self._stopped:
                self._queue.put(error)

    def _read(self) -> Iterator[tuple[Any, list[int], list[int]]]:
        ahead = ReadAhead(self.node, self.steps, self.order, self.epoch, lambda *span: self._span(*span)[0])
        # The first step is read alone: it comes soonest that way, and shows how large rows are.
        step, per_read, per_span = 0, 1, 1
        while step < len(self.steps):
            # A few steps at the end are not worth a plan of their own.
            last = len(self.steps) - step <= per_span + per_span // 4
            rows, cuts, positions = self._span(step, len(self.steps) if last else step + per_span)
            edges = [*range(0, len(positions), per_read), len(positions)]
            batches = self._start(rows, [cuts[edge] for edge in edges])
            for first, stop in pairwise(edges):
                if self.node.remote:
                    ahead.reach(step + stop)
                batch = next(batches)
                if not step:  # It is measured before the training loop, which may change it, gets it.
                    batch = working.result(batch)
                    sizes = [cells.nbytes(each) for each in batch.values()]
                    # The largest column is held to half a read, since it is often made by way of a copy.
                    row_bytes = max(sum(sizes), 2 * max(sizes, default=0)) // len(rows) + 1
                yield batch, [cut - cuts[first] for cut in cuts[first : stop + 1]], positions[first:stop]
            if not step:
                per_read = self._steps_in(min(READ_ROWS, READ_BYTES // row_bytes)) if self.node.mergeable else 1
                reads = max(1, self._steps_in(READ_ROWS) // per_read)
                per_span = per_read * (min(reads, PLANNED_READS) if self._planned else reads)
            step += len(positions)

    def _start(self, rows: np.ndarray, cuts: list[int]) -> Iterator[Future[Batch] | Batch]:
        if self._planned:
            return self.node.reads(rows, cuts, self.epoch)
        read = self.workers.submit if self.workers else self.node.read
        return (read(rows[start:stop], self.epoch) for start, stop in pairwise(cuts))

    def _steps_in(self, rows: int) -> int:
        return max(1, rows // self.steps.batch_size)

    def _span(self, first: int, stop: int) -> Span:
        bounds = self.steps.bounds(first, stop)
        positions, counts = self.steps.positions(bounds, self.rank, by_lane=self.order is not None)
        rows = positions if self.order is None else self.order[positions]
        return rows, offsets_of(counts).tolist(), bounds[1:].tolist()
