"""Any file, whole."""

from collections.abc import Sequence

from hub.ingesting.block import Blocks
from hub.ingesting.files.layers import File
from hub.ingesting.readers.one_row import file_block


def read(file: File, wanted: Sequence[str] | None) -> Blocks:
    data = file.whole()
    yield file_block(file, wanted, {"bytes": data}, len(data), path=True)
