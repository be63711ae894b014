"""The word memo: cuts texts into words, encodes each distinct word once, and puts the ids together again."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hub.arrays.ragged import Ragged, Strings, Tokens, offsets_of
from hub.runtime.threads import compute
from hub.tokenizing.batches import Encode, narrow, spread
from hub.tokenizing.cuts import Cutter

if TYPE_CHECKING:
    import pyarrow as pa

TEXT_CHUNK = 1 << 20
WORD_CHUNK = 192 << 10
# Every batch hashes the memo's words again, so more is not faster.
MEMO_WORDS, MEMO_WORD_BYTES = 1 << 17, 64


class Indexed(NamedTuple):
    """Texts as numbers into a list of their distinct words."""

    words: Strings
    numbers: np.ndarray
    firsts: np.ndarray  # where each text begins in numbers


class WordMemo:
    def __init__(self, cutter: Cutter, encode_words: Encode) -> None:
        self._cutter = cutter
        self._encode_words = encode_words
        # Replaced whole and never changed, so threads need no lock for it.
        self._memo = Strings.empty(0), Tokens.empty(0, np.uint16)

    def encode(self, texts: Strings) -> Tokens:
        parts = spread(self._index, texts, TEXT_CHUNK)
        known, known_ids = self._memo
        lists = [known, *(part.words for part in parts)]
        words, numbers = _distinct(Strings.concat(lists))
        new = spread(self._encode_words, words.slice(len(known), len(words)), WORD_CHUNK)
        ids = Tokens.concat([known_ids, *new])
        ids = Tokens(narrow(ids.values), ids.offsets)
        self._remember(words, ids, numbers)
        jobs = zip(parts, np.split(numbers, offsets_of([len(each) for each in lists])[1:-1])[1:])
        return Tokens.concat(compute.map(lambda job: _assemble(ids, *job), jobs))

    def _remember(self, words: Strings, ids: Tokens, numbers: np.ndarray) -> None:
        """Keeps the short words that came up most often."""
        counts = np.minimum(np.bincount(numbers), 100).astype(np.int8) * (words.lengths <= MEMO_WORD_BYTES)
        kept = np.argsort(-counts, kind="stable")[: min(MEMO_WORDS, np.count_nonzero(counts))].astype(np.int32)
        self._memo = _take(words, kept), _take(ids, kept)

    def _index(self, texts: Strings) -> Indexed:
        words, firsts = self._cutter.words(texts)
        return Indexed(*_distinct(words), firsts)


def _assemble(ids: Tokens, part: Indexed, numbers: np.ndarray) -> Tokens:
    words = _take(_take(ids, numbers), part.numbers)
    return Tokens(words.values, words.offsets[part.firsts])


def _distinct(words: Strings) -> tuple[Strings, np.ndarray]:
    """The distinct words in order of appearance, and each word's number among them."""
    encoded = _call("dictionary_encode", _to_arrow(words))
    return _from_arrow(encoded.dictionary, like=words), np.frombuffer(
        encoded.indices.buffers()[1], np.int32, len(words)
    )


def _take[R: Ragged](rows: R, numbers: np.ndarray) -> R:
    """Ragged.take in one call, without the GIL."""
    import pyarrow as pa

    indices = pa.Array.from_buffers(pa.int32(), len(numbers), [None, pa.py_buffer(numbers)])
    return _from_arrow(_call("take", _to_arrow(rows), indices), like=rows)


def _call(function: str, *arrays: pa.Array) -> pa.Array:
    import pyarrow as pa
    import pyarrow.compute as pc

    # Arrow's own allocator would hold on to memory that numpy could use next.
    return pc.call_function(function, list(arrays), memory_pool=pa.system_memory_pool())


def _to_arrow(rows: Ragged) -> pa.Array:
    import pyarrow as pa

    offsets = rows.offsets if rows.values.itemsize == 1 else rows.offsets * rows.values.itemsize
    return pa.Array.from_buffers(pa.large_binary(), len(rows), [None, pa.py_buffer(offsets), pa.py_buffer(rows.values)])


def _from_arrow[R: Ragged](array: pa.Array, like: R) -> R:
    dtype = like.values.dtype
    _, offsets, data = array.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(array) + 1) >> (dtype.itemsize.bit_length() - 1)
    return type(like)(np.frombuffer(data or b"", dtype, offsets[-1]), offsets)
