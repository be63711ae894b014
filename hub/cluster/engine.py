"""Runs a job's tasks on Ray. They write their own pieces, and only the records of those come back."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any, override

from hub.arguments import one_of, whole_number
from hub.cluster.connect import check_inputs, check_sources, check_target, connect
from hub.errors import HubError, StorageError
from hub.ingesting.files.listing import Entry
from hub.ingesting.job.engine import HELD_PER_WORKER, Engine, Named, Work
from hub.ingesting.job.plan import Plan
from hub.ingesting.job.task import Advance, Done, Task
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


def _in_worker(work: bytes, task: object) -> tuple[object, int]:
    """The result, and the progress that it stands for."""
    amounts: list[int] = []
    return unpacked(work)(task, amounts.append), sum(amounts)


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


def map_on_ray[T, R](
    work: Work[T, R], tasks: Iterable[T], advance: Advance, most_running: int, most_held: float
) -> Iterator[R]:
    """A task that runs twice writes new pieces each time, and those of the one result that is kept are committed."""
    ray = connect()
    shared = ray.put(packed(work))
    # Thousands of writers outrun a new S3 prefix for minutes, which is longer than one request is retried.
    remote = ray.remote(max_retries=MAX_RETRIES, retry_exceptions=[StorageError])(_in_worker)
    started: deque[object] = deque()  # in order, until their results are given out
    running: set[object] = set()
    results: dict[object, R] = {}

    def collect() -> Iterator[R]:
        with own_errors():
            ray.wait(list(running))
            for each in ray.wait(list(running), num_returns=len(running), timeout=0)[0]:
                running.remove(each)
                results[each], amount = ray.get(each)
                advance(amount)
        while started and started[0] in results:
            yield results.pop(started.popleft())

    try:
        for task in tasks:
            while len(running) >= most_running or len(started) >= most_held:
                yield from collect()
            started.append(remote.remote(shared, task))
            running.add(started[-1])
        while running:
            yield from collect()
    finally:
        for each in running:
            ray.cancel(each)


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
        return super().run(replace(plan, encoders=1), tasks, advance, shared)

    @override
    def map[T, R](
        self, work: Work[T, R], tasks: Iterable[T], advance: Advance, small_results: bool = False
    ) -> Iterator[R]:
        cores = self.workers or max(1, int(connect().cluster_resources().get("CPU", 1)))
        most_held = math.inf if small_results else HELD_PER_WORKER * cores
        return map_on_ray(work, tasks, advance, self.workers or QUEUED, most_held)


def engine_named(name: str, workers: int | None = None) -> Engine:
    one_of("engine", name, ("local", "ray"))
    workers = None if workers is None else whole_number("workers", workers)
    return RayEngine(workers) if name == "ray" else Engine(workers)
