"""Joins the tasks' work into columns of one type each, converting the runs that were stored as another."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from hub.arrays.cells import Objects
from hub.arrays.parts import StoredParts
from hub.columns.column import Column
from hub.columns.inference import NULL, Kind, join
from hub.columns.snapshot import Snapshot
from hub.ingesting.block import Block, Blocks, numbered, rows_for
from hub.ingesting.job.plan import Plan
from hub.ingesting.job.task import NULL_ROWS, Advance, Done, Run, Task
from hub.ingesting.nans import holds_nan
from hub.schema import ColumnType, Json, Text
from hub.schema.base import Form
from hub.storage.commits.log import NOTHING
from hub.storage.format.piece import Piece
from hub.storage.read.reader import Reader
from hub.storage.stores.store import Store
from hub.storage.table.table import Edit, Grow, Put, Spans, Table, apply

# Runs tasks, on this machine or a cluster, and gives their work in order.
RunTasks = Callable[[Plan, Sequence[Task]], list[Done]]

# For the plain values of a key that holds objects in other rows, since a group cannot be a column too.
BESIDE_OBJECTS = "_value"


@dataclass(frozen=True)
class Convert:
    """Reads a run back, or gives nulls for one without pieces."""

    store: Store
    holder: Column
    run: Run
    first: int
    final: ColumnType

    @property
    def size(self) -> int:
        return self.run.rows

    def blocks(self, advance: Advance) -> Blocks:
        run, name = self.run, self.holder.name
        step = rows_for(sum(piece.raw_bytes for piece in run.pieces), run.rows) if run.pieces else NULL_ROWS
        edits: list[Edit] = [
            Grow(run.rows),
            self.holder.edit(),
            Put(self.holder.id, Spans([0], [run.rows]), list(run.pieces)),
        ]
        snapshot = Snapshot(Reader(self.store), NOTHING.entry, apply(Table(), edits if run.pieces else []))
        form: Form = "text" if run.kind.family in ("text", "chat") and self.holder.codec.needs("text") else "value"
        for start in range(0, run.rows, step):
            rows = np.arange(start, min(start + step, run.rows))
            values = snapshot.read(self.holder, form, rows) if run.pieces else StoredParts.of_nulls(len(rows))
            if run.pieces and run.kind.from_text and not run.number_format and isinstance(self.final, Text):
                values = Objects([None if each is None else str(each) for each in values.to_list()])
            if run.kind.family == "nan":
                values = Objects(values.to_list() if holds_nan(self.final) else [None] * len(rows))
            number_format = "" if isinstance(self.final, Json) or not run.pieces else run.number_format
            yield Block({name: values}, 0, numbered(f"{self.store.url}: row", self.first + start), number_format)
            advance(len(rows))


def runs_by_column(work: Sequence[Done]) -> dict[str, list[Run]]:
    """In the order in which the columns first appear. Rows from before or after a column's appearance are null."""
    columns: dict[str, list[Run]] = {name: [] for done in work for name in done.runs}
    for name, runs in columns.items():
        for run in (run for done in work for run in done.runs.get(name, [Run(done.rows)]) if run.rows):
            if runs and not run.pieces and not runs[-1].pieces:
                runs[-1] = Run(runs[-1].rows + run.rows)
            else:
                runs.append(run)
    return columns


def kind_of_runs(runs: Sequence[Run]) -> Kind:
    return reduce(join, {run.kind for run in runs}, NULL)


def unify(plan: Plan, columns: Mapping[str, list[Run]], run_tasks: RunTasks) -> list[tuple[Column, list[Piece]]]:
    kinds = {name: kind_of_runs(runs) for name, runs in columns.items()}
    # A declared column has no kind to tell whether it holds anything.
    filled = {name for name, kind in kinds.items() if kind.family not in ("null", "nan", "blank")}
    filled |= {name for name in plan.declared if any(run.pieces for run in columns.get(name, ()))}
    names = dict(_final_names(kinds, filled))
    final = {name: plan.column(name, kinds[name]) for name in names}
    conversions: dict[tuple[str, int], Convert] = {}
    for name, column in final.items():
        first, holders = 0, {}
        for index, run in enumerate(columns[name]):
            if (key := (run.kind, run.number_format)) not in holders:
                holders[key] = plan.holder(name, *key)
            if holders[key].id != column.id or not run.pieces:
                conversions[name, index] = Convert(plan.store, holders[key], run, first, column.type)
            first += run.rows
    converting = Plan(plan.store, final)
    converted = dict(zip(conversions, run_tasks(converting, list(conversions.values())) if conversions else ()))

    def pieces(name: str) -> Iterator[Piece]:
        for index, run in enumerate(columns[name]):
            for each in converted[name, index].runs[name] if (name, index) in converted else [run]:
                yield from each.pieces

    return [(replace(column, name=names[name]), list(pieces(name))) for name, column in final.items()]


def _final_names(names: Collection[str], filled: Collection[str]) -> Iterator[tuple[str, str]]:
    groups = {name[:end] for name in names for end, character in enumerate(name) if character == "/"}
    for name in names:
        if name not in groups:
            yield name, name
        elif name in filled:
            free = f"{name}/{BESIDE_OBJECTS}"
            while free in names or free in groups:
                free += "_"
            yield name, free
