"""Any file, whole."""

from collections.abc import Sequence

from hub.ingesting.block import Blocks
from hub.ingesting.layers import File
from hub.ingesting.whole import file_block


def read(file: File, wanted: Sequence[str] | None) -> Blocks:
    data = file.whole()
    yield file_block(file, wanted, {"bytes": data}, len(data), path=True)
