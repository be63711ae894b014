"""Runs a job's tasks on Ray. They write their own pieces, and only the records of those come back."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any, override

import msgspec

from hub.arguments import whole_number
from hub.cluster.connect import check_inputs, check_sources, check_target, connect
from hub.errors import HubError, StorageError, UsageError, brief
from hub.ingesting.files.listing import Entry
from hub.ingesting.job.engine import Engine, Named
from hub.ingesting.job.plan import Plan
from hub.ingesting.job.task import Advance, Done, Task, run_task
from hub.ingesting.job.workload import Workload
from hub.storage.stores.store import Store
from hub.views.node import Node

QUEUED = 10_000
MAX_RETRIES = 8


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


def run_on_ray(plan: Plan, tasks: Iterable[Named], advance: Advance, most_running: int) -> list[Done]:
    """A task that runs twice writes new pieces each time, and those of the one result that is kept are committed."""
    ray = connect()
    shared = ray.put(packed(replace(plan, encoders=1)))
    # Thousands of writers outrun a new S3 prefix for minutes, which is longer than one request is retried.
    work = ray.remote(max_retries=MAX_RETRIES, retry_exceptions=[StorageError])(_work)
    running: dict[object, tuple[int, int]] = {}  # each task's number and size
    results: dict[int, Done] = {}

    def collect() -> None:
        ray.wait(list(running))
        for result in ray.wait(list(running), num_returns=len(running), timeout=0)[0]:
            index, size = running.pop(result)
            results[index] = msgspec.msgpack.decode(ray.get(result), type=Done)
            advance(size)

    try:
        with own_errors():
            for index, (task, name) in enumerate(tasks):
                if len(running) >= most_running:
                    collect()
                running[work.remote(shared, task, name)] = index, task.size or 0
            while running:
                collect()
    finally:
        for result in running:
            ray.cancel(result)
    return [results[index] for index in range(len(results))]


class RayEngine(Engine):
    distributed = True

    @override
    def check_target(self, store: Store) -> None:
        check_target(store)

    @override
    def check_inputs(self, entries: Sequence[Entry]) -> None:
        check_inputs(entries)

    @override
    def check_sources(self, node: Node) -> None:
        check_sources(node)

    @override
    def spread(self, workload: Workload, stores: Iterable[Store], user_code: bool) -> int:
        return workload.tasks

    @override
    def run(self, plan: Plan, tasks: Iterable[Named], advance: Advance, shared: Sequence[Task] = ()) -> list[Done]:
        return run_on_ray(plan, tasks, advance, self.workers or QUEUED)


def engine_named(name: str, workers: int | None = None) -> Engine:
    if name not in ("local", "ray"):
        raise UsageError(f"engine is {brief(name)}. Use 'local' or 'ray'.")
    workers = None if workers is None else whole_number("workers", workers)
    return RayEngine(workers) if name == "ray" else Engine(workers)
