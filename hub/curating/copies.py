"""View.unique and View.duplicates."""

from collections.abc import Iterator
from numbers import Real

import numpy as np

from hub.curating import exact
from hub.curating.groups import Groups, numbers
from hub.curating.matching import matches
from hub.curating.near import near_groups
from hub.curating.units import text_column
from hub.errors import SchemaError, UsageError, brief
from hub.ingesting.job.engine import Engine
from hub.views.indexes import rows_at, steps
from hub.views.node import Node
from hub.views.ops.choose import comparable, key_column
from hub.views.ops.mix import frozen
from hub.views.ops.take import take
from hub.views.ops.zip import zipped
from hub.views.sources.external import source_node
from hub.views.subsets import Marks
from hub.views.tree import origin, pinned

KEPT = "duplicate_of"


def unique(node: Node, name: str | None, similarity: float | None, engine: Engine) -> Node:
    column = _column(node, name, "unique", similarity, engine)
    if similarity is not None:
        return take(frozen(node), near_groups(column, "unique", float(similarity), engine).firsts())
    later = Marks(len(column))  # a bit for each row, where Groups has 8 bytes
    for pairs in _copies(column, "unique", engine):
        later.add(pairs[:, 0].copy())
    return take(frozen(node), later.unmarked())


def duplicates(node: Node, name: str | None, similarity: float | None, engine: Engine) -> Node:
    if KEPT in node.known_schema:
        raise SchemaError(f"{node.place} already has a column {KEPT!r}. Leave it out, or rename() it.")
    column = _column(node, name, "duplicates", similarity, engine)
    if similarity is not None:
        groups = near_groups(column, "duplicates", float(similarity), engine)
    else:
        groups = Groups(len(column))
        for pairs in _copies(column, "duplicates", engine):
            groups.join(pairs)
    later = groups.later()
    kept = numbers(len(later))
    for positions in steps(0, len(later)):
        kept[positions] = _row_numbers(node, groups.first(rows_at(later, positions)))
    return zipped(take(frozen(node), later), source_node({KEPT: kept}))


def _column(node: Node, name: str | None, call: str, similarity: object, engine: Engine) -> Node:
    if similarity is not None and (
        isinstance(similarity, bool) or not isinstance(similarity, Real) or not 0 < float(similarity) <= 1
    ):
        raise UsageError(
            f"similarity is a number above 0 and at most 1, such as 0.8, not {brief(similarity)}. "
            "Leave it out to compare values exactly."
        )
    name, node = key_column(node, name, call), pinned(node) if engine.asked else node
    return comparable(node, name) if similarity is None else text_column(node, name)


def _copies(column: Node, label: str, engine: Engine) -> Iterator[np.ndarray]:
    """Pairs of a row and an earlier one with its value. Only the first row with each value is never the former."""
    if len(column) <= exact.HELD_ROWS and not engine.asked:
        return exact.copies_in_memory(column, label)
    return (found.copies for found in matches(column, label, exact.digests, 1, engine))


def _row_numbers(node: Node, rows: np.ndarray) -> np.ndarray:
    """As indices() gives them. Rows that are not one dataset's have only their place in the view."""
    try:
        return origin(node, rows)
    except UsageError:
        return rows
