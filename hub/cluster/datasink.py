"""A Ray dataset into pieces, for hub.ingest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import msgspec
from ray.data import Dataset, Datasink
from ray.data.block import BlockAccessor
from ray.data.datasource import WriteResult

from hub.cluster.engine import own_errors, packed, unpacked
from hub.ingesting.block import Block, Blocks, numbered
from hub.ingesting.ingest import Ingest
from hub.ingesting.job.plan import Plan
from hub.ingesting.job.task import Advance, Done, run_task
from hub.ingesting.sources.arrow import arrow_block
from hub.writing.handle import Handle

SAMPLE_ROWS = 64


def _as_block(block: object, place: Callable[[int], str]) -> Block:
    accessor = BlockAccessor.for_block(block)
    read = arrow_block(table := accessor.to_arrow(), {}, place)
    assert isinstance(read.values, dict)
    for field in table.schema:
        if getattr(field.type, "extension_name", "").startswith("ray.data"):  # tensors and Python objects
            read.values[field.name] = accessor.to_numpy(field.name)
    return read


def sample_of(source: Dataset) -> Block:
    """The first rows, which Ray works out once more when it writes."""
    rows = source.limit(SAMPLE_ROWS).iter_batches(batch_size=SAMPLE_ROWS, batch_format=None)
    return next((_as_block(block, numbered("row", 0)) for block in rows), Block([], 0, str))


@dataclass
class ReadBlocks:
    given: Iterable[object]
    index: int
    size = None

    def blocks(self, advance: Advance) -> Blocks:
        first = 0
        for block in self.given:
            yield (read := _as_block(block, numbered(f"Ray's task {self.index}, row", first)))
            first += len(read)


class PieceSink(Datasink):
    """Only the pieces that tasks return are committed, so a task that runs twice lands once."""

    def __init__(self, plan: Plan) -> None:
        self.plan = packed(replace(plan, encoders=1))
        self.returned: list[tuple[int, bytes]] = []

    def write(self, blocks: Iterable[object], ctx: Any) -> tuple[int, bytes]:
        return ctx.task_idx, msgspec.msgpack.encode(run_task(unpacked(self.plan), ReadBlocks(blocks, ctx.task_idx)))

    def on_write_complete(self, write_result: WriteResult) -> None:
        self.returned = write_result.write_returns


def ingest_dataset(ingest: Ingest, source: Dataset) -> Handle:
    plan = ingest.planned(sample_of(source))
    sink, options = PieceSink(plan), source.context.execution_options
    kept, options.preserve_order = options.preserve_order, True
    try:
        with own_errors():
            source.write_datasink(sink, concurrency=ingest.job.engine.workers)
    finally:
        options.preserve_order = kept
    work = [msgspec.msgpack.decode(data, type=Done) for _, data in sorted(sink.returned)]
    return ingest.job.finish(plan, work, ingest.required)
