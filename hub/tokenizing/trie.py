"""A trie that numpy walks from many positions at once."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from hub.arrays.ragged import Ragged, offsets_of
from hub.tokenizing.characters import code_points

SYMBOL_BITS = 21
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
EMPTY = -1


class Trie:
    """The edges are one hash table, keyed by (node, symbol). A node is the slot of the edge that leads to it."""

    def __init__(self, tokens: Ragged, ids: np.ndarray) -> None:
        bits = (len(tokens.values) * 5 // 4 + 256).bit_length()
        self.root = 1 << bits
        self._shift = np.uint64(64 - bits)
        self._keys = np.full(self.root, EMPTY)
        self._spilled = np.zeros(self.root, bool)  # an edge that belongs here lies further on
        self._ids = np.full(self.root, EMPTY, np.int32)

        live = np.flatnonzero(tokens.lengths)
        at, nodes = tokens.offsets[live], np.full(len(live), self.root)
        while len(live):
            nodes = self._insert(nodes << SYMBOL_BITS | tokens.values[at])
            at += 1
            done = at == tokens.offsets[live + 1]
            self._ids[nodes[done]] = ids[live[done]]
            live, at, nodes = live[~done], at[~done], nodes[~done]

    @classmethod
    def of(cls, tokens: Sequence[str], ids: np.ndarray) -> Self:
        lengths = np.fromiter(map(len, tokens), np.int64, len(tokens))
        return cls(Ragged(code_points("".join(tokens)), offsets_of(lengths)), ids)

    def node(self, prefix: str) -> int | None:
        node = self.root
        for char in prefix:
            found, nodes = self._step(np.array([node << SYMBOL_BITS | ord(char)]))
            if not len(found):
                return None
            node = int(nodes[0])
        return node

    def matches(self, symbols: np.ndarray, starts: np.ndarray, node: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For lengths 1, 2 and so on: the starts at which a token that long begins, and its id.

        The symbols must end in one that no token holds.
        """
        nodes: np.ndarray = np.array([node])
        while len(starts):
            found, nodes = self._step(nodes << SYMBOL_BITS | symbols.take(starts))
            starts, symbols = starts.take(found), symbols[1:]
            ids = self._ids.take(nodes)
            complete = (ids != EMPTY).nonzero()[0]
            yield starts.take(complete), ids.take(complete)

    def _slots(self, keys: np.ndarray) -> np.ndarray:
        slots = keys.view(np.uint64) * GOLDEN_RATIO
        slots >>= self._shift
        return slots.view(np.int64)

    def _insert(self, keys: np.ndarray) -> np.ndarray:
        slots = self._slots(keys)
        waiting = np.arange(len(keys))
        while len(waiting):
            free = waiting[self._keys[slots[waiting]] == EMPTY]
            self._keys[slots[free]] = keys[free]
            waiting = waiting[self._keys[slots[waiting]] != keys[waiting]]
            self._spilled[slots[waiting]] = True
            slots[waiting] = (slots[waiting] + 1) % self.root
        return slots

    def _step(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of the edges exist, and the nodes that they lead to."""
        slots = self._slots(keys)
        hit = self._keys.take(slots) == keys
        waiting = (self._spilled.take(slots) > hit).nonzero()[0]
        while len(waiting):
            slots[waiting] = further = (slots[waiting] + 1) & (self.root - 1)
            hit[waiting] = here = self._keys[further] == keys[waiting]
            waiting = waiting[self._spilled[further] > here]
        found = hit.nonzero()[0]
        return found, slots.take(found)
