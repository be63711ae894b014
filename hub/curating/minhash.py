"""Near copies: one-permutation MinHash finds candidates, and their exact Jaccard similarity decides."""

from itertools import pairwise

import numpy as np

from hub.arrays.ragged import Ragged, offsets_of
from hub.views.permutation import scramble

RUN = 5  # words or tokens in a shingle
BIN_BITS = 6
BINS = 1 << BIN_BITS
VALUE_BITS = 24  # A bin's other 8 bits say where its value was borrowed from.
EMPTY = np.uint32(2**32 - 1)
RECALL = 0.95  # the least chance that a pair at just the asked similarity shares a band
STEP = 1 << 15  # values that are hashed at once, so that their arrays stay in the CPU's cache
MOST_PAIRS = 1 << 14  # for jaccard()

_ODD = scramble(np.arange(5), 1) | np.uint64(1)
_PADDING = np.uint64(2**64 - 1)
_LENDERS = [scramble(np.arange(BINS), turn).argsort() for turn in range(32 - VALUE_BITS)]


def banding(similarity: float) -> tuple[int, int]:
    """How many bands, and of how many bins: the widest that find enough, since those let the fewest others in."""
    shapes = ((bands, width) for width in range(BINS, 0, -1) for bands in range(1, BINS // width + 1))
    return next((each for each in shapes if (1 - similarity ** each[1]) ** each[0] <= 1 - RECALL), (BINS, 1))


def shingles(units: Ragged) -> Ragged:
    """A uint64 hash of each run of words or ids. A row that is shorter than a run has one, of all that it holds."""
    values, lengths = units.values.astype(np.uint64), units.lengths
    if (missing := np.maximum(RUN - lengths, 0)).any():
        values, lengths = np.insert(values, units.offsets[1:].repeat(missing), _PADDING), lengths + missing
    _mix(values)
    twos = values[:-1] * _ODD[1] + values[1:]
    fours = twos[:-2] * _ODD[2] + twos[2:]
    fives = fours[:-1] * _ODD[3] + values[4:]
    within = np.ones(len(values), bool)
    within[lengths.cumsum()[:, None] - np.arange(1, RUN)] = False
    return Ragged(_mix(fives[within[: len(fives)]]), offsets_of(lengths - (RUN - 1)))


def _mix(values: np.ndarray) -> np.ndarray:
    """In place."""
    values *= _ODD[0]
    values ^= values >> np.uint64(32)
    values *= _ODD[4]
    return values


def band_keys(units: Ragged, bands: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's key and tag in each band. The tag tells copies, and sorts rows that share the next band together."""
    keys, sums = np.empty((bands, len(units)), np.uint64), np.empty(len(units), np.uint64)
    sizes = units.offsets + np.arange(len(units) + 1) * (BINS // 4)
    cuts = np.unique(np.append(sizes.searchsorted(np.arange(0, sizes[-1], STEP)), len(units)))
    for start, stop in pairwise(cuts.tolist()):
        hashes = shingles(units.slice(start, stop))
        sums[start:stop] = np.add.reduceat(hashes.values, hashes.offsets[:-1])
        signatures = _signatures(hashes)[: bands * width].reshape(width, bands, -1)
        mixed = np.arange(bands, dtype=np.uint64)[:, None] * _ODD[1]
        for values in signatures:
            mixed = (mixed + values) * _ODD[2]
        keys[:, start:stop] = _mix(mixed)
    keys = scramble(keys, 0)
    return keys, np.roll(keys, 1, axis=0) << np.uint64(48) | sums >> np.uint64(16)


def _signatures(hashes: Ragged) -> np.ndarray:
    """The least hash in each bin, of shape (bins, rows)."""
    count = len(hashes)
    places = (hashes.values >> np.uint64(64 - BIN_BITS)).view(np.int64) * count
    places += np.arange(count).repeat(hashes.lengths)
    values = (hashes.values >> np.uint64(64 - BIN_BITS - VALUE_BITS)).astype(np.uint32) & np.uint32(2**VALUE_BITS - 1)
    least = np.full((BINS, count), EMPTY)
    np.minimum.at(least.ravel(), places, values)
    # Empty bins borrow from others, in the same order for every row, so rows still agree as often as they are alike.
    for turn, lenders in enumerate(_LENDERS):
        np.minimum(least, least[lenders] | np.uint32(1 << VALUE_BITS + turn), out=least)
    return least


def jaccard(these: Ragged, those: Ragged) -> np.ndarray:
    """The similarity of each row's set of shingles with that of the other's row."""
    count, shift = len(these), np.uint64(65 - MOST_PAIRS.bit_length())
    marked = []  # from the highest bit: the pair, the shingle, the side
    for side, hashes in enumerate(map(shingles, (these, those))):
        pairs = (np.arange(count, dtype=np.uint64) << shift | np.uint64(side)).repeat(hashes.lengths)
        marked.append(pairs | hashes.values >> (np.uint64(65) - shift) << np.uint64(1))
    both = np.concatenate(marked)
    both.sort()
    changes = both[1:] ^ both[:-1]
    pairs = (both[1:] >> shift).view(np.int64)
    union = np.bincount(pairs[changes > 1], minlength=count)
    union[0] += 1
    return np.bincount(pairs[changes == 1], minlength=count) / union
