"""Random orders that are computed for each position and never stored. They are the same under any numpy."""

import hashlib
import math
from typing import Any, override

import numpy as np

from hub.arrays.ragged import inverse
from hub.errors import UsageError
from hub.views.indexes import Computed

ROUNDS = 6
# Up to this size an order is made whole, by sorting hashes. A Feistel network mixes few positions poorly.
SORTED_SIZE = 1 << 14


def key_of(seed: Any, *more: Any) -> int:
    """Hashed, so that one seed's second epoch is not the next seed's first."""
    if not hasattr(seed, "__index__"):
        raise UsageError(f"A seed is an integer, not {seed!r}.")
    return int.from_bytes(hashlib.blake2b(repr((int(seed), *more)).encode(), digest_size=8).digest(), "little")


def scramble(values: np.ndarray, key: int | np.ndarray) -> np.ndarray:
    """A uint64 hash of each value: SplitMix64's output function."""
    mixed = values.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed += np.uint64(key) if isinstance(key, int) else key
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def permute(positions: np.ndarray, size: int, keys: np.ndarray, undo: bool = False) -> np.ndarray:
    """Each position's place in the order of range(size) that its key picks. `keys` has one key, or one for each.

    With `undo`, the position that has each place.
    """
    height = math.isqrt(size - 1) + 1
    sides = np.uint64(height), np.uint64(-(-size // height))
    left, right = np.divmod(positions.astype(np.uint64), sides[1])
    for step in reversed(range(ROUNDS)) if undo else range(ROUNDS):
        side = sides[step % 2]
        mixed = ((left if undo else right) + keys + np.uint64(step << 40)) * np.uint64(0xBF58476D1CE4E5B9)
        mixed ^= mixed >> np.uint64(29)
        mixed *= np.uint64(0x94D049BB133111EB)
        shift = (mixed >> np.uint64(32)) * side >> np.uint64(32)
        if undo:
            right -= shift
            left, right = np.minimum(right, right + side), left
        else:
            left += shift
            left, right = right, np.minimum(left, left - side)  # a sum modulo `side`, without dividing
    found = (left * sides[1] + right).astype(np.int64)
    # The network permutes a slightly larger rectangle, so a result outside goes through again.
    if len(outside := np.flatnonzero(found >= size)):
        found[outside] = permute(found[outside], size, keys if len(keys) == 1 else keys[outside], undo)
    return found


class Permutation(Computed):
    def __init__(self, size: int, key: int) -> None:
        self.size, self.key = size, key
        self._order = scramble(np.arange(size), key).argsort() if size <= SORTED_SIZE else None

    @override
    def __len__(self) -> int:
        return self.size

    @override
    def __getitem__(self, positions: Any) -> Any:
        return super().__getitem__(positions) if self._order is None else self._order[positions]

    @override
    def find(self, positions: np.ndarray) -> np.ndarray:
        if self._order is not None:
            return self._order[positions]
        return permute(positions, self.size, np.array([self.key], np.uint64))

    def positions_of(self, places: np.ndarray) -> np.ndarray:
        """The reverse of find()."""
        if self._order is not None:
            return inverse(self._order)[places]
        return permute(places, self.size, np.array([self.key], np.uint64), undo=True)

    @override
    def fingerprint(self) -> object:
        return f"Permutation({self.size}, {self.key})"

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        return Permutation, (self.size, self.key)
