"""What near copies are compared by: a column's ids where it has some, and else its words."""

import hashlib

import numpy as np

from hub.arrays.cells import Cells, Fixed
from hub.arrays.ragged import Ragged, Strings, offsets_of
from hub.batches.field import Field
from hub.curating.words import hashed_words
from hub.errors import SchemaError, UsageError, brief
from hub.schema import Chat, Text
from hub.schema.messages import readable_messages, said
from hub.views.node import Node
from hub.views.projection import field_of, one_column
from hub.views.text import as_text
from hub.views.tree import unwritten_as_null

INSTRUCTIONS = ("system", "developer")
_NULL = np.uint64(2**64 - 2)


def text_column(node: Node, name: str) -> Node:
    """The bare column. A chat comes as its messages, since its ids hold the template's words too."""
    field = field_of(node, name)
    if not (isinstance(field.type, Text | Chat) or field.basis == "unknown"):
        raise UsageError(
            f"{node.place}: column {name!r} is {field.type}, and similarity is for text and chats. "
            "Leave it out to compare values exactly."
        )
    if field.ids and (isinstance(field.type, Chat) or _may_hide_text(field)):
        node = as_text(node, [name])
    return unwritten_as_null(one_column(node, name))


def _may_hide_text(field: Field) -> bool:
    """Whether different texts could all be unknown tokens. GPT-2 and its like only name their end token as that."""
    profile = field.tokenizer.profile if field.tokenizer else None
    return bool(profile and profile.unk_id not in (None, profile.end_id) and getattr(field.type, "keep_text", False))


def units_of(cells: Cells) -> Ragged:
    """A row of whole numbers for each cell. A null has one that no text has."""
    if isinstance(cells, Fixed) and cells.values.ndim == 2:
        units = Ragged.from_dense(cells.values).with_nulls(cells.null_flags())
    elif isinstance(cells, Ragged):
        units = _words(cells) if isinstance(cells, Strings) else cells
    elif any(isinstance(each, np.ndarray) for each in cells.to_list()):
        units = Ragged.from_rows([np.zeros(0, int) if each is None else each for each in cells.to_list()])
    else:
        units = _words(Strings.from_list([_text(each) for each in cells.to_list()]))
    nulls = np.flatnonzero(cells.null_flags())
    return _filled(units, nulls, _NULL) if len(nulls) else units


def _text(value: object) -> str:
    """Of a chat, what was said. Many chats share one system prompt, which would make short ones look alike."""
    if value is None or isinstance(value, str):
        return value or ""
    if not (messages := readable_messages(value)) and value != []:
        raise SchemaError(f"similarity is for text and chats, unlike {brief(value)}. Leave it out to compare exactly.")
    turns = [each for each in messages if each.get("role") not in INSTRUCTIONS] or messages
    return "\n".join(text for each in turns for text in said(each))


def _words(texts: Strings) -> Ragged:
    """A text without a word, such as a row of emoji, counts as one."""
    words = hashed_words(texts)
    wordless = np.flatnonzero((words.lengths == 0) & (texts.lengths > 0))
    digests = b"".join(hashlib.sha256(each).digest()[:8] for each in texts.take(wordless).to_bytes())
    return _filled(words, wordless, np.frombuffer(digests, "<u8")) if digests else words


def _filled(units: Ragged, empty: np.ndarray, values: np.ndarray | np.uint64) -> Ragged:
    lengths = units.lengths
    lengths[empty] += 1
    return Ragged(np.insert(units.values.astype(np.uint64), units.offsets[empty], values), offsets_of(lengths))
