"""What every node of a view can do."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self, override

import numpy as np

from hub import cells
from hub.arrays.ragged import Flat, Ragged, gather
from hub.batches.batch import Batch, to_rows
from hub.columns.column import no_column
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import ReadOnlyError, UsageError, brief
from hub.schema import ColumnType
from hub.schema.base import Form

# Reads that nobody asked the size of aim at this much, and have at most this many rows.
READ_BYTES = 3 << 20  # under the size at which numpy asks for huge pages, which are slow to get
READ_ROWS = 1 << 13


@cache
def keep_freed_memory() -> None:
    """glibc gives freed memory back to the system, to fault it in again for the next batch, unless it is under twice
    the largest block freed so far. This one is never touched, so it costs nothing."""
    np.empty(30 << 20, np.uint8)


class Epoch(NamedTuple):
    number: int = 0
    draw: int = 0  # Under a DataLoader, which has no epochs, this varies a seeded map instead.


FIRST_EPOCH = Epoch()


@dataclass(frozen=True)
class Info:
    """What is known of a view's column."""

    type: ColumnType | None = None
    tokenizer: ColumnTokenizer | None = None
    form: Form = "value"
    changed: bool = False  # It has been through a function, so its type is only where it came from.
    padded: int = 0  # A model input: its batches come padded, to a multiple of this.

    @property
    def ids(self) -> bool:
        return self.tokenizer is not None and self.form == "value"

    @property
    def stored_pack(self) -> bool:
        """Whether it holds the ids of a packed view that was stored."""
        wrapped = self.tokenizer is not None and self.tokenizer.profile.wrapped
        return wrapped and None not in getattr(self.type, "shape", [None])


UNKNOWN = Info(changed=True)


