"""Divides a view's rows into parts: at random, or by a column's values."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, chain, pairwise
from typing import Any, override

import numpy as np

from hub.errors import UsageError
from hub.schema.lists import innermost
from hub.schema.media import Media
from hub.views.hashing import hashes, missing
from hub.views.indexes import Computed, Index, rows_at, steps
from hub.views.node import Node
from hub.views.permutation import Permutation, key_of
from hub.views.projection import field_of, one_column
from hub.views.subsets import Marks
from hub.views.text import as_text
from hub.views.tree import scan, unwritten_as_null


class Part(Computed):
    """The rows that a random order puts in the places from start to stop. It pickles as those numbers."""

    def __init__(self, order: Permutation, start: int, stop: int) -> None:
        self.order, self.start, self.stop = order, start, stop

    @override
    def __len__(self) -> int:
        return self.stop - self.start

    @cached_property
    def rows(self) -> Index:
        """Found from the part's own places, or from all the others if those are fewer."""
        total = len(self.order)
        marks, small = Marks(total, min(len(self), total - len(self))), 2 * len(self) <= total
        for places in steps(self.start, self.stop) if small else chain(steps(0, self.start), steps(self.stop, total)):
            marks.add(self.order.positions_of(places))
        return marks.marked() if small else marks.unmarked()

    @override
    def find(self, positions: np.ndarray) -> np.ndarray:
        return rows_at(self.rows, positions)

    @override
    def find_one(self, position: int) -> int:
        return int(self.rows[position])

    @override
    def fingerprint(self) -> object:
        return ["Part", self.order.fingerprint(), self.start, self.stop]

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        return Part, (self.order, self.start, self.stop)


def random_parts(total: int, sizes: Sequence[int], seed: int) -> list[Part]:
    order = Permutation(total, key_of(seed, "split"))
    parts = [Part(order, start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]
    _ = max(parts, key=len).rows  # The part to train on is found now, so that forked workers share it.
    return parts


def parts_by(node: Node, name: str, shares: Sequence[float], seed: int) -> list[Index]:
    """Each part gets its share of the range of hashes, so a row's part depends on no other row."""
    key, weights = key_of(seed, "split by"), np.array(shares, float).cumsum()
    ends = weights / weights[-1] * 2.0**53
    largest = int(np.argmax(shares))
    marks = [Marks(len(node)) for _ in shares]  # That of the largest part holds the rows of all the others.
    for start, batch in scan(_keys(node, name), "split"):
        if (absent := missing(batch.only)).any():
            raise UsageError(
                f"{node.place}: column {name!r}, row {start + absent.argmax()} is null or NaN, so it belongs to no "
                f"part. Leave such rows out first, with drop_nulls({name!r}) or filter(), or give them a value."
            )
        try:
            parts = ends.searchsorted(hashes(batch.only, key) >> np.uint64(11), "right")
        except TypeError:
            raise _no_key(node, name) from None
        others = np.flatnonzero(parts != largest)
        marks[largest].add(others + start)
        for part in np.unique(parts[others]).tolist():
            marks[part].add(others[parts[others] == part] + start)
    return [each.unmarked() if part == largest else each.marked() for part, each in enumerate(marks)]


def _keys(node: Node, name: str) -> Node:
    """Ids depend on the tokenizer, and a class's number on the other classes, so both are read as text."""
    field = field_of(node, name)
    if isinstance(innermost(field.type), Media):  # Decoders differ between platforms.
        raise _no_key(node, name)
    column = one_column(node, name)
    return unwritten_as_null(as_text(column, [name]) if field.ids or field.class_names else column)


def _no_key(node: Node, name: str) -> UsageError:
    return UsageError(
        f"{node.place}: split cannot go by column {name!r}. It takes numbers, times, text, bytes, classes and JSON."
    )
