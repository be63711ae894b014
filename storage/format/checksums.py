"""CRC-32C, as Zarr stores it: a block is some bytes followed by their checksum."""

from collections.abc import Buffer
from functools import lru_cache, reduce

import fastcrc
import google_crc32c
import numpy as np

CRC_BYTES = 4
RESIDUE = 0x48674BC7  # the CRC-32C of any intact block


def checksum(data: Buffer) -> bytes:
    return google_crc32c.value(np.frombuffer(data, np.uint8)).to_bytes(CRC_BYTES, "little")


def intact(block: bytes | memoryview) -> bool:
    return len(block) > CRC_BYTES and google_crc32c.value(np.frombuffer(block, np.uint8)) == RESIDUE


def all_intact(blocks: np.ndarray, size: int) -> bool:
    """Of blocks of one size, end to end. fastcrc is quicker, but gives up the GIL, which pays only for a long call."""
    return fastcrc.crc32.iscsi(blocks.data) == _residue(size, len(blocks) // size)


@lru_cache(maxsize=1024)
def _residue(size: int, count: int) -> int:
    """What an intact block adds to a running CRC depends on its size alone, so any will do."""
    zeros = bytes(size - CRC_BYTES)
    return reduce(google_crc32c.extend, [zeros + checksum(zeros)] * count, 0)
