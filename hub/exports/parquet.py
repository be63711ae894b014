"""A view as a Parquet file."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hub.exports.arrow import consume
from hub.exports.features import described, with_files
from hub.views.node import Node

GROUP_BYTES = 32 << 20


def write(node: Node, path: Path) -> None:
    node = with_files(node)

    def write_groups(schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
        with pq.ParquetWriter(path, described(schema, node)) as writer:
            group: list[pa.RecordBatch] = []
            for batch in batches:
                group.append(batch)
                if sum(each.get_total_buffer_size() for each in group) >= GROUP_BYTES:
                    writer.write_table(pa.Table.from_batches(group))
                    group = []
            if group:
                writer.write_table(pa.Table.from_batches(group))

    consume(node, write_groups)
