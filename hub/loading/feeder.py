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
from hub.views.pack import Pack

AHEAD = 2
WIDE_READS = 3  # Once widened, a read may be this many times the usual size, and still suit the processor's cache.

# A rank's rows in some steps, where each step's rows begin among them, and the position after each step.
Span = tuple[np.ndarray, list[int], list[int]]


class Feeder:
    """Gives each step's batch, with the position after it, from `steps.start` to the end of the epoch."""

    def __init__(
        self, node: Node, steps: Steps, order: Shuffle | None, rank: int, epoch: int, workers: working.Workers | None
    ) -> None:
        self.node, self.steps, self.order, self.rank, self.epoch = node, steps, order, rank, Epoch(epoch)
        self.workers = workers
        self._narrow = {name for each in node.walk() if isinstance(each, Pack) and each.narrow for name in each.outputs}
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
                batch = self._widened(working.result(batch))
            except Exception as error:
                if (explained := working.died(error)) is error:
                    raise
                raise explained from error
            if len(positions) == 1:
                yield batch, positions[0]
            else:
                for (start, stop), position in zip(pairwise(cuts), positions):
                    yield cells.cut(batch, start, stop), position

    def _widened(self, batch: Batch) -> Batch:
        """What a narrowed node left undone. This thread has time for it, and one long call lets the other work."""
        found = type(batch)(batch)
        for name in self._narrow & found.keys():
            if type(found[name]) is np.ndarray and found[name].dtype.kind in "iu":
                found[name] = found[name].astype(np.int64, copy=False)
        return found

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
            rows, cuts, positions = self._span(step, min(step + per_span, len(self.steps)))
            for first in range(0, len(positions), per_read):
                some = cuts[first : first + per_read + 1]
                if self.node.remote:
                    ahead.reach(step + first + len(some) - 1)
                batch = self._start(rows[some[0] : some[-1]])
                if not step:  # It is measured before the training loop, which may change it, gets it.
                    batch = working.result(batch)
                    nbytes = max(cells.nbytes(batch), cells.nbytes(self._widened(batch)) // WIDE_READS)
                    row_bytes = nbytes // len(rows) + 1
                yield batch, [cut - some[0] for cut in some], positions[first : first + per_read]
            if not step:
                per_read = self._steps_in(min(READ_ROWS, READ_BYTES // row_bytes)) if self.node.mergeable else 1
                per_span = per_read * max(1, self._steps_in(READ_ROWS) // per_read)
            step += len(positions)

    def _start(self, rows: np.ndarray) -> Future[Batch] | Batch:
        return self.workers.submit(rows, self.epoch) if self.workers else self.node.read(rows, self.epoch)

    def _steps_in(self, rows: int) -> int:
        return max(1, rows // self.steps.batch_size)

    def _span(self, first: int, stop: int) -> Span:
        bounds = self.steps.bounds(first, stop)
        positions, counts = self.steps.positions(bounds, self.rank, by_lane=self.order is not None)
        rows = positions if self.order is None else self.order[positions]
        return rows, offsets_of(counts).tolist(), bounds[1:].tolist()
