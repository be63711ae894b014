"""Encodes chats into token ids, with a mask of the tokens in the assistant's turns."""

from itertools import pairwise

import numpy as np

from hub.arrays.ragged import Ragged, Strings
from hub.errors import SchemaError
from hub.tokenizing.batches import Encode
from hub.tokenizing.chat.turns import Messages, Turn, TurnLocator
from hub.tokenizing.engines.limits import MAX_WORD_BYTES
from hub.tokenizing.reference import Reference, call_tokenizer


class ChatEncoder:
    """Gives the ids that `apply_chat_template` gives, through the same engines as plain text."""

    def __init__(self, reference: Reference, encode: Encode) -> None:
        self._reference = reference
        self._encode = encode
        wrapper = reference.wrapper()
        if wrapper is None or not wrapper.chat_template:
            raise SchemaError(
                "this tokenizer has no chat template. Use a chat model's transformers tokenizer, "
                "or set tokenizer.chat_template."
            )
        self._wrapper = wrapper
        self._sanitizes = getattr(wrapper, "sanitize_control_tokens", False)
        self._locate = TurnLocator(wrapper).locate

    def check(self, messages: Messages) -> None:
        text, _ = self._locate(messages)
        if self._reference.may_fail or self._sanitizes or len(call_tokenizer(str.encode, text)) > MAX_WORD_BYTES:
            self.encode([messages])

    def encode(self, chats: list[Messages]) -> tuple[Ragged, Ragged]:
        ids, mask = self._encode_located([self._locate(messages) for messages in chats])
        for messages, (start, stop) in zip(chats, pairwise(ids.offsets.tolist())):
            self._check_sanitized(messages, ids.values[start:stop])
        return ids, mask

    def _encode_located(self, chats: list[tuple[str, list[Turn]]]) -> tuple[Ragged, Ragged]:
        """Encodes each chat in one piece, and again in segments. Where the two agree, the segments give the mask."""
        ids = self._encode(call_tokenizer(Strings.from_list, [text for text, _ in chats]))
        segments, is_assistant, first_segments = [], [], [0]
        for text, turns in chats:
            bounds = [0, *(bound for turn in turns for bound in turn), len(text)]
            segments += [text[start:stop] for start, stop in pairwise(bounds)]
            is_assistant += [False, True] * len(turns) + [False]
            first_segments.append(len(segments))
        segment_ids = self._encode(call_tokenizer(Strings.from_list, segments))
        segment_mask = np.array(is_assistant, bool).repeat(segment_ids.lengths)
        mask = np.empty(len(ids.values), bool)
        for chat, (a, b), (c, d) in zip(
            chats, pairwise(ids.offsets.tolist()), pairwise(segment_ids.offsets[first_segments].tolist())
        ):
            agree = b - a == d - c and (ids.values[a:b] == segment_ids.values[c:d]).all()
            mask[a:b] = segment_mask[c:d] if agree else self._mask_by_offsets(*chat)
        return ids, Ragged(mask, ids.offsets)

    def _mask_by_offsets(self, text: str, turns: list[Turn]) -> np.ndarray:
        """A token that lies even partly in a turn is the assistant's."""
        spans = call_tokenizer(self._reference.spans, text)
        if spans is None:
            raise SchemaError(
                "cannot locate the assistant's tokens: one crosses the edge of a turn, and this tokenizer gives no "
                "offsets. Use a tokenizer backed by the tokenizers library."
            )
        _, starts, ends = np.array(spans, np.int64).reshape(-1, 3).T
        mask = np.zeros(len(spans), bool)
        for start, end in turns:
            if start < end:
                mask |= (ends > start) & (starts < end)
        return mask

    def _check_sanitized(self, messages: Messages, ids: np.ndarray) -> None:
        if self._sanitizes and self._wrapper.apply_chat_template(messages, return_dict=False) != ids.tolist():
            raise SchemaError(
                "cannot locate the assistant's tokens: a message holds a control token, and the tokenizer has "
                "sanitize_control_tokens=True. Remove the token from the message, or turn that setting off."
            )
