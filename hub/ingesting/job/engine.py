"""Where a job's tasks run. This engine uses this machine's cores; hub.cluster has Ray's."""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import islice

import msgspec

from hub.errors import UsageError
from hub.ingesting.files.listing import Entry
from hub.ingesting.job.plan import Plan
from hub.ingesting.job.task import Advance, Done, Task, run_task
from hub.ingesting.job.workload import Workload
from hub.runtime import child, limits
from hub.runtime.processes import Processes
from hub.runtime.threads import Future
from hub.storage.stores.store import Store
from hub.views.node import Node
from hub.views.tree import keep_freed_memory

DRIVER_BYTES, WORKER_BYTES = 1 << 30, 512 << 20  # of memory
# Each library's own setting for how many threads it starts.
THREAD_VARIABLES = ("PYTHON_CPU_COUNT", "RAYON_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")

type Named = tuple[Task, str | None]  # with the name of its checkpoint


class Engine:
    """One job's engine. The job stays in this process until spread() finds that workers would pay."""

    distributed = False  # Its tasks run on other machines.

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers  # as the caller gave it
        self.processes = 1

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

    def run(self, plan: Plan, tasks: Iterable[Named], advance: Advance, shared: Sequence[Task] = ()) -> list[Done]:
        """`shared` are tasks that have much in common, and so are best sent to each worker once, together."""
        waiting = iter(tasks)
        first = list(islice(waiting, self.processes + 1))
        if min(self.processes, len(first)) < 2:
            return [run_task(plan, *each, advance) for part in (first, waiting) for each in part]
        count = min(self.processes, len(first))
        threads = dict.fromkeys(THREAD_VARIABLES, str(max(1, limits.cores() // count)))
        numbers = {id(task): number for number, task in enumerate(shared)}
        with Processes(count, (plan, shared), threads) as pool:
            results = _InOrder()
            for task, name in _drained(first, waiting):
                results.add(pool.submit(_work, numbers.get(id(task), task), name, on_note=advance))
                results.wait(most_running=count + 1)  # A task may hold its input, so few wait.
            return results.all()


def _drained(first: list[Named], rest: Iterable[Named]) -> Iterable[Named]:
    while first:
        yield first.pop(0)
    yield from rest


def _work(state: tuple[Plan, Sequence[Task]], task: Task | int, checkpoint: str | None) -> bytes:
    keep_freed_memory()
    plan, shared = state
    done = run_task(plan, shared[task] if isinstance(task, int) else task, checkpoint, child.note)
    return msgspec.msgpack.encode(done)


class _InOrder:
    """Tasks' results, and their errors too, in the order of the input, whichever worker is quickest."""

    def __init__(self) -> None:
        self._futures: deque[Future[bytes]] = deque()
        self._done: list[Done] = []

    def add(self, future: Future[bytes]) -> None:
        self._futures.append(future)

    def wait(self, most_running: int) -> None:
        while True:
            failed = any(future.failed() for future in self._futures)
            while self._futures and (failed or self._futures[0].done()):
                self._collect()
            if len(running := [future for future in self._futures if not future.done()]) < most_running:
                return
            running[0].wait(0.005)

    def all(self) -> list[Done]:
        while self._futures:
            self._collect()
        return self._done

    def _collect(self) -> None:
        self._done.append(msgspec.msgpack.decode(self._futures.popleft().result(), type=Done))
