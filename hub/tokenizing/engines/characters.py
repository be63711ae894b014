"""Unicode helpers, and a lazily filled lookup table of a property of each code point."""

import unicodedata
from collections.abc import Callable

import numpy as np

from hub.runtime import threads

CODE_POINTS = 0x110000
# Letters that attach to a neighbour, as combining marks do. Above the first plane, everything is assumed to.
JOINING_LETTERS = {0x0D4E, 0x0E33, 0x0EB3, 0xFF9E, 0xFF9F, *range(0x1100, 0x1200)}


def joins_grapheme(char: str) -> bool:
    """Whether it may form one grapheme with a neighbour. In doubt, it may."""
    category = unicodedata.category(char)
    return category[0] == "M" or category in ("Cf", "Cn") or ord(char) in JOINING_LETTERS or char > "\uffff"


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def wide_code_points(data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the characters of three or four bytes begin in UTF-8 data, and their code points."""
    starts = np.flatnonzero(data >= 0xE0)
    first, second, third = (data[ahead:].take(starts).astype(np.int32) for ahead in range(3))
    codes = (first & 0x0F) << 12 | (second & 0x3F) << 6 | third & 0x3F
    longest = np.flatnonzero(first >= 0xF0)
    codes[longest] = codes[longest] << 6 | data[starts[longest] + 3] & 0x3F
    return starts, codes


class CharacterTable:
    """Applies a function from a character to a non-negative number to whole arrays of code points."""

    def __init__(self, function: Callable[[str], int]) -> None:
        self._function = function
        self._values = np.full(CODE_POINTS, -1, np.int32)
        self._lock = threads.Lock()

    def __getitem__(self, codes: np.ndarray) -> np.ndarray:
        values = self._values.take(codes)
        if values.min(initial=0) >= 0:
            return values
        new = np.flatnonzero(np.bincount(codes[values < 0]))
        with self._lock:
            new = new[self._values[new] < 0]
            self._values[new] = [self._function(chr(code)) for code in new.tolist()]
        return self._values.take(codes)
