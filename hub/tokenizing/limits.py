"""How large a text may be, and how a large one is divided so that memory stays bounded."""

from collections.abc import Callable

import numpy as np

from hub.arrays.ragged import Strings
from hub.errors import SchemaError
from hub.tokenizing.cuts import Cutter

MAX_TEXT_BYTES = 64 << 20
# The tokenizers library takes about 100 bytes of memory for each byte that it has to see at once.
MAX_WORD_BYTES = 5 << 20
PART_BYTES = 256 << 10
LARGEST_PART = 2 * PART_BYTES
WINDOW_BYTES = 4096


def divide(texts: Strings, get_cutter: Callable[[], Cutter | None], whole: bool) -> tuple[Strings, np.ndarray | None]:
    """The texts with long ones in parts, and each text's first part, or None if none was divided.

    With `whole`, the tokenizer is the user's own code: it gets each text as it is.
    """
    lengths = texts.lengths
    longest = int(lengths.max(initial=0))
    if longest > MAX_TEXT_BYTES:
        raise SchemaError(
            f"a text of {longest:,} bytes is past the limit of {MAX_TEXT_BYTES:,}. Split it into several rows."
        )
    if whole or longest <= LARGEST_PART:
        return texts, None
    cuts = []
    for row in np.flatnonzero(lengths > LARGEST_PART).tolist():
        start, stop = texts.offsets[row : row + 2].tolist()
        while stop - start > LARGEST_PART:
            size = first_cut(get_cutter(), texts.values[start:stop], PART_BYTES) or stop - start
            if size > MAX_WORD_BYTES + PART_BYTES:
                raise SchemaError(
                    f"this text runs for over {MAX_WORD_BYTES:,} bytes, the limit, with no space at which "
                    "this tokenizer allows it to be cut. Split it into several rows."
                )
            start += size
            cuts.append(start)
    added = np.setdiff1d(cuts, texts.offsets)
    firsts = np.arange(len(texts.offsets)) + np.searchsorted(added, texts.offsets)
    return Strings(texts.values, np.sort(np.concatenate([texts.offsets, added]))), firsts


def first_cut(cutter: Cutter | None, text: np.ndarray, after: int) -> int | None:
    """A position soon after `after` at which the text can be cut."""
    if cutter is None:
        return None
    for start in range(after, len(text), WINDOW_BYTES):
        while text[start] & 0xC0 == 0x80:  # a window begins with a whole character
            start -= 1
        cuts = np.flatnonzero(cutter.cuts(text[start : start + WINDOW_BYTES + 8]))
        if len(cuts):
            return start + int(cuts[0])
    return None
