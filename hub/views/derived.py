"""The base of every node whose row i is computed from its child's row i."""

from collections.abc import Collection
from contextlib import suppress
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import ClassVar, override

import numpy as np

from hub.arrays.cells import Cells
from hub.arrays.ragged import Ragged
from hub.batches.batch import Batch
from hub.batches.field import UNKNOWN, Field, Layout, Schema
from hub.batches.forms import carried, is_at_hand
from hub.columns.column import no_column
from hub.errors import HubError, TransformError, brief
from hub.schema import Chat, Text
from hub.schema.base import Form
from hub.schema.lists import innermost
from hub.schema.media import Media
from hub.views.node import Epoch, Node, Pick, Picks
from hub.views.ops.take import Take
from hub.views.projection import composed, picked


@dataclass(eq=False)
class Derived(Node):
    """A subclass gives _derive(). This class does its projections, which it passes down for the other columns.

    A row that comes out as it went in keeps its other forms: its text, its stored ids, its loss mask, its file.
    """

    child: Node
    _: KW_ONLY
    picks: Picks | None = None
    layout: Layout = "dict"  # goes with the picks
    allowed: frozenset[str] | None = None  # If given, a result with any other column is an error.

    _keeps_forms: ClassVar[bool] = True

    @property
    def _inputs(self) -> Collection[str] | None:
        """The columns that it changes. None: it takes whole rows, and may give any columns."""
        return None

    def _derive(self, batch: Batch, rows: np.ndarray, epoch: Epoch) -> Batch:
        """Gets those columns, and gives what takes their place."""
        raise NotImplementedError

    def _expected(self, schema: Schema) -> Schema:
        """What is known of the results, given the child's schema."""
        names = schema if self._inputs is None else self._inputs
        fields = {name: replace(schema[name], basis="inherited") for name in names if name in schema}
        return Schema({**schema, **fields}, schema.layout, schema.open or self._inputs is None)

    def _input_form(self, name: str) -> Form | None:
        return None

    def _changes(self, name: str) -> bool:
        return self._inputs is None or name in self._inputs

    @override
    def __len__(self) -> int:
        return len(self.child)

    @cached_property
    @override
    def known_schema(self) -> Schema:
        schema = self._expected(self.child.known_schema)
        if self.picks is None:
            return schema
        return Schema({new: schema.get(p.name, UNKNOWN).in_form(p.form) for new, p in self.picks.items()}, self.layout)

    @cached_property
    @override
    def schema(self) -> Schema:
        if not len(self) and not self.known_schema.declared and len(wider := _unfiltered(self)):
            with suppress(HubError):
                return wider.schema
        return Node.schema.func(self)  # type: ignore[attr-defined]

    @override
    def project(self, picks: Picks, layout: Layout) -> Node:
        if self.picks is not None:
            for pick in picks.values():
                if pick.name not in self.picks:
                    raise no_column(self.place, pick.name, self.picks)
            picks = composed(self.picks, picks)
        if not any(self._changes(pick.name) for pick in picks.values()):
            return self.child.project(picks, layout)
        return replace(self, picks=picks, layout=layout)

    @cached_property
    def _given(self) -> Schema:
        """The child's schema, as far as a projection of it needs that."""
        known = self.child.known_schema
        return self.child.schema if known.open or not known.declared else known

    @cached_property
    def _carried(self) -> list[Pick]:
        """The other forms to ask the child for, for the rows that turn out unchanged."""
        wanted = [p for p in (self.picks or {}).values() if p.form and self._keeps_forms and self._changes(p.name)]
        return [
            Pick(pick.name, pick.form, if_at_hand=True)
            for pick in wanted
            if (field := self._given.get(pick.name)) and _is_worth_keeping(field, pick.form)
        ]

    @cached_property
    def _source(self) -> Node:
        """The child, with what is needed of it: the inputs under their names, and the rest under their keys."""
        known, inputs = self.child.known_schema, self._inputs
        forms = {name: form for name in known if self._changes(name) and (form := self._input_form(name))}
        if not forms and (self.picks is None or (inputs is None and not self._carried)):
            return self.child
        if inputs is None or self.picks is None:
            inputs = self._given if known.open else known
        else:
            inputs = [name for name in inputs if any(pick.name == name for pick in self.picks.values())]
        passed = [pick for pick in (self.picks or {}).values() if not self._changes(pick.name)]
        picks = {name: Pick(name, forms.get(name)) for name in inputs} | {_key(p): p for p in passed + self._carried}
        return self.child.project(picks, "dict")

    @cached_property
    @override
    def children(self) -> list[Node]:
        return [self._source]

    @cached_property
    @override
    def place(self) -> str:
        return self.child.place

    @override
    def fingerprint(self, v1: bool) -> object:
        return (self.child if v1 else self._source).fingerprint(v1)

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        if not len(rows):
            return Batch.empty(self.schema)
        read = self._source.read(rows, epoch)
        given, before = self._inputs_of(read), self._before(read)
        return self._finished(read, before, self._derive(given, rows, epoch), rows)

    def _before(self, read: Batch) -> dict[str, Cells]:
        """A function may change what it is given in place, unless that is a copy, as it is of ragged cells."""
        return {p.name: _own(read.columns[p.name]) for p in self._carried}

    def _finished(self, read: Batch, before: dict[str, Cells], result: Batch, rows: np.ndarray) -> Batch:
        """The results, with the columns that only pass through."""
        if self.allowed is not None and (
            new := [n for n in result.columns.keys() - self.allowed if HIDDEN not in str(n)]
        ):
            raise TransformError(
                f"{self.place}: row {rows[0]} has the columns {brief(new)}, which the first row lacks. "
                "Give every row the same, with None for no value."
            )
        if self.picks is not None:
            return self._projected(read, before, result, rows)
        if self._inputs is None:
            return result
        return Batch(read.columns | result.columns, Schema({**read.schema, **result.schema}, self._layout_of(read)))

    def _layout_of(self, read: Batch) -> Layout:
        if self._source is self.child:
            return read.schema.layout
        return (self._given if self.child.known_schema.open else self.child.known_schema).layout

    def _inputs_of(self, read: Batch) -> Batch:
        if self._inputs is None and self._source is self.child:
            return read
        for name in self._inputs if self._inputs and self.picks is None else ():
            if name not in read.columns:
                raise no_column(f"this view of {self.place}", name, read.columns)
        names = [name for name in read.columns if self._changes(name) and not str(name).startswith(HIDDEN)]
        layout = self._layout_of(read) if self._inputs is None else "bare" if len(names) == 1 else "dict"
        return Batch(
            {name: read.columns[name] for name in names}, Schema({name: read.schema[name] for name in names}, layout)
        )

    def _projected(self, read: Batch, before: dict[str, Cells], result: Batch, rows: np.ndarray) -> Batch:
        columns, fields = {}, {}
        for new, pick in (self.picks or {}).items():
            name = pick.name
            if not self._changes(name):
                columns[new], fields[new] = read.columns[_key(pick)], read.schema[_key(pick)]
                continue
            if name not in result.columns:
                raise no_column(f"this view of {self.place}", name, result.columns)
            cells, field = result.columns[name], result.schema[name]
            key = _key(Pick(name, pick.form, if_at_hand=True))
            kept = result.columns.get(key)
            wanted = pick.form and not is_at_hand(field, pick.form)
            if kept is None and pick.form and wanted and key in read.columns and field.type is read.schema[name].type:
                kept = carried(before[name], cells, read.columns[key], pick.form)
            columns[new], fields[new] = picked(self.place, rows, pick, cells, field, kept), field.in_form(pick.form)
        return Batch(columns, Schema(fields, self.layout))


HIDDEN = "\0"


def _key(pick: Pick) -> str:
    """A name for a column that only passes through, which no user's column has."""
    return f"{HIDDEN}{tuple(pick)}"


def kept_key(name: str, form: Form) -> str:
    """Where _derive() can put a column's other form, if it has that anyway."""
    return _key(Pick(name, form, if_at_hand=True))


def _is_worth_keeping(field: Field, form: Form | None) -> bool:
    if isinstance(field.type, Chat) and not field.ids:  # Messages are tokenized anew, which mends an old mask.
        return False
    return bool(field.tokenizer or isinstance(innermost(field.type), Media)) and form in (
        "text",
        "assigned",
        "mask",
        "parts",
        "file",
        *["value"] * isinstance(field.type, Text),
    )


def _own(cells: Cells) -> Cells:
    return cells if isinstance(cells, Ragged) else deepcopy(cells)


def _unfiltered(node: Node) -> Node:
    """An empty view with the rows that it was chosen from, which can show what a function makes of them."""
    if len(node):
        return node
    return _unfiltered(node.child) if isinstance(node, Take) else node.rebuilt(_unfiltered)
