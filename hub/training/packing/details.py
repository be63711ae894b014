"""The details that a plan has worked out lately. They are bounded, and stay behind when the plan is pickled."""

from collections.abc import Callable, Iterable
from typing import Protocol, override

import numpy as np

from hub.storage.read.memory import Budget, MemoryCache

LENGTHS = Budget(128 << 20)  # what is quick to read again
ROWS = Budget(512 << 20)  # what is slow to work out: enough for a group of best_fit in each of a loader's lanes
ENTRY_BYTES = 600  # of Python's objects


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


class Details[V: Sized](MemoryCache[int, V]):
    def __init__(self, slow: bool = False) -> None:
        super().__init__(ROWS if slow else LENGTHS)

    @override
    def __reduce__(self) -> tuple[object, ...]:
        return Details, (self.budget is ROWS,)

    def keep(self, key: int, value: V) -> V:
        return self.put(key, value, value.nbytes + ENTRY_BYTES)

    def each(self, keys: np.ndarray, make: Callable[[np.ndarray], Iterable[V]]) -> list[V]:
        """`make` gets the places of the keys that are missing, all at once."""
        numbers = keys.tolist()
        found: list = list(map(self.entries.get, numbers))
        if missing := [place for place, value in enumerate(found) if value is None]:
            for place, value in zip(missing, make(np.array(missing))):
                found[place] = self.keep(numbers[place], value)
        return found


def narrow(counts: np.ndarray) -> np.ndarray:
    """A copy in the smallest dtype that holds them."""
    return counts.astype(np.min_scalar_type(counts.max(initial=0)))
