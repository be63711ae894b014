"""Some of a child's rows, in some order."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hub.ragged import Flat
from hub.schema.base import Form
from hub.views.batch import Batch
from hub.views.node import Epoch, Info, Node
from hub.views.permutation import Permutation

Index = range | np.ndarray | Permutation


def take_rows(node: Node, index: Index) -> Node:
    """Selections of selections collapse, so a deep stack of them reads as fast as one."""
    if not isinstance(node, Rows) or isinstance(index, Permutation):
        return Rows(node, index)
    if isinstance(index, np.ndarray):
        return node.over(node.child, node.inner(index))
    if isinstance(node.index, Permutation):
        return Rows(node, index)
    stop = index.stop if index.stop >= 0 else None
    return node.over(node.child, node.index[index.start : stop : index.step] if index else range(0))


@dataclass(eq=False)
class Rows(Node):
    child: Node
    index: Index

    def __len__(self) -> int:
        return len(self.index)

    def over(self, child: Node, index: Index) -> Rows:
        return Rows(child, index)

    def inner(self, rows: np.ndarray) -> np.ndarray:
        index = self.index
        return rows * index.step + index.start if isinstance(index, range) else index[rows]

    @property
    def columns(self) -> Mapping[str, Info]:
        return self.child.columns

    @property
    def bare(self) -> bool:
        return self.child.bare

    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        return self.child.read(self.inner(rows), epoch)

    def reads(self, rows: np.ndarray, cuts: Sequence[int], epoch: Epoch) -> Iterator[Batch]:
        return self.child.reads(self.inner(rows), cuts, epoch)

    def row(self, row: int) -> Any:
        return self.child.row(int(self.index[row]))

    def select(self, names: Sequence[str], bare: bool = False) -> Node:
        return self.over(self.child.select(names, bare), self.index)

    def renamed(self, names: Mapping[str, str]) -> Node:
        return Rows(self.child.renamed(names), self.index)

    def inside(self, row: int, key: tuple[Any, ...]) -> Any:
        return self.child.inside(int(self.index[row]), key)

    def open_cell(self, row: int) -> Any:
        return self.child.open_cell(int(self.index[row]))

    def recast(self, name: str, form: Form) -> Node | None:
        return self._if_any(self.child.recast(name, form))

    def narrowed(self) -> Node:
        return self.rebuilt(lambda child: child.narrowed())

    def clipped(self, name: str, limit: int) -> Node:
        return self.rebuilt(lambda child: child.clipped(name, limit))

    def untransformed(self, name: str) -> Node | None:
        return self._if_any(self.child.untransformed(name))

    def _if_any(self, child: Node | None) -> Node | None:
        return None if child is None else self.over(child, self.index)

    def prefetch(self, rows: np.ndarray, epoch: Epoch) -> None:
        self.child.prefetch(self.inner(rows), epoch)

    def identity(self) -> Any:
        index = self.index
        if isinstance(index, range) and index == range(len(self.child)):
            return self.child.identity()
        chosen = hashlib.sha256(index.tobytes()).hexdigest() if isinstance(index, np.ndarray) else repr(index)
        return [chosen, self.child.identity()]

    def origin(self, rows: np.ndarray) -> np.ndarray:
        return self.child.origin(self.inner(rows))

    def target(self) -> Any:
        return self.child.target()

    @property
    def adjacent(self) -> bool:
        return isinstance(self.index, range) and self.index.step == 1 and self.child.adjacent

    def stretches(self, first: np.ndarray, last: np.ndarray, skip: np.ndarray, count: np.ndarray) -> Flat:
        return self.child.stretches(self.inner(first), self.inner(last), skip, count)
