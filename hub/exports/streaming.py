"""Reads a view batch by batch for an export, and writes in the background."""

from collections.abc import Callable, Collection, Iterable, Iterator

from hub.batches.batch import Batch
from hub.batches.field import Schema
from hub.errors import SchemaError, brief
from hub.runtime import threads
from hub.runtime.threads import Future
from hub.views.node import Node
from hub.views.tree import scan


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
