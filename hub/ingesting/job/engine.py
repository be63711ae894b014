"""Where a job's tasks run. This engine is the local one; hub.cluster has Ray's."""

from collections.abc import Sequence

from hub.ingesting.files.listing import Entry
from hub.ingesting.job.plan import Plan
from hub.ingesting.job.task import Advance, Done, Task, run_task
from hub.storage.stores.store import Store
from hub.views.node import Node

LOCAL_TASK_BYTES = 1 << 30
REMOTE_TASK_BYTES = 64 << 20  # A resumed job reads its unfinished task again, which here is a download.


class Engine:
    distributed = False  # Its tasks are pickled, and run in other processes.

    def check_target(self, store: Store) -> None:
        """Raises unless every worker can write there."""

    def task_bytes(self, entries: Sequence[Entry]) -> int:
        """How much of these files one task reads."""
        return REMOTE_TASK_BYTES if any(entry.bucket for entry in entries) else LOCAL_TASK_BYTES

    def view_bounds(self, node: Node) -> list[int]:
        """The rows at which a view's tasks begin and end."""
        return [0, len(node)]

    def run(self, plan: Plan, tasks: Sequence[Task], names: Sequence[str | None], advance: Advance) -> list[Done]:
        """`names` are those of the tasks' checkpoints."""
        return [run_task(plan, task, name, advance) for task, name in zip(tasks, names)]
