"""Finds the word boundaries at which a text can be cut without changing its token ids."""

import re
import unicodedata
from itertools import pairwise
from typing import Self

import numpy as np

from hub.arrays.ragged import Strings
from hub.tokenizing.engines.characters import CharacterTable, joins_grapheme
from hub.tokenizing.huggingface.components import Components, Config, types_of

BLANKS = b" \t\n\r"
# Normalizers whose output for a word does not depend on the other words.
LOCAL_NORMALIZERS = {"BertNormalizer", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "Nmt", "Precompiled", "StripAccents"}
LOCAL_REPLACEMENTS = {("Regex", " {2,}", " "), ("Regex", r"\s+", " "), ("String", "``", '"'), ("String", "''", '"')}
DROP_BLANKS = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}
SUBDIVIDE = {"Digits", "Punctuation"}

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD, _UPPER, _LOWER = r"[^\r\n\p{L}\p{N}]?", r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
# In these patterns no match runs from a visible character on into a space: Llama 3, Qwen 2, GPT-4o and Mistral's.
WORD_PATTERNS = {
    rf"{words}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n{slash}]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    for words, slash in (
        (rf"{_CONTRACTION}|{_LEAD}\p{{L}}+", ""),
        (f"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?", "/"),
        (f"{_LEAD}{_UPPER}*{_LOWER}+|{_LEAD}{_UPPER}+{_LOWER}*", "/"),
    )
    for digits in (r"\p{N}", r"\p{N}{1,3}")
}


class WordSplitter:
    """Cuts before a blank, so that a word keeps the one that leads it, and only after a character that allows it."""

    def __init__(self, components: Components, blanks: bytes) -> None:
        self._components = components
        self._blanks = blanks
        # Where blanks leave no trace, a run of them can also be cut from its word.
        self._ignores_blanks = drops_blanks(components) and not components.added_with_whitespace
        # An added token must not lose the blanks that it holds or swallows.
        self._protected = {step["replacement"] for step in components.pre_tokenizers if "replacement" in step}
        for token in components.added_tokens:
            text = components.matched_as(token) + " " * (token["rstrip"] and not self._ignores_blanks)
            self._protected |= {char for char, following in pairwise(text) if following.isspace()}
        self._allows = CharacterTable(self._allows_cut_after)
        self._ascii_allows = np.append(self._allows[np.arange(128)], [True] * 128).astype(bool)

    @classmethod
    def of(cls, components: Components) -> Self | None:
        """None for components that are not known to allow any cut."""
        blanks = _safe_blanks(components)
        if (
            not blanks
            or components.is_random
            or not all(_is_word_local(step) for step in components.normalizers)
            or any(token["single_word"] for token in components.added_with_whitespace)
        ):
            return None
        kept = bytes(blank for blank in blanks if components.normalize(f"a{chr(blank)}b")[1:-1] in (" ", chr(blank)))
        return cls(components, kept) if b" " in kept else None

    def cuts(self, data: np.ndarray) -> np.ndarray:
        """A mask, one longer than the UTF-8 data, of the positions before which it can be cut."""
        blank = data == self._blanks[0]
        for each in self._blanks[1:]:
            blank |= data == each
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


def is_byte_level(components: Components) -> bool:
    """Whether a known pattern divides the text into words, which the model then sees as bytes."""
    *before, last = components.pre_tokenizers or [{"type": None}]
    if last["type"] != "ByteLevel":
        return False
    if last["use_regex"]:
        return types_of(before) in ([], ["Digits"])
    split = before[0] if types_of(before) == ["Split"] else {}
    isolates = split.get("behavior") == "Isolated" and not split["invert"]
    return isolates and split["pattern"].get("Regex") in WORD_PATTERNS and not last["add_prefix_space"]


def _safe_blanks(components: Components) -> bytes:
    steps = components.pre_tokenizers
    if drops_blanks(components):
        return BLANKS
    if is_byte_level(components):
        return BLANKS if steps[-1]["use_regex"] and not steps[-1]["add_prefix_space"] else b" "
    if types_of(steps) == ["Metaspace"] and (steps[0]["split"] or _merges_within_words(components, steps[0])):
        return b" "
    return b""


def _merges_within_words(components: Components, metaspace: Config) -> bool:
    """Llama 2's kind: the model sees the entire text, but has no token that runs on into the next word."""
    model, space = components.model, metaspace["replacement"]
    if model["type"] != "BPE" or not components.has_token(space):
        return False
    if model["ignore_merges"] or model["continuing_subword_prefix"] or model["end_of_word_suffix"]:
        return False
    runs_on = re.compile(f"[^{re.escape(space)}]{re.escape(space)}")
    return (model["unk_token"] is not None) and not any(map(runs_on.search, components.vocab()))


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
