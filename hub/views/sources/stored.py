"""The leaf of a view: columns of a dataset."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, override

import numpy as np

from hub.arrays.cells import Cells, Fixed
from hub.batches.batch import Batch
from hub.batches.field import Field, Layout, Schema
from hub.batches.present import guarded
from hub.columns.column import Column, no_column
from hub.columns.snapshot import Snapshot
from hub.errors import StaleViewError
from hub.schema.base import Form
from hub.storage.commits.documents import ROWS
from hub.storage.read.part import NO_LIMIT
from hub.views.node import Epoch, Node, Pick, Picks
from hub.views.projection import picked
from hub.writing.buffer import Buffered


class Source(Protocol):
    """A live handle, or a snapshot of one version."""

    url: str
    rows: int
    generation: int  # changes when rows change their numbers

    def reading(self, columns: Iterable[Column], rows: np.ndarray | list[int]) -> Snapshot | Buffered: ...
    def prefetch(self, columns: Iterable[tuple[Column, Form]], rows: np.ndarray) -> None: ...
    def may_hold(self, column: Column, flag: Form) -> bool: ...
    def pinned(self) -> Any: ...


@dataclass(frozen=True, slots=True)
class Output:
    """A stored column, and how it is read."""

    column: Column
    form: Form = "value"
    limit: int = NO_LIMIT
    converted: Pick | None = None  # for a form that is not stored, and is worked out from `form`


@dataclass(eq=False)
class Stored(Node):
    source: Source
    generation: int
    outputs: Mapping[str, Output]
    layout: Layout = "dict"
    unwritten_as_null: bool = False

    @classmethod
    def of(cls, source: Source, columns: Mapping[str, Column]) -> Stored:
        packed = any(column.tokenizer and Field.of(column).packed for column in columns.values())
        outputs = {name: Output(column) for name, column in columns.items()}
        return cls(source, source.generation, outputs, "packed" if packed else "dict")

    @override
    def __len__(self) -> int:
        self.check()
        return self.source.rows

    def check(self) -> None:
        if self.generation != self.source.generation:
            raise StaleViewError(
                f"{self.source.url}: rows were deleted or moved after this view was made. Make the view again."
            )

    @cached_property
    def as_text(self) -> list[Node]:
        """Its text(), once that has been asked for."""
        return []

    @cached_property
    def _columns(self) -> list[Column]:
        return [output.column for output in self.outputs.values()]

    def reading(self, rows: np.ndarray | list[int]) -> Snapshot | Buffered:
        source = self.source.reading(self._columns, rows)
        self.check()  # Only now, since another thread may just have deleted rows.
        return source

    def as_of_now(self, rows: np.ndarray) -> Stored:
        """The same view, in which these rows keep the values that they have now."""
        return replace(self, source=self.reading(rows), generation=0)

    def pinned(self) -> Stored:
        snapshot = self.source.pinned()
        return self if snapshot is self.source else replace(self, source=snapshot, generation=snapshot.generation)

    @cached_property
    @override
    def known_schema(self) -> Schema:
        # A role that goes by a column's name goes by its stored name too.
        fields = Schema({column.name: Field.of(column) for column in self._columns})
        forms = {name: each.converted.form if each.converted else each.form for name, each in self.outputs.items()}
        return Schema(
            {name: fields[each.column.name].in_form(forms[name]) for name, each in self.outputs.items()}, self.layout
        )

    @cached_property
    def remote(self) -> bool:
        return "://" in self.source.url

    @property
    def forms(self) -> list[tuple[Column, Form]]:
        return [(output.column, output.form) for output in self.outputs.values()]

    @cached_property
    @override
    def place(self) -> str:
        return self.source.url

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        source = self.reading(rows)
        if self.remote and len(self.outputs) > 1:
            self.source.prefetch(self.forms, rows)
        columns = {name: source.read(each.column, each.form, rows, each.limit) for name, each in self.outputs.items()}
        if not self._plain:
            columns = {name: self._finish(source, each, columns[name], rows) for name, each in self.outputs.items()}
        return Batch(columns, self.known_schema)

    @cached_property
    def _plain(self) -> bool:
        return not self.unwritten_as_null and not any(output.converted for output in self.outputs.values())

    def _finish(self, source: Snapshot | Buffered, output: Output, cells: Cells, rows: np.ndarray) -> Cells:
        column, form = output.column, output.form
        if self.unwritten_as_null and form not in ("parts", "lengths") and source.may_hold(column, "unwritten"):
            unwritten = source.read(column, "unwritten", rows)
            assert isinstance(unwritten, Fixed)
            if form == "nulls" and isinstance(cells, Fixed):
                cells = Fixed(cells.values | unwritten.values)
            elif form != "unwritten" and unwritten.values.any():
                cells = cells.with_nulls(unwritten.values)
        return picked(self.place, rows, output.converted, cells, Field.of(column)) if output.converted else cells

    @cached_property
    def _guards(self) -> dict[str, Field]:
        return {name: field for name, field in self.known_schema.items() if field.ids or field.classes}

    @cached_property
    def _lone(self) -> tuple[Column, Form, Field | None] | None:
        """For one column that is read as stored: it, its form, and its field if its values are guarded."""
        if self.layout != "bare" or not self._plain:
            return None
        [(name, output)] = self.outputs.items()
        return output.column, output.form, self._guards.get(name)

    @override
    def row(self, row: int) -> Any:
        source = self.source.reading(self._columns, [row])
        if self.generation != self.source.generation:
            self.check()
        if lone := self._lone:
            value = source.cell(lone[0], lone[1], row)
            return value if lone[2] is None else guarded(value, lone[2])
        if not self._plain:
            return super().row(row)
        values = {name: source.cell(output.column, output.form, row) for name, output in self.outputs.items()}
        for name, field in self._guards.items():
            values[name] = guarded(values[name], field)
        return values

    @override
    def project(self, picks: Picks, layout: Layout) -> Node:
        outputs = {new: self._output(pick) for new, pick in picks.items()}
        return Stored(self.source, self.generation, outputs, layout, self.unwritten_as_null)

    def _output(self, pick: Pick) -> Output:
        if (output := self.outputs.get(pick.name)) is None:
            raise no_column(self.place, pick.name, self.outputs)
        codec, form = output.column.codec, pick.form
        if form is None:
            return (
                replace(output, limit=pick.limit)
                if pick.limit and output.form == "value" and codec.cell_part
                else output
            )
        if form == "assigned" and not codec.needs(form) and codec.needs("text"):
            form = "text"
        if form in ("parts", "nulls", "unwritten") or (codec.step if form == "lengths" else codec.needs(form)):
            return Output(output.column, form)
        return Output(output.column, converted=pick)

    @override
    def fingerprint(self, v1: bool) -> object:
        entry = self.source.pinned().entry
        if v1:
            return entry.cells or entry.content
        return {id: entry.stamp(id) for id in sorted(column.id for column in self._columns) or [ROWS]}
