"""Which rows stand for a view that is too large to read."""

import numpy as np

from hub.arrays.ragged import expand

SAMPLE_ROWS = 1 << 12
SAMPLE_BLOCKS = 128


def spread(total: int, count: int) -> np.ndarray:
    """About `count` rows, in blocks from all over the view. Their order is random, so any prefix is a sample."""
    rng, blocks = np.random.default_rng(0), min(SAMPLE_BLOCKS, total)
    bounds = np.arange(blocks + 1) * total // max(blocks, 1)
    sizes = np.diff(bounds) if total <= count else np.minimum(np.diff(bounds), count // blocks)
    starts, order = bounds[:-1] + rng.integers(0, np.diff(bounds) - sizes + 1), rng.permutation(blocks)
    return expand(starts[order], sizes[order])
