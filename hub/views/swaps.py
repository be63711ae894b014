"""Makes `ds[i], ds[j] = ds[j], ds[i]` swap, as in a list, although both sides are lazy.

When an assignment from one part of a dataset to another overwrites all of a view that someone still holds, that
view remembers what it had, and gives that if it is assigned in its turn.
"""

import weakref
from functools import partial
from typing import Any

import numpy as np

from hub.runtime import threads
from hub.views.derived import Derived
from hub.views.node import Node
from hub.views.ops.select import SwapTokenizer
from hub.views.ops.take import Take
from hub.views.sources.stored import Stored
from hub.views.tree import leaves, origin, with_leaves

FEW = 256

# With no callbacks, since Python drops a KeyboardInterrupt that arrives in one.
_views: list[weakref.ref[Any]] = []
_pruning = threads.Lock()
_prune_at = FEW


def made(view: Any) -> None:
    _views.append(weakref.ref(view))
    if len(_views) > _prune_at and not _pruning.locked():
        _living()


def _living() -> list[Any]:
    global _prune_at
    with _pruning:
        count = len(_views)
        living = [view for reference in _views[:count] if (view := reference()) is not None]
        _views[:count] = map(weakref.ref, living)
        _prune_at = 2 * len(living) + FEW
    return living


def keep_overwritten(target: Node, row: int | None, value: Node, indexed: Any) -> None:
    """Call it before `value` is assigned to `target`, which was made by indexing the view `indexed`."""
    written = _leaf(target)
    if written is None or not any(leaf.source is written.source for leaf in leaves(value)):
        return
    rows, columns = _rows(target, row), _ids(written)
    for view in _living():
        node, own_row = view._selection()
        leaf = _leaf(node)
        if leaf is None or (leaf.source, leaf.generation) != (written.source, written.generation) or view is indexed:
            continue
        if view._before is None and _ids(leaf) <= columns and (own_row is not None or len(node) <= len(rows)):
            own = _rows(node, own_row)
            if (own[0] in rows) if len(own) == 1 else np.isin(own, rows).all():
                view._before = view._over(partial(with_leaves, change=partial(Stored.as_of_now, rows=own)))


def _leaf(node: Node) -> Stored | None:
    """The dataset's columns that a view shows, if each of its rows is one of the dataset's."""
    while isinstance(node, Take | Derived | SwapTokenizer):
        node = node.child
    return node if isinstance(node, Stored) else None


def _ids(leaf: Stored) -> set[str]:
    return {column.id for column, _ in leaf.forms}


def _rows(node: Node, row: int | None) -> np.ndarray:
    return origin(node, np.arange(len(node)) if row is None else np.array([row]))
