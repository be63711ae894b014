"""Chooses, renames and converts a view's columns."""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np

from hub.arrays.cells import Cells, Objects
from hub.arrays.combine import merge
from hub.arrays.parts import StoredParts
from hub.batches.field import UNKNOWN, Field, Schema
from hub.batches.forms import convert, is_at_hand
from hub.columns.column import no_column
from hub.errors import HubError, SchemaError, UsageError, brief
from hub.schema.base import BadCellError, Form
from hub.views.node import Node, Pick, Picks


def known_field(node: Node, name: str) -> Field:
    """What is known of a column without reading. Raises if there can be no such column."""
    return _field(node, node.known_schema, name)


def field_of(node: Node, name: str) -> Field:
    """A column's field. After a function, it reads a row."""
    field = known_field(node, name)
    return field if field.basis == "declared" else _field(node, node.schema, name)


def _field(node: Node, schema: Schema, name: str) -> Field:
    if not isinstance(name, Hashable):
        raise UsageError(f"{node.place}: expected the name of one column, got {brief(name)}.")
    if not schema.open and name not in schema:
        raise no_column(node.place, name, schema)
    return schema.get(name, UNKNOWN)


def names_of(node: Node) -> list[str]:
    """The columns' names. After a function that may add or drop some, it reads a row."""
    return list(node.schema if node.known_schema.open else node.known_schema)


def select(node: Node, names: Iterable[str]) -> Node:
    return node.project({name: Pick(name) for name in names}, "dict")


def one_column(node: Node, name: str, form: Form | None = None) -> Node:
    return node.project({name: Pick(name, form)}, "bare")


def in_forms(node: Node, forms: Mapping[str, Form]) -> Node:
    """The same view, with these columns in other forms."""
    if not forms:
        return node
    schema = node.schema if node.known_schema.open else node.known_schema
    return node.project({name: Pick(name, forms.get(name)) for name in schema}, schema.layout)


def composed(first: Picks, second: Picks) -> Picks:
    """One projection that does what these two do, one after the other."""
    return {
        new: pick._replace(name=first[pick.name].name, form=pick.form or first[pick.name].form)
        for new, pick in second.items()
    }


def picked(place: str, rows: np.ndarray, pick: Pick, cells: Cells, field: Field, kept: Cells | None = None) -> Cells:
    """A column's cells in the pick's form. `kept` has that form already, apart from its null rows."""
    if pick.form is None or is_at_hand(field, pick.form):
        return cells
    if pick.if_at_hand:
        return kept or (StoredParts.of_nulls(len(rows)) if pick.form == "parts" else Objects([None] * len(rows)))
    missing = np.ones(len(rows), bool) if kept is None else kept.null_flags()
    try:
        if kept is None or missing.all():
            return convert(cells, field, pick.form)
        if not missing.any():
            return kept
        converted = convert(cells.take(np.flatnonzero(missing)), field, pick.form)
        return merge(missing, converted, kept.take(np.flatnonzero(~missing)))
    except BadCellError as error:
        row = rows[missing][error.index]
        raise SchemaError(f"{place}: column {pick.name!r}, row {row}: {error}") from error.__cause__
    except HubError as error:
        raise type(error)(f"{place}: column {pick.name!r}: {error}") from error.__cause__
