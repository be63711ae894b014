"""The two ways in which a loader cuts an epoch into batches: so many rows, or so many tokens."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise

import msgspec
import numpy as np

from hub.batches.batch import Columns
from hub.errors import UsageError, brief
from hub.training.length_order import LengthOrder, UnevenSteps, Windows
from hub.training.order import Lanes, Order, Steps, lanes_for, shuffled
from hub.training.position import Start
from hub.training.token_counts import TokenCounts
from hub.views.node import Node
from hub.views.stages import stage_cuts


class ByRows:
    def __init__(self, node: Node, batch_size: int, seed: int | None, drop_last: bool) -> None:
        """With no seed, nothing is shuffled."""
        self._cuts, self._batch_size, self._seed, self._drop_last = stage_cuts(node), batch_size, seed, drop_last
        self.size = f"{batch_size:,}"
        self._lanes: list[Lanes] | None = lanes_for(self._cuts)

    def order(self, epoch: int) -> Order | None:
        if self._seed is None or not self._cuts[-1]:
            return None
        return shuffled(self._cuts, self._seed, epoch, self._lanes)

    def steps(self, start: Start, world_size: int) -> Steps:
        return Steps(self._cuts[-1], start.position, self._batch_size, world_size, self._drop_last)

    def state(self) -> dict[str, object]:
        """What its order depends on, besides the rows and the seed."""
        return {} if self._seed is None or self._lanes is None else {"lanes": list(map(list, self._lanes))}

    def load_state(self, state: Mapping[str, object], within_epoch: bool) -> None:
        """Takes on the state's order. An epoch's start and end are the same places in any order."""
        if "max_tokens" in state:
            if within_epoch:
                raise UsageError(f"This state's order needs loader(max_tokens={state['max_tokens']}).")
        elif self._seed is not None:
            self._lanes = self._checked(state["lanes"]) if "lanes" in state else None

    def _checked(self, given: object) -> list[Lanes]:
        with suppress(ValueError):
            lanes = msgspec.convert(given, list[Lanes])
            if all(
                0 < each.number <= max(1, stop - start) and each.number.bit_count() == 1 and each.block_rows > 0
                for each, (start, stop) in zip(lanes, pairwise(self._cuts), strict=True)
            ):
                return lanes
        raise UsageError(f"This state's lanes, {brief(given)}, do not fit the rows. Pass what state_dict() returned.")

    def check_batch(self, columns: Columns, rows: np.ndarray, epoch: int) -> None:
        """Rows of any length will do."""


class ByTokens:
    def __init__(self, node: Node, max_tokens: int, seed: int | None, drop_last: bool) -> None:
        self._place, self._seed, self._drop_last = node.place, seed, drop_last
        self._max_tokens, self._cuts = max_tokens, stage_cuts(node)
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
        return Windows(counts, min(self._max_tokens, 1 << 62), self._seed, self._cuts)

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

    def load_state(self, state: Mapping[str, object], within_epoch: bool) -> None:
        if not within_epoch:
            return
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
