"""The size limits on a text, and the splitting of long texts into parts so that memory stays bounded."""

import re
from collections.abc import Callable

import numpy as np

from hub.arrays.ragged import Strings
from hub.errors import SchemaError
from hub.tokenizing.engines.cuts import WordSplitter

MAX_TEXT_BYTES = 64 << 20
# The tokenizers library takes about 100 bytes of memory for each byte that it has to see at once.
MAX_WORD_BYTES = 5 << 20
PART_BYTES = 256 << 10
LARGEST_PART = 2 * PART_BYTES
WINDOW_BYTES = 4096
# Chinese and Japanese prose may have full stops and no blanks.
WORD_END = re.compile("\\S\\s|\u3002".encode())


def split_long(
    texts: Strings, get_splitter: Callable[[], WordSplitter | None], check_only: bool
) -> tuple[Strings, np.ndarray | None]:
    """The texts with long ones in parts, and each text's first part, or None if none was split.

    `check_only` is for a tokenizer that is the user's own code, which must get each text as it is.
    """
    lengths = texts.lengths
    longest = int(lengths.max(initial=0))
    if longest > MAX_TEXT_BYTES:
        raise SchemaError(
            f"a text of {longest:,} bytes is past the limit of {MAX_TEXT_BYTES:,}. Split it into several rows."
        )
    if check_only or longest <= LARGEST_PART:
        return texts, None
    cuts = []
    for row in np.flatnonzero(lengths > LARGEST_PART).tolist():
        start, stop = texts.offsets[row : row + 2].tolist()
        while stop - start > LARGEST_PART:
            size = first_cut(get_splitter(), texts.values[start:stop], PART_BYTES) or stop - start
            _check_words(texts.values[start : start + size])
            start += size
            cuts.append(start)
    added = np.setdiff1d(cuts, texts.offsets)
    first_parts = np.arange(len(texts.offsets)) + np.searchsorted(added, texts.offsets)
    return Strings(texts.values, np.sort(np.concatenate([texts.offsets, added]))), first_parts


def _check_words(part: np.ndarray) -> None:
    """Refuses an endless word. Prose that the tokenizer allows no cut in passes, and is tokenized whole."""
    for start in range(0, len(part) - MAX_WORD_BYTES - PART_BYTES, PART_BYTES):
        if not WORD_END.search(part.data, start, start + MAX_WORD_BYTES + PART_BYTES):
            raise SchemaError(
                f"this text has a word of over {MAX_WORD_BYTES:,} bytes, the limit. Split it into several rows."
            )


def first_cut(splitter: WordSplitter | None, text: np.ndarray, after: int) -> int | None:
    """A position soon after `after` at which the text can be cut."""
    if splitter is None:
        return None
    for start in range(after, len(text), WINDOW_BYTES):
        while text[start] & 0xC0 == 0x80:  # a window begins with a complete character
            start -= 1
        cuts = np.flatnonzero(splitter.cuts(text[start : start + WINDOW_BYTES + 8]))
        if len(cuts):
            return start + int(cuts[0])
    return None
