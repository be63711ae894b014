"""Reads Feather, which is Arrow's own file format, and Arrow streams such as Hugging Face saves."""

from collections.abc import Sequence
from typing import IO, override

import pyarrow as pa

from hub.ingesting.block import Blocks, numbered
from hub.ingesting.files.layers import File, check_decoded
from hub.ingesting.readers.base import Reader
from hub.ingesting.sources.arrow import arrow_block
from hub.ingesting.sources.features import declared_types
from hub.ingesting.sources.pandas_columns import SavedFrame
from hub.ingesting.sources.scanned import ArrowFile


def _only(schema: pa.Schema, names: Sequence[str]) -> pa.ipc.IpcReadOptions:
    return pa.ipc.IpcReadOptions(included_fields=[at for at, name in enumerate(schema.names) if name in names])


def _batch_sizes(source: IO[bytes] | pa.MemoryMappedFile, schema: pa.Schema) -> list[int]:
    narrowest = min(schema, key=lambda field: not pa.types.is_primitive(field.type)).name
    reader = pa.ipc.open_file(source, options=_only(schema, [narrowest]))
    return [reader.get_batch(at).num_rows for at in range(reader.num_record_batches)]


def read(file: File, wanted: Sequence[str] | None) -> Blocks:
    with file.seekable() as stream:
        indexed = stream.read(6) == b"ARROW1"
        open_reader = pa.ipc.open_file if indexed else pa.ipc.open_stream
        stream.seek(0)
        schema = open_reader(stream).schema
        frame = SavedFrame(schema, (lambda: sum(_batch_sizes(stream, schema))) if indexed else None)
        chosen = frame.chosen(wanted)
        stream.seek(0)
        source = open_reader(stream, options=_only(schema, frame.fields(chosen)))
        types, first, total = declared_types(schema), 1, 0
        for batch in map(source.get_batch, range(source.num_record_batches)) if indexed else source:
            batch.validate(full=True)  # Arrow trusts a file's offsets.
            batch = frame.restored(batch, chosen, first - 1)
            block = arrow_block(batch, types, numbered(f"{file.name}, row", first), local=False)
            # Arrow does not tell a batch's size before it has decoded it.
            check_decoded(total := total + block.nbytes, file.size, file.max_expansion)
            yield block
            first += batch.num_rows


class FeatherScan(ArrowFile):
    @override
    def connect(self) -> IO[bytes] | pa.MemoryMappedFile:
        return self.entry.open() if self.entry.bucket else pa.memory_map(self.entry.url)

    @override
    def describe(self, source: IO[bytes] | pa.MemoryMappedFile) -> tuple[pa.Schema, list[int]]:
        self.schema = pa.ipc.open_file(source).schema
        return self.schema, _batch_sizes(source, self.schema)

    @override
    def group(self, source: IO[bytes] | pa.MemoryMappedFile, index: int, field: str) -> pa.Table:
        batch = pa.ipc.open_file(source, options=_only(self.schema, [field])).get_batch(index)
        batch.validate(full=True)
        return pa.Table.from_batches([batch])


READER = Reader("table", [".feather", ".arrow", ".ipc"], read, scan=FeatherScan)
