"""Names the documents that a view's rows are made of."""

import numpy as np
import pyarrow as pa

from hub.views.node import FIRST_EPOCH, Node
from hub.views.sources.external import External, InMemory
from hub.views.sources.stored import Stored
from hub.views.tree import pinned

Origin = tuple[str | None, int | None]  # a dataset or a file, and its version


def sources(node: Node) -> pa.Table:
    node = pinned(node)  # Rows that are not committed have no version.
    origins: dict[Origin, int] = {}
    rows, numbers, source_rows = _lines(node, np.arange(len(node)), origins)
    return pa.table(
        {
            "row": rows,
            "dataset": pa.array([url for url, _ in origins], pa.large_string()).take(numbers),
            "version": pa.array([version for _, version in origins], pa.int64()).take(numbers),
            "source_row": source_rows,
        }
    )


def _origin(leaf: Node) -> Origin:
    if isinstance(leaf, Stored):
        return leaf.source.url, leaf.source.pinned().entry.version
    return None if isinstance(leaf, External | InMemory) else leaf.place, None


def _lines(node: Node, rows: np.ndarray, origins: dict[Origin, int]) -> np.ndarray:
    """Three numbers for each document, in order: which of `rows` it goes into, its origin, and its row there."""
    if not node.children:
        number = origins.setdefault(_origin(node), len(origins))
        return np.stack([np.arange(len(rows)), np.full(len(rows), number), rows])
    shares = [np.zeros((3, 0), np.int64)]
    for route in node.route(rows, FIRST_EPOCH) if len(rows) else ():
        lines = _lines(route.child, route.rows, origins)
        if not isinstance(route.places, slice):
            lines[0] = route.places[lines[0]]
        elif len(shares) > 1:  # Columns side by side may well come from one document.
            lines = _without(lines, np.concatenate(shares, axis=1))
        shares.append(lines)
    found = np.concatenate(shares, axis=1)
    return found.take(found[0].argsort(kind="stable"), axis=1)


def _without(lines: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    _, first, which = np.unique(np.concatenate([earlier, lines], axis=1), True, True, axis=1)
    return lines[:, first[which[earlier.shape[1] :]] >= earlier.shape[1]]
