"""Columns picked or renamed after they are read, over a child that cannot do that itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import override

import numpy as np

from hub.batches.batch import Bare, Batch
from hub.columns.column import no_column
from hub.schema.base import Form
from hub.views.node import Epoch, Info, Node, RowWise


@dataclass(eq=False)
class Select(RowWise):
    """Picks columns after they are read, from a child that cannot leave the others out."""

    names: tuple[str, ...]
    alone: bool

    @cached_property
    @override
    def columns(self) -> Mapping[str, Info]:
        return {name: self.child.info(name) for name in self.names}

    known = True
    packed = False

    @property
    @override
    def bare(self) -> bool:
        return self.alone

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        batch = self.child.read(rows, epoch)
        for name in self.names:
            if name not in batch and len(rows):
                raise no_column(f"this view of {self.place}", name, batch)
        return (Bare if self.alone else dict)({name: batch.get(name, []) for name in self.names})

    @override
    def select(self, names: Sequence[str], bare: bool = False) -> Node:
        return self.child.select(names, bare)

    @override
    def recast(self, name: str, form: Form) -> Node | None:
        child = self.child.recast(name, form)
        return None if child is None else replace(self, child=child)


@dataclass(eq=False)
class Rename(RowWise):
    names: Mapping[str, str]

    @cached_property
    @override
    def columns(self) -> Mapping[str, Info]:
        return {new: self.child.columns[old] for old, new in self.names.items()}

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        batch = self.child.read(rows, epoch)
        return type(batch)({new: batch[old] for old, new in self.names.items()})

    @override
    def select(self, names: Sequence[str], bare: bool = False) -> Node:
        kept = {self._old(name): name for name in names}
        return Rename(self.child.select(list(kept), bare), kept)

    @override
    def recast(self, name: str, form: Form) -> Node | None:
        child = self.child.recast(self._old(name), form)
        return None if child is None else replace(self, child=child)

    @override
    def untransformed(self, name: str) -> Node | None:
        before = self.child.untransformed(self._old(name)) if name in self.columns else None
        return None if before is None else before.renamed({self._old(name): name})

    def _old(self, name: str) -> str:
        self.info(name)
        return next(old for old, new in self.names.items() if new == name)
