"""How long each row's cell is."""

from typing import Any

import numpy as np

from hub.arrays.ragged import Ragged, Strings
from hub.errors import UsageError
from hub.schema import Text
from hub.schema.base import to_values
from hub.views.node import FIRST_EPOCH, Node
from hub.views.ops.choose import scan


def default_column(node: Node, call: str) -> str:
    """The only column, else the only tokenized one, else the only one whose rows vary in length."""
    names = list(node.columns if node.known or not len(node) else node.read(np.arange(1), FIRST_EPOCH))
    tokenized = [name for name in names if node.info(name).tokenizer]
    varying = [name for name in names if (kind := node.info(name).type) and (kind.step or isinstance(kind, Text))]
    for found in (names, tokenized, varying):
        if len(found) == 1:
            return found[0]
    raise UsageError(f"{node.place}: {call} needs to know which column. Name one of {tokenized or varying or names}.")


def lengths(node: Node, name: str | None) -> np.ndarray:
    """Tokens, characters or the first axis. Ids and ragged arrays need only their offsets read. A null is 0 long."""
    name = default_column(node, "lengths") if name is None else name
    info = node.info(name)
    node = node.select([name], True)
    counted = node.recast(name, "lengths") if info.form == "value" else None
    found = np.zeros(len(node), np.int64)
    for start, batch in scan(node if counted is None else counted, "lengths"):
        some = _measure(node, name, batch[name]) if counted is None else batch[name]
        found[start : start + len(some)] = some
    return found


def _measure(node: Node, name: str, cells: Any) -> Any:
    if isinstance(cells, Strings):
        # Every character has exactly one byte that does not continue another.
        continuing = np.flatnonzero(cells.values.view(np.int8) < -64)
        return cells.lengths - np.diff(continuing.searchsorted(cells.offsets))
    if isinstance(cells, Ragged):
        return cells.lengths
    try:
        return [0 if cell is None else len(cell) for cell in to_values(cells)]
    except TypeError:
        raise UsageError(f"{node.place}: column {name!r} holds single values, which have no length.") from None
