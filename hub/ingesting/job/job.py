"""A job from start to end: checks the target, runs the tasks on an engine, and commits once."""

import os
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, starmap

from hub import locations
from hub.columns.column import Column, no_column
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import InputError, StorageError, UsageError, brief
from hub.ingesting.block import Skipped
from hub.ingesting.flatten import is_wanted
from hub.ingesting.job import checkpoints
from hub.ingesting.job.engine import Engine, Named
from hub.ingesting.job.plan import Plan
from hub.ingesting.job.task import Done, Run, Task, run_task
from hub.ingesting.job.unify import kind_of_runs, runs_by_column, unify
from hub.ingesting.readers.csv.strays import refuse_strays
from hub.runtime import threads
from hub.runtime.progress import progress
from hub.schema import ClassLabel, ColumnType
from hub.schema.columns import check_names
from hub.storage.branches.registry import MAIN_NAME
from hub.storage.format.layout import work_key
from hub.storage.format.piece import Piece, piece_objects
from hub.storage.stores.store import Store
from hub.storage.table.table import DropAttr, Edit, SetAttr
from hub.writing import opening
from hub.writing.handle import Handle
from hub.writing.pipeline import table_edits

SKIPPED = "skipped"
SMALL_CONVERSION_CELLS = 1 << 22


