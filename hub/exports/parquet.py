"""A view as a Parquet file."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hub.exports.arrow import consume
from hub.exports.features import described, with_files
from hub.exports.streaming import write_behind
from hub.views.node import Node

GROUP_BYTES = 16 << 20


def write(node: Node, path: Path) -> None:
    node = with_files(node)

    def write_groups(schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
        # The least and greatest of long texts or of lists take time, and help no reader.
        plain = [field.name for field in schema if pa.types.is_primitive(field.type)]
        with pq.ParquetWriter(path, described(schema, node), write_statistics=plain) as writer:
            write_behind(writer.write_table, _groups(batches))

    consume(node, write_groups)


def _groups(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    group, nbytes = [], 0
    for batch in batches:
        group.append(batch)
        if (nbytes := nbytes + batch.get_total_buffer_size()) >= GROUP_BYTES:
            yield pa.Table.from_batches(group)
            group, nbytes = [], 0
    if group:
        yield pa.Table.from_batches(group)
