"""Which columns the tokenizer applies to."""

import re
from collections.abc import Mapping, Sequence

from hub.arrays.cells import Cells, Objects
from hub.arrays.ragged import Strings
from hub.columns.column import no_column
from hub.columns.inference import Kind, type_of
from hub.errors import SchemaError, UsageError, brief
from hub.ingesting.block import Block
from hub.ingesting.chats import ANSWERS, PROMPT
from hub.ingesting.flatten import flat_columns, holds_chats
from hub.ingesting.job.plan import Plan
from hub.schema import Chat, ColumnType, Json, Text

IDENTIFIER = re.compile(r"(^|[_/ -])(id|idx|uid|uuid|guid|hash)$", re.IGNORECASE)
MEASURED_ROWS = 64


def to_tokenize(
    plan: Plan, sample: Block, types: Mapping[str, ColumnType], tokenize: Sequence[str] | None, ask: bool = True
) -> dict[str, ColumnType]:
    """The columns that the tokenizer applies to, judged by the first block. Unless it may `ask`, in doubt all."""
    seen: dict[str, ColumnType] = {}
    characters: dict[str, int] = {}
    for name, values in flat_columns(sample.values, plan.wanted, types):
        if (type := types.get(name) or _type(plan, sample, name, values, name in (tokenize or ("text",)))) is not None:
            seen[name] = type
            if isinstance(values, Objects | Strings) and isinstance(type, Text | Json):
                characters[name] = _characters(values.slice(0, min(MEASURED_ROWS, len(values))).to_list())
    seen |= types
    texts = [name for name, type in seen.items() if isinstance(type, Text | Chat)]
    if not len(sample) and not texts:  # The input is empty or all broken, which is the better error.
        return {}
    if tokenize is None:
        texts = [name for name in texts if getattr(seen[name], "tokenizer", None) is None]
        tokenize = _usual(texts, seen) or _remaining(texts, seen, characters, ask)
    for name in tokenize:
        if name not in seen:
            raise no_column("The start of the input", name, seen)
        if name not in texts:
            raise SchemaError(
                f"tokenize= names {name!r}, which is {seen[name]}, not text or a chat. "
                f"If it is text, say so with schema={{{name!r}: hub.schema.Text()}}."
            )
    return {name: seen[name] for name in tokenize}


def _type(plan: Plan, sample: Block, name: str, values: Cells, named: bool) -> ColumnType | None:
    kind = Kind("text") if sample.number_format and named else plan.examined(name, values, sample.number_format)[0]
    if kind.family == "json":  # One stray value among strings or chats is that row's fault, and is reported there.
        if holds_chats(values):
            return Chat()
        if named and any(isinstance(each, str) for each in values.to_list()):
            return Text()
    return type_of(kind) if kind.family != "null" or named else None


def _usual(texts: list[str], seen: Mapping[str, ColumnType]) -> list[str]:
    """The columns whose names or types say that they are what a model reads."""
    if "text" in texts:
        return ["text"]
    if {PROMPT, "completion"} <= {*texts} or {"chosen", "rejected"} <= {*texts}:
        if PROMPT in texts and isinstance(seen[PROMPT], Chat):
            return [PROMPT]  # Its answers are tokenized with it. Many templates refuse an answer by itself.
        return [name for name in texts if name == PROMPT or name in ANSWERS]
    chats = [name for name in texts if isinstance(seen[name], Chat)]
    return chats if len(chats) == 1 else []


def _remaining(texts: list[str], seen: Mapping[str, ColumnType], characters: Mapping[str, int], ask: bool) -> list[str]:
    """Without identifiers, and not at all where most of the text is in a column that cannot be tokenized."""
    chosen = [name for name in texts if not IDENTIFIER.search(name) or len(seen) == 1]
    most = max((characters.get(name, 0) for name in texts), default=0)
    nested = [name for name, count in characters.items() if type(seen[name]) is Json and count > most]
    if chosen and not (ask and len(texts) > 1) and not (nested and len(texts) == 1):
        return chosen
    raise UsageError(
        f"Which column should be tokenized? The text columns are: {', '.join(map(brief, texts)) or 'none'}. "
        "Name one or more with tokenize=, or leave tokenizer out."
        + "".join(f" If {brief(name)} holds chats, give each message a 'role' and a 'content'." for name in nested[:1])
    )


def _characters(value: object, depth: int = 4) -> int:
    if isinstance(value, dict | list) and depth:
        return sum(_characters(each, depth - 1) for each in (value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, str) else 0