@dataclass(eq=False)
class Node:
    """Nodes are never changed. Rows are int64 arrays within bounds, in any order and with repeats.

    A subclass is a dataclass whose children are among its fields. It gives __len__, read and columns.
    """

    def __len__(self) -> int:
        raise NotImplementedError

    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        """The caller may keep and change what it gets."""
        raise NotImplementedError

    @property
    def columns(self) -> Mapping[str, Info]:
        raise NotImplementedError

    @cached_property
    def children(self) -> list[Node]:
        def nodes(value: Any) -> list[Node]:
            if type(value) is tuple:
                return [node for each in value for node in nodes(each)]
            return [value] if isinstance(value, Node) else []

        return nodes(tuple(getattr(self, field.name) for field in fields(self)))

    def rebuilt(self, change: Callable[[Node], Node]) -> Self:
        """The same node over changed children."""

        def changed(value: Any) -> Any:
            if type(value) is tuple:
                return tuple(map(changed, value))
            return change(value) if isinstance(value, Node) else value

        return replace(self, **{field.name: changed(getattr(self, field.name)) for field in fields(self)})

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def known(self) -> bool:
        """Whether `columns` is exact. After a user's function, only a read can tell."""
        return all(child.known for child in self.children)

    @property
    def bare(self) -> bool:
        """Whether it gives its one column's values, without a dict around them."""
        return False

    @property
    def packed(self) -> bool:
        """Whether its rows are packed, and no columns were selected. Torch batches then say where documents begin."""
        return any(child.packed for child in self.children)

    @property
    def moves(self) -> bool:
        """Whether this node gives other rows in other epochs."""
        return False

    @property
    def mergeable(self) -> bool:
        """Whether reading many batches at once gives the same rows at no more cost for each."""
        return all(child.mergeable for child in self.children)

    @cached_property
    def remote(self) -> bool:
        """Whether prefetch() has anything to do."""
        return any(child.remote for child in self.children)

    @property
    def row_bytes(self) -> float:
        """About how much prefetch() fetches for each row."""
        return sum(child.row_bytes for child in self.children)

    @cached_property
    def tokenizer(self) -> ColumnTokenizer | None:
        """The one that ids of unknown origin are taken to come from."""
        own = (info.tokenizer for info in self.columns.values())
        return next(filter(None, own), None) or next(filter(None, (each.tokenizer for each in self.children)), None)

    @cached_property
    def place(self) -> str:
        """What to call it in an error."""
        return self.children[0].place if self.children else "the view"

    def info(self, name: str) -> Info:
        if not isinstance(name, Hashable):
            raise UsageError(f"{self.place}: expected the name of one column, got {brief(name)}.")
        if self.known and name not in self.columns:
            raise no_column(self.place, name, self.columns)
        return self.columns.get(name, UNKNOWN)

    def reads(self, rows: np.ndarray, cuts: Sequence[int], epoch: Epoch) -> Iterator[Batch]:
        """read() of the rows between each two cuts, which rise from 0 to len(rows). A node may plan all at once."""
        return (self.read(rows[start:stop], epoch) for start, stop in pairwise(cuts))

    def row(self, row: int) -> Any:
        """One row as users get it."""
        return to_rows(self.read(np.array([row]), FIRST_EPOCH))[0]

    def batches(self, epoch: Epoch = FIRST_EPOCH) -> Iterator[Batch]:
        """Every row in order, in reads that grow to a few megabytes."""
        keep_freed_memory()
        start, count, total = 0, 16, len(self)
        while start < total:
            rows = np.arange(start, min(start + count, total))
            batch = self.read(rows, epoch)
            start += len(rows)
            count = max(1, min(count * 16, 8 * READ_ROWS, READ_BYTES * len(rows) // (cells.nbytes(batch) + 1)))
            yield batch

    def select(self, names: Sequence[str], bare: bool = False) -> Node:
        """Only these columns. A node that can, passes this down, so that the others are not read."""
        from hub.views.ops.select import Select

        return Select(self, tuple(names), bare)

    def renamed(self, names: Mapping[str, str]) -> Node:
        """Each of its columns under a new name."""
        from hub.views.ops.select import Rename

        return Rename(self, names)

    def inside(self, row: int, key: tuple[Any, ...]) -> Any:
        """cell[key] of a bare column, where that can be had without reading the whole cell. Else None."""
        return None

    def open_cell(self, row: int) -> Callable[[str], Any] | None:
        """What opens each stored part of a bare column's cell as a file. None where the cell is not as stored."""
        return None

    def recast(self, name: str, form: Form) -> Node | None:
        """The same view with a stored column read in another form, or None if it is not as stored."""
        return None

    def narrowed(self) -> Node:
        """For a parent that widens integers itself: the same view, free to give packed rows in smaller dtypes."""
        return self

    def clipped(self, name: str, limit: int) -> Node:
        """For a parent that keeps only so many of each row's ids: the same view, free to leave the rest unread."""
        return self

    def untransformed(self, name: str) -> Node | None:
        """The column alone, as it was before any function, where rows correspond one to one."""
        return None

    def may_hold(self, flag: Form) -> bool:
        """False where it is known, without reading, that no stored cell below has this flag."""
        return any(child.may_hold(flag) for child in self.children)

    def pinned(self) -> Node:
        """The same view of a version that holds still. Commits pending writes."""
        pinned = self.rebuilt(lambda child: child.pinned())
        for node in self.walk():
            len(node)  # raises where the commit has moved the rows that this one counts on
        return pinned

    def frozen(self) -> Node:
        """The same view with the rows of its first epoch in every epoch, for a choice that was made among those."""
        return self.rebuilt(lambda child: child.frozen()) if any(each.moves for each in self.walk()) else self

    def prefetch(self, rows: np.ndarray, epoch: Epoch) -> None:
        """Gets ready to read these rows, which a remote store can do in far fewer requests than batch by batch."""

    def identity(self) -> Any:
        """JSON that differs between views whose rows differ, so that a loader can tell its own state."""
        return [type(self).__name__, len(self), *(child.identity() for child in self.children)]

    def origin(self, rows: np.ndarray) -> np.ndarray:
        """The rows' numbers in the dataset."""
        raise UsageError(f"{self.place}: the rows of a {type(self).__name__.lower()} view are not a dataset's rows.")

    def target(self) -> Any:
        """The stored node that an assignment writes to."""
        raise ReadOnlyError(
            f"{self.place}: this view does more than select, so it cannot be assigned to. Write to the dataset."
        )

    @property
    def adjacent(self) -> bool:
        """Whether its rows follow one another in storage, so that a stretch of many is read as one."""
        return False

    def stored_offsets(self) -> np.ndarray | None:
        """Of one ragged column: its rows' offsets, where storage has them ready. They must not be changed."""
        return None

    def stretches(self, first: np.ndarray, last: np.ndarray, skip: np.ndarray, count: np.ndarray) -> Flat:
        """Of one ragged column: rows first[i] to last[i] end to end, `count[i]` values of them after `skip[i]`.

        Unless the rows are adjacent, each stretch lies in one row.
        """
        rows, which = np.unique(first, return_inverse=True)
        [found] = self.read(rows, FIRST_EPOCH).values()
        found = found if isinstance(found, Ragged) else Ragged.from_rows(list(found))
        return gather(found.values, found.offsets[which] + skip, count)


@dataclass(eq=False)
class RowWise(Node):
    """A node whose row i comes from its child's row i."""

    child: Node

    @override
    def __len__(self) -> int:
        return len(self.child)

    @property
    @override
    def columns(self) -> Mapping[str, Info]:
        return self.child.columns

    @property
    @override
    def bare(self) -> bool:
        return self.child.bare

    @override
    def untransformed(self, name: str) -> Node | None:
        return self.child.untransformed(name)

    @override
    def prefetch(self, rows: np.ndarray, epoch: Epoch) -> None:
        for child in self.children:
            child.prefetch(rows, epoch)

    @override
    def pinned(self) -> Node:
        return self.rebuilt(lambda child: child.pinned())

    @override
    def identity(self) -> Any:
        return self.child.identity()

    @override
    def origin(self, rows: np.ndarray) -> np.ndarray:
        return self.child.origin(rows)
