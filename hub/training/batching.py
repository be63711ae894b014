"""The two ways in which a loader cuts an epoch into batches: so many rows, or so many tokens."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hub.batches.batch import Columns
from hub.errors import UsageError
from hub.training.length_order import LengthOrder, UnevenSteps, Windows
from hub.training.order import Shuffle, Steps
from hub.training.position import Start
from hub.training.token_counts import TokenCounts
from hub.views.node import Node


@dataclass(frozen=True)
class ByRows:
    rows: int
    batch_size: int
    seed: int | None  # None: no shuffle
    drop_last: bool

    @property
    def size(self) -> str:
        return f"{self.batch_size:,}"

    def order(self, epoch: int) -> Shuffle | None:
        return Shuffle(self.rows, self.seed, epoch) if self.seed is not None and self.rows else None

    def steps(self, start: Start, world_size: int) -> Steps:
        return Steps(self.rows, start.position, self.batch_size, world_size, self.drop_last)

    def state(self) -> dict[str, object]:
        """What its order depends on, besides the rows and the seed."""
        return {}

    def check_state(self, state: Mapping[str, object]) -> None:
        if "max_tokens" in state:
            raise UsageError(f"This state's order needs loader(max_tokens={state['max_tokens']}).")

    def check_batch(self, columns: Columns, rows: np.ndarray, epoch: int) -> None:
        """Rows of any length will do."""


class ByTokens:
    def __init__(self, node: Node, max_tokens: int, seed: int | None, drop_last: bool) -> None:
        self._place, self._seed, self._drop_last = node.place, seed, drop_last
        self._max_tokens = max_tokens
        self.size = f"at most {self._max_tokens:,} tokens"
        self._counts = TokenCounts(node)
        self._windows = self._measured(0)
        self._order = LengthOrder(self._windows, 0)
        self._digest = hashlib.sha256(self._windows.lengths.astype("<i4", copy=False).data).hexdigest()[:32]

    def _measured(self, epoch: int) -> Windows:
        counts = self._counts.measure(epoch)
        if len(over := np.flatnonzero(counts > self._max_tokens)):
            raise UsageError(
                f"{self._place}: row {over[0]} takes {counts[over[0]]:,} tokens{f' in epoch {epoch}' * bool(epoch)}, "
                f"and max_tokens is {self._max_tokens:,}. Rows over it: {len(over):,}, the longest with "
                f"{counts.max():,}. Raise max_tokens, or cut or drop such rows with max_length=."
            )
        return Windows(counts, min(self._max_tokens, 1 << 62), self._seed)

    def order(self, epoch: int) -> LengthOrder:
        if self._order.epoch != epoch:
            if self._counts.vary:
                self._windows = self._measured(epoch)
            self._order = LengthOrder(self._windows, epoch)
        return self._order

    def steps(self, start: Start, world_size: int) -> UnevenSteps:
        return UnevenSteps.of(self.order(start.epoch).cuts, start.position, world_size, self._drop_last)

    def state(self) -> dict[str, object]:
        return {"max_tokens": self._max_tokens, "lengths": self._digest}

    def check_state(self, state: Mapping[str, object]) -> None:
        if state.get("max_tokens") != self._max_tokens:
            needed = f"max_tokens={state['max_tokens']}" if "max_tokens" in state else "batch_size"
            raise UsageError(f"This state's order needs loader({needed}).")
        if state.get("lengths") != self._digest:
            raise UsageError(
                f"{self._place}: this state is from rows of other lengths, which max_tokens orders differently. "
                "Build the view with the same max_length, pad_to_multiple_of and functions."
            )

    def check_batch(self, columns: Columns, rows: np.ndarray, epoch: int) -> None:
        self._counts.check(columns, rows, self.order(epoch).lengths)
