"""Conversations."""

from typing import override

from hub.arrays.parts import Parts
from hub.schema.base import Decoded, Form
from hub.schema.messages import normalize
from hub.schema.opaque import Json, dump


class Chat(Json):
    """A list of {"role", "content"} messages in each row, read as the chat template's ids under a tokenizer.

    Args:
        tokenizer: Overrides the dataset's. False keeps the column untokenized.

    Example:
        >>> ds = hub.Dataset("chats", schema={"chat": hub.schema.Chat()})
        >>> ds.append({"chat": [{"role": "user", "content": "Hello"}]})
        >>> ds["chat", 0].compute()[0]["content"]
        'Hello'
    """

    tag = "Chat"
    cell_part = None  # type: ignore[assignment]

    def __init__(self, tokenizer: object = None) -> None:
        self.tokenizer = tokenizer

    @override
    def capture(self, value: object) -> bytes:
        return dump(normalize(value))

    @override
    def needs(self, form: Form) -> tuple[str, ...] | None:
        return self.parts if form in ("value", "text") else None

    @override
    def _decode(self, parts: Parts, form: Form) -> Decoded:
        return [messages or [] for messages in super()._decode(parts, form)]  # type: ignore[union-attr]
