"""A view whose rows are batches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, override

import numpy as np

from hub import cells
from hub.arrays.ragged import expand, offsets_of
from hub.batches.batch import BARE_NAME, Batch, from_rows
from hub.batches.collate import Padding
from hub.schema.base import Form
from hub.views.node import Epoch, Info, Node


@dataclass(eq=False)
class Batched(Node):
    child: Node
    size: int
    rows: int  # of the child, without those that drop_last leaves out

    @override
    def __len__(self) -> int:
        return -(-self.rows // self.size)

    @cached_property
    @override
    def columns(self) -> Mapping[str, Info]:
        return {name: replace(info, changed=True, padded=0) for name, info in self.child.columns.items()}

    @property
    @override
    def bare(self) -> bool:
        return self.child.bare

    @cached_property
    def _padding(self) -> Padding:
        return Padding(self.child)

    @property
    @override
    def row_bytes(self) -> float:
        return self.size * self.child.row_bytes

    def _inner(self, rows: np.ndarray) -> np.ndarray:
        return expand(rows * self.size, np.minimum(self.size, self.rows - rows * self.size))

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        if not len(rows):
            return self.child.read(rows, epoch)
        if self.child.mergeable:
            whole = self.child.read(self._inner(rows), epoch)
            bounds = offsets_of(np.minimum(self.size, self.rows - rows * self.size)).tolist()
            found = [cells.cut(whole, start, stop) for start, stop in pairwise(bounds)]
        else:
            found = [self.child.read(self._inner(row), epoch) for row in rows[:, None]]
        batches = list(map(self._padding.present, found))
        return from_rows(batches, next(iter(self.columns), BARE_NAME))

    @override
    def select(self, names: Sequence[str], bare: bool = False) -> Node:
        return replace(self, child=self.child.select(names, bare))

    @override
    def recast(self, name: str, form: Form) -> Node | None:
        child = self.child.recast(name, form) if form in ("text", "value") else None
        return None if child is None else replace(self, child=child)

    @override
    def prefetch(self, rows: np.ndarray, epoch: Epoch) -> None:
        self.child.prefetch(self._inner(rows), epoch)

    @override
    def identity(self) -> Any:
        return [self.size, super().identity()]
