"""Recordings, kept byte for byte."""

from collections.abc import Sequence

from hub.ingesting.block import Blocks
from hub.ingesting.files.layers import File
from hub.ingesting.readers.one_row import file_block, recording
from hub.schema import Audio

TYPES = {"audio": Audio()}


def read(file: File, wanted: Sequence[str] | None) -> Blocks:
    value, nbytes = recording(file)
    yield file_block(file, wanted, {"audio": value}, nbytes, TYPES)
