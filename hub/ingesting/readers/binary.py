"""Reads any file as one row of bytes, for format="bytes"."""

from collections.abc import Sequence

from hub.ingesting.block import Blocks
from hub.ingesting.files.layers import File
from hub.ingesting.readers.base import Reader
from hub.ingesting.readers.one_row import file_block


def read(file: File, wanted: Sequence[str] | None) -> Blocks:
    data = file.read_all()
    yield file_block(file, wanted, {"bytes": data}, len(data), path=True)


READER = Reader("bytes", [], read)
