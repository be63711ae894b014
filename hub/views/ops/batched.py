"""A view whose rows are batches."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import override

import numpy as np

from hub.arrays.ragged import expand, offsets_of
from hub.batches.batch import Batch
from hub.batches.field import BARE_NAME, Layout, Schema
from hub.batches.present import present
from hub.batches.results import from_rows
from hub.views.node import Epoch, Node, Picks, Route
from hub.views.ops.select import Select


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
    def known_schema(self) -> Schema:
        schema = self.child.known_schema
        return schema.updated({name: replace(field, basis="inferred", multiple=0) for name, field in schema.items()})

    def _counts(self, rows: np.ndarray) -> np.ndarray:
        return np.minimum(self.size, self.rows - rows * self.size)

    def _inner(self, rows: np.ndarray) -> np.ndarray:
        return expand(rows * self.size, self._counts(rows))

    @override
    def route(self, rows: np.ndarray, epoch: Epoch) -> Iterable[Route]:
        return [Route(self.child, self._inner(rows), np.arange(len(rows)).repeat(self._counts(rows)), grouped=True)]

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        if not len(rows):
            return self.child.read(rows, epoch)
        if self.child.mergeable:
            whole = self.child.read(self._inner(rows), epoch)
            batches = [whole.slice(start, stop) for start, stop in pairwise(offsets_of(self._counts(rows)).tolist())]
        else:
            batches = [self.child.read(self._inner(row), epoch) for row in rows[:, None]]
        name = next(iter(batches[0].columns), BARE_NAME)
        return from_rows([present(batch, self.place) for batch in batches], name, bare=batches[0].schema.bare)

    @override
    def project(self, picks: Picks, layout: Layout) -> Node:
        if all(pick.form in (None, "text", "value") for pick in picks.values()):
            return replace(self, child=self.child.project(picks, layout))
        return Select(self, picks=picks, layout=layout)

    @override
    def fingerprint(self, v1: bool) -> object:
        return [self.size, ["Batched", len(self), self.child.fingerprint(v1)]]
