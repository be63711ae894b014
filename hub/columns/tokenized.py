"""Text and Chat as they are stored where a column has a tokenizer: ids, with the text beside them."""

from collections.abc import Container, Sequence
from typing import Any, override

import msgspec
import numpy as np

from hub.arrays.cells import Cells, Fixed
from hub.arrays.combine import merge
from hub.arrays.convert import as_array
from hub.arrays.parts import Parts, flags
from hub.arrays.ragged import Ragged, Strings
from hub.columns.chat import settings_of
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import SchemaError, brief
from hub.schema import Chat, ColumnType, Text
from hub.schema.base import Decoded, Form
from hub.schema.casting import cast
from hub.schema.text import as_strings, utf8
from hub.tokenizing import MAX_WORD_BYTES
from hub.tokenizing.batches import narrow
from hub.tokenizing.chat.masks import Located

ENDED = "ended"  # how many end tokens a row's ids finish with, so that pack() need not read them to know
OPENED = "opened"  # marks the rows that start with the token that goes before a text, for the same reason
NO_TEXT = "no_text"  # marks the rows to which ids were assigned


def count_ending(ids: Ragged, end_id: int | None) -> np.ndarray:
    counts = np.zeros(len(ids), np.uint32)
    rows = np.flatnonzero(ids.lengths if end_id is not None else ())
    while len(rows := rows[ids.values[ids.offsets[rows + 1] - 1 - counts[rows]] == end_id]):
        counts[rows] += 1
        rows = rows[counts[rows] < ids.offsets[rows + 1] - ids.offsets[rows]]
    return counts


class Tokenized(ColumnType, stored=False):
    cell_part: str | None = "values"
    step = 1

    def __init__(self, tokenizer: ColumnTokenizer) -> None:
        self.tokenizer = tokenizer

    def id_parts(self, ids: Ragged) -> Parts:
        parts = {"values": Ragged(narrow(ids.values), ids.offsets)}
        if (ended := count_ending(ids, self.tokenizer.profile.end_id)).any():
            parts[ENDED] = Ragged.from_dense(ended)
        return parts

    @override
    def _decode(self, parts: Parts, form: Form) -> Decoded:
        if form == "ended":
            return parts[ENDED].dense(1, np.uint32)[:, 0]
        return Ragged(parts["values"].values, parts["values"].offsets)

    @override
    def decode_cell(self, values: np.ndarray | None) -> np.ndarray:
        return np.zeros(0, np.int64) if values is None else values.astype(np.int64)


