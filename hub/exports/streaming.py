"""A view's batches, on their way out."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from hub.batches.batch import Batch
from hub.errors import SchemaError, brief
from hub.runtime import threads
from hub.runtime.threads import Future
from hub.views.node import Node
from hub.views.ops.choose import scan


def uniform_batches(node: Node, names: Collection[str] | None = None, label: str = "export") -> Iterator[Batch]:
    """Every row, in batches that all have these columns, or those of the first. Their names are strings."""
    for _, batch in scan(node, label):
        batch = {str(name): cells for name, cells in batch.items()}
        names = list(batch) if names is None else names
        if batch.keys() != set(names):
            raise SchemaError(
                f"{node.place}: some rows have the columns {brief(list(names))}, and others {brief(list(batch))}. "
                "Give every row the same columns, with None where there is no value."
            )
        yield batch


def write_behind(write: Callable[[Any], object], blocks: Iterable[Any]) -> None:
    """Writes each block on another thread, while this one makes the next."""
    writing: list[Future[object]] = []
    try:
        for block in blocks:
            if writing:
                writing.pop().result()
            writing.append(threads.stages.submit(write, block))
    finally:
        threads.cancel(writing)
    if writing:
        writing.pop().result()
