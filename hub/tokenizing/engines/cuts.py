"""Finds the word boundaries at which a text can be cut without changing its token ids."""

import re
import string
import unicodedata
from itertools import pairwise
from typing import Self

import numpy as np

from hub.arrays.ragged import Strings
from hub.tokenizing.engines.characters import CharacterTable, joins_grapheme
from hub.tokenizing.engines.patterns import is_byte_level
from hub.tokenizing.huggingface.components import Components, Config, types_of

BLANKS = b" \t\n\r"
# Normalizers whose output for a word does not depend on the other words.
LOCAL_NORMALIZERS = {"BertNormalizer", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "Nmt", "Precompiled", "StripAccents"}
LOCAL_REPLACEMENTS = {("Regex", " {2,}", " "), ("Regex", r"\s+", " "), ("String", "``", '"'), ("String", "''", '"')}
DROP_BLANKS = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}
SUBDIVIDE = {"Digits", "Punctuation"}
SPACE_MARK = "▁"
BYTE_TOKEN = re.compile("<0x[0-9A-F]{2}>$")


class WordSplitter:
    """Cuts before a blank, so that a word keeps the one that leads it, and only after a character that allows it."""

    def __init__(self, components: Components, blanks: bytes, protected: set[str]) -> None:
        self._components = components
        # Where blanks leave no trace, a run of them can also be cut from its word.
        self._ignores_blanks = drops_blanks(components) and not components.added_with_whitespace
        leading = blanks + _isolated_punctuation(components)
        self._is_blank = bytes(byte in leading for byte in range(256))
        marks = {step["replacement"] for step in components.pre_tokenizers if "replacement" in step}
        self._protected = protected | marks
        # An added token must not lose the blanks that it holds or swallows.
        for token in components.added_tokens:
            text = _unmarked(components, token) + " " * (token["rstrip"] and not self._ignores_blanks)
            self._protected |= {char for char, following in pairwise(text) if following.isspace()}
        self._allows = CharacterTable(self._allows_cut_after)
        self._ascii_allows = np.append(self._allows[np.arange(128)], [True] * 128).astype(bool)

    @classmethod
    def of(cls, components: Components) -> Self | None:
        """None for components that are not known to allow any cut."""
        blanks, protected = _safe_blanks(components)
        single_words = (_unmarked(components, token) for token in components.added_tokens if token["single_word"])
        if not blanks or components.is_random or any(map(str.isspace, "".join(single_words))):
            return None
        if marks_spaces(components):
            return cls(components, blanks, protected)
        if not all(_is_word_local(step) for step in components.normalizers):
            return None
        kept = bytes(blank for blank in blanks if components.normalize(f"a{chr(blank)}b")[1:-1] in (" ", chr(blank)))
        return cls(components, kept, protected) if b" " in kept else None

    def cuts(self, data: np.ndarray) -> np.ndarray:
        """A mask, one longer than the UTF-8 data, of the positions before which it can be cut."""
        blank = np.frombuffer(data.tobytes().translate(self._is_blank), bool)
        mask = np.zeros(len(data) + 1, bool)
        np.greater(blank[1:], blank[:-1], out=mask[1:-1])
        # A Precompiled normalizer reads graphemes, and a few characters form one with the blank after them.
        if not self._ignores_blanks or "Precompiled" in types_of(self._components.normalizers):
            at = np.flatnonzero(mask)
            last = data[at - 1]
            mask[at[~self._ascii_allows[last]]] = False
            wide = at[last >= 0x80]
            mask[wide] = self._allows[_code_points_before(data, wide)]
        if self._ignores_blanks:
            mask[1:-2] |= blank[:-2] & blank[1:-1] & ~blank[2:]
        return mask

    def words(self, texts: Strings) -> tuple[Strings, np.ndarray]:
        """The texts cut everywhere, and the number of each text's first word."""
        mask = self.cuts(texts.values)
        mask[texts.offsets] = True
        offsets = np.flatnonzero(mask)
        return Strings(texts.values, offsets), np.searchsorted(offsets, texts.offsets)

    def _allows_cut_after(self, char: str) -> bool:
        category = unicodedata.category(char)
        if category[0] in "CZ" or (category == "Lo" and joins_grapheme(char)):
            return False
        if self._ignores_blanks:
            return True
        if self._components.normalizers and joins_grapheme(char):
            return False
        end = self._components.normalize(char)[-1:]
        return bool(end.strip()) and not {char, end} & self._protected


