"""Reads a view batch by batch for an export, and writes in the background."""

from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np

from hub.batches.batch import Batch
from hub.batches.field import Schema
from hub.errors import SchemaError, brief
from hub.runtime import threads
from hub.runtime.allocator import keep_freed_memory
from hub.runtime.progress import progress
from hub.runtime.threads import Future
from hub.views.node import FIRST_EPOCH, Node
from hub.views.tree import READ_ROWS, is_remote, is_stored, scan, value_bytes

SHARED_READ_BYTES = 4 << 20


def uniform_batches(node: Node, names: Collection[str] | None = None, label: str = "export") -> Iterator[Batch]:
    """Every row, in batches that all have these columns, or those of the first. Their names are strings."""
    for _, batch in scan(node, label):
        batch = with_text_names(batch)
        names = list(batch.columns) if names is None else names
        if batch.columns.keys() != set(names):
            raise SchemaError(
                f"{node.place}: some rows have the columns {brief(list(names))}, and others "
                f"{brief(list(batch.columns))}. Give every row the same columns, with None where there is no value."
            )
        yield batch


def converted[T](node: Node, names: Collection[str], convert: Callable[[Batch], T]) -> list[T]:
    """Every batch, converted, for an export that keeps them all. A local dataset's are read on all cores."""
    if len(node) <= READ_ROWS or not is_stored(node) or is_remote(node):
        return [convert(batch) for batch in uniform_batches(node, names)]
    keep_freed_memory()
    total, step = len(node), max(1, SHARED_READ_BYTES // value_bytes(node))
    with progress("export", total, " rows") as advance:

        def read(start: int) -> T:
            rows = np.arange(start, min(start + step, total))
            result = convert(with_text_names(node.read(rows, FIRST_EPOCH)))
            advance(len(rows))
            return result

        return threads.compute.share(read, range(0, total, step))


def with_text_names(batch: Batch) -> Batch:
    """A function may well name its columns with numbers."""
    if all(type(name) is str for name in batch.columns):
        return batch
    fields = {str(name): field for name, field in batch.schema.items()}
    return Batch({str(name): cells for name, cells in batch.columns.items()}, Schema(fields))


def write_behind[T](write: Callable[[T], object], blocks: Iterable[T]) -> None:
    """Writes each block on another thread, while this one makes the next."""
    writing: list[Future[object]] = []
    try:
        for block in blocks:
            if writing:
                writing.pop().result()
            writing.append(threads.stages.submit(write, block))
        if writing:
            writing[0].result()
    finally:
        threads.cancel(writing)
