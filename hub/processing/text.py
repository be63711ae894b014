"""Functions on text. In a dict they change every column of text, and in a chat each message's content."""

import html
import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import partial
from typing import Literal, TypeGuard

import numpy as np

from hub.arguments import one_of
from hub.errors import SchemaError, brief
from hub.processing.batches import UserBatch, column, first_value
from hub.schema.messages import StoredChat, as_chat, messages_of

# No branch goes back over what it has read, so any input takes linear time.
MARKUP = re.compile(
    r"""
    <!--.*?(?:-->|\Z)
    | <(script|style)(?=[\s/>]).*?(?:</\1\s*+>|\Z)
    | </?([a-z][a-z0-9]*+)(?:(?:[^<>"']++|"[^"]*+"|'[^']*+')*+|[^<>]*+)>
    | <[!?][^<>]*+>
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
BLOCK = re.compile(
    "address|article|aside|blockquote|br|caption|d[dlt]|div|figcaption|figure|footer|form|h[1-6r]|header|li|main|nav|"
    "[ou]l|option|p|pre|section|table|t[dhr]|title",
    re.IGNORECASE,
)


def lowercase(batch: UserBatch) -> UserBatch:
    """Lowers the case of text, as str.lower does.

    Args:
        batch: A column of text, or a dict with some.

    Example:
        >>> list(hub.View(["Hello"]).transform(hub.processing.lowercase))
        ['hello']
    """
    return _on_text(batch, str.lower)


def normalize_unicode(batch: UserBatch, form: Literal["NFC", "NFD", "NFKC", "NFKD"] = "NFC") -> UserBatch:
    """Puts text in one of Unicode's normal forms.

    Args:
        batch: A column of text, or a dict with some.
        form: "NFC" changes only how characters are encoded. "NFKC" also folds ligatures, full-width forms and the like.

    Example:
        >>> list(hub.View(["ﬁne"]).transform(hub.processing.normalize_unicode, form="NFKC"))
        ['fine']
    """
    one_of("form", form, ("NFC", "NFD", "NFKC", "NFKD"))
    return _on_text(batch, partial(unicodedata.normalize, form))


def collapse_whitespace(batch: UserBatch) -> UserBatch:
    """Leaves one space for each run of whitespace, and none at either end.

    Args:
        batch: A column of text, or a dict with some.

    Example:
        >>> list(hub.View([" a   b "]).transform(hub.processing.collapse_whitespace))
        ['a b']
    """
    return _on_text(batch, lambda text: " ".join(text.split()))


def strip_html(batch: UserBatch) -> UserBatch:
    """Drops tags, comments, scripts and styles, and resolves entities. Blocks, such as paragraphs, get a line each.

    Args:
        batch: A column of text, or a dict with some.

    Example:
        >>> list(hub.View(["<b>fish</b> &amp; chips"]).transform(hub.processing.strip_html))
        ['fish & chips']
    """
    return _on_text(batch, _strip_html)


def _strip_html(text: str) -> str:
    result: list[str] = []
    parts, gap = MARKUP.split(text), False
    for between, tag in zip(parts[::3], [*parts[2::3], None]):
        if between and not (gap and between.isspace()):
            result += ["\n"] * (gap and bool(result)) + [_unescape(between)]
            gap = False
        gap = gap or bool(tag and BLOCK.fullmatch(tag))
    return "".join(result)


def _unescape(text: str) -> str:
    try:
        return html.unescape(text)
    except ValueError:  # a character's number with more digits than Python will read
        return html.unescape(re.sub(r"&#\d{100,};?", "\ufffd", text))


def _on_text(batch: UserBatch, change: Callable[[str], str]) -> UserBatch:
    if isinstance(batch, str):
        return change(batch)
    if not isinstance(batch, Mapping):
        return [change(cell) if type(cell) is str else _other(cell, change) for cell in column(batch).to_list()]
    firsts = {name: first_value(cells) for name, cells in batch.items()}
    for name, first in firsts.items():
        if isinstance(batch[name], list) and _is_ids(first):
            raise SchemaError(f"column {name!r} holds ids. Call .text() first, or name another column with on=.")
    chosen = [name for name, first in firsts.items() if first is None or isinstance(first, str) or _is_chat(first)]
    if not chosen:
        raise SchemaError(f"none of the columns {brief(list(batch))} holds text. If one holds ids, call .text() first.")
    return {**batch, **{name: _on_text(batch[name], change) for name in chosen}}


def _content(content: str | list[dict[str, str]], change: Callable[[str], str]) -> object:
    return change(content) if isinstance(content, str) else [part | {"text": change(part["text"])} for part in content]


def _other(cell: object, change: Callable[[str], str]) -> object:
    if cell is None or isinstance(cell, str):
        return cell and change(cell)
    if _is_chat(cell):
        chat = as_chat(cell) or cell
        messages = [
            each | {"content": _content(each["content"], change)} if each.get("content") else each
            for each in messages_of(chat)
        ]
        return chat | {"messages": messages} if isinstance(chat, dict) else messages
    raise SchemaError(f"expected text, got {brief(cell)}. If these are ids, call .text() before transform().")


def _is_ids(cell: object) -> bool:
    return isinstance(cell, np.ndarray) and cell.ndim == 1 and cell.dtype == np.int64


def _is_chat(cell: object) -> TypeGuard[StoredChat]:
    plain = isinstance(cell, list) and all(isinstance(each, dict) and "role" in each for each in cell)
    return plain or as_chat(cell) is not None
