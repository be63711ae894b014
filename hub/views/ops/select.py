"""Nodes that change only what is said of columns: which there are, and whose ids they hold."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import override

import numpy as np

from hub.batches.batch import Batch
from hub.batches.field import Field, Layout, Schema
from hub.columns.tokenizer import ColumnTokenizer
from hub.views.derived import Derived
from hub.views.node import Epoch, Node, Picks


@dataclass(eq=False)
class Select(Derived):
    """A projection that is made after reading, over a child that cannot make it."""

    _keeps_forms = False

    @override
    def _derive(self, batch: Batch, rows: np.ndarray, epoch: Epoch) -> Batch:
        return batch

    @override
    def _expected(self, schema: Schema) -> Schema:
        return schema

    @override
    def reads(self, rows: np.ndarray, cuts: Sequence[int], epoch: Epoch) -> Iterator[Batch]:
        for batch, (start, stop) in zip(self.child.reads(rows, cuts, epoch), pairwise(cuts)):
            yield self._projected(batch, {}, batch, rows[start:stop])


def finished(node: Node, picks: Picks, layout: Layout) -> Node:
    """For a node that can only leave columns out, and has: does what remains of the projection."""
    schema = node.known_schema
    plain = all(pick.name == new and pick.form is None for new, pick in picks.items())
    return (
        node
        if plain and (list(schema), schema.layout) == (list(picks), layout)
        else Select(node, picks=picks, layout=layout)
    )


@dataclass(eq=False)
class Retype(Derived):
    """Gives some columns other fields, and leaves their values. Their other forms are then worked out anew."""

    fields: Mapping[str, Field]

    _keeps_forms = False

    @property
    @override
    def _inputs(self) -> Collection[str]:
        return self.fields

    @override
    def _derive(self, batch: Batch, rows: np.ndarray, epoch: Epoch) -> Batch:
        return Batch(batch.columns, Schema({name: self.fields[name] for name in batch.columns}))

    @override
    def _expected(self, schema: Schema) -> Schema:
        return schema.updated(self.fields)


@dataclass(eq=False)
class SwapTokenizer(Node):
    """Gives some columns a tokenizer that makes the same ids, and may pad them or add special tokens otherwise."""

    child: Node
    tokenizers: Mapping[str, ColumnTokenizer]

    @override
    def __len__(self) -> int:
        return len(self.child)

    def _swapped(self, schema: Schema) -> Schema:
        return schema.updated(
            {name: replace(schema[name], tokenizer=each) for name, each in self.tokenizers.items() if name in schema}
        )

    @cached_property
    @override
    def known_schema(self) -> Schema:
        return self._swapped(self.child.known_schema)

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        batch = self.child.read(rows, epoch)
        return Batch(batch.columns, self._swapped(batch.schema))

    @override
    def project(self, picks: Picks, layout: Layout) -> Node:
        child = self.child.project(picks, layout)
        kept = {new: self.tokenizers[pick.name] for new, pick in picks.items() if pick.name in self.tokenizers}
        return SwapTokenizer(child, kept) if kept else child
