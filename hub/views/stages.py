"""Follows the stages of a mix's schedule up through the operations over it."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, override

import numpy as np

from hub.views.node import FIRST_EPOCH, Node
from hub.views.ops.concat import Concat
from hub.views.ops.mix import Mix, has_schedule
from hub.views.ops.take import Take
from hub.views.permutation import Permutation, key_of


class StagedPermutation(Permutation):
    """Keeps each position between the same two cuts."""

    def __init__(self, cuts: Sequence[int], key: int) -> None:
        self.size, self.key, self.cuts = cuts[-1], key, cuts
        self._stages = [Permutation(stop - start, key_of(key, start)) for start, stop in pairwise(cuts)]

    @override
    def __getitem__(self, positions: Any) -> Any:
        if not isinstance(positions, np.ndarray):
            stage = bisect_right(self.cuts, positions) - 1
            return self.cuts[stage] + self._stages[stage][positions - self.cuts[stage]]
        found = np.empty_like(positions)
        for (start, stop), order in zip(pairwise(self.cuts), self._stages):
            inside = (start <= positions) & (positions < stop)
            found[inside] = start + order[positions[inside] - start]
        return found

    @override
    def __repr__(self) -> str:
        return f"StagedPermutation({self.cuts}, {self.key})"

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        return StagedPermutation, (self.cuts, self.key)


def stage_cuts(node: Node) -> list[int]:
    """The rows at which the view's stages begin, and its length. A shuffle keeps stages in order."""
    total = len(node)
    return [0, *sorted({cut for cut in _cuts(node) if 0 < cut < total}), total] if has_schedule(node) else [0, total]


def _cuts(node: Node) -> Sequence[int]:
    if isinstance(node, Mix):
        return node.cuts
    if isinstance(node, Concat):  # What stands before or after a schedule stays there.
        parts = zip(map(stage_cuts, node.parts), accumulate(node.sizes, initial=0))
        return [start + cut for cuts, start in parts if len(cuts) > 2 for cut in cuts]
    if isinstance(node, Take) and isinstance(node.index, StagedPermutation):
        return node.index.cuts
    if isinstance(node, Take) and _reorders(node):  # The user asked for another order.
        return []
    return [_first_row_from(node, child, cut) for child in node.children for cut in stage_cuts(child)[1:-1]]


def _reorders(node: Take) -> bool:
    """Whether a row of a later stage comes before one of an earlier stage."""
    index = node.index
    if isinstance(index, np.ndarray):
        cuts = stage_cuts(node.child)[1:-1]
        return any(((later := index >= cut)[:-1] > later[1:]).any() for cut in cuts)
    return isinstance(index, Permutation) or (isinstance(index, range) and index.step < 0)


def _first_row_from(node: Node, child: Node, cut: int) -> int:
    """The first row that has nothing of the child from before the cut."""

    def earliest(row: int) -> int:
        return min(int(route.rows.min()) for route in node.route(np.array([row]), FIRST_EPOCH) if route.child is child)

    return bisect_left(range(len(node)), cut, key=earliest)
