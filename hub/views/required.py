"""Finds the rows that cannot be read, since a cell that they are made from is null."""

from collections.abc import Iterator

import numpy as np

from hub.views.node import FIRST_EPOCH, Node
from hub.views.ops.take import take
from hub.views.projection import one_column
from hub.views.tree import READ_ROWS, batches, is_stored, may_hold, walk


def required_nulls(node: Node, stored_only: bool = False) -> Iterator[tuple[str, np.ndarray]]:
    """A required column, and some of the view's rows in which it is null. With `stored_only`, no function runs."""
    for start in range(0, len(node) if _requires(node) else 0, READ_ROWS):
        rows = np.arange(start, min(start + READ_ROWS, len(node)))
        for name, places in _found(node, rows, stored_only):
            if len(places):
                yield name, rows[places]


def _requires(node: Node) -> bool:
    return any(each.required for each in walk(node))


def _found(node: Node, rows: np.ndarray, stored_only: bool) -> Iterator[tuple[str, np.ndarray]]:
    """Gives places among `rows`."""
    for route in node.route(rows, FIRST_EPOCH) if _requires(node) else ():
        if route.grouped:
            continue
        places, readable = np.arange(len(rows))[route.places], np.ones(len(route.rows), bool)
        for name, inner in _found(route.child, route.rows, stored_only):
            readable[inner] = False
            yield name, places[inner]
        for name in node.required:
            nulls = _nulls(route.child, name, route.rows[readable], stored_only)
            yield name, places[readable][nulls]


def _nulls(node: Node, name: str, rows: np.ndarray, stored_only: bool) -> np.ndarray:
    flags = one_column(node, name, "nulls")
    if len(rows) and (may_hold(flags, "nulls") if is_stored(flags) else not stored_only):
        return np.concatenate([batch.array for batch in batches(take(flags, rows))])
    return np.zeros(len(rows), bool)
