"""Text as hashed words, whatever its case, punctuation and spacing, with no Python object for each word.

A word is a run of letters, digits and marks in the folded text. In a script without spaces, each character is one.
"""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np

from hub.arrays.ragged import Ragged, Strings, gather, offsets_of

# Thai, Lao, Myanmar, Khmer and the Tai scripts, Balinese, Javanese, kana, Bopomofo, Han and Yi
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\ua980-\ua9ff\uaa60-\uaadf"
    "\u3005-\u312f\u31a0-\u31ff\u3400-\ua4cf\uf900-\ufaff\U0001aff0-\U0001b16f\U00020000-\U0003ffff]"
)
# Soft hyphens, joiners and variation selectors are not seen, so they end no word.
INVISIBLE = re.compile("[\u00ad\u200c\u200d\u2060\ufe00-\ufe0f\U000e0100-\U000e01ef]")
# The letters that NFKC may join to the one before, as it does marks: Hangul's jamo and Kirat Rai's vowels.
JOINING = re.compile("[\u1160-\u11ff\U00016d67\U00016d68]")

PADDING = 8  # zeros behind the text, so that 8 bytes can be loaded at any place
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_ASCII = bytes(byte if byte > 127 else ord(chr(byte).lower()) * chr(byte).isalnum() for byte in range(256))
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)

# What each code point needs, filled in as they are met.
KNOWN, CHANGED, ALONE, IN_CONTEXT = 1, 2, 4, 8
_FLAGS = np.zeros(0x110000, np.uint8)
_CHANGES = np.zeros((0x110000, 4), np.uint8)  # XOR with its UTF-8 gives the folded character, or zeros for a gap


@dataclass(frozen=True)
class Words:
    """The words of some texts. Text i has those from offsets[i] to offsets[i + 1]."""

    data: np.ndarray  # folded UTF-8
    starts: np.ndarray
    lengths: np.ndarray
    offsets: np.ndarray

    def hashes(self) -> np.ndarray:
        """A uint64 for each word, the same in any process."""
        eights = np.ndarray(len(self.data) - 7, "<u8", self.data, strides=(1,))
        hashes = _mixed(eights[self.starts] & _FIRST_BYTES.take(self.lengths, mode="clip"))
        if len(long := np.flatnonzero(self.lengths > 8)):
            counts = (self.lengths[long] - 1) >> 3
            firsts = offsets_of(counts)
            skipped = (np.arange(1, firsts[-1] + 1) - firsts[:-1].repeat(counts)) << 3
            rest = eights[self.starts[long].repeat(counts) + skipped]
            rest &= _FIRST_BYTES.take(self.lengths[long].repeat(counts) - skipped, mode="clip")
            hashes[long] += np.add.reduceat(_mixed(_mixed(rest) + skipped.view(np.uint64)), firsts[:-1])
        return hashes

    def spelled(self, words: np.ndarray) -> Strings:
        lengths = self.lengths[words]
        return Strings(gather(self.data, self.starts[words], lengths), offsets_of(lengths))


def hashed_words(texts: Strings) -> Ragged:
    """A row of uint64 for each text, with a hash for each of its words."""
    words = words_of(texts)
    return Ragged(words.hashes(), words.offsets)


def words_of(texts: Strings) -> Words:
    places, codes, flags = _beyond_ascii(texts)
    if len(hard := places[(flags & IN_CONTEXT) > 0]):
        texts = _with_folded(texts, np.flatnonzero(np.diff(hard.searchsorted(texts.offsets))))
        places, codes, flags = _beyond_ascii(texts)
    data = np.frombuffer((bytearray(texts.values.data) + bytes(PADDING)).translate(_ASCII), np.uint8)
    changed = np.flatnonzero((flags & CHANGED) > 0)
    for byte, changes in enumerate(_CHANGES[codes[changed]].T):
        data[places[changed] + byte] ^= changes

    inside = data != 0
    joined = np.zeros(len(data), bool)  # whether a byte goes on with the word of the one before
    np.logical_and(inside[1:], inside[:-1], out=joined[1:])
    joined[texts.offsets] = False
    alone = places[(flags & ALONE) > 0]
    joined[alone] = joined[alone + 3 + (data[alone] >= 0xF0)] = False
    starts, lasts = np.flatnonzero(inside > joined), np.flatnonzero(inside[:-1] > joined[1:])
    return Words(data, starts, lasts - starts + 1, starts.searchsorted(texts.offsets))


def fold(text: str) -> str:
    """One spelling for what differs only in case, width or Unicode form."""
    text = INVISIBLE.sub("", text).replace("\u00b4", "'")  # NFKC would put this accent on the next letter.
    text = unicodedata.normalize("NFKC", text).casefold()
    # Turkish has a capital I for its dotless i, and a dot on its other capital. U+02BC is an apostrophe.
    return unicodedata.normalize("NFKC", text.replace("\u0131", "i").replace("i\u0307", "i").replace("\u02bc", "'"))


def _with_folded(texts: Strings, rows: np.ndarray) -> Strings:
    folded = Strings.from_list([fold(text) for text in texts.take(rows).to_list()])
    order = np.arange(len(texts))
    order[rows] = len(texts) + np.arange(len(rows))
    return Strings.concat([texts, folded]).take(order)


def _beyond_ascii(texts: Strings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The place, code point and flags of each character that is not ASCII."""
    places = np.flatnonzero(texts.values >= 0xC0)
    characters = texts.values[texts.values >= 0x80].tobytes().decode() if len(places) else ""
    codes = np.frombuffer(characters.encode("utf-32-le"), "<u4")
    if not (flags := _FLAGS.take(codes)).all():
        for code in np.unique(codes[flags == 0]).tolist():
            _FLAGS[code] = _learn(chr(code))
        flags = _FLAGS.take(codes)
    return places, codes, flags


def _learn(character: str) -> int:
    """Its flags. Most characters fold in place; a text with one that does not goes through fold() first."""
    old, folded = character.encode(), fold(character)
    kinds = {unicodedata.category(each)[0] for each in folded}
    gap = bool(folded) and kinds.isdisjoint("LNM")
    new = bytes(len(old)) if gap else folded.encode()
    flags = KNOWN | (IN_CONTEXT if "M" in kinds or JOINING.search(folded) else 0)
    if len(new) != len(old) or not (gap or len(folded) == 1 or (folded.isascii() and folded.isalnum())):
        return flags | IN_CONTEXT
    _CHANGES[ord(character), : len(old)] = [a ^ b for a, b in zip(old, new, strict=True)]
    return flags | (CHANGED if new != old else 0) | (ALONE if not gap and UNSPACED.match(folded) else 0)


def _mixed(values: np.ndarray) -> np.ndarray:
    """In place, and one to one."""
    values *= MULTIPLIER
    values ^= values >> np.uint64(32)
    values *= MULTIPLIER
    return values
