"""Views mixed by weight."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import override

import numpy as np

from hub.arguments import apportion, whole_number
from hub.errors import UsageError, brief
from hub.views.draws import MAX_ROWS, Sample, draws_before, interleave
from hub.views.node import Epoch, Node, Route
from hub.views.ops.concat import Concat, combinable
from hub.views.permutation import key_of
from hub.views.tree import walk

Weights = Sequence[float] | Mapping[int, Sequence[float]]
KEPT_ROUNDS = 256


@dataclass(eq=False)
class Mix(Concat):
    """Each part has one order of its rows. Its draws go round and round that, through all stages and epochs."""

    stages: Sequence[Sequence[int]]  # how many rows each part gives in each
    lengths: Sequence[int]  # of the parts
    seed: int
    sample: bool
    epoch: int | None = None  # It has this epoch's rows in every other too.
    sliced: bool = False  # A slice fixed its epoch, which release 0.1.0 did not do.

    @cached_property
    def cuts(self) -> list[int]:
        """The rows at which its stages begin, and its length."""
        return [0, *accumulate(map(sum, self.stages))]

    @cached_property
    @override
    def moves(self) -> bool:
        return self.epoch is None

    @cached_property
    def _keys(self) -> list[list[int]]:
        return [
            [key_of(self.seed, part, *[stage] * (stage > 0)) for part in range(len(self.parts))]
            for stage in range(len(self.stages))
        ]

    @cached_property
    def _earlier(self) -> list[list[int]]:
        """For each stage, the draws that each part has had before it."""
        return np.cumsum([[0] * len(self.parts), *self.stages], axis=0).tolist()

    @cached_property
    def samples(self) -> dict[int, Sample]:
        """The parts that are not read in order. Those that give all their rows equally often in each stage are."""
        return {
            part: Sample(length, size // sum(map(bool, sizes)), key_of(self.seed, "sample", part))
            for part, (size, length, sizes) in enumerate(zip(self.sizes, self.lengths, zip(*self.stages)))
            if self.sample and size and any(each % length for each in sizes) and not _is_mix(self.parts[part])
        }

    @cached_property
    def nested(self) -> list[int]:
        """The parts that hold a mix which has epochs of its own: one for each round that their draws make."""
        sizes = enumerate(zip(self.sizes, self.lengths))
        return [part for part, (size, length) in sizes if self.sample and self.parts[part].moves and 0 < size != length]

    @cached_property
    def _rounds(self) -> dict[tuple[int, int], Node]:
        return {}

    def _in_round(self, part: int, number: int) -> Node:
        if (node := self._rounds.get((part, number))) is None:
            if len(self._rounds) >= KEPT_ROUNDS:
                self._rounds.clear()
            node = self._rounds[part, number] = frozen(self.parts[part], number)
        return node

    def drawn_rows(self, part: int, draws: np.ndarray, epoch: Epoch) -> np.ndarray:
        """A part's rows for its draws, which are counted from the start of the epoch."""
        number, length = epoch.number if self.epoch is None else self.epoch, self.lengths[part]
        turns = (draws + number * self.sizes[part] % length) % length
        return self.samples[part][turns] if part in self.samples else turns

    def draws(self, rows: range) -> list[range]:
        """Each part's draws in a run of rows."""

        def before(row: int) -> list[int]:
            stages = zip(self.cuts, self.stages, self._keys)
            counts = [draws_before(max(0, row - first), sizes, keys) for first, sizes, keys in stages]
            return [sum(each) for each in zip(*counts)]

        return [range(*each) for each in zip(before(rows.start), before(rows.stop))]

    @override
    def route(self, rows: np.ndarray, epoch: Epoch) -> Iterator[Route]:
        for part, draws, places in self.interleaved(rows):
            drawn = self.drawn_rows(part, draws, epoch)
            if part not in self.nested:
                yield Route(self.parts[part], drawn, places)
                continue
            number, length = epoch.number if self.epoch is None else self.epoch, self.lengths[part]
            first, ahead = divmod(number * self.sizes[part], length)
            rounds = (draws + ahead) // length
            for each in np.unique(rounds).tolist():
                yield Route(self._in_round(part, first + each), drawn[rounds == each], places[rounds == each])

    def interleaved(self, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """The parts that these rows come from, each with its draws and their places among the rows."""
        if len(self.stages) == 1:
            yield from interleave(rows, self.sizes, self._keys[0])
            return
        which = np.searchsorted(self.cuts, rows, "right") - 1
        for stage in np.flatnonzero(np.bincount(which)).tolist():
            inside = np.flatnonzero(which == stage)
            positions = rows[inside] - self.cuts[stage]
            for part, draws, places in interleave(positions, self.stages[stage], self._keys[stage]):
                yield part, draws + self._earlier[stage][part], inside[places]

    @override
    def fingerprint(self, v1: bool) -> object:
        released = [self._fingerprint("Mix", v1), self.sizes, int(self.seed)]
        if len(self.stages) == 1 and not (self.samples or self.nested or self.sliced or self.epoch):
            return released
        return [*released, self.stages, list(self.samples), self.epoch, *self.nested]


def _is_mix(node: Node) -> bool:
    """Whether it has a mix's rows in their order, which is a sample already."""
    while type(node).route is Node.route and len(node.children) == 1:
        [node] = node.children
    return isinstance(node, Mix)


def moving_mixes(node: Node) -> list[Mix]:
    """The mixes below that give other rows in each epoch."""
    return [each for each in walk(node) if isinstance(each, Mix) and each.moves] if node.moves else []


def frozen(node: Node, epoch: int = 0, sliced: bool = False) -> Node:
    """The same view with the rows of one epoch in every epoch, for a choice that was made among those."""
    if not node.moves:
        return node
    if not isinstance(node, Mix):
        return node.rebuilt(lambda child: frozen(child, epoch, sliced))
    parts = tuple(each if part in node.nested else frozen(each, epoch, sliced) for part, each in enumerate(node.parts))
    differs = any(size and size % length for size, length in zip(node.sizes, node.lengths))
    return replace(node, parts=parts, epoch=epoch, sliced=sliced and differs)


def has_schedule(node: Node) -> bool:
    return any(isinstance(each, Mix) and len(each.stages) > 1 for each in walk(node))


def upgrade_advice(node: Node) -> str:
    """For a loader's state that does not fit this view: how release 0.1.0 mixed it otherwise, if it did."""
    mixes = [each for each in walk(node) if isinstance(each, Mix) and len(each.stages) == 1]
    if any(each.sliced for each in mixes):
        return (
            " If it is from release 0.1.0, where a slice of a mix had other rows in each epoch, "
            "start its epoch again with set_epoch()."
        )
    return " If it is from release 0.1.0, give mix() sample=False." * any(each.samples or each.nested for each in mixes)


def mixed(parts: Sequence[Node], weights: Weights, seed: int, length: int | None, sample: bool) -> Node:
    key_of(seed)
    lengths = [len(part) for part in parts]
    if length is not None and (not isinstance(length, int | np.integer) or not 0 <= length <= MAX_ROWS):
        raise UsageError(f"length is a whole number of rows, up to 2**53, not {brief(length)}.")
    stages = _stages(weights, sum(lengths) if length is None else int(length))
    for sizes in stages:
        if len(sizes) != len(parts):
            raise UsageError(f"There are {len(parts)} views and {len(sizes)} weights. Give one for each.")
    sizes = [sum(each) for each in zip(*stages)]
    if any(size and not available for size, available in zip(sizes, lengths)):
        raise UsageError("One of the views has no rows to draw. Leave it out, or give it weight 0.")
    if any(map(has_schedule, parts)):
        raise UsageError("One of the views has a schedule, whose order a mix would lose. Put it on the outermost mix.")
    return Mix(combinable(parts), sizes, stages, lengths, seed, bool(sample))


def _stages(weights: Weights, length: int) -> list[list[int]]:
    if not isinstance(weights, Mapping):
        return [apportion(weights, length, "weights")]
    firsts = sorted(whole_number("In a schedule {first_row: weights}, first_row", key, 0) for key in weights)
    if firsts[:1] != [0]:
        raise UsageError(f"A schedule {{first_row: weights}} starts with row 0, unlike {brief(weights)}.")
    if firsts[-1] >= max(1, length):
        raise UsageError(
            f"A stage starts at row {firsts[-1]:,}, but the mix has {length:,} rows. Pass a larger length, in rows."
        )
    return [
        apportion(weights[first], stop - first, f"The weights from row {first:,}")
        for first, stop in pairwise([*firsts, length])
    ]
