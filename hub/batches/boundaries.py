"""Where the documents in a batch of packed rows begin, under the names and in the dtypes that transformers uses.

Flash attention finds documents by their positions only in a batch of one row, and hybrid models never do.
"""

from typing import Any, override

import numpy as np

from hub.arrays.cells import Fixed


class Positions(Fixed):
    """Positions as packing made them. They know where their documents begin, so no batch is searched for that."""

    __slots__ = ("by_row", "edges")

    def __init__(self, values: np.ndarray, edges: np.ndarray, by_row: list[int]) -> None:
        self.values, self.nulls = values, None
        self.edges = edges  # where documents begin and the last ends, in these rows and their neighbours end to end
        self.by_row = by_row  # its own rows' offsets in `edges`

    @override
    def slice(self, start: int, stop: int) -> Positions:
        return Positions(self.values[start:stop], self.edges, self.by_row[start : stop + 1])

    @override
    def __reduce__(self) -> tuple[object, ...]:
        return Fixed, (self.values,)

    def boundaries(self) -> dict[str, Any]:
        edges = self.edges[self.by_row[0] : self.by_row[-1] + 1]
        return _keys(edges - edges[0], self.values.shape) if len(self.values) else {}


def boundaries(positions: Any) -> dict[str, Any]:
    """The keys for these `position_ids`, with the rows taken end to end. A function may have left none to go by."""
    if type(positions) is not np.ndarray or positions.ndim != 2 or not positions.size:
        return {}
    # As under sdpa, a document begins with each row and wherever a position is not the one before plus 1.
    flat = positions.ravel()
    begins = np.empty(flat.size + 1, np.bool_)
    np.not_equal(flat[1:] - flat[:-1], 1, out=begins[1:-1])
    begins[:: positions.shape[1]] = True
    return _keys(begins.nonzero()[0], positions.shape)


def _keys(edges: np.ndarray, shape: tuple[int, ...]) -> dict[str, Any]:
    sizes = edges[1:] - edges[:-1]
    offsets, longest = edges.astype(np.int32), np.array(sizes[sizes.argmax()], np.int32)
    return {
        "cu_seq_lens_q": offsets,
        "cu_seq_lens_k": offsets,
        "max_length_q": longest,
        "max_length_k": longest,
        "seq_idx": np.arange(len(sizes), dtype=np.int32).repeat(sizes).reshape(shape),
    }
