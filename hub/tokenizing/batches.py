"""Splits, dispatches and joins batches of texts and token ids, for the reference tokenizer and the engines."""

from collections.abc import Callable, Sequence
from itertools import chain, pairwise

import numpy as np

from hub.arrays.ragged import Ragged, Strings, offsets_of
from hub.runtime.threads import CORES, compute

Encode = Callable[[Strings], Ragged]

# Each chunk in progress has its own scratch arrays, so memory must not grow with the machine.
THREADS = min(CORES, 4)


def from_lists(rows: Sequence[Sequence[int]]) -> Ragged:
    offsets = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
    return Ragged(np.fromiter(chain.from_iterable(rows), np.uint32, offsets[-1]), offsets)


def narrow(ids: np.ndarray) -> np.ndarray:
    """The ids as uint16 if they all fit, and otherwise as uint32."""
    fits = ids.dtype == np.uint16 or ids.max(initial=0) < 1 << 16
    return ids.astype(np.uint16 if fits else np.uint32, copy=False)


def chunks[R: Ragged](rows: R, size: int, multiple: int = 1) -> list[R]:
    """Ranges of rows, of about equal cost and about `size` values at most. There is always one."""
    costs = rows.offsets + 4 * np.arange(len(rows.offsets))  # an empty row is not free
    count = -(-int(costs[-1]) // (size * multiple)) * multiple
    if count < 2:
        return [rows]
    bounds = np.unique(np.searchsorted(costs, np.arange(count + 1) * int(costs[-1]) // count))
    return [rows.slice(start, stop) for start, stop in pairwise(bounds.tolist())]


def map_chunks[T](function: Callable[[Strings], T], texts: Strings, size: int) -> list[T]:
    """The function's result for each chunk, in order, worked out on several cores."""
    parts = chunks(texts, size, THREADS if len(texts.values) > size // 4 else 1)
    results = compute.map(
        lambda thread: [function(part) for part in parts[thread::THREADS]], range(min(THREADS, len(parts)))
    )
    return [results[index % THREADS][index // THREADS] for index in range(len(parts))]


def dispatch(texts: Strings, chosen: np.ndarray, for_chosen: Encode, for_rest: Encode) -> Ragged:
    """Encodes the chosen rows one way and the rest another, keeping their order."""
    if not chosen.any():
        return for_rest(texts)
    if chosen.all():
        return for_chosen(texts)
    rest = Strings(texts.values[(~chosen).repeat(texts.lengths)], offsets_of(np.where(chosen, 0, texts.lengths)))
    rows = np.flatnonzero(chosen)
    return fill(for_rest(rest), rows, for_chosen(texts.take(rows)))


def fill(ids: Ragged, rows: np.ndarray, patch: Ragged) -> Ragged:
    """Puts the rows of patch into the given rows of ids, which are empty."""
    values = ids.values.astype(np.promote_types(ids.values.dtype, narrow(patch.values).dtype), copy=False)
    lengths = ids.lengths
    lengths[rows] = patch.lengths
    return Ragged(np.insert(values, ids.offsets[rows].repeat(patch.lengths), patch.values), offsets_of(lengths))


def rows_of(rows: Ragged, positions: np.ndarray) -> np.ndarray:
    """A mask of the rows that hold any of these positions in the flat values."""
    mask = np.zeros(len(rows), bool)
    mask[np.searchsorted(rows.offsets, positions, "right") - 1] = True
    return mask


def equal(a: Ragged, b: Ragged) -> bool:
    return np.array_equal(a.offsets, b.offsets) and np.array_equal(a.values, b.values)
