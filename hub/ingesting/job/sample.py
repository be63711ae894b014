"""A task whose first block is read early, to see the columns. An iterator could not give it twice."""

from collections import deque
from itertools import chain

from hub.ingesting.block import Block, Blocks, Skip, gathered
from hub.ingesting.job.task import Advance, Task


class SampledTask:
    def __init__(self, task: Task, on_error: str) -> None:
        self.size = task.size
        self._on_error = on_error
        self._early: list[int] = []
        self._advance: Advance = self._early.append
        self._seen: deque[Block | Skip] = deque()
        self._rest = task.blocks(lambda amount: self._advance(amount))
        self.sample = Block([], 0, str)
        for block in gathered(self._kept(), on_error):
            self.sample = block
            if len(block):
                break

    def read_all(self, most_bytes: int) -> list[Block] | None:
        """All of its blocks, unless they take more than this."""
        blocks, nbytes = [], 0
        for block in gathered(chain(list(self._seen), self._kept()), self._on_error):
            if (nbytes := nbytes + block.nbytes) > most_bytes:
                return None
            blocks.append(block)
        return [block for block in blocks if len(block)]

    def _kept(self) -> Blocks:
        for each in self._rest:
            self._seen.append(each)
            yield each

    def blocks(self, advance: Advance) -> Blocks:
        self._advance = advance
        advance(sum(self._early))
        while self._seen:
            yield self._seen.popleft()
        yield from self._rest
