"""Finds the texts that share a run of words with some others. Hashes find candidates, and the words decide."""

from itertools import pairwise

import numpy as np

from hub.arrays.ragged import Strings, expand
from hub.curating.words import MULTIPLIER, Words, words_of
from hub.runtime import threads

LEAST_WORDS = 5  # A shorter text would be found by chance.
STEP_BYTES = 768 << 10  # of text for a thread at a time, since its arrays are many times as large
FLAG_BYTES = 2  # for each word, at least. More would rule out more places, and miss the processor's cache.


class WordRuns:
    """Every run of `length` words in some texts. A shorter text is one run, or is left out under LEAST_WORDS."""

    def __init__(self, texts: Strings, length: int) -> None:
        self.words = words_of(texts)
        firsts, counts = self.words.offsets[:-1], np.diff(self.words.offsets)
        lengths = np.minimum(counts, min(length, int(counts.max(initial=0))))
        usable = lengths >= min(length, LEAST_WORDS)
        self.left_out = len(texts) - int(usable.sum())
        self.shortest = int(lengths[usable].min()) if usable.any() else 1

        hashes = self.words.hashes()
        beginnings = _run_hashes(hashes, self.shortest)
        # A Bloom filter of the runs and their beginnings rules out nearly every place in a text with one look-up.
        bits = (FLAG_BYTES * (len(hashes) + 1)).bit_length()
        self.shift, self.flags = np.uint64(64 - bits), np.zeros(1 << bits, np.uint8)
        self.by_length: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # sorted hashes, and each run's first word
        for each in np.unique(lengths[usable]).tolist():
            places = expand(firsts[lengths == each], counts[lengths == each] - each + 1)
            keys = _continued(beginnings[places], hashes, places, self.shortest, each)
            for some in (beginnings[places], keys):
                np.bitwise_or.at(self.flags, *self._bits(some))
            order = keys.argsort()
            self.by_length[each] = keys[order], places[order]

    def found_in(self, texts: Strings) -> np.ndarray:
        """A flag for each text that has one of the runs."""
        cuts = texts.offsets.searchsorted(np.arange(0, len(texts.values), STEP_BYTES))
        steps = pairwise(np.unique([0, *cuts, len(texts)]).tolist())
        jobs = [threads.compute.submit(self._found_in, texts.slice(start, stop)) for start, stop in steps]
        return np.concatenate([np.zeros(0, bool), *(job.result() for job in jobs)])

    def _found_in(self, some: Strings) -> np.ndarray:
        words = words_of(some)
        found, hashes = np.zeros(len(some), bool), words.hashes()
        beginnings = _run_hashes(hashes, self.shortest)
        places = np.flatnonzero(self._flagged(beginnings))
        texts = words.offsets.searchsorted(places, "right") - 1
        keys, hashed = beginnings[places], self.shortest
        for length in self.by_length:
            fit = np.flatnonzero((places + length <= words.offsets[texts + 1]) & ~found[texts])
            places, texts = places[fit], texts[fit]
            keys, hashed = _continued(keys[fit], hashes, places, hashed, length), length
            if len(likely := np.flatnonzero(self._flagged(keys))):
                self._confirm(found, words, texts[likely], places[likely], keys[likely], length)
        return found

    def _flagged(self, keys: np.ndarray) -> np.ndarray:
        places, masks = self._bits(keys)
        return (self.flags.take(places) & masks) == masks

    def _bits(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each key's byte of the flags, and two bits of that byte."""
        low, one = keys.astype(np.uint8), np.uint8(1)
        return (keys >> self.shift).view(np.int64), one << (low & 7) | one << (low >> 5)

    def _confirm(
        self, found: np.ndarray, words: Words, texts: np.ndarray, places: np.ndarray, keys: np.ndarray, length: int
    ) -> None:
        """Each round compares one candidate of each text that is still open. Only a collision takes a second."""
        own_keys, own_places = self.by_length[length]
        at = own_keys.searchsorted(keys)
        while (left := ~found[texts] & (at < len(own_keys)) & (own_keys.take(at, mode="clip") == keys)).any():
            texts, places, keys, at = texts[left], places[left], keys[left], at[left]
            tried = np.flatnonzero(np.diff(texts, prepend=-1))
            found[texts[tried]] = _same(words, places[tried], self.words, own_places[at[tried]], length)
            at[tried] += 1


def _run_hashes(hashes: np.ndarray, length: int) -> np.ndarray:
    """The hash of the run that starts at each word."""
    count = max(0, len(hashes) - length + 1)
    keys = hashes[:count].copy()
    for word in range(1, length if count else 0):
        keys *= MULTIPLIER
        keys += hashes[word : word + count]
    return keys


def _continued(keys: np.ndarray, hashes: np.ndarray, places: np.ndarray, old: int, new: int) -> np.ndarray:
    """From the hashes of the runs of `old` words at these places, those of `new` words."""
    for word in range(old, new if len(places) else 0):
        keys = keys * MULTIPLIER + hashes[word:].take(places)
    return keys


def _same(left: Words, left_places: np.ndarray, right: Words, right_places: np.ndarray, length: int) -> np.ndarray:
    """Whether each pair of runs is the same, byte for byte."""
    ours, theirs = left_places[:, None] + np.arange(length), right_places[:, None] + np.arange(length)
    same = (left.lengths[ours] == right.lengths[theirs]).all(1)
    a, b = left.spelled(ours[same].ravel()), right.spelled(theirs[same].ravel())
    same[same] = ~a.count(a.values != b.values).reshape(-1, length).any(1)
    return same
