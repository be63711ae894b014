"""A chat's ids, and the mask of those that the assistant wrote."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from hub.arrays.ragged import Ragged, Strings, Tokens
from hub.errors import SchemaError
from hub.tokenizing.batches import Encode
from hub.tokenizing.limits import MAX_WORD_BYTES
from hub.tokenizing.reference import Reference, guarded

Messages = list[dict[str, Any]]
Turn = tuple[int, int]  # where an assistant's turn starts and ends in the rendered text

# Stands in for a message's content. Trimming, escaping and tojson all leave it alone.
MARKER = "HUBTURN{}NRUTBUH"
MARKERS = re.compile(MARKER.format(r"(\d+)"))
TAG = re.compile(r"\A<[^<>\s]+>")


class ChatEncoder:
    def __init__(self, reference: Reference, encode: Encode) -> None:
        self._reference = reference
        self._encode = encode
        self._wrapper = reference.wrapper()
        if not getattr(self._wrapper, "chat_template", None):
            raise SchemaError(
                "this tokenizer has no chat template. Use a chat model's transformers tokenizer, "
                "or set tokenizer.chat_template."
            )
        self._sanitizes = getattr(self._wrapper, "sanitize_control_tokens", False)
        self._frame = lru_cache(1024)(self._frame_for)
        self._closing = self._find_closing()

    def check(self, messages: Messages) -> None:
        text, _ = self._locate(messages)
        if self._reference.may_fail or self._sanitizes or len(guarded(str.encode, text)) > MAX_WORD_BYTES:
            self.encode([messages])

    def encode(self, chats: list[Messages]) -> tuple[Tokens, Ragged]:
        ids, mask = self._encode_located([self._locate(messages) for messages in chats])
        for messages, (start, stop) in zip(chats, pairwise(ids.offsets.tolist())):
            self._check_sanitized(messages, ids.values[start:stop])
        return ids, mask

    def _encode_located(self, chats: list[tuple[str, list[Turn]]]) -> tuple[Tokens, Ragged]:
        """Encodes each chat whole, and cut at its turns. Where the two agree, the cuts give the mask."""
        ids = self._encode(_strings([text for text, _ in chats]))
        stretches, spoken, firsts = [], [], [0]
        for text, turns in chats:
            bounds = [0, *(bound for turn in turns for bound in turn), len(text)]
            stretches += [text[start:stop] for start, stop in pairwise(bounds)]
            spoken += [False, True] * len(turns) + [False]
            firsts.append(len(stretches))
        cut = self._encode(_strings(stretches))
        cut_mask = np.array(spoken, bool).repeat(cut.lengths)
        mask = np.empty(len(ids.values), bool)
        for chat, (a, b), (c, d) in zip(chats, pairwise(ids.offsets.tolist()), pairwise(cut.offsets[firsts].tolist())):
            agree = b - a == d - c and (ids.values[a:b] == cut.values[c:d]).all()
            mask[a:b] = cut_mask[c:d] if agree else self._mask_by_offsets(*chat)
        return ids, Ragged(mask, ids.offsets)

    def _mask_by_offsets(self, text: str, turns: list[Turn]) -> np.ndarray:
        """A token that lies even partly in a turn is the assistant's."""
        spans = guarded(self._reference.spans, text)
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

    def _render(self, messages: Messages, prompt: bool = False) -> str:
        try:
            return self._wrapper.apply_chat_template(messages, tokenize=False, add_generation_prompt=prompt)
        except Exception as error:
            raise SchemaError(f"the chat template refused these messages: {error}") from error

    def _locate(self, messages: Messages) -> tuple[str, list[Turn]]:
        text = self._render(messages)
        turns = self._turns_by_frame(messages, text)
        if turns is None:
            spoken = [index for index, message in enumerate(messages) if message.get("role") == "assistant"]
            turns = [self._turn_by_replacing(messages, text, index) for index in spoken]
        turns = [(start, closed.end() if (closed := self._closing.match(text, end)) else end) for start, end in turns]
        if any(first[1] > second[0] for first, second in pairwise(turns)):
            raise _lost("the template reorders them")
        return text, turns

    def _frame_for(self, roles: tuple[str, ...]) -> list[str]:
        """The template's own text for these roles, alternating with the numbers of the messages that go between."""
        try:
            return MARKERS.split(self._render([_marked(role, index) for index, role in enumerate(roles)]))
        except SchemaError:
            return []

    def _turns_by_frame(self, messages: Messages, text: str) -> list[Turn] | None:
        """The quick way, for a template that only wraps contents, or trims them."""
        if not all(
            len(m) == 2 and isinstance(m.get("content"), str) and isinstance(m.get("role"), str) for m in messages
        ):
            return None
        roles = tuple([message["role"] for message in messages])
        frame = self._frame(roles)
        trims: tuple[Callable[[str], str], ...] = (str, str.strip)
        for trim in trims:
            parts, turns, size = frame[:1], [], sum(map(len, frame[:1]))
            for index, following in zip(map(int, frame[1::2]), frame[2::2]):
                content = trim(messages[index]["content"])
                if roles[index] == "assistant":
                    turns.append((size, size + len(content)))
                parts += (content, following)
                size += len(content) + len(following)
            if len(turns) == roles.count("assistant") and "".join(parts) == text:
                return turns
        return None

    def _turn_by_replacing(self, messages: Messages, text: str, index: int) -> Turn:
        """The turn is what changes in the text when a marker takes the message's place."""
        marked = _marked("assistant", index)
        before, *rest = self._render([*messages[:index], marked, *messages[index + 1 :]]).split(marked["content"])
        if len(rest) != 1:
            raise _lost(f"the template does not write the content of message {index} exactly once")
        if not text.startswith(before) and index:  # a reasoning template adds text to a turn that lacks its own
            before = self._render(messages[:index], prompt=True)
        if not (text.startswith(before) and text.endswith(rest[0]) and len(before) + len(rest[0]) <= len(text)):
            raise _lost(f"message {index} changes the text around it")
        return len(before), len(text) - len(rest[0])

    def _find_closing(self) -> re.Pattern[str]:
        """Matches an end-of-turn token: the added token, or else the tag, that follows the last message of a chat."""
        added = {str(token) for token in self._wrapper.added_tokens_decoder.values() if str(token).strip()}
        closers = {self._wrapper.eos_token} - {None}
        opening = "".join(self._frame(("user",))[:1]).rstrip()
        for roles in (("user",), ("user", "assistant")):
            tail = "".join(self._frame(roles)[-1:]).lstrip()
            tokens = {token for token in added if tail.startswith(token)} or set(TAG.findall(tail))
            # Some templates end by opening the user's next turn.
            closers |= {token for token in tokens if not opening.endswith(token)}
        choices = "|".join(map(re.escape, sorted(closers, key=len, reverse=True)))
        return re.compile(rf"\s*(?:{choices})" if closers else "")


def _marked(role: str, index: int) -> dict[str, Any]:
    return {"role": role, "content": MARKER.format(index)}


def _strings(texts: list[str]) -> Strings:
    return guarded(Strings.from_list, texts)


def _lost(cause: str) -> SchemaError:
    return SchemaError(f"cannot locate the assistant's turns: {cause}. Use a template that writes each turn in order.")
