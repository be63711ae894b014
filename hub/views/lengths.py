"""How long each row's cell is."""

import numpy as np

from hub.errors import UsageError
from hub.schema import Text
from hub.views.node import FIRST_EPOCH, Epoch, Node, Pick
from hub.views.ops.select import Select
from hub.views.projection import field_of, one_column
from hub.views.tree import scan


def default_column(node: Node, call: str) -> str:
    """The only column, else the only tokenized one, else the only one whose rows vary in length."""
    schema = node.schema
    tokenized = [name for name, field in schema.items() if field.tokenizer]
    varying = [name for name, field in schema.items() if field.type.step or isinstance(field.type, Text)]
    inputs = [name for name, field in schema.items() if field.role == "ids"]
    for names in (list(schema), tokenized, inputs, varying):
        if len(names) == 1:
            return names[0]
    listed = tokenized or varying or list(schema)
    raise UsageError(f"{node.place}: {call} needs to know which column. Name one of {listed}.")


def lengths(node: Node, name: str | None, epoch: Epoch = FIRST_EPOCH) -> np.ndarray:
    """Ragged, characters or the first axis. Ids and ragged arrays need only their offsets read. A null is 0 long."""
    name = default_column(node, "lengths") if name is None else name
    found = scan(as_lengths(node, name), "lengths", epoch)
    return np.concatenate([np.zeros(0, np.int64), *(batch.array for _, batch in found)])


def as_lengths(node: Node, name: str) -> Node:
    field = field_of(node, name)
    if field.form == "value" and field.basis == "declared":
        return one_column(node, name, "lengths")
    # It is the length of what the view shows, which a projection would reach past.
    return Select(one_column(node, name), picks={name: Pick(name, "lengths")}, layout="bare")
