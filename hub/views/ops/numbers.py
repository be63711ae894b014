"""View.with_indices: each row's number in its dataset, as a column."""

from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from hub.arrays.cells import Fixed
from hub.batches.batch import Batch
from hub.batches.field import Field, Layout, Schema
from hub.errors import SchemaError, UsageError, brief
from hub.schema import Scalar
from hub.views.derived import Derived
from hub.views.node import Epoch, Node, Picks
from hub.views.ops.select import Select
from hub.views.ops.take import take
from hub.views.ops.zip import Zip, zipped
from hub.views.projection import names_of
from hub.views.sources.stored import Stored
from hub.views.tree import origin


@dataclass(eq=False)
class Numbers(Node):
    child: Node  # never read
    name: str

    @override
    def __len__(self) -> int:
        return len(self.child)

    @cached_property
    @override
    def known_schema(self) -> Schema:
        return Schema({self.name: Field(Scalar("int64"))})

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        return Batch({self.name: Fixed(origin(self.child, rows, epoch).astype(np.int64))}, self.known_schema)

    @override
    def project(self, picks: Picks, layout: Layout) -> Node:
        return Select(self, picks=picks, layout=layout)

    @override
    def fingerprint(self, v1: bool) -> object:
        return ["Numbers", self.child.fingerprint(v1)]


def with_indices(node: Node, name: str) -> Node:
    if not isinstance(name, str) or not name:
        raise UsageError(f"with_indices takes a name for the new column, not {brief(name)}.")
    origin(node, np.arange(min(1, len(node))))  # raises where rows have no number
    if name in names_of(node):
        raise SchemaError(f"{node.place} has a column {name!r} already. Give another name: with_indices('index').")
    return zipped(node, Numbers(_without_columns(node), name))


def _without_columns(node: Node) -> Node:
    """The same rows, for which nothing is fetched ahead."""
    if isinstance(node, Derived):
        return _without_columns(node.children[0])
    if isinstance(node, Zip):
        return take(_without_columns(node.parts[0]), range(len(node)))
    return node.project({}, "dict") if isinstance(node, Stored) else node.rebuilt(_without_columns)
