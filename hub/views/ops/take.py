"""Some of a child's rows, in some order."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, override

import numpy as np

from hub.batches.batch import Batch
from hub.batches.field import Layout, Schema
from hub.views.node import Epoch, Node, Picks, Route
from hub.views.permutation import Permutation

Index = range | np.ndarray | Permutation


def take(node: Node, index: Index) -> Node:
    """Selections of selections collapse, so a deep stack of them reads as fast as one."""
    if not isinstance(node, Take) or isinstance(index, Permutation):
        return Take(node, index)
    if isinstance(index, np.ndarray):
        return node.over(node.child, node.inner(index))
    if isinstance(node.index, Permutation):
        return Take(node, index)
    stop = index.stop if index.stop >= 0 else None
    return node.over(node.child, node.index[index.start : stop : index.step] if index else range(0))


@dataclass(eq=False)
class Take(Node):
    child: Node
    index: Index

    @override
    def __len__(self) -> int:
        return len(self.index)

    def over(self, child: Node, index: Index) -> Take:
        return Take(child, index)

    def inner(self, rows: np.ndarray) -> np.ndarray:
        index = self.index
        return rows * index.step + index.start if isinstance(index, range) else index[rows]

    @property
    @override
    def known_schema(self) -> Schema:
        return self.child.known_schema

    @cached_property
    @override
    def schema(self) -> Schema:
        return self.child.schema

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
    def project(self, picks: Picks, layout: Layout) -> Node:
        return self.over(self.child.project(picks, layout), self.index)

    @override
    def route(self, rows: np.ndarray, epoch: Epoch) -> Iterable[Route]:
        return [Route(self.child, self.inner(rows))]

    @override
    def fingerprint(self) -> object:
        index = self.index
        if isinstance(index, range) and index == range(len(self.child)):
            return self.child.fingerprint()
        chosen = hashlib.sha256(index.tobytes()).hexdigest() if isinstance(index, np.ndarray) else repr(index)
        return [chosen, self.child.fingerprint()]
