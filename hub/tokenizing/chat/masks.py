"""Turns spans of a text into a mask of its tokens. A token that lies even partly in a span is in the mask."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hub.arrays.ragged import Ragged, Strings, offsets_of
from hub.errors import SchemaError
from hub.tokenizing.batches import Encode, chunks, rows_of
from hub.tokenizing.chat.template import Span
from hub.tokenizing.huggingface.components import types_of
from hub.tokenizing.reference import Reference, call_tokenizer

CHUNK_TOKENS = 1 << 15  # so that the scratch arrays stay in the processor's cache
# The characters by which a ByteLevel vocabulary spells bytes: the printable ones stand for themselves.
PRINTABLE = (*range(33, 127), *range(161, 173), *range(174, 256))
BYTE_OF = {256 + place: byte for place, byte in enumerate(sorted(set(range(256)) - set(PRINTABLE)))}


class Located(NamedTuple):
    """A rendered chat."""

    text: bytes
    edges: list[int]  # the start and end of each span to learn, in bytes

    @classmethod
    def of(cls, text: str, spans: list[Span]) -> Located:
        data = call_tokenizer(str.encode, text)
        edges = [edge for span in spans if span[0] < span[1] for edge in span]
        if len(data) != len(text):
            size = 0
            edges = [size := size + len(text[start:stop].encode()) for start, stop in pairwise([0, *edges])]
        return cls(data, edges)


class Masker:
    def __init__(self, reference: Reference, encode: Encode) -> None:
        self._reference, self._encode = reference, encode

    def mask(self, chats: list[Located], texts: Strings, ids: Ragged) -> Ragged:
        """`texts` are the chats' texts, and `ids` theirs."""
        mask, failed = np.zeros(len(ids.values), bool), np.zeros(len(ids), bool)
        start = 0
        for part in chunks(ids, CHUNK_TOKENS):
            stop = start + len(part)
            spelled = self._by_spelling(chats[start:stop], texts.slice(start, stop), part)
            mask[ids.offsets[start] : ids.offsets[stop]], failed[start:stop] = spelled
            start = stop
        if len(rows := np.flatnonzero(failed)):
            for row, found in zip(rows, self._by_segments([chats[row] for row in rows], ids.take(rows))):
                mask[ids.offsets[row] : ids.offsets[row + 1]] = found
        return Ragged(mask, ids.offsets)

    def _by_spelling(self, chats: list[Located], texts: Strings, ids: Ragged) -> tuple[np.ndarray, np.ndarray]:
        """Adds up the tokens' sizes. That fails for a row whose tokens do not spell its text, as after normalizing."""
        if self._spellings is None or not len(texts.values):
            return np.zeros(len(ids.values), bool), np.ones(len(ids), bool)
        sizes, first_bytes = self._spellings
        tokens = ids.values.astype(np.intp)
        starts = offsets_of(sizes.take(tokens))
        bases = starts[ids.offsets]
        failed = np.diff(bases) != texts.lengths
        places = starts[:-1] + (texts.offsets - bases)[:-1].repeat(ids.lengths) if failed.any() else starts[:-1]
        failed |= rows_of(ids, np.flatnonzero(texts.values.take(places, mode="clip") != first_bytes.take(tokens)))
        kept = [() if bad else chat.edges for chat, bad in zip(chats, failed.tolist())]
        edges = np.array([edge for each in kept for edge in each], np.int64)
        edges += bases[:-1].repeat(np.fromiter(map(len, kept), np.int64, len(kept)))
        edges[::2] = np.searchsorted(starts, edges[::2], "right") - 1
        edges[1::2] = np.searchsorted(starts, edges[1::2], "left")
        runs = np.diff(np.maximum.accumulate(edges), prepend=0, append=len(ids.values))
        return (np.arange(len(runs)) % 2 == 1).repeat(runs), failed

    @cached_property
    def _spellings(self) -> tuple[np.ndarray, np.ndarray] | None:
        """By id, a token's size in bytes and its first byte."""
        components = self._reference.components
        if components is None or components.model["type"] != "BPE":
            return None
        vocab = components.vocab()
        if "ByteLevel" in types_of(components.pre_tokenizers):
            spelled = {
                id_: (len(token), BYTE_OF.get(ord(token[0]), ord(token[0]))) for token, id_ in vocab.items() if token
            }
        else:
            spelled = {id_: _spelling(token.replace("▁", " ")) for token, id_ in vocab.items()}
            spelled |= {vocab[token]: (1, byte) for byte in range(256) if (token := f"<0x{byte:02X}>") in vocab}
        spelled |= {token["id"]: _spelling(token["content"]) for token in components.added_tokens}
        table = np.zeros((2, max(spelled, default=0) + 1), np.int64)
        table[:, list(spelled)] = np.array(list(spelled.values())).T
        return table[0], table[1].astype(np.uint8)

    def _by_segments(self, chats: list[Located], ids: Ragged) -> list[np.ndarray]:
        """Encodes the chats again, cut at their edges. Where that gives the same ids, the cuts give the mask."""
        segments = [[text[start:stop] for start, stop in pairwise([0, *edges, len(text)])] for text, edges in chats]
        encoded = self._encode(Strings.from_bytes([segment for each in segments for segment in each]))
        masks = []
        for chat, whole, (first, stop) in zip(
            chats, ids.to_list(), pairwise(offsets_of(np.array(list(map(len, segments)))).tolist())
        ):
            offsets = encoded.offsets[first : stop + 1]
            if np.array_equal(whole, encoded.values[offsets[0] : offsets[-1]]):
                masks.append((np.arange(stop - first) % 2 == 1).repeat(np.diff(offsets)))
            else:
                masks.append(self._by_offsets(chat))
        return masks

    def _by_offsets(self, chat: Located) -> np.ndarray:
        spans = call_tokenizer(self._reference.spans, chat.text.decode())
        if spans is None:
            raise SchemaError(
                "cannot locate the assistant's tokens: one crosses the edge of a turn, and this tokenizer gives no "
                "offsets. Use a tokenizer backed by the tokenizers library."
            )
        _, starts, ends = np.array(spans, np.int64).reshape(-1, 3).T
        mask = np.zeros(len(spans), bool)
        edges = [len(chat.text[:edge].decode()) for edge in chat.edges]
        for start, end in zip(edges[::2], edges[1::2]):
            mask |= (ends > start) & (starts < end)
        return mask


def _spelling(token: str) -> tuple[int, int]:
    data = token.encode()
    return len(data), data[0] if data else 0
