"""View.without: the rows of one view that another does not have. It follows row numbers, and reads no cells."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from hub.columns.snapshot import Snapshot
from hub.errors import StaleViewError, UsageError
from hub.storage.commits import log
from hub.storage.stores.store import MissingObjectError
from hub.views.indexes import steps
from hub.views.node import FIRST_EPOCH, Node
from hub.views.ops.mix import frozen
from hub.views.ops.take import take
from hub.views.ops.zip import Zip
from hub.views.sources.stored import Stored
from hub.views.subsets import Marks
from hub.views.tree import pinned


def without(node: Node, other: Node) -> Node:
    ours, theirs = list(_origins(node)), list(_origins(other))
    if len({_source(leaf) for leaf in ours + theirs if isinstance(leaf, Stored)}) > 1:
        # Only a commit says how one handle's rows are numbered in another.
        return take(frozen(node), _kept(pinned(node), pinned(other)).marked())
    return take(frozen(node), _kept(node, other).marked())


def _kept(node: Node, other: Node) -> Marks:
    firsts: list[Node] = []  # a leaf for each dataset
    numbers = {leaf: _number(leaf, firsts) for leaf in _origins(node)}
    count = len(firsts)
    for leaf in _origins(other):
        numbers[leaf] = _number(leaf, firsts)
        if len(firsts) > count:
            raise UsageError(
                f"without() takes a selection from the same dataset, but this view is of {node.place} and that one of "
                f"another, {leaf.place}. To go by what the rows hold, use overlapping() or isin()."
            )
    size = max(map(len, numbers)) // 8 + 1
    dropped = [np.zeros(size, np.uint8) for _ in firsts]  # a bit for each row
    for positions in steps(0, len(other)):
        for leaf, rows, _ in _routed(other, positions, positions):
            np.bitwise_or.at(dropped[numbers[leaf]], rows >> 3, np.uint8(1) << (rows & 7).astype(np.uint8))
    kept = Marks(len(node))
    for positions in steps(0, len(node)):
        for leaf, rows, places in _routed(node, positions, positions):
            kept.add(places[dropped[numbers[leaf]][rows >> 3] >> (rows & 7) & 1 == 0])
    return kept


def _origins(node: Node) -> Iterator[Node]:
    """Where its rows come from. Those of a zip are its first view's, as for indices()."""
    if not node.children:
        yield node
    for child in node.children[:1] if isinstance(node, Zip) else node.children:
        yield from _origins(child)


def _routed(node: Node, rows: np.ndarray, places: np.ndarray) -> Iterator[tuple[Node, np.ndarray, np.ndarray]]:
    """Each leaf with its rows, and the `places` of those."""
    if not node.children:
        yield node, rows, places
    for route in node.route(rows, FIRST_EPOCH):
        if route.grouped:
            raise UsageError(
                f"{node.place}: the rows of a {type(node).__name__.lower()} view are not a dataset's rows. "
                "Call without() before they are grouped."
            )
        yield from _routed(route.child, route.rows, places[route.places])
        if isinstance(route.places, slice):
            return


def _source(leaf: Node) -> int:
    return id(getattr(leaf, "source", leaf))


def _number(leaf: Node, firsts: list[Node]) -> int:
    """Which of these datasets it is of. A new one is added."""
    for number, first in enumerate(firsts):
        if _source(first) == _source(leaf) or _same_dataset(first, leaf):
            return number
    firsts.append(leaf)
    return len(firsts) - 1


def _same_dataset(one: Node, other: Node) -> bool:
    """Raises for two versions whose rows may have other numbers."""
    if not (isinstance(one, Stored) and isinstance(other, Stored)):
        return False
    old, new = sorted((one.source.pinned(), other.source.pinned()), key=lambda each: each.entry.version)
    if old.reader.store.identity != new.reader.store.identity:
        return False
    if new.entry.moved > old.entry.version or not _follows(new, old):
        raise StaleViewError(
            f"{new.url}: one view is of version {old.entry.version} and the other of version {new.entry.version}, "
            "and rows were deleted, moved or replaced between them. Make both from the same version."
        )
    return True


def _follows(new: Snapshot, old: Snapshot) -> bool:
    """False where a dataset was deleted, and another made in its place."""
    if old.entry.version == new.entry.version:
        return old.entry.id == new.entry.id
    with suppress(MissingObjectError):
        return all(log.read_entry(new.reader.log, each.version).id == each.id for each in (old.entry, new.entry))
    return False