def drops_blanks(components: Components) -> bool:
    """Whether the first pre-tokenizer drops blanks, and what follows treats every word alike."""
    first, *rest = components.pre_tokenizers or [{"type": None}]
    return first["type"] in DROP_BLANKS and all(
        step["type"] in SUBDIVIDE | DROP_BLANKS or (step["type"] == "Metaspace" and step["prepend_scheme"] != "first")
        for step in rest
    )


def _isolated_punctuation(components: Components) -> bytes:
    """What BERT always makes a word of its own. Cutting before it, as before a blank, makes far more words recur."""
    shape = types_of(components.normalizers + components.pre_tokenizers)
    added = components.added_tokens
    if shape not in (["BertPreTokenizer"], ["BertNormalizer", "BertPreTokenizer"]) or components.added_with_whitespace:
        return b""
    held = set().union(*map(components.matched_as, added), *("_" for token in added if token["single_word"]))
    return bytes(ord(char) for char in string.punctuation if char not in held)


def marks_spaces(components: Components) -> bool:
    """Gemma's kind: a normalizer turns spaces into a mark, which leaves the pre-tokenizer nothing to split at."""
    return components.normalizers == [{"type": "Replace", "pattern": {"String": " "}, "content": SPACE_MARK}] and all(
        step["type"] == "Split" and step["pattern"] == {"String": " "} and not step["invert"]
        for step in components.pre_tokenizers
    )


def _safe_blanks(components: Components) -> tuple[bytes, set[str]]:
    """The blanks before which the pre-tokenizers and the model allow a cut, and the characters after which not."""
    steps = components.pre_tokenizers
    if drops_blanks(components):
        return BLANKS, set()
    if is_byte_level(components):
        return BLANKS if steps[-1]["use_regex"] and not steps[-1]["add_prefix_space"] else b" ", set()
    if marks_spaces(components):
        return _unmerged_blanks(components, SPACE_MARK)
    if types_of(steps) == ["Metaspace"]:
        return (b" ", set()) if steps[0]["split"] else _unmerged_blanks(components, steps[0]["replacement"])
    return b"", set()


def _unmerged_blanks(components: Components, mark: str) -> tuple[bytes, set[str]]:
    """For a model that sees the entire text: it joins a space only to characters that precede one in some token."""
    model = components.model
    if model["type"] != "BPE" or model["unk_token"] is None or not components.has_token(mark):
        return b"", set()
    if model["ignore_merges"] or model["continuing_subword_prefix"] or model["end_of_word_suffix"]:
        return b"", set()
    spanning = [token for token in components.vocab() if mark in token[1:]]
    heads = {token[:at] for token in spanning for at in range(1, len(token)) if token[at] == mark}
    # These tokens stand for other characters than they spell.
    if any(head.endswith(model["unk_token"]) or BYTE_TOKEN.search(head) for head in heads):
        return b"", set()
    return b" ", {mark, *(head[-1] for head in heads)}


def _unmarked(components: Components, token: Config) -> str:
    """What an added token matches, with spaces where the normalizer has made marks of them."""
    text = components.matched_as(token)
    return text.replace(SPACE_MARK, " ") if token["normalized"] and marks_spaces(components) else text


def _is_word_local(step: Config) -> bool:
    if step["type"] == "Replace":
        return (*step["pattern"], *step["pattern"].values(), step["content"]) in LOCAL_REPLACEMENTS
    if step["type"] == "Strip":
        return not step["strip_left"]
    return step["type"] in LOCAL_NORMALIZERS


def _code_points_before(data: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The characters, of two to four bytes, that end at these positions."""
    a, b, c, d = (data.take(ends - back, mode="clip").astype(np.int32) for back in (4, 3, 2, 1))
    low = (c & 0x3F) << 6 | d & 0x3F
    high = np.where(b >= 0xE0, (b & 0x0F) << 12, (a & 0x07) << 18 | (b & 0x3F) << 12)
    return np.where(c >= 0xC0, low, high | low)
