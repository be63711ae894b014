"""Groups the rows of a text column that are near copies of each other."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np

from hub.arrays.cells import Cells
from hub.curating.groups import Groups
from hub.curating.matching import matches
from hub.curating.minhash import MOST_PAIRS, band_keys, banding, jaccard
from hub.curating.partitions import partition_count, partitioned
from hub.curating.units import units_of
from hub.ingesting.job.engine import Engine
from hub.ingesting.job.task import Advance
from hub.runtime.progress import progress
from hub.views.node import Node, Pick
from hub.views.ops.take import take
from hub.views.ops.zip import Zip
from hub.views.tree import batches, pinned

PAIR_BYTES = 16


def near_groups(column: Node, label: str, similarity: float, engine: Engine) -> Groups:
    groups, (bands, width) = Groups(len(column)), banding(similarity)

    def candidates() -> Iterator[np.ndarray]:
        for found in matches(column, label, partial(_keys, bands, width), bands, engine):
            groups.join(found.copies)
            yield found.candidates

    def tasks(partitions: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        for pairs in map(_distinct, partitions):
            for some in np.array_split(pairs, -(-len(pairs) // MOST_PAIRS)):
                if len(some := some[groups.apart(some)]):
                    yield some

    # Partitions by row bring together the pair that several bands found, and are read in order.
    span = len(column) // partition_count(len(column) * bands * PAIR_BYTES) + 1
    waiting = tasks(partitioned(candidates(), lambda pairs: pairs[:, 0] // span))
    if (first := next(waiting, None)) is None:  # The scan is now over, and has settled how many processes there are.
        return groups
    sent = pinned(column) if engine.processes > 1 else column
    with progress(f"{label}, comparing", None, " pairs") as advance:
        for pairs in engine.map(partial(_similar, sent, similarity), chain([first], waiting), advance):
            groups.join(pairs)
    return groups


def _keys(bands: int, width: int, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    return band_keys(units_of(cells), bands, width)


def _distinct(pairs: np.ndarray) -> np.ndarray:
    pairs = pairs[np.lexsort(pairs.T[::-1])]
    return pairs[np.diff(pairs, axis=0, prepend=-1).any(axis=1)]


def _similar(column: Node, similarity: float, pairs: np.ndarray, advance: Advance) -> np.ndarray:
    """The pairs that are alike enough, found by reading both rows."""
    [name] = column.known_schema
    later, earlier = (
        take(column, rows.copy()).project({side: Pick(name)}, "dict") for side, rows in zip("ab", pairs.T)
    )
    scores = [jaccard(*map(units_of, batch.columns.values())) for batch in batches(Zip((later, earlier), len(pairs)))]
    advance(len(pairs))
    return pairs[np.concatenate(scores) >= similarity]
