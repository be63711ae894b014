"""The leaf of a view: columns of a dataset."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, override

import numpy as np

from hub.arrays.ragged import Flat
from hub.batches.batch import Bare, Batch
from hub.columns.column import Column
from hub.columns.snapshot import Snapshot
from hub.errors import StaleViewError
from hub.schema.base import Form
from hub.storage.read.part import NO_LIMIT
from hub.views.node import Epoch, Info, Node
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


@dataclass(eq=False)
class Stored(Node):
    source: Source
    generation: int
    outputs: Mapping[str, tuple[Column, Form]]
    alone: bool = False
    limits: Mapping[str, int] = field(default_factory=dict)
    selected: bool = False

    @classmethod
    def of(cls, source: Source, columns: Mapping[str, Column]) -> Stored:
        return cls(source, source.generation, {name: (column, "value") for name, column in columns.items()})

    def check(self) -> None:
        if self.generation != self.source.generation:
            raise StaleViewError(
                f"{self.source.url}: rows were deleted or moved after this view was made. Make the view again."
            )

    @cached_property
    def _columns(self) -> list[Column]:
        return [column for column, _ in self.outputs.values()]

    def _reading(self, rows: np.ndarray | list[int]) -> Snapshot | Buffered:
        source = self.source.reading(self._columns, rows)
        if self.generation != self.source.generation:  # Only now, since another thread may just have deleted rows.
            self.check()
        return source

    def as_of_now(self, rows: np.ndarray) -> Stored:
        """The same view, in which these rows keep the values that they have now."""
        return replace(self, source=self._reading(rows), generation=0)

    @override
    def __len__(self) -> int:
        if self.generation != self.source.generation:
            self.check()
        return self.source.rows

    @cached_property
    @override
    def columns(self) -> Mapping[str, Info]:
        return {name: Info(column.type, column.tokenizer, form) for name, (column, form) in self.outputs.items()}

    @property
    @override
    def packed(self) -> bool:
        return not self.selected and any(info.stored_pack for info in self.columns.values())

    @property
    @override
    def bare(self) -> bool:
        return self.alone

    @cached_property
    @override
    def remote(self) -> bool:
        return "://" in self.source.url

    @property
    @override
    def row_bytes(self) -> float:
        return self.source.pinned().row_bytes(self.outputs.values()) if self.remote else 0

    @property
    @override
    def place(self) -> str:
        return self.source.url

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        source = self._reading(rows)
        if self.remote and len(self.outputs) > 1:
            self.prefetch(rows, epoch)
        batch = Bare() if self.alone else {}
        for name, (column, form) in self.outputs.items():
            batch[name] = source.read(column, form, rows, self.limits.get(name, NO_LIMIT))
        return batch

    @override
    def row(self, row: int) -> Any:
        source = self._reading([row])
        if self.alone:
            [(column, form)] = self.outputs.values()
            return source.cell(column, form, row)
        return {name: source.cell(column, form, row) for name, (column, form) in self.outputs.items()}

    @override
    def select(self, names: Sequence[str], bare: bool = False) -> Node:
        return Stored(self.source, self.generation, {name: self.outputs[name] for name in names}, bare, selected=True)

    @override
    def renamed(self, names: Mapping[str, str]) -> Stored:
        return replace(self, outputs={new: self.outputs[old] for old, new in names.items()})

    @override
    def inside(self, row: int, key: tuple[Any, ...]) -> Any:
        [(column, form)] = self.outputs.values()
        return self._reading([row]).inside(column, row, key) if form == "value" else None

    @override
    def open_cell(self, row: int) -> Any:
        [(column, _)] = self.outputs.values()
        return self._reading([row]).open_cell(column, row)

    @override
    def recast(self, name: str, form: Form) -> Node | None:
        column, _ = self.outputs[name]
        if form == "lengths" and not column.codec.step:
            return None
        if form not in ("lengths", "parts", "nulls", "unwritten") and column.codec.needs(form) is None:
            return None
        return replace(self, outputs={**self.outputs, name: (column, form)})

    @override
    def clipped(self, name: str, limit: int) -> Node:
        return replace(self, limits={name: limit}) if self.outputs[name][0].codec.cell_part else self

    @override
    def untransformed(self, name: str) -> Node | None:
        return self.select([name], True) if name in self.outputs else None

    @override
    def may_hold(self, flag: Form) -> bool:
        return any(self.source.may_hold(column, flag) for column, _ in self.outputs.values())

    @override
    def pinned(self) -> Node:
        self.check()
        snapshot = self.source.pinned()
        return self if snapshot is self.source else replace(self, source=snapshot, generation=snapshot.generation)

    @override
    def prefetch(self, rows: np.ndarray, epoch: Epoch) -> None:
        self.source.prefetch(self.outputs.values(), rows)

    @override
    def identity(self) -> Any:
        entry = self.source.pinned().entry
        return entry.cells or entry.content

    @override
    def origin(self, rows: np.ndarray) -> np.ndarray:
        self.check()
        return rows

    @override
    def target(self) -> Any:
        self.check()
        return self if hasattr(self.source, "hold") else super().target()

    adjacent = True

    @override
    def stored_offsets(self) -> np.ndarray | None:
        [(column, _)] = self.outputs.values()
        return self.source.pinned().offsets(column)

    @override
    def stretches(self, first: np.ndarray, last: np.ndarray, skip: np.ndarray, count: np.ndarray) -> Flat:
        [(column, form)] = self.outputs.values()
        return self.source.pinned().stretches(column, "values" if form == "value" else form, first, last, skip, count)
