"""What a chat column's type and tokenizer together say about its chats."""

from collections.abc import Sequence

from hub.columns.tokenizer import ColumnTokenizer
from hub.schema import Chat


def render(
    type: Chat, tokenizer: ColumnTokenizer, chats: Sequence[object], add_generation_prompt: bool = False
) -> list[str]:
    """Each chat, in the form that Chat stores, as its template's text, with the column's options and date."""
    return tokenizer.get().render_chats(chats, type.template_options or {}, add_generation_prompt)


def closing_id(type: Chat, tokenizer: ColumnTokenizer) -> int | None:
    """For a template that leaves the last turn open, the id that closes its other turns. Loads nothing."""
    return tokenizer.profile.closing_id