class Job:
    def __init__(
        self,
        label: str,
        tag: locations.Tag,
        mode: str,
        engine: Engine,
        options: locations.Options,
        branch: str = MAIN_NAME,
    ) -> None:
        if mode not in ("x", "w", "a"):
            raise UsageError(f"mode is {brief(mode)}. Use 'x' to create, 'w' to replace or 'a' to append.")
        self.label = label
        self.mode = mode
        self.source = "The input"  # as messages name it
        self.recorded_source = ""  # as the commit does
        self.handle = opening.open_target(tag, mode, options, branch=branch)
        self.store = self.handle.store
        self.appends = mode == "a" and self.handle.snapshot.entry.version > 0
        self.engine = engine
        self.kept: list[Edit] = []  # attrs for the new contents
        self._checkpoints: list[str] = []
        engine.check_target(self.store)

    def existing(self, types: Mapping[str, ColumnType], tokenizer: ColumnTokenizer | None) -> dict[str, Column]:
        """The columns of the dataset that is appended to. Types or a tokenizer that differ from them are refused."""
        stored = {name: column.type for name, column in self.handle.columns.items()}
        bare = [
            name for name, type in types.items() if type == ClassLabel() and isinstance(stored.get(name), ClassLabel)
        ]
        opening.check_stored(self.handle, stored | {name: types[name] for name in types if name not in bare}, tokenizer)
        return self.handle.columns

    def run(self, plan: Plan, tasks: Sequence[Task], unit: str, shared: bool = False) -> list[Done]:
        """`shared` tasks have much in common, such as a view."""
        with progress(self.label, sum(task.size or 0 for task in tasks) or None, unit) as advance:
            return self.engine.run(plan, ((task, None) for task in tasks), advance, tasks if shared else ())

    def run_resumable(self, plan: Plan, tasks: Iterable[tuple[Task, object]], nbytes: int) -> list[Done]:
        """A task that has an identity can be resumed, as long as nothing else is committed meanwhile."""
        planned = plan.identity()
        job = checkpoints.name_for(planned, self.handle.snapshot.entry.content, *self.handle.reader.forks)

        def named(task: Task, identity: object) -> Named:
            if planned is None or identity is None:
                return task, None
            self._checkpoints.append(name := checkpoints.name_for(job, identity))
            return task, name

        with progress(self.label, nbytes or None, "B") as advance:
            return self.engine.run(plan, starmap(named, tasks), advance)

    def finish(self, plan: Plan, work: Sequence[Done], required: Collection[str] = ()) -> Handle:
        """Commits. `required` names must have been in the input."""
        rows, skipped = sum(done.rows for done in work), Skipped()
        for done in work:
            skipped.add(done.skipped.first, done.skipped.count)
        if not rows and skipped.count:
            raise InputError(f"No row could be read. {skipped.first[0].place}: {skipped.first[0].problem}")
        refuse_strays(done.tallies for done in work)
        seen = runs_by_column(work)
        for name in required if rows else ():
            if name not in seen and not any(is_wanted(each, [name]) for each in seen):
                raise no_column(self.source, name, seen)
        unused = {
            name for name in plan.optional if name not in plan.declared and not kind_of_runs(seen.get(name, ())).high
        }
        runs = {name: each for name, each in seen.items() if name not in unused}
        runs |= {name: [Run(rows)] * bool(rows) for name in plan.declared if name not in runs}
        if not rows:
            runs |= {name: [] for name in plan.classes}
        if not runs:
            raise InputError(f"{self.source} has no rows or no columns. To make an empty dataset, pass schema=.")
        if plan.wanted is not None:
            runs = {name: runs[name] for name in _in_order(runs, plan.wanted)}
        columns = unify(plan, runs, self._convert)
        columns = [(column.with_role(plan.roles.get(column.name)), pieces) for column, pieces in columns]
        self._commit(columns, rows, self.kept + self._attrs(skipped))
        used = {piece.name for _, pieces in columns for piece in pieces}
        spare = [piece for each in seen.values() for run in each for piece in run.pieces if piece.name not in used]
        _tidy(self.store, self._checkpoints, spare)
        if skipped.count:
            warnings.warn(
                f"{self.store.url}: skipped {skipped.count:,} of the input's rows or files, listed in "
                f"attrs[{SKIPPED!r}]. The first is {skipped.first[0].place}: {skipped.first[0].problem}",
                skip_file_prefixes=(os.path.dirname(locations.__file__) + os.sep,),
            )
        return self.handle

    def _convert(self, plan: Plan, tasks: Sequence[Task]) -> list[Done]:
        if self.engine.distributed or sum(task.size or 0 for task in tasks) > SMALL_CONVERSION_CELLS:
            return self.run(plan, tasks, " rows")
        # Mostly one small task for each column, which would wait for the store one after another.
        return threads.compute.map(lambda task: run_task(plan, task), tasks)

    def _attrs(self, skipped: Skipped) -> list[Edit]:
        if skipped.count:
            first = [{"place": skip.place, "problem": skip.problem} for skip in skipped.first]
            return [SetAttr(SKIPPED, {"count": skipped.count, "first": first})]
        stale = self.appends and self.label == "ingest" and SKIPPED in self.handle.snapshot.table.attrs
        return [DropAttr(SKIPPED)] * stale

    def _commit(self, columns: list[tuple[Column, list[Piece]]], rows: int, attrs: list[Edit]) -> None:
        handle = self.handle
        check_names([column.name for column, _ in columns])
        with handle.lock:
            try:
                if not self.appends:
                    opening.create(handle, [column for column, _ in columns], 0, self.mode != "a")
                handle.edit(*table_edits(columns, rows, handle.rows), *attrs)
                handle.commit(self.label, source=self.recorded_source)
            except BaseException:
                handle.discard()  # or the handle would commit it when dropped
                raise


def _in_order(names: Collection[str], wanted: Sequence[str]) -> list[str]:
    """As they were asked for, by name or by group. Any others come last."""
    asked = ([each] if each in names else [name for name in names if is_wanted(name, [each])] for each in wanted)
    return list(dict.fromkeys(chain(*asked, names)))


def _tidy(store: Store, names: Sequence[str], spare: Sequence[Piece]) -> None:
    """After the commit, a failure only leaves work for vacuum(). Checkpoints name pieces, so go first."""
    with suppress(StorageError):
        if keys := [*map(work_key, names), *(key for piece in spare for key in piece_objects(piece))]:
            store.delete(keys)
