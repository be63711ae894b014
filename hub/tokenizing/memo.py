"""The word memo: cuts texts into words, encodes each distinct word once, and puts the ids together again."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hub.ragged import Ragged, Strings, Tokens, offsets_of
from hub.threads import compute
from hub.tokenizing.batches import Encode, chunks, narrow
from hub.tokenizing.cuts import Cutter

if TYPE_CHECKING:
    import pyarrow as pa

TEXT_CHUNK = 1 << 20
WORD_CHUNK = 1 << 18


class Indexed(NamedTuple):
    """Texts as numbers into a list of their distinct words."""

    words: Strings
    numbers: np.ndarray
    firsts: np.ndarray  # where each text begins in numbers


class WordMemo:
    def __init__(self, cutter: Cutter, encode_words: Encode) -> None:
        self._cutter = cutter
        self._encode_words = encode_words

    def encode(self, texts: Strings) -> Tokens:
        parts = compute.map(self._index, chunks(texts, TEXT_CHUNK))
        words, numbers = _distinct(Strings.concat([part.words for part in parts]))
        ids = Tokens.concat(compute.map(self._encode_words, chunks(words, WORD_CHUNK)))
        ids = Tokens(narrow(ids.values), ids.offsets)
        bounds = pairwise(offsets_of([len(part.words) for part in parts]).tolist())
        jobs = [(part, numbers[start:stop]) for part, (start, stop) in zip(parts, bounds)]
        return Tokens.concat(compute.map(lambda job: _assemble(ids, *job), jobs))

    def _index(self, texts: Strings) -> Indexed:
        words, firsts = self._cutter.words(texts)
        return Indexed(*_distinct(words), firsts)


def _assemble(ids: Tokens, part: Indexed, numbers: np.ndarray) -> Tokens:
    words = _take(_take(ids, numbers), part.numbers)
    return Tokens(words.values, words.offsets[part.firsts])


def _distinct(words: Strings) -> tuple[Strings, np.ndarray]:
    """The distinct words in order of appearance, and each word's number among them."""
    encoded = _to_arrow(words).dictionary_encode()
    distinct = _from_arrow(encoded.dictionary, np.dtype(np.uint8))
    numbers = np.frombuffer(encoded.indices.buffers()[1], np.int32, len(words))
    return Strings(distinct.values, distinct.offsets), numbers


def _take(rows: Ragged, numbers: np.ndarray) -> Ragged:
    """Ragged.take in one call, without the GIL."""
    import pyarrow as pa

    indices = pa.Array.from_buffers(pa.int32(), len(numbers), [None, pa.py_buffer(numbers)])
    return _from_arrow(_to_arrow(rows).take(indices), rows.values.dtype)


def _to_arrow(rows: Ragged) -> pa.Array:
    import pyarrow as pa

    offsets = rows.offsets if rows.values.itemsize == 1 else rows.offsets * rows.values.itemsize
    return pa.Array.from_buffers(pa.large_binary(), len(rows), [None, pa.py_buffer(offsets), pa.py_buffer(rows.values)])


def _from_arrow(array: pa.Array, dtype: np.dtype) -> Ragged:
    _, offsets, data = array.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(array) + 1) >> (dtype.itemsize.bit_length() - 1)
    return Ragged(np.frombuffer(data or b"", dtype, offsets[-1]), offsets)
