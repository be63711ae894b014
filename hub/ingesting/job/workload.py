"""How large a job is, and so how finely it is divided.

The machine has no say, so a call that is run again with other workers, or on Ray, finds its finished work.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from hub.columns.column import Column
from hub.schema import Chat

# What one core gets through in the time that makes workers worth starting: untokenized, tokenized by a fast engine,
# and as chats or by the reference tokenizer.
PLAIN_BYTES, FAST_BYTES, SLOW_BYTES = 512 << 20, 128 << 20, 24 << 20
# Tasks should fill whole pieces, which keeps the table small.
LEAST_TASK_BYTES, MOST_TASK_BYTES = 32 << 20, 1 << 30


class Workload(NamedTuple):
    nbytes: int
    small_bytes: int  # Up to here, one process is as quick as several.

    @classmethod
    def of(cls, nbytes: int, encoded: Iterable[Column]) -> Workload:
        """For input of this size, whose values go into these columns."""
        return cls(nbytes, min(map(_small_bytes, encoded), default=PLAIN_BYTES))

    @property
    def large(self) -> bool:
        return self.nbytes > self.small_bytes

    @property
    def tasks(self) -> int:
        """Tasks grow in size and in number alike: 32 for 1 GiB, and 1,024 for 1 TiB.

        A power of two shares out evenly among most numbers of cores.
        """
        size = min(MOST_TASK_BYTES, max(LEAST_TASK_BYTES, math.sqrt(self.nbytes * (1 << 20))))
        count = self.nbytes / size * (4 if self.small_bytes == SLOW_BYTES else 1)
        return 1 << max(0, math.ceil(math.log2(max(1, count))))


def _small_bytes(column: Column) -> int:
    if column.tokenizer is None:
        return PLAIN_BYTES
    return SLOW_BYTES if isinstance(column.type, Chat) or column.tokenizer.profile.engine == "reference" else FAST_BYTES