class TokenizedText(Tokenized, stored=False):
    """Captures a string as its UTF-8, to be tokenized later with many others, or as (UTF-8 or None, ids)."""

    parts = ("values", "text", NO_TEXT, ENDED, OPENED)

    def __init__(self, text: Text, tokenizer: ColumnTokenizer) -> None:
        super().__init__(tokenizer)
        self.text = text
        self.compressed = ("text", NO_TEXT, ENDED, OPENED, *["values"] * text.compress_ids)
        self.cell_part = "values" if text.shape[0] is None else None
        self._checked = text.limit is not None and text.overflow == "error"

    @override
    def capture(self, value: object) -> object:
        if not isinstance(value, str):
            return None, self._fitted(self._assigned_ids(value))
        data = utf8(value)
        tokenizer = self.tokenizer.loaded or self.tokenizer.get()
        if len(data) > MAX_WORD_BYTES:
            tokenizer.check_size(data)
        # Whatever could fail has to fail now, at its own assignment.
        if tokenizer.may_fail or self.text.shape[0] is not None or (self._checked and not self._surely_fits(data)):
            return data, self._fitted(tokenizer.encode_one(value))
        return data

    @override
    def id_parts(self, ids: Ragged) -> Parts:
        profile, parts = self.tokenizer.profile, super().id_parts(ids)
        if profile.single and not profile.wrapped and (opened := ids.starts_with(profile.single[0][0])).any():
            parts[OPENED] = Ragged.from_dense(opened)
        return parts

    def ids_of(self, captured: object) -> np.ndarray | None:
        """One captured string's value, without the cost of a batch. None for anything else."""
        if type(captured) is not bytes:
            return None
        ids = (self.tokenizer.loaded or self.tokenizer.get()).encode_one(captured.decode(), np.int64)
        return ids if self.text.limit is None else self._fitted(ids)

    def _surely_fits(self, data: bytes) -> bool:
        most = self.tokenizer.get().most_tokens(data)
        return most is not None and most <= (self.text.limit or 0)

    def _fitted(self, ids: np.ndarray) -> np.ndarray:
        return ids[: self.text.fit(len(ids), "tokens")]

    def _assigned_ids(self, value: object) -> np.ndarray:
        ids = as_array(value)
        if ids.ndim != 1 or (len(ids) and ids.dtype.kind not in "iu"):
            raise SchemaError(f"expected a str or a list of token ids, got {brief(value)}.")
        size = self.tokenizer.profile.vocab_size or 2**32
        if len(ids) and (ids.min() < 0 or ids.max() >= size):
            raise SchemaError(f"token ids run from 0 to {size - 1}, unlike some of {brief(ids.tolist())}.")
        return np.array(cast(ids, np.dtype(np.uint32)))

    @override
    def _encode(self, captured: Sequence[Any]) -> Parts:
        if set(map(type, captured)) <= {bytes}:
            texts = Strings.from_bytes(captured)
            return self._parts(texts, self._tokenize(texts))
        waiting = np.array([isinstance(each, bytes) for each in captured])
        texts = Strings.from_bytes([each if isinstance(each, bytes) else each[0] or b"" for each in captured])
        ids: Cells = Ragged.from_rows([each[1] for each in captured if not isinstance(each, bytes)], np.uint32)
        if waiting.any():
            ids = merge(waiting, self._tokenize(texts.take(np.flatnonzero(waiting))), ids)
        assert isinstance(ids, Ragged)
        parts = self._parts(texts, ids)
        if any(bare := [not isinstance(each, bytes) and each[0] is None for each in captured]):
            parts[NO_TEXT] = Ragged.from_dense(np.array(bare))
        return parts

    def _tokenize(self, texts: Strings) -> Ragged:
        ids = self.tokenizer.get().encode(texts) if len(texts) else Ragged.empty(0)
        if self.text.limit is not None and self.text.overflow == "truncate":
            return ids.cut(np.minimum(ids.lengths, self.text.limit))
        return ids

    def _parts(self, texts: Strings, ids: Ragged) -> Parts:
        return self.id_parts(ids) | ({"text": texts} if self.text.keep_text else {})

    @override
    def _encode_array(self, cells: Cells) -> Parts | None:
        if (texts := as_strings(cells)) is None:
            return self._encode_ids(cells)
        ids = self._tokenize(texts)
        for row in (ids.lengths.argmin(), ids.lengths.argmax()):
            self.text.fit(int(ids.lengths[row]), "tokens")
        return self._parts(texts, ids)

    def _encode_ids(self, cells: Cells) -> Parts | None:
        ids = Ragged.from_dense(cells.values) if isinstance(cells, Fixed) and cells.values.ndim == 2 else cells
        if not isinstance(ids, Ragged):
            return None
        ids = Ragged(self._assigned_ids(ids.values), ids.offsets)
        self.text.fit(int(ids.lengths.min()), "tokens")
        ids = ids.cut(np.minimum(ids.lengths, self.text.fit(int(ids.lengths.max()), "tokens")))
        return self.id_parts(ids) | {NO_TEXT: Ragged.from_dense(np.ones(len(ids), bool))}

    @override
    def needs(self, form: Form) -> tuple[str, ...] | None:
        text = ("text", NO_TEXT) if self.text.keep_text else ("values",)
        return {"value": ("values",), "text": text, "assigned": text, "ended": (ENDED,)}.get(form)

    @override
    def _decode(self, parts: Parts, form: Form) -> Decoded:
        """The form "assigned" is the text where a row has its own, and else its ids."""
        if form not in ("text", "assigned"):
            ids = super()._decode(parts, form)
            fixed = form == "value" and self.text.shape[0] is not None
            return parts["values"].dense(self.text.shape[0] or 0, np.int64) if fixed else ids
        if not self.text.keep_text:
            return self._without_text(parts["values"], form)
        texts = Strings(parts["text"].values, parts["text"].offsets)
        if not (bare := flags(parts[NO_TEXT])).any():
            return texts
        others = self._without_text(parts["values"].take(np.flatnonzero(bare)), form)
        return merge(bare, others, texts.take(np.flatnonzero(~bare)))

    @override
    def text_type(self, stored: Container[str]) -> ColumnType | None:
        return self.text if self.text.keep_text and NO_TEXT not in stored else None

    def _without_text(self, ids: Ragged, form: Form) -> Ragged:
        return Strings.from_list(self.tokenizer.get().decode(ids)) if form == "text" else ids


class TokenizedChat(Tokenized, stored=False):
    """Captures a chat as its JSON and its text. A template can refuse any chat, so it is rendered at the assignment."""

    parts = ("values", "mask", "text", ENDED)
    compressed = ("text", "mask", ENDED)

    def __init__(self, chat: Chat, tokenizer: ColumnTokenizer) -> None:
        super().__init__(tokenizer)
        self.chat = chat
        self._settings = settings_of(chat, tokenizer)

    @override
    def capture(self, value: object) -> tuple[bytes, Located]:
        data, encoder = self.chat.capture(value), self.tokenizer.get().chats
        located = encoder.locate(msgspec.json.decode(data), self._settings)
        encoder.check(located)
        return data, located

    @override
    def _encode(self, captured: Sequence[tuple[bytes, Located]]) -> Parts:
        if not captured:
            return {}
        ids, mask = self.tokenizer.get().chats.encode([located for _, located in captured])
        return self.id_parts(ids) | {"mask": mask, "text": Ragged.from_bytes([data for data, _ in captured])}

    @override
    def needs(self, form: Form) -> tuple[str, ...] | None:
        return {"value": ("values",), "text": ("text",), "mask": ("mask",), "ended": (ENDED,)}.get(form)

    @override
    def _decode(self, parts: Parts, form: Form) -> Decoded:
        if form == "text":
            return self.chat._decode(parts, form)
        if form == "mask":
            return Ragged(parts["mask"].values.astype(bool, copy=False), parts["mask"].offsets)
        return super()._decode(parts, form)
