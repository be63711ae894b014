"""Reads the classes of the train split, so that the other splits give them the same numbers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from hub.errors import InputError
from hub.ingesting.block import gathered
from hub.ingesting.division import file_tasks, total_bytes
from hub.ingesting.file_tasks import ReadSettings
from hub.ingesting.files.listing import Entry
from hub.ingesting.job.engine import Engine
from hub.ingesting.job.plan import Plan
from hub.ingesting.job.task import Advance, Task
from hub.ingesting.job.workload import Workload
from hub.runtime.progress import progress

Classes = dict[str, set[str]]


def train_classes(plan: Plan, entries: Sequence[Entry], settings: ReadSettings, engine: Engine) -> Classes:
    """The values that each of the plan's class columns has in these files."""
    settings = replace(settings, wanted=plan.classes, media=())
    plan = Plan(plan.store, classes=plan.classes, wanted=plan.classes, on_error=plan.on_error)
    stores = {entry.bucket for entry in entries if entry.bucket}
    count = engine.spread(Workload.of(total_bytes(entries), ()), stores, False)
    tasks = file_tasks(entries, settings, count)
    with progress("classes of train", sum(entry.size for entry in entries), "B") as advance:
        try:
            found = list(engine.map(partial(_classes, plan), tasks, advance))
        except InputError as error:
            raise InputError(
                f"{error} The train split was read to number the classes as it does; ClassLabel(names) avoids that."
            ) from error
    return {name: set().union(*(each[name] for each in found)) for name in plan.classes}


def _classes(plan: Plan, task: Task, advance: Advance) -> Classes:
    found: Classes = {name: set() for name in plan.classes}
    for block in gathered(task.blocks(advance), plan.on_error):
        for name, values in plan.columns_of(block) if len(block) else ():
            if name in found:
                found[name].update(filter(None, values.to_list()))
    return found
