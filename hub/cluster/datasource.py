"""A view as a Ray dataset."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from hub.cluster.connect import check_sources, connect
from hub.cluster.engine import packed, unpacked
from hub.exports.arrow import arrow_schema, record_batch
from hub.views.node import Node
from hub.views.tree import pinned, value_bytes

if TYPE_CHECKING:
    import pyarrow as pa
    from ray import ObjectRef
    from ray.data import Dataset

BLOCK_BYTES = 32 << 20


def _read(view: ObjectRef, schema: pa.Schema | None, start: int, stop: int, step: int) -> Iterator[pa.Table]:
    import pyarrow as pa
    import ray

    node = unpacked(ray.get(view))
    for first in range(start, stop, step) or [start]:
        yield pa.Table.from_batches([record_batch(node, np.arange(first, min(first + step, stop)), schema)])


def to_ray(node: Node) -> Dataset:
    ray, node = connect(), pinned(node)
    from ray.data import Datasource, ReadTask, read_datasource
    from ray.data.block import BlockMetadata

    check_sources(node)
    view, rows, size = ray.put(packed(node)), len(node), value_bytes(node)
    # A function's results may need wider types further on, which Ray unifies by itself.
    schema = arrow_schema(node) if node.known_schema.declared else None

    class Hub(Datasource):
        def estimate_inmemory_data_size(self) -> int:
            return rows * size

        def get_read_tasks(
            self, parallelism: int, per_task_row_limit: int | None = None, **context: object
        ) -> list[ReadTask]:
            count = max(1, min(parallelism, rows))
            return [
                ReadTask(
                    partial(_read, view, schema, start, stop, max(1, BLOCK_BYTES // size)),
                    BlockMetadata(
                        num_rows=stop - start, size_bytes=(stop - start) * size, input_files=None, exec_stats=None
                    ),
                    schema,
                    per_task_row_limit,
                )
                for start, stop in pairwise(rows * index // count for index in range(count + 1))
            ]

    dataset = read_datasource(Hub())
    dataset.context.execution_options.preserve_order = True
    return dataset
