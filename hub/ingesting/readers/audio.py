"""Recordings, kept byte for byte."""

from collections.abc import Sequence

from hub.ingesting.block import Blocks
from hub.ingesting.layers import File
from hub.ingesting.whole import file_block, recording
from hub.schema import Audio

TYPES = {"audio": Audio()}


def read(file: File, wanted: Sequence[str] | None) -> Blocks:
    value, nbytes = recording(file)
    yield file_block(file, wanted, {"audio": value}, nbytes, TYPES)
