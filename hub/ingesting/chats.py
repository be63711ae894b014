"""Moves what a row holds beside its chats (tools, a system prompt, the template's options) into them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from hub.arrays.cells import Cells, Fixed, Objects
from hub.arrays.convert import is_arrow, to_cells
from hub.arrays.ragged import Strings
from hub.ingesting.block import SourceColumn
from hub.ingesting.flatten import Members, holds_chats, is_wanted
from hub.ingesting.nans import nans_as_nulls
from hub.schema import Chat, ColumnType
from hub.schema.messages import CONTEXT, as_chat, resembles_chat, without_nulls

PROMPT, ANSWERS = "prompt", ("completion", "chosen", "rejected")
OPTIONS = "chat_template_kwargs"

type Context = dict[str, Any]


@dataclass(frozen=True)
class ChatContext:
    types: Mapping[str, ColumnType]  # of the columns that are not inferred
    wanted: Sequence[str] | None
    unparsed: bool  # The values are a CSV's text.

    def moved(self, members: Members, prefix: str) -> Members:
        """The members of the rows, or of an object in them. A column that the call names also stays."""
        asked = [key for key in members if is_context(key) and is_wanted(prefix + key, self.wanted)]
        beside = {key: values for key in asked if not _is_encoded(values := members[key]())}
        chats = {key: values for key in members if beside and (values := self._chats(prefix, key, members))}
        if not chats:
            return members
        given = {key: self._values(values) for key, values in beside.items()}
        contexts = [_context(zip(given, row)) for row in zip(*given.values())]
        changed: dict[str, SourceColumn] = {}
        for key, values in chats.items():
            continues = key in ANSWERS and PROMPT in chats
            whole = [_with_context(chat, context, continues) for chat, context in zip(values, contexts)]
            if prefix + key not in self.types and not all(as_chat(each) for each in whole if resembles_chat(each)):
                return members  # They only share the names, and nothing is to be tokenized.
            changed[key] = Strings.from_list(list(map(_as_text, whole))) if self.unparsed else whole
        taken = [any(map(resembles_chat, row)) for row in zip(*chats.values())]
        kept = dict(members)
        for key, values in given.items():
            if prefix + key not in self.types and prefix + key not in (self.wanted or ()):
                rest = [None if used else value for used, value in zip(taken, values)]
                if all(each is None for each in rest):
                    del kept[key]
                else:
                    changed[key] = Strings.from_list(list(map(_as_text, rest))) if self.unparsed else rest
        return kept | {key: partial(changed.__getitem__, key) for key in changed}

    def _chats(self, prefix: str, key: str, members: Members) -> list[Any]:
        """The column's values if they are chats, or else none."""
        name = prefix + key
        if not is_wanted(name, self.wanted) or (name in self.types and not isinstance(self.types[name], Chat)):
            return []
        column = members[key]()
        if self.unparsed:
            return list(map(_parsed, self._values(column))) if name in self.types else []
        return self._values(column) if holds_chats(column) else []

    def _values(self, column: SourceColumn) -> list[Any]:
        values = nans_as_nulls(to_cells(column)).to_list()
        if self.unparsed:
            return [each or None for each in values]
        # Here it is certain that null keys are padding.
        return without_nulls(values) if is_arrow(column) and "json" not in str(column.type) else values


def is_context(name: str) -> bool:
    """Whether a column belongs in the chats beside it. In a view, each of the template's options is a column."""
    return name in CONTEXT or name.startswith(f"{OPTIONS}/")


def _context(row: Iterable[tuple[str, Any]]) -> Context:
    context: Context = {}
    for name, value in row:
        if value is not None:
            *groups, key = name.split("/")
            inner = reduce(lambda outer, group: outer.setdefault(group, {}), groups, context)
            inner[key] = value
    return context


def _is_encoded(column: SourceColumn) -> bool:
    """Whether it holds ids, or a stored column's parts, which are copied as they are."""
    return isinstance(column, Cells) and not isinstance(column, Objects | Strings | Fixed)


def _with_context(chat: Any, context: Context, continues: bool) -> object:
    """What a chat has of its own comes first. The system prompt is said once, so not in an answer to a prompt."""
    if not context or not resembles_chat(chat):
        return chat
    own = chat if isinstance(chat, dict) else {"messages": chat}
    shared = {key: each for key, each in context.items() if not (continues and key == "system")}
    return shared | {key: each for key, each in own.items() if each is not None}


def _parsed(text: str | None) -> object:
    with suppress(ValueError, RecursionError):
        return text and json.loads(text)
    return text


def _as_text(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)
