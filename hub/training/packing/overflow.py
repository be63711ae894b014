"""What becomes of documents that are longer than a row."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from hub.arguments import whole_number
from hub.errors import UsageError
from hub.training.packing.sizes import Sizes
from hub.training.passes import Key, block_cuts, shared_pass, subkey
from hub.views.indexes import STEP
from hub.views.node import Node
from hub.views.ops.take import take
from hub.views.subsets import Marks

Overflow = Literal["split", "error", "truncate", "drop"]


def fitted(node: Node, sizes: Sizes, length: int, overflow: Overflow) -> tuple[Node, Sizes]:
    """The documents that are packed, and their sizes."""
    limit = length - sizes.added
    if overflow == "split":
        return node, sizes
    if overflow == "truncate":
        whole_number("length, which counts special tokens too,", length, sizes.added)
        return node, replace(sizes, limit=limit)

    def own(rows: np.ndarray) -> np.ndarray:
        return sizes.of(rows, keep=False)[0]

    count, first, longest = above(subkey(sizes.key, "over"), len(node), own, limit)
    if not count:
        return node, sizes
    if overflow == "error":
        raise UsageError(
            f"{node.place}: {count:,} of {len(node):,} rows have over {length:,} tokens, first row {first}, and the "
            f"longest {longest + sizes.added:,}. Pack longer rows, or pass overflow='drop', 'truncate' or 'split'."
        )
    bits = _over_rows(subkey(sizes.key, "kept", limit), len(node), lambda rows: np.packbits(own(rows) <= limit))
    marks = Marks(len(node), at_least=len(node) - count)
    for start in range(0, len(bits), STEP):
        marks.add(np.flatnonzero(np.unpackbits(bits[start : start + STEP])) + 8 * start)
    del bits
    kept = marks.marked()
    return take(node, kept), replace(sizes, documents=len(kept), limit=limit, kept=kept)


def above(key: Key, rows: int, values_of: Callable[[np.ndarray], np.ndarray], limit: int) -> tuple[int, int, int]:
    """How many rows have a value above the limit, the first that does, and the greatest value."""

    def work(some: np.ndarray) -> np.ndarray:
        over = some[(values := values_of(some)) > limit]
        return np.array([[len(over)], [over.min(initial=rows)], [values.max(initial=0)]])

    counts, firsts, greatest = _over_rows(subkey(key, limit), rows, work)
    return int(counts.sum()), int(firsts.min()), int(greatest.max())


def _over_rows(key: Key, rows: int, work: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    cuts = block_cuts(rows)
    return shared_pass(key, "pack", len(cuts) - 1, lambda start, stop: work(np.arange(cuts[start], cuts[stop])))
