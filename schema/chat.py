"""Conversations."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal, override

import msgspec

from hub.arrays.parts import Parts
from hub.errors import SchemaError, brief
from hub.schema.base import Decoded, Form
from hub.schema.messages import normalize
from hub.schema.opaque import Json, dump


class Chat(Json):
    """A list of {"role", "content"} messages in each row, read as the chat template's ids under a tokenizer.

    Args:
        tokenizer: Overrides the dataset's. False keeps the column untokenized.
        train_on: What is learned: each of the assistant's turns, only the "last" of them, or "all" tokens.
        template_options: Variables for the chat template, such as {"enable_thinking": False}. They are stored.

    Example:
        >>> ds = hub.Dataset("chats", schema={"chat": hub.schema.Chat()})
        >>> ds.append({"chat": [{"role": "user", "content": "Hello"}]})
        >>> ds["chat", 0].compute()[0]["content"]
        'Hello'
    """

    tag = "Chat"
    cell_part = None  # type: ignore[assignment]
    arguments = ("train_on", "template_options")

    def __init__(
        self,
        tokenizer: object = None,
        train_on: Literal["assistant", "last", "all"] = "assistant",
        template_options: Mapping[str, object] | None = None,
    ) -> None:
        if train_on not in ("assistant", "last", "all"):
            raise SchemaError(f"train_on is {brief(train_on)}. Use 'assistant', 'last' or 'all'.")
        if not isinstance(template_options, Mapping | None):
            raise SchemaError(f"template_options is {brief(template_options)}. Give a dict of the template's options.")
        self.tokenizer = tokenizer
        self.train_on: Literal["assistant", "last", "all"] = train_on
        options: dict[str, object] = json.loads(dump(dict(template_options or {})))
        self.template_options = dict(sorted(options.items())) or None

    @override
    def to_json(self) -> dict[str, object]:
        # Format 1 has no options, so defaults are left unsaid.
        return {name: value for name, value in super().to_json().items() if value not in ("assistant", None)}

    @override
    def capture(self, value: object) -> bytes:
        chat = normalize(value)
        # Where there are only strings, msgspec writes the same JSON, and there is nothing to check.
        if type(chat) is list and all(len(each) == 2 and type(each.get("content")) is str for each in chat):
            with suppress(TypeError, UnicodeError):
                return msgspec.json.encode(chat)
        return dump(chat)

    @override
    def needs(self, form: Form) -> tuple[str, ...] | None:
        return self.parts if form in ("value", "text") else None

    @override
    def _decode(self, parts: Parts, form: Form) -> Decoded:
        return [messages or [] for messages in super()._decode(parts, form)]  # type: ignore[union-attr]
