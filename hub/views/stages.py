"""Follows the stages of a mix's schedule up through the operations over it."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import override

import numpy as np

from hub.views.indexes import Chain, Computed, Index
from hub.views.node import FIRST_EPOCH, Node
from hub.views.ops.concat import Concat
from hub.views.ops.mix import Mix, has_schedule
from hub.views.ops.take import Take
from hub.views.permutation import Permutation, key_of


class StagedPermutation(Computed):
    """Keeps each position between the same two cuts."""

    def __init__(self, cuts: Sequence[int], key: int) -> None:
        self.cuts, self._key = cuts, key
        self._stages = [Permutation(stop - start, key_of(key, start)) for start, stop in pairwise(cuts)]

    @override
    def __len__(self) -> int:
        return self.cuts[-1]

    @override
    def find(self, positions: np.ndarray) -> np.ndarray:
        found = np.empty_like(positions)
        for (start, stop), order in zip(pairwise(self.cuts), self._stages):
            inside = (start <= positions) & (positions < stop)
            found[inside] = start + order[positions[inside] - start]
        return found

    @override
    def fingerprint(self) -> object:
        return ["StagedPermutation", self.cuts, self._key]


class Stages(Concat):
    """Views that were made from the stages of a mix, one from each."""


def stage_cuts(node: Node) -> list[int]:
    """The rows at which the view's stages begin, and its length. A shuffle keeps stages in order."""
    total = len(node)
    return [0, *sorted({cut for cut in _cuts(node) if 0 < cut < total}), total] if has_schedule(node) else [0, total]


def _cuts(node: Node) -> Sequence[int]:
    if isinstance(node, Mix):
        return node.cuts
    if isinstance(node, Stages):
        return list(accumulate(node.sizes))
    if isinstance(node, Concat):  # What stands before or after a schedule stays there.
        parts = zip(map(stage_cuts, node.parts), accumulate(node.sizes, initial=0))
        return [start + cut for cuts, start in parts if len(cuts) > 2 for cut in cuts]
    if isinstance(node, Take):
        return _selected(node.index, stage_cuts(node.child)[1:-1])
    return [_first_row_from(node, child, cut) for child in node.children for cut in stage_cuts(child)[1:-1]]


def _selected(index: Index, cuts: Sequence[int]) -> Sequence[int]:
    """Where cuts fall among the rows that an index selects. Nowhere, if it puts a later stage before an earlier."""
    if isinstance(index, Chain):
        for link in index.links:
            cuts = _selected(link, cuts)
        return cuts
    if isinstance(index, np.ndarray):
        reorders = any(((later := index >= cut)[:-1] > later[1:]).any() for cut in cuts)
    else:  # Every other kind rises, or stays within stages.
        reorders = isinstance(index, Permutation) or (isinstance(index, range) and index.step < 0)
    return [] if reorders else [bisect_left(range(len(index)), cut, key=index.__getitem__) for cut in cuts]


def _first_row_from(node: Node, child: Node, cut: int) -> int:
    """The first row that has nothing of the child from before the cut."""

    def earliest(row: int) -> int:
        return min(int(route.rows.min()) for route in node.route(np.array([row]), FIRST_EPOCH) if route.child is child)

    return bisect_left(range(len(node)), cut, key=earliest)
