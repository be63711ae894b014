"""The BERT and SentencePiece pipelines in numpy, for words whose characters are normalized one by one."""

import unicodedata
from typing import Self

import numpy as np

from hub.arrays.ragged import Ragged, Strings, expand, offsets_of
from hub.tokenizing.batches import Encode, dispatch, fill, narrow, rows_of
from hub.tokenizing.engines.characters import CharacterTable, code_points, joins_grapheme
from hub.tokenizing.engines.models import END, GAP, NONE, Unigram, WordPiece
from hub.tokenizing.engines.trie import Trie
from hub.tokenizing.huggingface.components import Components, types_of

# What a character becomes is one number: where its symbols start in a pool, how many they are, and two flags.
START_SHIFT, COUNT_SHIFT, COUNT_MASK = 8, 2, 0x3F
FALLBACK, JOINS = 1, 2
POOL_SIZE = 1 << 22
# Viterbi takes a round of numpy calls for each character of the longest word.
LONGEST_WORD, LONGEST_WORD_BYTES = 1024, 4096
# A Precompiled normalizer looks up a grapheme as one unit if it has fewer bytes than this.
GRAPHEME_BYTES = 6


class Pipeline:
    """Asks the tokenizer's own components what each character becomes, and leaves the other words to the reference."""

    def __init__(self, components: Components, model: WordPiece | Unigram, reference: Encode) -> None:
        self._components = components
        self._model = model
        self._reference = reference
        normalizer = components.normalizers[0] if components.normalizers else {"type": None}
        self._reads_graphemes = normalizer["type"] == "Precompiled"
        self._reorders_accents = bool(normalizer.get("lowercase") or normalizer.get("strip_accents"))
        self._pool = np.zeros(POOL_SIZE, np.int32)
        self._pooled = 0
        self._table = CharacterTable(self._table_entry)

        added = Strings.from_list([token["content"] for token in components.added_tokens])
        symbols, fallback = self._symbols(added)
        rows = [np.trim_zeros(row - GAP) + GAP for row in symbols.to_list()]
        self._knows_added = not fallback.any() and all(map(len, rows))
        self._added = Trie(Ragged.from_rows(rows, np.int32), np.zeros(len(rows), np.int32))
        self._begins_added = np.append(np.bincount([row[0] for row in rows if len(row)]) > 0, False)

    @classmethod
    def of(cls, components: Components, reference: Encode) -> Self | None:
        """None unless the components are exactly those of one of the two pipelines."""
        if components.added_with_whitespace or components.may_fail:
            return None
        model, steps, normalizers = components.model, components.pre_tokenizers, types_of(components.normalizers)
        shape = (model["type"], *types_of(steps))
        if shape == ("WordPiece", "BertPreTokenizer") and normalizers in ([], ["BertNormalizer"]):
            pipeline = cls(components, WordPiece(components), reference)
        elif (
            shape == ("Unigram", "WhitespaceSplit", "Metaspace")
            and normalizers in ([], ["Precompiled"])
            and (steps[1]["prepend_scheme"], steps[1]["split"], model["byte_fallback"]) == ("always", True, False)
        ):
            pipeline = cls(components, Unigram(components), reference)
        else:
            return None
        return pipeline if pipeline._knows_added else None

    def encode(self, words: Strings) -> Ragged:
        too_long = (words.lengths > LONGEST_WORD_BYTES) & isinstance(self._model, Unigram)
        return dispatch(words, too_long, self._reference, self._encode)

    def _encode(self, words: Strings) -> Ragged:
        symbols, fallback = self._symbols(words)
        stream = np.append(symbols.values, np.array([GAP, END], np.int32))
        starts = np.flatnonzero(self._begins_added.take(symbols.values, mode="clip"))
        for matched, _ in self._added.matches(stream, starts, self._added.root):
            fallback |= rows_of(symbols, matched)
        if isinstance(self._model, Unigram):
            fallback |= symbols.lengths > LONGEST_WORD
        rows = np.flatnonzero(fallback)
        stream[expand(symbols.offsets[rows], symbols.lengths[rows])] = GAP

        placed = self._model(stream[:-1])
        at = np.flatnonzero(placed != NONE)
        ids = Ragged(narrow(placed.take(at)), np.searchsorted(at, symbols.offsets))
        return fill(ids, rows, self._reference(words.take(rows))) if len(rows) else ids

    def _symbols(self, words: Strings) -> tuple[Ragged, np.ndarray]:
        """Each word normalized and pre-tokenized, with a GAP first, and the words for which that may be wrong."""
        data = np.insert(words.values, words.offsets[:-1], ord(" "))
        offsets = words.offsets + np.arange(len(words.offsets))
        codes = code_points(str(data.data, "utf-8"))
        if len(codes) < len(data):
            offsets = offsets_of(np.add.reduceat(data.view(np.int8) >= -0x40, offsets[:-1], dtype=np.int32))
        characters = Ragged(codes, offsets)
        entries = self._table[codes]

        flagged = np.flatnonzero(entries & (FALLBACK | JOINS) != 0)
        near = np.minimum(*(_utf8_size(codes.take(flagged + side, mode="clip")) for side in (-1, 1)))
        inexact = (entries[flagged] & FALLBACK != 0) | (_utf8_size(codes[flagged]) + near < GRAPHEME_BYTES)
        fallback = rows_of(characters, flagged[inexact])

        counts = entries >> COUNT_SHIFT & COUNT_MASK
        starts = entries >> START_SHIFT
        if (counts == 1).all():
            return Ragged(self._pool.take(starts), offsets), fallback
        lengths = np.add.reduceat(counts, offsets[:-1])
        return Ragged(self._pool.take(expand(starts, counts)), offsets_of(lengths)), fallback

    def _table_entry(self, char: str) -> int:
        normalized = self._components.normalize(char)
        symbols = [symbol for each in normalized for symbol in self._pre_tokenize(each)]
        if len(symbols) == 3 and symbols[0] == symbols[2] == GAP < symbols[1]:
            symbols = symbols[1:2]  # BERT's normalizer puts spaces around a Chinese character
        if NONE in symbols or len(symbols) > COUNT_MASK or self._pooled + len(symbols) > POOL_SIZE:
            return FALLBACK
        flags = JOINS if self._reads_graphemes and joins_grapheme(char) else 0
        if self._reorders_accents and any(
            unicodedata.combining(c) or unicodedata.category(c) == "Cn" for c in normalized
        ):
            flags |= FALLBACK
        start = self._pooled
        self._pooled += len(symbols)
        self._pool[start : self._pooled] = symbols
        return start << START_SHIFT | len(symbols) << COUNT_SHIFT | flags

    def _pre_tokenize(self, char: str) -> list[int]:
        """A character is part of a word, a gap, or a word of its own."""
        if char == " ":
            return [GAP]
        words = [word for word, _ in self._components.without_vocab.pre_tokenizer.pre_tokenize_str(f"a{char}a")]
        if len(words) == 1:
            return [ord(char)]
        if char == self._components.pre_tokenizers[-1].get("replacement"):
            return [NONE]
        if len(words) == 2:
            return [GAP]
        return [self._model.alone(char) if isinstance(self._model, WordPiece) else NONE]


def _utf8_size(codes: np.ndarray) -> np.ndarray:
    """The number of bytes in each character."""
    return np.searchsorted([0, 0x80, 0x800, 0x10000], codes, "right")
