"""Encodes chats into token ids, with a mask of the tokens to learn."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from hub.arrays.ragged import Ragged, Strings
from hub.errors import SchemaError
from hub.tokenizing.batches import Encode
from hub.tokenizing.chat.delimiters import Delimiters
from hub.tokenizing.chat.forms import Forms
from hub.tokenizing.chat.masks import Located, Masker
from hub.tokenizing.chat.template import ChatTemplate, Message, Tools
from hub.tokenizing.chat.turns import TrainOn, TurnLocator
from hub.tokenizing.engines.limits import MAX_WORD_BYTES
from hub.tokenizing.reference import Reference

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase as Wrapper

# A list of messages, or a dict of "messages" with "tools" or "chat_template_kwargs".
type StoredChat = list[Message] | dict[str, Any]


class ChatSettings(NamedTuple):
    """What a column decides for all its chats."""

    train_on: TrainOn = "assistant"
    options: Mapping[str, object] = {}
    date: str = ""


class ChatEncoder:
    """Gives the ids that `apply_chat_template` gives, through the same engines as plain text."""

    def __init__(self, reference: Reference, encode: Encode) -> None:
        wrapper = reference.wrapper()
        if wrapper is None or not wrapper.chat_template:
            raise SchemaError(
                "this tokenizer has no chat template. Use a chat model's transformers tokenizer, "
                "or set tokenizer.chat_template."
            )
        self._wrapper, self._encode = wrapper, encode
        self._may_fail = reference.may_fail
        sanitizes = getattr(wrapper, "sanitize_control_tokens", False)
        self._sanitized = wrapper._get_control_tokens(str(wrapper.chat_template)) if sanitizes else ()
        self._masker = Masker(reference, encode)
        self._locator = lru_cache(64)(self._new_locator)

    def render(self, chat: StoredChat, settings: ChatSettings, prompt: bool = False) -> str:
        locator, messages, tools = self._unpack(chat, settings)
        return locator.render(messages, tools, prompt)

    def locate(self, chat: StoredChat, settings: ChatSettings) -> Located:
        locator, messages, tools = self._unpack(chat, settings)
        text, spans = locator.locate(messages, tools, settings.train_on)
        if self._sanitized:
            self._check_sanitized(chat)
        return Located.of(text, spans)

    def check(self, chat: Located) -> None:
        """Raises the SchemaError that encoding would, usually without tokenizing."""
        if self._may_fail or len(chat.text) > MAX_WORD_BYTES:
            self.encode([chat])

    def encode(self, chats: Sequence[Located]) -> tuple[Ragged, Ragged]:
        texts = Strings.from_bytes([chat.text for chat in chats])
        ids = self._encode(texts)
        return ids, self._masker.mask(list(chats), texts, ids)

    def _unpack(self, chat: StoredChat, settings: ChatSettings) -> tuple[TurnLocator, list[Message], Tools]:
        row: dict[str, Any] = chat if isinstance(chat, dict) else {"messages": chat}
        options: dict[str, Any] = {**settings.options, **row.get("chat_template_kwargs", {})}
        tools = row.get("tools", options.pop("tools", None))
        return self._locator(msgspec.json.encode(options), settings.date, tools is not None), row["messages"], tools

    def _new_locator(self, options: bytes, date: str, tools: bool) -> TurnLocator:
        return TurnLocator(ChatTemplate(self._wrapper, msgspec.json.decode(options), date, tools))

    def _check_sanitized(self, chat: StoredChat) -> None:
        """transformers would spell such a token out, so the ids of the rendered text are not its ids."""
        text = msgspec.json.encode(chat).decode()
        if any(token in text for token in self._sanitized):
            raise SchemaError(
                "cannot locate the assistant's tokens: a message holds a control token, and the tokenizer has "
                "sanitize_control_tokens=True. Remove the token from the message, or turn that setting off."
            )


def closing_id(wrapper: Wrapper) -> int | None:
    """For a template that leaves the last turn open, the id of the token that closes its other turns."""
    try:
        template = ChatTemplate(wrapper, {})
    except SchemaError:  # It is reported if a chat is ever tokenized.
        return None
    closing = Delimiters(template, Forms(template)).closing
    ids = wrapper(closing, add_special_tokens=False)["input_ids"] if closing else []
    return ids[0] if len(ids) == 1 else None
