"""Runs a function on each batch of a view: here, in worker processes or on Ray, by the same rules as store()."""

from collections.abc import Callable, Iterator
from functools import partial

from hub.batches.batch import Batch
from hub.ingesting.job.engine import Engine
from hub.ingesting.job.task import Advance
from hub.ingesting.job.workload import PLAIN_BYTES, Workload
from hub.runtime.progress import progress
from hub.views.node import Node
from hub.views.ops.map import runs_user_code
from hub.views.tree import batches, leaves, pinned, value_bytes

PART_BYTES = 32 << 20  # The results for so much input travel together.

type OnBatch[R] = Callable[[int, Batch], R]


def scanned[R](
    node: Node, label: str, fn: OnBatch[R], engine: Engine, *, user_code: bool = False, small_bytes: int = PLAIN_BYTES
) -> Iterator[R]:
    """fn(number of its first row, batch) of each batch, in order, under a progress bar.

    Where batches are cut depends on the engine. Afterwards `engine.map` runs further tasks on as many workers.

    Args:
        fn: Each worker gets one copy, so state that all batches share goes into a partial or a callable object.
        user_code: Whether fn calls a function of the user's. Then workers start only if the caller asked for them.
        small_bytes: Up to this size of the view, one process is as quick as several.
    """
    node = pinned(node) if engine.asked else node
    count = _spread(node, engine, user_code or runs_user_code(node), small_bytes)
    total = len(node)
    with progress(label, total, " rows") as advance:
        if count < 2 and not engine.distributed:
            yield from results_of(node, fn, range(total), advance)
            return
        for results in engine.map(partial(_listed, pinned(node), fn), _cut(total, count), advance):
            yield from results


def parts_of(node: Node, engine: Engine) -> list[range]:
    """The rows of each task, for a caller that runs results_of() on a cluster in its own way."""
    return _cut(len(node), _spread(node, engine, False, PLAIN_BYTES))


def _cut(total: int, count: int) -> list[range]:
    return [range(total * index // count, total * (index + 1) // count) for index in range(count)]


def _spread(node: Node, engine: Engine, user_code: bool, small_bytes: int) -> int:
    """How many parts the view is cut into."""
    engine.check_sources(node)
    if not len(node) or engine.keeps_here(node, user_code):
        return min(1, len(node))
    nbytes = len(node) * value_bytes(node)
    stores = [leaf.source.pinned().reader.store for leaf in leaves(node)]
    tasks = engine.spread(Workload(nbytes, small_bytes), stores, user_code)
    if engine.processes < 2 and not engine.distributed:
        return 1
    return min(len(node), max(tasks, engine.processes, -(-nbytes // PART_BYTES)))


def results_of[R](node: Node, fn: OnBatch[R], part: range, advance: Advance = lambda rows: None) -> Iterator[R]:
    start = part.start
    for batch in batches(node, part=part):
        count = len(batch)
        yield fn(start, batch)
        start += count
        advance(count)


def _listed[R](node: Node, fn: OnBatch[R], part: range, advance: Advance) -> list[R]:
    return list(results_of(node, fn, part, advance))
