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

from hub import cells, threads
from hub.errors import HubError
from hub.loading import workers as working
from hub.loading.order import Shuffle, Steps
from hub.ragged import offsets_of
from hub.views.batch import Batch
from hub.views.node import READ_BYTES, READ_ROWS, Epoch, Node

# A remote store is asked for this much at a time, which lets it join neighbouring chunks into few requests.
SPAN_BYTES = 32 << 20
SPAN_ROWS = 1 << 14
AHEAD = 3

# A rank's rows in some steps, where each step's rows begin among them, and the position after each step.
Span = tuple[np.ndarray, list[int], list[int]]


class Feeder:
    """Gives each step's batch, with the position after it, from `steps.start` to the end of the epoch."""

    def __init__(
        self, node: Node, steps: Steps, order: Shuffle | None, rank: int, epoch: int, workers: working.Workers | None
    ) -> None:
        self.node, self.steps, self.order, self.rank, self.epoch = node, steps, order, rank, Epoch(epoch)
        self.workers = workers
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
        if not len(self.steps):
            return
        # The first step is read alone: it comes soonest that way, and shows how large rows are.
        rows, cuts, positions = self._span(0, 1)
        first = working.result(self._start(rows))
        row_bytes = cells.nbytes(first) // len(rows) + 1
        yield first, cuts, positions
        per_read = self._steps_in(min(READ_ROWS, READ_BYTES // row_bytes)) if self.node.mergeable else 1
        per_span = per_read * max(1, self._steps_in(min(SPAN_ROWS, SPAN_BYTES // row_bytes)) // per_read)
        spans = (
            self._span(step, min(step + per_span, len(self.steps))) for step in range(1, len(self.steps), per_span)
        )
        for rows, cuts, positions in self._prefetched(spans):
            for step in range(0, len(positions), per_read):
                some = cuts[step : step + per_read + 1]
                chosen = rows[some[0] : some[-1]]
                batch = self._start(chosen)
                yield batch, [cut - some[0] for cut in some], positions[step : step + per_read]

    def _start(self, rows: np.ndarray) -> Future[Batch] | Batch:
        return self.workers.submit(rows, self.epoch) if self.workers else self.node.read(rows, self.epoch)

    def _steps_in(self, rows: int) -> int:
        return max(1, rows // self.steps.batch_size)

    def _span(self, first: int, stop: int) -> Span:
        bounds = self.steps.bounds(first, stop)
        positions, counts = self.steps.positions(bounds, self.rank, by_lane=self.order is not None)
        return (
            positions if self.order is None else self.order[positions],
            offsets_of(counts).tolist(),
            bounds[1:].tolist(),
        )

    def _prefetched(self, spans: Iterator[Span]) -> Iterator[Span]:
        """While one span is read, the next is being fetched."""
        if not self.node.remote:
            yield from spans
            return
        ready = None
        for span in spans:
            fetching = threads.stages.submit(self.node.prefetch, span[0], self.epoch)
            if ready:
                yield ready
            with suppress(HubError):  # The read that needs it will say which rows.
                fetching.result()
            ready = span
        if ready:
            yield ready
