"""The one in-memory cache of the reader. Open shards, part readers and directories are each kept in one."""

import itertools
import os
import weakref
from collections.abc import Hashable
from typing import Any, override

from cachetools import FIFOCache

from hub.runtime import threads

type Charge = tuple[weakref.ref[MemoryCache[Any, Any]], Hashable, int]  # a cache, a key in it, and the cache's serial

# A weak reference hashes by address, and addresses are reused, so dead caches' charges would all collide without this.
_serials = itertools.count()


class MemoryCache[K: Hashable, V]:
    """Entries that count against a budget. They are also freed when the cache's owner is.

    Look values up in `entries`, which takes no lock. Any thread may evict one at any time, so keep what you got.
    """

    def __init__(self, budget: Budget) -> None:
        self.budget, self._serial = budget, next(_serials)
        self.entries: dict[K, V] = {}

    def put(self, key: K, value: V, size: int = 1) -> V:
        with self.budget.lock:
            self.budget.charge((weakref.ref(self), key, self._serial), size)
            self.entries[key] = value
        return value

    def evict(self, key: K) -> None:
        self.entries.pop(key, None)


class Budget:
    """A limit on the total size of many caches' entries. The entry that was put longest ago is evicted first."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.lock = threads.Lock()
        self._ledger = _Ledger(limit, getsizeof=int)
        self._updating = False
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: setattr(self, "lock", threads.Lock()))

    def charge(self, charge: Charge, size: int) -> None:
        self._start_update()[charge] = min(size, self.limit)
        self._updating = False

    def has_room(self, size: int) -> bool:
        """Whether an entry fits without evicting one of a cache that is still alive. Looks at every entry."""
        with self.lock:
            ledger = self._start_update()
            for charge in [charge for charge in ledger if charge[0]() is None]:
                del ledger[charge]
            self._updating = False
            return ledger.currsize + size <= self.limit

    def _start_update(self) -> _Ledger:
        # cachetools updates in several steps. If Ctrl-C or a fork came between two, its totals cannot be trusted.
        if self._updating:
            for charge in list(self._ledger):
                _evict(charge)
            self._ledger = _Ledger(self.limit, getsizeof=int)
        self._updating = True
        return self._ledger


class _Ledger(FIFOCache[Charge, int]):
    @override
    def __delitem__(self, charge: Charge) -> None:
        _evict(charge)  # First, so that an interrupt leaves no entry uncounted.
        super().__delitem__(charge)


def _evict(charge: Charge) -> None:
    if cache := charge[0]():
        cache.evict(charge[1])
