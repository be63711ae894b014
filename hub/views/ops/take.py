"""Some of a child's rows, in some order."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, override

import numpy as np

from hub.arrays.ragged import Flat
from hub.batches.batch import Batch
from hub.schema.base import Form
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

    @override
    def __len__(self) -> int:
        return len(self.index)

    def over(self, child: Node, index: Index) -> Rows:
        return Rows(child, index)

    def inner(self, rows: np.ndarray) -> np.ndarray:
        index = self.index
        return rows * index.step + index.start if isinstance(index, range) else index[rows]

    @property
    @override
    def columns(self) -> Mapping[str, Info]:
        return self.child.columns

    @property
    @override
    def bare(self) -> bool:
        return self.child.bare

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        return self.child.read(self.inner(rows), epoch)

    @override
    def reads(self, rows: np.ndarray, cuts: Sequence[int], epoch: Epoch) -> Iterator[Batch]:
        return self.child.reads(self.inner(rows), cuts, epoch)

    @override
    def row(self, row: int) -> Any:
        return self.child.row(int(self.index[row]))

    @override
    def select(self, names: Sequence[str], bare: bool = False) -> Node:
        return self.over(self.child.select(names, bare), self.index)

    @override
    def renamed(self, names: Mapping[str, str]) -> Node:
        return Rows(self.child.renamed(names), self.index)

    @override
    def inside(self, row: int, key: tuple[Any, ...]) -> Any:
        return self.child.inside(int(self.index[row]), key)

    @override
    def open_cell(self, row: int) -> Any:
        return self.child.open_cell(int(self.index[row]))

    @override
    def recast(self, name: str, form: Form) -> Node | None:
        return self._if_any(self.child.recast(name, form))

    @override
    def narrowed(self) -> Node:
        return self.rebuilt(lambda child: child.narrowed())

    @override
    def clipped(self, name: str, limit: int) -> Node:
        return self.rebuilt(lambda child: child.clipped(name, limit))

    @override
    def untransformed(self, name: str) -> Node | None:
        return self._if_any(self.child.untransformed(name))

    def _if_any(self, child: Node | None) -> Node | None:
        return None if child is None else self.over(child, self.index)

    @override
    def prefetch(self, rows: np.ndarray, epoch: Epoch) -> None:
        self.child.prefetch(self.inner(rows), epoch)

    @override
    def identity(self) -> Any:
        index = self.index
        if isinstance(index, range) and index == range(len(self.child)):
            return self.child.identity()
        chosen = hashlib.sha256(index.tobytes()).hexdigest() if isinstance(index, np.ndarray) else repr(index)
        return [chosen, self.child.identity()]

    @override
    def origin(self, rows: np.ndarray) -> np.ndarray:
        return self.child.origin(self.inner(rows))

    @override
    def target(self) -> Any:
        return self.child.target()

    @property
    @override
    def adjacent(self) -> bool:
        return isinstance(self.index, range) and self.index.step == 1 and self.child.adjacent

    @override
    def stretches(self, first: np.ndarray, last: np.ndarray, skip: np.ndarray, count: np.ndarray) -> Flat:
        return self.child.stretches(self.inner(first), self.inner(last), skip, count)
