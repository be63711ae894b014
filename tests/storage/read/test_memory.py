"""The in-memory cache keeps to its budget under threads, forks and interrupts."""

import itertools
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from hub.storage.read.memory import Budget, MemoryCache
from tests.storage.read.test_array import interrupted


def test_caches_share_a_budget_and_the_oldest_entry_goes():
    budget = Budget(10)
    one, other = MemoryCache(budget), MemoryCache(budget)
    one.put("a", 1, 4)
    other.put("a", 2, 4)
    one.put("a", 3, 5)  # grown, and now the newest
    one.put("b", 4, 3)
    assert (one.entries, other.entries) == ({"a": 3, "b": 4}, {})
    other.put("huge", 5, 99)
    assert (one.entries, other.entries) == ({}, {"huge": 5})


def test_entries_go_with_their_cache():
    budget = Budget(10)
    cache = MemoryCache(budget)
    value = weakref.ref(cache.put("a", np.zeros(1), 8))
    assert budget.has_room(2) and not budget.has_room(3)
    del cache
    assert value() is None and budget.has_room(10)


def test_short_lived_caches_do_not_collide_in_the_ledger():
    budget = Budget(1000)
    for _ in range(200):
        MemoryCache(budget).put("a", 1)
    assert len(set(map(hash, budget._ledger))) == 200


def test_threads_keep_to_the_budget():
    cache = MemoryCache(Budget(50))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda start: [cache.put(key, key) for key in range(start, 16_000, 8)], range(8)))
    assert len(cache.entries) == 50


def test_the_budget_holds_after_an_interrupt_at_any_line():
    for at in itertools.count():
        cache = MemoryCache(Budget(6))
        for key in range(3):
            cache.put(key, key, 2)
        if not interrupted(lambda cache=cache: cache.put("new", 0, 3), at, ("hub.storage", "cachetools")):
            break
        for key in range(10, 20):
            cache.put(key, key, 2)
        assert cache.entries == {17: 17, 18: 18, 19: 19}
    assert at > 30


def test_a_child_forked_during_another_threads_update_can_use_the_cache(run):
    done = run("""
        import os, threading, warnings
        from hub.storage.read.memory import Budget, MemoryCache

        inside, forked = threading.Event(), threading.Event()

        class Slow(MemoryCache):
            def evict(self, key):
                if not inside.is_set():
                    inside.set()
                    forked.wait()
                super().evict(key)

        cache = Slow(Budget(2))
        threading.Thread(target=lambda: [cache.put(key, key) for key in "abc"]).start()
        inside.wait()
        warnings.filterwarnings("ignore", ".*multi-threaded")
        if not (child := os.fork()):
            for key in "xyz":
                cache.put(key, key)
            print(*cache.entries, flush=True)
            os._exit(0)
        forked.set()
        os.waitpid(child, 0)
    """)
    assert done.stdout.split() == ["y", "z"]
