"""The word memo: cuts texts into words, encodes each distinct word once, and puts the ids together again."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hub.arrays.ragged import Ragged, Strings, offsets_of
from hub.runtime.threads import compute
from hub.tokenizing.batches import Encode, map_chunks, narrow
from hub.tokenizing.engines.cuts import WordSplitter

if TYPE_CHECKING:
    import pyarrow as pa

TEXT_CHUNK = 1 << 20
WORD_CHUNK = 512 << 10
# Every batch hashes the memo's words again, so more is not faster.
MEMO_WORDS, MEMO_WORD_BYTES = 1 << 17, 64


class DictionaryEncoded(NamedTuple):
    """Texts as indices into a list of their distinct words."""

    words: Strings
    indices: np.ndarray
    text_offsets: np.ndarray  # where each text begins in indices


class WordMemo:
    """An engine that caches the ids of frequent words between batches."""

    def __init__(self, splitter: WordSplitter, encode_words: Encode) -> None:
        self._splitter = splitter
        self._encode_words = encode_words
        # Replaced and never mutated, so threads need no lock for it.
        self._memo = Strings.empty(0), Ragged.empty(0, np.uint16)

    def encode(self, texts: Strings) -> Ragged:
        parts = map_chunks(self._dictionary_encode, texts, TEXT_CHUNK)
        known, known_ids = self._memo
        lists = [known, *(part.words for part in parts)]
        words, indices = _distinct(Strings.concat(lists))
        new = map_chunks(self._encode_words, words.slice(len(known), len(words)), WORD_CHUNK)
        ids = Ragged.concat([known_ids, *new])
        ids = Ragged(narrow(ids.values), ids.offsets)
        self._remember(words, ids, indices)
        jobs = zip(parts, np.split(indices, offsets_of([len(each) for each in lists])[1:-1])[1:])
        return Ragged.concat(compute.map(lambda job: _assemble(ids, *job), jobs))

    def _remember(self, words: Strings, ids: Ragged, indices: np.ndarray) -> None:
        """Keeps the short words that came up most often."""
        counts = np.minimum(np.bincount(indices), 100).astype(np.int8) * (words.lengths <= MEMO_WORD_BYTES)
        kept = np.argsort(-counts, kind="stable")[: min(MEMO_WORDS, np.count_nonzero(counts))].astype(np.int32)
        self._memo = _take(words, kept), _take(ids, kept)

    def _dictionary_encode(self, texts: Strings) -> DictionaryEncoded:
        words, text_offsets = self._splitter.words(texts)
        return DictionaryEncoded(*_distinct(words), text_offsets)


def _assemble(ids: Ragged, part: DictionaryEncoded, indices: np.ndarray) -> Ragged:
    words = _take(_take(ids, indices), part.indices)
    return Ragged(words.values, words.offsets[part.text_offsets])


def _distinct(words: Strings) -> tuple[Strings, np.ndarray]:
    """The distinct words in order of appearance, and each word's index among them."""
    encoded = _call("dictionary_encode", _to_arrow(words))
    indices = np.frombuffer(encoded.indices.buffers()[1], np.int32, len(words))
    return _from_arrow(encoded.dictionary, like=words), indices


def _take[R: Ragged](rows: R, indices: np.ndarray) -> R:
    """Ragged.take in one call, without the GIL."""
    import pyarrow as pa

    array = pa.Array.from_buffers(pa.int32(), len(indices), [None, pa.py_buffer(indices)])
    return _from_arrow(_call("take", _to_arrow(rows), array), like=rows)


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
