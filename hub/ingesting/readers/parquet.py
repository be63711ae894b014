"""Reads Parquet, a few pages of the chosen columns at a time."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import IO, TYPE_CHECKING, override

import numpy as np
import pyarrow as pa

from hub.arrays.arrow import as_numpy
from hub.ingesting.block import Blocks, numbered, rows_for
from hub.ingesting.files.layers import File, check_decoded
from hub.ingesting.readers.base import Reader
from hub.ingesting.readers.lines import even_spans
from hub.ingesting.sources.arrow import arrow_block
from hub.ingesting.sources.features import declared_types
from hub.ingesting.sources.pandas_columns import SavedFrame
from hub.ingesting.sources.scanned import HEAD_ROWS, ArrowFile

if TYPE_CHECKING:
    from pyarrow import RecordBatch, Schema, Table
    from pyarrow.parquet import ParquetFile, RowGroupMetaData

BATCH_ROWS, BATCH_BYTES = 4096, 1 << 30
VALUE_BYTES = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4}


def _open(stream: IO[bytes]) -> ParquetFile:
    from pyarrow import parquet

    opened = partial(
        parquet.ParquetFile, stream, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
    )
    # Nanoseconds, which Arrow reads INT96 as, wrap around outside the years 1677 to 2262.
    source = opened(coerce_int96_timestamp_unit="us")
    paths = [column.path for column in source.schema if column.physical_type == "INT96"]
    if not paths or b"org.apache.spark.version" in (source.metadata.metadata or {}):  # Spark has no nanoseconds.
        return source
    exact = opened(metadata=source.metadata)
    return exact if _needs_nanoseconds(source, exact, paths) else source


def _needs_nanoseconds(coarse: ParquetFile, exact: ParquetFile, paths: list[str]) -> bool:
    """Whether these INT96 columns have digits below a microsecond, and all fit in nanoseconds."""
    finer = False
    for pair in zip(*(source.iter_batches(columns=paths, use_threads=False) for source in (coarse, exact))):
        for micro, nano in zip(*(_times(batch.to_struct_array()) for batch in pair)):
            whole, rest = np.divmod(nano, 1000)
            if not np.array_equal(whole, micro):
                return False
            finer = finer or bool(rest.any())
    return finer


def _times(values: pa.Array) -> Iterator[np.ndarray]:
    """The timestamps at any depth, as integers."""
    if pa.types.is_timestamp(values.type):
        yield as_numpy(values.drop_null().view(pa.int64()))
    elif values.type.num_fields:
        for inner in values.flatten() if pa.types.is_struct(values.type) else [values.values]:
            yield from _times(inner)


def split(file: File, count: int) -> list[tuple[int, int]]:
    groups = _open(file.stream).num_row_groups
    return even_spans(groups, min(count, groups)) if groups else []


def _sizes(group: RowGroupMetaData, names: Collection[str]) -> tuple[int, int]:
    """From a row group's metadata: what these columns decode to at least, and the bytes of their dictionaries."""
    decoded = dictionaries = 0
    for chunk in map(group.column, range(group.num_columns)):
        if (path := chunk.path_in_schema) in names or path.partition(".")[0] in names:
            decoded += max(chunk.total_uncompressed_size, chunk.num_values * VALUE_BYTES.get(chunk.physical_type, 8))
            stored = chunk.data_page_offset - chunk.dictionary_page_offset if chunk.has_dictionary_page else 0
            dictionaries += chunk.total_uncompressed_size * (2 * stored > chunk.total_compressed_size)
    return decoded, dictionaries


def read(file: File, wanted: Sequence[str] | None) -> Blocks:
    with file.seekable() as stream:
        source = _open(stream)
        frame = SavedFrame(source.schema_arrow, lambda: source.metadata.num_rows)
        chosen, types = frame.chosen(wanted), declared_types(source.schema_arrow)
        names = frame.fields(chosen)
        groups = [source.metadata.row_group(index) for index in range(source.num_row_groups)]
        start, stop = file.span or (0, len(groups))
        sizes = {index: _sizes(groups[index], set(names)) for index in range(start, stop)}
        check_decoded(sum(decoded for decoded, _ in sizes.values()), file.size, file.max_expansion)
        first, total = 1 + sum(group.num_rows for group in groups[:start]), 0
        for index, (decoded, dictionaries) in sizes.items():
            # Each row may repeat the largest value of a dictionary, which the metadata does not show.
            rows = min(rows_for(decoded, groups[index].num_rows), BATCH_ROWS, 1 + BATCH_BYTES // (1 + dictionaries))
            for batch in source.iter_batches(rows, [index], names, use_threads=False):
                batch = frame.restored(batch, chosen, first - 1)
                block = arrow_block(batch, types, numbered(f"{file.name}, row", first), local=False)
                check_decoded(total := total + block.nbytes, file.size, file.max_expansion)
                yield block
                first += batch.num_rows


class ParquetScan(ArrowFile):
    @override
    def connect(self) -> ParquetFile:
        return _open(self.entry.open())

    @override
    def describe(self, source: ParquetFile) -> tuple[Schema, list[int]]:
        return source.schema_arrow, [source.metadata.row_group(at).num_rows for at in range(source.num_row_groups)]

    @override
    def group(self, source: ParquetFile, index: int, field: str) -> Table:
        check_decoded(_sizes(source.metadata.row_group(index), [field])[0], self.entry.size)
        return source.read_row_group(index, [field], use_threads=False)

    @override
    def head(self, source: ParquetFile, field: str) -> RecordBatch:
        return next(source.iter_batches(HEAD_ROWS, columns=[field], use_threads=False))


READER = Reader("table", [".parquet", ".pq"], read, split, ParquetScan)
