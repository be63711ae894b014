"""A view is a tree of nodes. This is what each of them can do; tree.py has what follows from that."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from hub.batches.batch import Batch
from hub.batches.field import Layout, Schema
from hub.batches.present import to_rows
from hub.errors import HubError
from hub.schema.base import Form

# The schema of a function's results comes from its first row. Where that is null or fails, these further rows are read.
SAMPLE_CUTS = (0, 1, 2, 3, 4, 32, 256)


class Epoch(NamedTuple):
    number: int = 0
    draw: int = 0  # Under a DataLoader, which has no epochs, this varies a seeded map instead.


FIRST_EPOCH = Epoch()


class Pick(NamedTuple):
    """One column of a projection."""

    name: str
    form: Form | None = None  # None: as the node gives it
    limit: int | None = None  # The caller keeps only so many of a row's ids, so the rest need not be read.
    if_at_hand: bool = False  # Rows for which the form would have to be worked out come as nulls.


# By the names that the columns get.
Picks = Mapping[str, Pick]


class Route(NamedTuple):
    """Some rows of a child that a node's rows come from."""

    child: Node
    rows: np.ndarray
    places: np.ndarray | slice = slice(None)  # for each of them, which of the node's rows it goes into
    grouped: bool = False  # Several go into one.


@dataclass(eq=False)
class Node:
    """Nodes are never changed. Rows are int64 arrays within bounds, in any order and with repeats.

    A subclass is a dataclass whose children are among its fields.
    """

    def __len__(self) -> int:
        raise NotImplementedError

    @property
    def known_schema(self) -> Schema:
        """What is known without reading. After a function, that is only what the function was given."""
        raise NotImplementedError

    @cached_property
    def schema(self) -> Schema:
        """The view's fields. After a function, it reads a row to know them."""
        known = self.known_schema
        return known if known.declared or not len(self) else _sampled_schema(self)

    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        """The caller may keep and change what it gets."""
        raise NotImplementedError

    def project(self, picks: Picks, layout: Layout) -> Node:
        """The same rows with these columns. A node passes it down where it can, so that no others are read."""
        raise NotImplementedError

    @property
    def required(self) -> Collection[str]:
        """The columns of its child in which it refuses a null."""
        return ()

    def route(self, rows: np.ndarray, epoch: Epoch) -> Iterable[Route]:
        """Which of its children's rows these come from."""
        return [Route(child, rows) for child in self.children]

    def fingerprint(self, v1: bool) -> object:
        """JSON that differs between views whose rows differ. Loaders' saved states hold its hash, so it must stay.

        With `v1`, what 0.1.0 gave. That goes by all of a dataset's columns, and through every chosen row.
        """
        return self.children[0].fingerprint(v1)

    def reads(self, rows: np.ndarray, cuts: Sequence[int], epoch: Epoch) -> Iterator[Batch]:
        """A fast path: read() of the rows between each two cuts, which rise from 0 to len(rows)."""
        return (self.read(rows[start:stop], epoch) for start, stop in pairwise(cuts))

    def row(self, row: int) -> Any:
        """A fast path: one row as users get it."""
        return to_rows(self.read(np.array([row]), FIRST_EPOCH))[0]

    @cached_property
    def children(self) -> list[Node]:
        return self._held()

    @cached_property
    def moves(self) -> bool:
        """Whether a mix in it gives other rows in each epoch."""
        return any(child.moves for child in self._held())  # Finding `children` may read a row.

    def _held(self) -> list[Node]:
        values = (getattr(self, field.name) for field in fields(self))
        return [
            each for value in values for each in (value if type(value) is tuple else [value]) if isinstance(each, Node)
        ]

    def rebuilt(self, change: Callable[[Node], Node]) -> Self:
        """The same node over changed children."""

        def changed(value: object) -> Any:
            if type(value) is tuple:
                return tuple(map(changed, value))
            return change(value) if isinstance(value, Node) else value

        return replace(self, **{field.name: changed(getattr(self, field.name)) for field in fields(self)})

    @property
    def mergeable(self) -> bool:
        """Whether reading many batches at once gives the same rows at no more cost for each."""
        return all(child.mergeable for child in self.children)

    @cached_property
    def place(self) -> str:
        """What to call it in an error."""
        return self.children[0].place if self.children else "the view"


def _sampled_schema(node: Node) -> Schema:
    """Each column's field in the first rows that have a value in it."""
    schema: Schema | None = None
    waiting: set[str] = set()
    errors = []
    for start, stop in pairwise(sorted({min(cut, len(node)) for cut in SAMPLE_CUTS})):
        try:
            batch = node.read(np.arange(start, stop), FIRST_EPOCH)
        except HubError as error:  # The view may never be asked for these rows.
            errors.append(error)
            continue
        if schema is None:
            schema, waiting = batch.schema, {name for name, field in batch.schema.items() if field.basis != "declared"}
        shown = [name for name in waiting & batch.columns.keys() if not batch.columns[name].null_flags().all()]
        schema = schema.updated({name: batch.schema[name] for name in shown})
        waiting -= {name for name in shown if schema[name].basis != "unknown"}
        if not waiting:
            break
    if schema is None:
        raise errors[0]
    return schema
