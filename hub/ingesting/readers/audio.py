"""Reads an audio file as one row, kept byte for byte."""

from collections.abc import Sequence

from hub.ingesting.block import Blocks
from hub.ingesting.files.layers import File
from hub.ingesting.readers.base import Reader
from hub.ingesting.readers.one_row import bytes_or_path, file_block
from hub.schema import Audio


def read(file: File, wanted: Sequence[str] | None) -> Blocks:
    value, nbytes = bytes_or_path(file)
    yield file_block(file, wanted, {"audio": value}, nbytes, {"audio": Audio()})


READER = Reader("audio", [".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".aac"], read)
