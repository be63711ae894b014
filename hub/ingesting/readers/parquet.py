"""Parquet, a few pages of the asked columns at a time."""

from collections.abc import Sequence
from typing import Any

from hub.ingesting.arrow import arrow_block, chosen_fields, declared_types
from hub.ingesting.block import Blocks, numbered, rows_for
from hub.ingesting.layers import File
from hub.ingesting.lines import even_spans
from hub.ingesting.scanned import ArrowFile


def _open(stream: Any) -> Any:
    from pyarrow import parquet

    return parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)


def split(file: File, count: int) -> list[tuple[int, int]]:
    groups = _open(file.stream).num_row_groups
    return even_spans(groups, min(count, groups)) if groups else []


def read(file: File, wanted: Sequence[str] | None) -> Blocks:
    with file.seekable() as stream:
        source = _open(stream)
        names, types = chosen_fields(source.schema_arrow, wanted), declared_types(source.schema_arrow)
        start, stop = file.span or (0, source.num_row_groups)
        first = 1 + sum(source.metadata.row_group(index).num_rows for index in range(start))
        for index in range(start, stop):
            group = source.metadata.row_group(index)
            # The stored size of a dictionary says little of its rows', so it is also held to a modest count.
            size = min(rows_for(group.total_byte_size, group.num_rows), 4096)
            for batch in source.iter_batches(size, [index], names, use_threads=False):
                yield arrow_block(batch, types, numbered(f"{file.name}, row", first), local=False)
                first += batch.num_rows


class Groups(ArrowFile):
    def connect(self) -> Any:
        return _open(self.entry.open())

    def describe(self, source: Any) -> tuple[Any, list[int]]:
        return source.schema_arrow, [source.metadata.row_group(at).num_rows for at in range(source.num_row_groups)]

    def group(self, source: Any, index: int, field: str) -> Any:
        return source.read_row_group(index, [field], use_threads=False)


scan = Groups
