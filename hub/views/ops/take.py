"""Some of a child's rows, in some order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, override

import numpy as np

from hub.batches.batch import Batch
from hub.batches.field import Layout, Schema
from hub.views.indexes import Computed, Index, fingerprint_as_array, fingerprint_of, listed_if_few, rows_at, within
from hub.views.node import Epoch, Node, Picks, Route
from hub.views.permutation import Permutation


def take(node: Node, index: Index) -> Node:
    """Selections of selections collapse, so a deep stack of them reads as fast as one."""
    if isinstance(index, Permutation):
        return Take(node, index)
    if not isinstance(node, Take) or (isinstance(index, range) and isinstance(node.index, Permutation)):
        return Take(node, listed_if_few(index))
    return node.over(node.child, listed_if_few(within(node.index, index)))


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
        return rows_at(self.index, rows)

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
    def fingerprint(self, v1: bool) -> object:
        index = self.index
        if isinstance(index, range) and index == range(len(self.child)):
            return self.child.fingerprint(v1)
        was_array = v1 and isinstance(index, Computed) and not isinstance(index, Permutation)
        return [fingerprint_as_array(index) if was_array else fingerprint_of(index), self.child.fingerprint(v1)]
