"""Views side by side."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from hub.batches.batch import Batch
from hub.batches.field import Layout, Schema
from hub.columns.column import no_column
from hub.errors import SchemaError
from hub.views.node import Epoch, Node, Picks
from hub.views.ops.select import Select
from hub.views.ops.take import take


@dataclass(eq=False)
class Zip(Node):
    parts: tuple[Node, Node]
    size: int
    order: tuple[tuple[str, ...], Layout] | None = None  # the names and layout of a projection

    @override
    def __len__(self) -> int:
        return self.size

    @cached_property
    @override
    def known_schema(self) -> Schema:
        return self._joined(*(part.known_schema for part in self.parts))

    @cached_property
    @override
    def schema(self) -> Schema:
        return self._joined(*(part.schema for part in self.parts))

    def _joined(self, one: Schema, other: Schema) -> Schema:
        layouts, open = {one.layout, other.layout}, one.open or other.open
        if self.order:
            fields = {**one, **other}
            return Schema({name: fields[name] for name in self.order[0]}, self.order[1])
        if layouts <= {"bare", "tuple"} and (one.keys() & other.keys() or "tuple" in layouts):
            return Schema(
                {str(index): each for index, each in enumerate([*one.values(), *other.values()])}, "tuple", open
            )
        if not open:
            _require_apart(one, other)
        return Schema({**one, **other}, "packed" if "packed" in layouts else "dict", open)

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        one, other = (part.read(rows, epoch) for part in self.parts)
        schema = self.known_schema if self.known_schema.declared else self._joined(one.schema, other.schema)
        if schema.layout == "tuple" and not self.order:
            return Batch(dict(zip(schema, [*one.columns.values(), *other.columns.values()])), schema)
        columns = one.columns | other.columns
        return Batch({name: columns[name] for name in schema}, schema)

    @override
    def project(self, picks: Picks, layout: Layout) -> Node:
        schema = self.known_schema
        if schema.open and any(pick.form for pick in picks.values()):
            schemas = [part.schema for part in self.parts]
        elif schema.open:
            return Select(self, picks=picks, layout=layout)
        else:
            schemas = [part.known_schema for part in self.parts]
        for pick in picks.values():
            if not any(pick.name in each for each in schemas):
                if schema.open or schema.layout == "tuple":
                    return Select(self, picks=picks, layout=layout)
                raise no_column(self.place, pick.name, schema)
        one, other = ({new: pick for new, pick in picks.items() if pick.name in each} for each in schemas)
        if not one or not other:
            return take(self.parts[not one].project(picks, layout), range(self.size))
        return Zip(
            (self.parts[0].project(one, "dict"), self.parts[1].project(other, "dict")),
            self.size,
            (tuple(picks), layout),
        )

    @override
    def fingerprint(self, v1: bool) -> object:
        return ["Zip", self.size, *(part.fingerprint(v1) for part in self.parts)]


def zipped(one: Node, other: Node) -> Node:
    if len(one) != len(other):
        raise SchemaError(
            f"Columns of unequal length cannot be zipped: {len(one):,} and {len(other):,} rows. Slice one."
        )
    if not (one.known_schema.open or other.known_schema.open):
        _require_apart(one.known_schema, other.known_schema)
    return Zip((one, other), len(one))


def _require_apart(these: Collection[str], others: Collection[str]) -> None:
    if shared := set(these) & set(others):
        raise SchemaError(f"Both views have a column {min(shared)!r}. Select it in only one, or rename() it.")
