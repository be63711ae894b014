"""WordPiece and Unigram, as the tokenizers library defines them, for many words at once.

A model takes code points in which words are set apart by GAP, or stand ALONE. It returns an array as long, with each
token's id somewhere inside that token and NONE elsewhere.
"""

from itertools import pairwise

import numpy as np

from hub.arrays.ragged import expand, offsets_of
from hub.tokenizing.engines.trie import Trie
from hub.tokenizing.huggingface.components import Components

GAP = 0x110000
END = GAP + 1  # No token holds it.
# A character that is always a word of its own, as a Chinese one is for BERT, is this plus its id. It needs no gaps.
ALONE = GAP + 2
NONE = -1
UNK_PENALTY = 10.0
SEPARATE_STEPS = 4


def word_bounds(symbols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    gaps = symbols >= GAP
    edges = np.flatnonzero(gaps[1:] != gaps[:-1]) + 1
    return edges[::2], edges[1::2]


class WordPiece:
    """Greedy longest-match tokenization. A word that cannot be matched, or is too long, is one unk."""

    def __init__(self, components: Components) -> None:
        vocab, model = components.vocab(), components.model
        self._trie = Trie.of(list(vocab), np.fromiter(vocab.values(), np.int32, len(vocab)))
        self._continuation = self._trie.node(model["continuing_subword_prefix"])
        self._unk = vocab[model["unk_token"]]
        self._longest = model["max_input_chars_per_word"]
        self._characters = {token: id for token, id in vocab.items() if len(token) == 1 <= self._longest}

    def alone(self, char: str) -> int:
        return ALONE + self._characters.get(char, self._unk)

    def __call__(self, symbols: np.ndarray) -> np.ndarray:
        starts, ends = word_bounds(symbols)
        ids = np.maximum(symbols - ALONE, NONE)
        longest, sizes = np.empty(len(symbols), np.int32), np.zeros(len(symbols), np.int32)

        def look_up(positions: np.ndarray, node: int | None) -> None:
            if node is not None:
                for size, (matched, tokens) in enumerate(self._trie.matches(symbols, positions, node), 1):
                    longest[matched], sizes[matched] = tokens, size

        unknown = ends - starts > self._longest
        words = np.flatnonzero(~unknown)
        at, step = starts[words], 0
        while len(words):
            if step < SEPARATE_STEPS:
                look_up(at, self._continuation if step else self._trie.root)
            elif step == SEPARATE_STEPS:  # few words are left, so one search of all their rest beats many small ones
                look_up(expand(at, ends[words] - at), self._continuation)
            taken = sizes.take(at)
            ids[at] = longest.take(at)
            unknown[words[taken == 0]] = True
            at += taken
            active = ((taken > 0) & (symbols.take(at) < GAP)).nonzero()[0]
            words, at, step = words.take(active), at.take(active), step + 1
        ids[expand(starts[unknown], (ends - starts)[unknown])] = NONE
        ids[starts[unknown]] = self._unk
        return ids


class Unigram:
    """Viterbi. Scores are added in the library's order, and ties broken its way, so that rounding agrees too."""

    def __init__(self, components: Components) -> None:
        vocab = components.scored_vocab()
        space = components.pre_tokenizers[-1]["replacement"]
        # Metaspace begins a word at each of these, so a token with one inside never matches.
        self._trie = Trie.of(["" if space in token[1:] else token for token, _ in vocab], np.arange(len(vocab)))
        scores = np.array([score for _, score in vocab])
        self._scores = np.append(scores, scores.min() - UNK_PENALTY)
        self._missing = len(vocab)  # stands for a character that has no token
        self._space = ord(space)
        self._unk = components.model["unk_id"]

    def __call__(self, symbols: np.ndarray) -> np.ndarray:
        starts, ends = word_bounds(symbols)
        starts = starts - 1
        symbols[starts] = self._space
        ids = np.full(len(symbols), NONE, np.int32)
        if not len(starts):
            return ids
        best_ids, best_sizes = self._best_tokens(symbols, starts, ends)
        at = ends
        while len(at):
            ids[at - 1] = best_ids.take(at)
            at = at - best_sizes.take(at)
            at = at[symbols.take(at) != self._space]

        ids[ids == self._missing] = self._unk
        unks = np.flatnonzero(ids == self._unk)
        before = unks - best_sizes[unks + 1]
        ids[unks[(ids[before] == self._unk) & (symbols[before + 1] != self._space)]] = NONE  # a run of unks is one
        return ids

    def _best_tokens(self, symbols: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each position, the last token of the best path that ends there, and its length."""
        # Ordered by their place in the word, the tokens of one step are a slice, and no two of them end together.
        by_length = np.argsort(starts - ends)
        counts = len(starts) - np.cumsum(np.bincount(ends - starts))[:-1]
        sorted_starts = starts[by_length]
        positions = np.concatenate([sorted_starts[:count] + place for place, count in enumerate(counts.tolist())])
        places = np.zeros(len(symbols), np.uint16)
        places[positions] = np.arange(len(counts), dtype=np.uint16).repeat(counts)

        matches = list(self._trie.matches(symbols, positions, self._trie.root))
        single = np.full(len(symbols), self._missing, np.int32)
        single[matches[0][0]] = matches[0][1]
        matches[0] = positions, single.take(positions)
        sources, ids = (np.concatenate(parts) for parts in zip(*matches))
        sizes = np.arange(1, len(matches) + 1, dtype=np.uint16).repeat([len(part) for part, _ in matches])
        steps = places.take(sources)
        order = np.argsort(steps, kind="stable")
        sources, ids, sizes = sources.take(order), ids.take(order), sizes.take(order)
        stops, scores = sources + sizes, self._scores.take(ids)

        best = np.full(len(symbols), -np.inf)
        winners = np.zeros(len(symbols), np.int64)
        for start, stop in pairwise(offsets_of(np.bincount(steps)).tolist()):
            totals, targets = scores[start:stop], stops[start:stop]
            if start:
                totals += best.take(sources[start:stop])
            better = (totals > best.take(targets)).nonzero()[0]
            targets = targets.take(better)
            best[targets], winners[targets] = totals.take(better), better + start
        return ids.take(winners), sizes.take(winners)
