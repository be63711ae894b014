"""A trie that numpy walks from many positions at once."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from hub.arrays.ragged import Ragged, offsets_of
from hub.tokenizing.engines.characters import code_points

SYMBOL_BITS = 32
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
EMPTY = -1


class Trie:
    """The edges are one hash table, keyed by (node, symbol). A node is the slot of the edge that leads to it."""

    def __init__(self, tokens: Ragged, ids: np.ndarray) -> None:
        bits = (len(tokens.values) * 5 // 4 + 256).bit_length()
        self.root = 1 << bits
        self._shift = np.uint64(64 - bits)
        self._keys = np.full(self.root, EMPTY)
        self._collided = np.zeros(self.root, bool)  # an edge that belongs here lies further on
        self._ids = np.full(self.root, EMPTY, np.int32)

        active = np.flatnonzero(tokens.lengths)
        at, nodes = tokens.offsets[active], np.full(len(active), self.root)
        while len(active):
            nodes = self._insert(nodes << SYMBOL_BITS | tokens.values[at])
            at += 1
            done = at == tokens.offsets[active + 1]
            self._ids[nodes[done]] = ids[active[done]]
            active, at, nodes = active[~done], at[~done], nodes[~done]

    @classmethod
    def of(cls, tokens: Sequence[str], ids: np.ndarray) -> Self:
        lengths = np.fromiter(map(len, tokens), np.int64, len(tokens))
        return cls(Ragged(code_points("".join(tokens)), offsets_of(lengths)), ids)

    def node(self, prefix: str) -> int | None:
        node = self.root
        for char in prefix:
            matched, nodes = self._step(np.array([node << SYMBOL_BITS | ord(char)]))
            if not len(matched):
                return None
            node = int(nodes[0])
        return node

    def matches(self, symbols: np.ndarray, starts: np.ndarray, node: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For lengths 1, 2 and so on: the starts at which a token that long begins, and its id.

        The symbols must end in one that no token holds.
        """
        nodes: np.ndarray = np.array([node])
        while len(starts):
            matched, nodes = self._step(nodes << SYMBOL_BITS | symbols.take(starts))
            starts, symbols = starts.take(matched), symbols[1:]
            ids = self._ids.take(nodes)
            complete = (ids != EMPTY).nonzero()[0]
            yield starts.take(complete), ids.take(complete)

    def _slots(self, keys: np.ndarray) -> np.ndarray:
        slots = keys.view(np.uint64) * GOLDEN_RATIO
        slots >>= self._shift
        return slots.view(np.int64)

    def _insert(self, keys: np.ndarray) -> np.ndarray:
        slots = self._slots(keys)
        pending = np.arange(len(keys))
        while len(pending):
            free = pending[self._keys[slots[pending]] == EMPTY]
            self._keys[slots[free]] = keys[free]
            pending = pending[self._keys[slots[pending]] != keys[pending]]
            self._collided[slots[pending]] = True
            slots[pending] = (slots[pending] + 1) % self.root
        return slots

    def _step(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of the edges exist, and the nodes that they lead to."""
        slots = self._slots(keys)
        hit = self._keys.take(slots) == keys
        pending = (self._collided.take(slots) > hit).nonzero()[0]
        while len(pending):
            slots[pending] = further = (slots[pending] + 1) & (self.root - 1)
            hit[pending] = here = self._keys[further] == keys[pending]
            pending = pending[self._collided[further] > here]
        matched = hit.nonzero()[0]
        return matched, slots.take(matched)
