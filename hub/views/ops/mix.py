"""Views mixed by weight."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import override

import numpy as np

from hub.arguments import apportion
from hub.errors import UsageError, brief
from hub.views.node import Epoch, Node, Route
from hub.views.ops.concat import Concat, combinable
from hub.views.permutation import key_of, scramble
from hub.views.tree import walk


@dataclass(eq=False)
class Mix(Concat):
    """Each part's draws spread evenly over the positions that earlier parts left, each at random in its share."""

    lengths: Sequence[int]  # of the parts
    seed: int
    epoch: int | None = None  # It has this epoch's rows in every other too.

    @override
    def route(self, rows: np.ndarray, epoch: Epoch) -> Iterator[Route]:
        places, total = np.arange(len(rows)), len(self)
        number = epoch.number if self.epoch is None else self.epoch
        positions = rows.astype(object) if total >= 2**31 else rows  # Products would overflow int64.
        for index, (part, size, length) in enumerate(zip(self.parts, self.sizes, self.lengths)):
            if not size or not len(places):
                continue
            draws = positions * size // total
            low, high = -(-draws * total // size), -(-(draws + 1) * total // size)
            chosen = low + (scramble(draws, key_of(self.seed, index)) >> np.uint64(1)).astype(np.int64) % (high - low)
            mine = positions == chosen
            if mine.any():
                inner = (draws[mine] + number * size % length) % length
                yield Route(part, inner.astype(np.int64), places[mine])
            positions, places, total = (positions - draws - (positions > chosen))[~mine], places[~mine], total - size

    @override
    def fingerprint(self, v1: bool) -> object:
        return [self._fingerprint("Mix", v1), self.sizes, int(self.seed)]


def moving_mixes(node: Node) -> list[Mix]:
    """The mixes below that give other rows in each epoch."""
    return [each for each in walk(node) if isinstance(each, Mix) and each.epoch is None]


def frozen(node: Node, epoch: int = 0) -> Node:
    """The same view with the rows of one epoch in every epoch, for a choice that was made among those."""
    if not moving_mixes(node):
        return node
    node = node.rebuilt(lambda child: frozen(child, epoch))
    return replace(node, epoch=epoch) if isinstance(node, Mix) and node.epoch is None else node


def stage_cuts(node: Node) -> list[int]:
    """The rows at which the view's stages begin, and its length. A shuffling loader keeps stages in order."""
    return [0, len(node)]


def mixed(parts: Sequence[Node], weights: Sequence[float], seed: int, length: int | None) -> Node:
    key_of(seed)
    lengths = [len(part) for part in parts]
    if length is not None and (not isinstance(length, int | np.integer) or length < 0):
        raise UsageError(f"length is a number of rows, not {brief(length)}.")
    sizes = apportion(weights, sum(lengths) if length is None else int(length), "weights")
    if len(sizes) != len(parts):
        raise UsageError(f"There are {len(parts)} views and {len(sizes)} weights. Give one for each.")
    if any(size and not available for size, available in zip(sizes, lengths)):
        raise UsageError("One of the views has no rows to draw. Leave it out, or give it weight 0.")
    return Mix(combinable(parts), sizes, lengths, seed)
