"""Keeps the C allocator from slowing down a loop over batches."""

from functools import cache

import numpy as np


@cache
def keep_freed_memory() -> None:
    """glibc gives freed memory back to the system, to fault it in again for the next batch, unless it is under twice
    the largest block freed so far. This one is never touched, so it costs nothing."""
    np.empty(30 << 20, np.uint8)
