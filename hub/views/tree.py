"""What can be asked of a whole view, by walking its nodes or following rows down to storage."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from hub.batches.batch import Batch
from hub.columns.column import Column
from hub.columns.snapshot import Snapshot
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import UsageError
from hub.runtime.allocator import keep_freed_memory
from hub.runtime.progress import progress
from hub.schema.base import Form
from hub.views.derived import Derived
from hub.views.indexes import Index, Runs, evenly
from hub.views.node import FIRST_EPOCH, Epoch, Node
from hub.views.ops.concat import Concat
from hub.views.ops.select import SwapTokenizer
from hub.views.ops.take import Take
from hub.views.ops.zip import Zip
from hub.views.projection import one_column
from hub.views.sources.stored import Stored
from hub.writing.handle import Handle

# Reads that nobody asked the size of aim at this much, and have at most this many rows.
READ_BYTES = 3 << 20  # under the size at which numpy asks for huge pages, which are slow to get
READ_ROWS = 1 << 13


def batches(node: Node, epoch: Epoch = FIRST_EPOCH, part: range | None = None) -> Iterator[Batch]:
    """Every row in order, or those of one part, in reads that grow to a few megabytes."""
    keep_freed_memory()
    start, total = (0, len(node)) if part is None else (part.start, part.stop)
    count = 16
    while start < total:
        rows = np.arange(start, min(start + count, total))
        batch = node.read(rows, epoch)
        start += len(rows)
        count = max(1, min(count * 16, 8 * READ_ROWS, READ_BYTES * len(rows) // (batch.nbytes + 1)))
        yield batch


def scan(node: Node, label: str, epoch: Epoch = FIRST_EPOCH) -> Iterator[tuple[int, Batch]]:
    """Each batch with the number of its first row, under a progress bar."""
    start = 0
    with progress(label, len(node), " rows") as advance:
        for batch in batches(node, epoch):
            count = len(batch)
            yield start, batch
            start += count
            advance(count)


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children:
        yield from walk(child)


def leaves(node: Node) -> list[Stored]:
    return [each for each in walk(node) if isinstance(each, Stored)]


def with_leaves(node: Node, change: Callable[[Stored], Node]) -> Node:
    return change(node) if isinstance(node, Stored) else node.rebuilt(lambda child: with_leaves(child, change))


def pinned(node: Node) -> Node:
    """The same view of a version that holds still. Commits pending writes."""
    live = [leaf for leaf in leaves(node) if isinstance(leaf.source, Handle)]
    for leaf in live:
        leaf.check()
    result = with_leaves(node, Stored.pinned) if live else node
    # The commit may have moved rows, behind a rival's. Only a view that does not go by their numbers survives that.
    for leaf in () if all(isinstance(each, Stored | Derived | SwapTokenizer) for each in walk(node)) else live:
        leaf.check()
    return result


def unwritten_as_null(node: Node) -> Node:
    """The view as exports read it: a cell that was never written is a null, for its functions too."""
    return (
        with_leaves(node, lambda leaf: replace(leaf, unwritten_as_null=True)) if may_hold(node, "unwritten") else node
    )


def tokenizer_of(node: Node) -> ColumnTokenizer | None:
    """The view's tokenizer, which ids of unknown origin are taken to come from."""
    own = next((field.tokenizer for field in node.known_schema.values() if field.tokenizer), None)
    children = [node.child] if isinstance(node, Derived) else node.children
    return own or next(filter(None, map(tokenizer_of, children)), None)


def is_stored(node: Node) -> bool:
    """Whether its cells come unchanged from datasets, so that each of their forms is cheap to read."""
    return all(isinstance(each, Stored | Take | Concat | Zip | SwapTokenizer) for each in walk(node))


def may_hold(node: Node, flag: Form) -> bool:
    """False where it is known, without reading, that no stored cell below has this flag."""
    return any(leaf.source.may_hold(column, flag) for leaf in leaves(node) for column, _ in leaf.forms)


