"""The documents as they are packed: which there are, and how many of its own ids each keeps."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hub.arrays.parts import NULLS
from hub.arrays.ragged import expand, offsets_of
from hub.storage.format.piece import UNWRITTEN
from hub.storage.table.ranges import GAP
from hub.training.packing.lengths import Lengths, StoredLengths
from hub.training.passes import Key, shared_pass, subkey
from hub.views.indexes import Index, rows_at
from hub.views.node import Node
from hub.views.ops.concat import Concat
from hub.views.ops.select import SwapTokenizer
from hub.views.ops.take import Take
from hub.views.sources.stored import Output, Stored


@dataclass(frozen=True, eq=False)
class Sizes:
    lengths: Lengths
    documents: int
    added: int  # how many tokens each document gains
    limit: int | None = None  # on a document's own ids. Longer ones are truncated, unless `kept` leaves them out.
    kept: Index | None = None

    @property
    def key(self) -> Key:
        return subkey(self.lengths.key, self.added, self.limit, self.kept is None)

    def of(self, documents: np.ndarray, keep: bool = True) -> np.ndarray:
        """A column for each document: how many ids it keeps, then how many it loses at its end."""
        sizes = self.lengths.of(documents if self.kept is None else rows_at(self.kept, documents), keep)[:2]
        sizes[0] -= sizes[1]
        if self.limit is not None:
            over = np.maximum(sizes[0] - self.limit, 0)
            sizes[0] -= over
            sizes[1] += over
        return sizes

    def summed(
        self, name: object, firsts: np.ndarray, counts: np.ndarray, weigh: Callable[[np.ndarray], list[np.ndarray]]
    ) -> np.ndarray:
        """A pass: for blocks of documents, the sums of each thing that `weigh` makes of their sizes in the stream."""

        def work(start: int, stop: int) -> np.ndarray:
            sizes = self.of(expand(firsts[start:stop], counts[start:stop]), keep=False)[0] + self.added
            return np.stack([np.add.reduceat(each, offsets_of(counts[start:stop])[:-1]) for each in weigh(sizes)])

        return shared_pass(subkey(self.key, name), "pack", len(firsts), work)

    def known(self) -> np.ndarray:
        """Runs of documents that need no pass, in order, as three rows: their starts, their stops and their ids."""
        if isinstance(self.lengths, StoredLengths) and self.limit is None:
            return _whole_pieces(self.lengths.ids)
        return np.zeros((3, 0), np.int64)


def _whole_pieces(node: Node) -> np.ndarray:
    """The table says how many ids a piece has."""
    match node:
        case Stored():
            return _stored_pieces(node)
        case SwapTokenizer(child):
            return _whole_pieces(child)
        case Take(child, range(step=1) as rows):
            runs = _whole_pieces(child)
            return _moved(runs[:, (runs[0] >= rows.start) & (runs[1] <= rows.stop)], -rows.start)
        case Concat(parts, sizes) if type(node) is Concat:
            return np.hstack([_moved(_whole_pieces(part), start) for part, start in zip(parts, offsets_of(sizes))])
    return np.zeros((3, 0), np.int64)


def _moved(runs: np.ndarray, by: int) -> np.ndarray:
    return runs + np.array([[by], [by], [0]])


def _stored_pieces(node: Stored) -> np.ndarray:
    [output] = node.outputs.values()
    codec = output.column.codec
    if output != Output(output.column) or (codec.step, codec.step_part) != (1, "values"):
        return np.zeros((3, 0), np.int64)
    ranges = node.source.pinned().column_reader(output.column).ranges
    rows, ids = np.zeros((2, len(ranges.pieces) + 1), np.int64)  # The last are GAP's.
    for number, piece in enumerate(ranges.pieces):
        arrays = {array.name: array.length for array in piece.arrays}
        if arrays.keys().isdisjoint(("ended", NULLS, UNWRITTEN)):
            rows[number], ids[number] = piece.rows, arrays.get("values", 0)
    stops = ranges.starts + ranges.lengths(len(node))
    whole = (ranges.piece != GAP) & (stops - ranges.starts == rows[ranges.piece]) & (stops > ranges.starts)
    return np.stack([ranges.starts, stops, ids[ranges.piece]])[:, whole]
