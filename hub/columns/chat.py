"""What a chat column's type and tokenizer together say about its chats."""

from collections.abc import Sequence

from hub.columns.tokenizer import ColumnTokenizer
from hub.schema import Chat
from hub.tokenizing.chat.encoder import ChatSettings, StoredChat


def settings_of(type: Chat, tokenizer: ColumnTokenizer) -> ChatSettings:
    return ChatSettings(type.train_on, type.template_options or {}, tokenizer.profile.date)


def render(
    type: Chat, tokenizer: ColumnTokenizer, chats: Sequence[StoredChat], add_generation_prompt: bool = False
) -> list[str]:
    """Each chat, in the form that Chat stores, as its template's text, with the column's options and date."""
    encoder, settings = tokenizer.get().chats, settings_of(type, tokenizer)
    return [encoder.render(chat, settings, add_generation_prompt) for chat in chats]


def closing_id(type: Chat, tokenizer: ColumnTokenizer) -> int | None:
    """For a template that leaves the last turn open, the id that closes its other turns. Loads nothing."""
    return tokenizer.profile.closing_id
