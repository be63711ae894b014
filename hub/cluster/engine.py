"""Runs a job's tasks on Ray. They write their own pieces, and only the records of those come back."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any, override

import msgspec
import numpy as np

from hub.cluster.connect import check_inputs, check_sources, check_target, connect
from hub.errors import HubError, StorageError, UsageError, brief
from hub.ingesting.files.listing import Entry
from hub.ingesting.job.engine import Engine
from hub.ingesting.job.plan import Plan
from hub.ingesting.job.task import Advance, Done, Task, run_task
from hub.storage.stores.store import Store
from hub.views.node import FIRST_EPOCH, Node

# Enough tasks to keep a cluster busy, but large enough to fill whole pieces, which keeps the table small.
LEAST_TASK_BYTES, MOST_TASK_BYTES = 32 << 20, 1 << 30
QUEUED = 10_000
MAX_RETRIES = 8


def task_bytes(total: int) -> int:
    """Tasks grow in size and in number alike: 16 of 64 MiB for 1 GiB, and 256 of 1 GiB for 256 GiB.

    The cluster has no say, so a call that is run again on another one finds its finished work.
    """
    return min(MOST_TASK_BYTES, max(LEAST_TASK_BYTES, int(math.sqrt(total * (1 << 22)))))


def row_bytes(node: Node) -> int:
    some = np.unique(np.linspace(0, len(node) - 1, min(16, len(node)), dtype=np.int64))
    return 1 + node.read(some, FIRST_EPOCH).nbytes // max(1, len(some))


def packed(value: object) -> bytes:
    from ray import cloudpickle

    return cloudpickle.dumps(value)


@lru_cache(2)
def unpacked(data: bytes) -> Any:
    """Once in each worker, since loading a tokenizer and building its engine costs more than a small task."""
    from ray import cloudpickle

    return cloudpickle.loads(data)


def _work(plan: bytes, task: Task, checkpoint: str | None) -> bytes:
    return msgspec.msgpack.encode(run_task(unpacked(plan), task, checkpoint))


@contextmanager
def own_errors() -> Iterator[None]:
    """An error in a worker is raised as the local engine would raise it."""
    from ray.exceptions import RayError

    try:
        yield
    except RayError as error:
        cause: Any = error
        while cause is not None and not (isinstance(cause, HubError) and not isinstance(cause, RayError)):
            cause = getattr(cause, "cause", None) or cause.__cause__
        if cause is not None:
            raise cause from None
        if getattr(error, "cause", None) is not None:
            raise
        raise StorageError(f"Ray failed ({type(error).__name__}), and nothing was committed. Run it again.") from error


def run_on_ray(plan: Plan, tasks: Sequence[Task], names: Sequence[str | None], advance: Advance) -> list[Done]:
    """A task that runs twice writes new pieces each time, and those of the one result that is kept are committed."""
    ray = connect()
    shared = ray.put(packed(replace(plan, workers=1)))
    # Thousands of writers outrun a new S3 prefix for minutes, which is longer than one request is retried.
    work = ray.remote(max_retries=MAX_RETRIES, retry_exceptions=[StorageError])(_work)
    running: dict[object, int] = {}
    results: dict[int, Done] = {}

    def collect() -> None:
        ray.wait(list(running))
        for result in ray.wait(list(running), num_returns=len(running), timeout=0)[0]:
            index = running.pop(result)
            results[index] = msgspec.msgpack.decode(ray.get(result), type=Done)
            advance(tasks[index].size or 0)

    try:
        with own_errors():
            for index, (task, name) in enumerate(zip(tasks, names)):
                if len(running) >= (plan.workers or QUEUED):
                    collect()
                running[work.remote(shared, task, name)] = index
            while running:
                collect()
    finally:
        for result in running:
            ray.cancel(result)
    return [results[index] for index in range(len(tasks))]


class RayEngine(Engine):
    distributed = True

    @override
    def check_target(self, store: Store) -> None:
        check_target(store)

    @override
    def task_bytes(self, entries: Sequence[Entry]) -> int:
        check_inputs(entries)
        return task_bytes(sum(entry.size for entry in entries))

    @override
    def view_bounds(self, node: Node) -> list[int]:
        check_sources(node)
        total = len(node) * row_bytes(node)
        count = max(1, min(len(node), -(-total // task_bytes(total))))
        return [len(node) * index // count for index in range(count + 1)]

    @override
    def run(self, plan: Plan, tasks: Sequence[Task], names: Sequence[str | None], advance: Advance) -> list[Done]:
        return run_on_ray(plan, tasks, names, advance)


def engine_named(name: str) -> Engine:
    if name not in ("local", "ray"):
        raise UsageError(f"engine is {brief(name)}. Use 'local' or 'ray'.")
    return RayEngine() if name == "ray" else Engine()
