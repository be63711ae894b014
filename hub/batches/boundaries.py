"""Where the documents in a batch of packed rows begin, under the names and in the dtypes that transformers uses.

Flash attention finds documents by their positions only in a batch of one row, and hybrid models never do.
"""

from typing import Any

import numpy as np


def boundaries(positions: Any) -> dict[str, Any]:
    """The keys for these `position_ids`, with the rows taken end to end. A function may have left none to go by."""
    if type(positions) is not np.ndarray or positions.ndim != 2 or not positions.size:
        return {}
    # As under sdpa, a document begins with each row and wherever a position is not the one before plus 1.
    flat = positions.ravel()
    begins = np.empty(flat.size + 1, np.bool_)
    np.not_equal(flat[1:] - flat[:-1], 1, out=begins[1:-1])
    begins[:: positions.shape[1]] = True
    edges = begins.nonzero()[0]
    sizes = edges[1:] - edges[:-1]
    offsets, longest = edges.astype(np.int32), np.array(sizes[sizes.argmax()], np.int32)
    return {
        "cu_seq_lens_q": offsets,
        "cu_seq_lens_k": offsets,
        "max_length_q": longest,
        "max_length_k": longest,
        "seq_idx": np.arange(len(sizes), dtype=np.int32).repeat(sizes).reshape(positions.shape),
    }
