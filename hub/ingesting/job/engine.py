"""Where a job's tasks run. This engine uses this machine's cores; hub.cluster has Ray's."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

import msgspec

from hub.errors import UsageError
from hub.ingesting.files.listing import Entry
from hub.ingesting.job.plan import Plan
from hub.ingesting.job.task import Advance, Done, Task, run_task
from hub.ingesting.job.workload import Workload
from hub.runtime import child, limits
from hub.runtime.allocator import keep_freed_memory
from hub.runtime.processes import Processes
from hub.runtime.threads import Future
from hub.storage.stores.store import Store
from hub.views.node import Node
from hub.views.tree import leaves
from hub.writing.handle import Handle

DRIVER_BYTES, WORKER_BYTES = 1 << 30, 512 << 20  # of memory
FEW_ROWS = 256
HELD_PER_WORKER = 3  # tasks that are started, and whose results are not yet taken
# Each library's own setting for how many threads it starts.
THREAD_VARIABLES = ("PYTHON_CPU_COUNT", "RAYON_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")

type Named = tuple[Task, str | None]  # with the name of its checkpoint
type Work[T, R] = Callable[[T, Advance], R]


class Engine:
    """One job's engine. The job stays in this process until spread() finds that workers would pay."""

    distributed = False  # Its tasks run on other machines.

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers  # as the caller gave it
        self.processes = 1

    @property
    def asked(self) -> bool:
        """Whether the caller asked for other processes."""
        return self.distributed or (self.workers or 1) > 1

    def check_target(self, store: Store) -> None:
        """Raises unless every worker can write there."""

    def check_inputs(self, entries: Sequence[Entry]) -> None:
        """Raises unless every worker can read them."""

    def check_sources(self, node: Node) -> None:
        """Raises unless every worker can read the view."""

    def spread(self, workload: Workload, stores: Iterable[Store], user_code: bool) -> int:
        """Decides on the number of processes, and returns how many tasks the job should have.

        A user's own code may hold a model or a connection, so it goes to workers only when they are asked for.
        """
        tasks = workload.tasks if workload.large else 1
        if unsent := next((store for store in stores if not store.portable), None):
            if (self.workers or 1) > 1:
                raise UsageError(
                    f"{unsent.url}: workers get no credentials that were passed as arguments. "
                    "Give them in the environment or a profile, or pass workers=1."
                )
        elif self.workers:
            tasks = max(tasks, 4 * self.workers) if user_code and self.workers > 1 else tasks
            self.processes = self.workers
        elif not user_code:
            room = (limits.memory_bytes() - DRIVER_BYTES) // WORKER_BYTES
            self.processes = max(1, min(limits.cores(), room, tasks))
        return tasks

    def keeps_here(self, node: Node, user_code: bool) -> bool:
        """Whether a job on this view stays in this process, however large it is.

        Then not even a sample is read, since that would call the functions on rows out of their order.
        """
        # Uncommitted writes are read where they are, since a commit that conflicted names store() as the way out.
        uncommitted = any(isinstance(leaf.source, Handle) and leaf.source.dirty for leaf in leaves(node))
        return not self.asked and bool(self.workers or user_code or uncommitted or len(node) < FEW_ROWS)

    def run(self, plan: Plan, tasks: Iterable[Named], advance: Advance, shared: Sequence[Task] = ()) -> list[Done]:
        """`shared` are tasks that have much in common, and so are best sent to each worker once, together."""
        numbers = {id(task): number for number, task in enumerate(shared)}
        numbered = ((numbers.get(id(task), task), name) for task, name in tasks)
        results = self.map(partial(_store, plan, shared), numbered, advance, small_results=True)
        return [msgspec.msgpack.decode(each, type=Done) for each in results]

    def map[T, R](
        self, work: Work[T, R], tasks: Iterable[T], advance: Advance, small_results: bool = False
    ) -> Iterator[R]:
        """work(task, advance) of each task, in order. `work` is sent to each worker once, with all that it holds.

        Only a few results wait behind a slow task, unless they are `small_results`. Errors come in order too.
        """
        waiting = iter(tasks)
        first = list(islice(waiting, self.processes + 1)) if self.processes > 1 else []
        count, tasks = min(self.processes, len(first)), _drained(first, waiting)
        if count < 2:
            yield from (work(task, advance) for task in tasks)
            return
        threads = dict.fromkeys(THREAD_VARIABLES, str(max(1, limits.cores() // count)))
        most_held = math.inf if small_results else HELD_PER_WORKER * count
        with Processes(count, work, threads) as pool:
            futures: deque[Future[R]] = deque()
            for task in tasks:
                futures.append(pool.submit(_in_worker, task, on_note=advance))
                yield from _finished(futures, count + 1, most_held)  # A task may hold its input, so few wait.
            while futures:
                yield futures.popleft().result()


def _drained[T](first: list[T], rest: Iterable[T]) -> Iterable[T]:
    while first:
        yield first.pop(0)
    yield from rest


def _in_worker[T, R](work: Work[T, R], task: T) -> R:
    keep_freed_memory()
    return work(task, child.note)


def _store(plan: Plan, shared: Sequence[Task], named: tuple[Task | int, str | None], advance: Advance) -> bytes:
    task, checkpoint = named
    return msgspec.msgpack.encode(run_task(plan, shared[task] if isinstance(task, int) else task, checkpoint, advance))


def _finished[R](futures: deque[Future[R]], most_running: int, most_held: float) -> Iterator[R]:
    """Takes results from the front, until there is room for another task."""
    while True:
        failed = any(future.failed() for future in futures)
        while futures and (failed or futures[0].done() or len(futures) >= most_held):
            yield futures.popleft().result()
        if len(running := [future for future in futures if not future.done()]) < most_running:
            return
        running[0].wait(0.005)