def may_be_null(node: Node) -> Index:
    """The rows of a stored column that have to be read to find its nulls. Of a dataset's own, few may be enough."""
    if not may_hold(node, "nulls"):
        return range(0)
    if isinstance(node, Stored) and not node.unwritten_as_null:
        source = node.source.snapshot if isinstance(node.source, Handle) and not node.source.dirty else node.source
        if isinstance(source, Snapshot):
            runs = Runs(*source.runs_with_nulls(node.forms[0][0]))
            if 2 * len(runs) < len(node):
                return runs
    return range(len(node))


def is_remote(node: Node) -> bool:
    return any(leaf.remote for leaf in leaves(node))


def stored_rows(node: Node, rows: np.ndarray, epoch: Epoch) -> Iterator[tuple[Stored, np.ndarray, np.ndarray]]:
    """Each dataset that these rows come from, with its rows, and for each of those which of `rows` it goes into."""
    if isinstance(node, Stored):
        yield node, rows, np.arange(len(rows))
    for route in node.route(rows, epoch):
        for leaf, inner, places in stored_rows(route.child, route.rows, epoch):
            yield leaf, inner, places if isinstance(route.places, slice) else route.places[places]


def prefetch(node: Node, rows: np.ndarray, epoch: Epoch) -> None:
    """Gets ready to read these rows, which a remote store can do in far fewer requests than batch by batch."""
    for leaf, inner, _ in stored_rows(node, rows, epoch):
        leaf.source.prefetch(leaf.forms, inner)


def row_bytes(node: Node) -> float:
    """About how much prefetch() fetches for each row."""
    if not len(node) or not is_remote(node):
        return 0
    rows = evenly(len(node), 256)
    fetched = stored_rows(node, rows, FIRST_EPOCH)
    return sum(
        leaf.source.pinned().row_bytes(leaf.forms) * len(inner) for leaf, inner, _ in fetched if leaf.remote
    ) / len(rows)


def value_bytes(node: Node) -> int:
    """About how large a row is when it has been read. It reads a few."""
    some = evenly(len(node), 16)
    return 1 + node.read(some, FIRST_EPOCH).nbytes // max(1, len(some))


def unwritten_cells(node: Node) -> Iterator[tuple[Column, np.ndarray, np.ndarray]]:
    """Cells that the view reads and nobody wrote: their column, the view's rows and the dataset's, a few at a time."""
    for start in range(0, len(node) if may_hold(node, "unwritten") else 0, READ_ROWS):
        rows = np.arange(start, min(start + READ_ROWS, len(node)))
        for leaf, inner, places in stored_rows(node, rows, FIRST_EPOCH):
            for name, output in leaf.outputs.items():
                if leaf.source.may_hold(output.column, "unwritten"):
                    unwritten = one_column(leaf, name, "unwritten").read(inner, FIRST_EPOCH).array
                    if unwritten.any():
                        yield output.column, rows[places[unwritten]], inner[unwritten]


def stored_cell(node: Node, row: int) -> tuple[Stored, int] | None:
    """Where a row of one column is stored, if it comes from there unchanged."""
    if not is_stored(node):
        return None
    leaf, rows, _ = next(stored_rows(node, np.array([row]), FIRST_EPOCH))
    return leaf, int(rows[0])


def origin(node: Node, rows: np.ndarray, epoch: Epoch = FIRST_EPOCH) -> np.ndarray:
    """The rows' numbers in the dataset."""
    if not node.children:
        len(node)  # raises if they have moved
        return rows
    numbers = np.empty_like(rows)
    for route in node.route(rows, epoch):
        if route.grouped or (isinstance(node, Concat) and len({part.place for part in node.parts}) > 1):
            raise UsageError(
                f"{node.place}: the rows of a {type(node).__name__.lower()} view are not a dataset's rows."
            )
        if isinstance(route.places, slice):
            return origin(route.child, route.rows, epoch)
        numbers[route.places] = origin(route.child, route.rows, epoch)
    return numbers
