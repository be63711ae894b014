"""Which part of a mix a view holds, and whether any row comes twice in that."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from hub.errors import UsageError
from hub.views.node import FIRST_EPOCH, Node
from hub.views.ops.concat import Concat
from hub.views.ops.mix import Mix
from hub.views.ops.take import Take
from hub.views.permutation import Permutation
from hub.views.stages import StagedPermutation, Stages
from hub.views.tree import walk


def _runs(node: Node, rows: range) -> list[tuple[Node, range]] | None:
    """The run of each child's rows that a run of the node's comes from, where that needs no look at single rows."""
    whole = len(rows) == len(node)
    if isinstance(node, Take):
        if isinstance(node.index, range) and node.index.step == 1:
            return [(node.child, node.index[rows.start : rows.stop])]
        return [(node.child, rows)] if whole and isinstance(node.index, Permutation | StagedPermutation) else None
    if type(node).route is Node.route:
        return [(child, rows) for child in node.children]
    return [(child, range(len(child))) for child in node.children] if whole else None


def mix_below(node: Node) -> tuple[Mix, range] | None:
    """The one mix that all the view's rows come from, if they come from a run of its rows, and that run."""
    rows = range(len(node))
    while not isinstance(node, Mix):
        if isinstance(node, Stages) and len(rows) == len(node):
            found = [each for part in node.parts if (each := mix_below(part))]
            if len(found) < len(node.parts) or any(a.stop != b.start for (_, a), (_, b) in pairwise(found)):
                return None
            return found[0][0], range(found[0][1].start, found[-1][1].stop)
        if isinstance(node, Concat) or len(runs := _runs(node, rows) or []) != 1:
            return None
        [(node, rows)] = runs
    return node, rows


def _repeated(node: Node, rows: range | np.ndarray) -> Iterator[Node]:
    """The parts of mixes that give one of their rows more than once among these."""
    mixes = [each for each in walk(node) if isinstance(each, Mix)]
    if not any(size > length for mix in mixes for size, length in zip(mix.sizes, mix.lengths)):
        return
    if isinstance(rows, range) and isinstance(node, Mix):
        for part, draws in zip(node.parts, node.draws(rows)):
            yield from [part] if len(draws) > len(part) else _repeated(part, range(len(part) if draws else 0))
    elif isinstance(rows, range) and (runs := _runs(node, rows)) is not None:
        for child, run in runs:
            yield from _repeated(child, run)
    else:
        drawn: dict[Node, list[np.ndarray]] = {}
        rows = np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows
        if isinstance(node, Mix):  # Its routes would give each round of a nested mix as another child.
            for number, turns, _ in node.interleaved(rows):
                drawn.setdefault(node.parts[number], []).append(node.drawn_rows(number, turns, FIRST_EPOCH))
        else:
            for route in node.route(rows, FIRST_EPOCH):
                drawn.setdefault(route.child, []).append(route.rows)
        for child, some in drawn.items():
            distinct = np.unique(np.concatenate(some))
            yield from [child] if isinstance(node, Mix) and len(distinct) < sum(map(len, some)) else ()
            yield from _repeated(child, distinct)


def refuse_repeats(node: Node) -> None:
    """A split would put the copies of a row into different parts."""
    for part in _repeated(node, range(len(node))):
        raise UsageError(
            f"This mix repeats rows of {part.place}, which has {len(part):,}, so a split would train on held-out rows. "
            "Split each view first, and mix the parts."
        )
