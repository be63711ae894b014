"""Processes that read batches, for transforms too heavy for one thread."""

from functools import cache
from operator import attrgetter

import numpy as np

from hub.batches.batch import Columns
from hub.batches.field import Schema
from hub.runtime.allocator import keep_freed_memory
from hub.runtime.processes import Processes
from hub.runtime.threads import Future
from hub.training.seeding import Seeder
from hub.views.node import Epoch, Node


class Workers:
    def __init__(self, node: Node, count: int) -> None:
        self.count = count
        self._pool = Processes(count, node)

    def submit(self, rows: np.ndarray, epoch: Epoch, key: tuple[int, ...]) -> Future[Columns]:
        """Reads the rows with the global generators seeded from `key`, so it does not matter which worker does."""
        return self._pool.submit(_read, rows, epoch, key)

    def schema(self) -> Future[Schema]:
        """The view's schema, which takes a call of its functions. Those run only in the workers."""
        return self._pool.submit(attrgetter("schema"))

    def close(self) -> None:
        self._pool.close()


_seeder = cache(Seeder)


def _read(node: Node, rows: np.ndarray, epoch: Epoch, key: tuple[int, ...]) -> Columns:
    keep_freed_memory()
    _seeder().seed(key)
    return node.read(rows, epoch).columns
