"""Switches a view's columns between text and token ids: to what is stored where it can, else through a node."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import UsageError
from hub.schema import Chat, ClassLabel, Text
from hub.schema.base import Form
from hub.views.decode import Decode
from hub.views.node import FIRST_EPOCH, Node
from hub.views.tokenize import Tokenize, has_text


def as_text(node: Node, names: Sequence[str], form: Form = "text") -> Node:
    """With the form "assigned", rows that have no text of their own keep their ids."""
    if not names:
        names = [
            name for name, info in node.columns.items() if info.ids or (node.bare and isinstance(info.type, ClassLabel))
        ]
    for name in names:
        info = node.info(name)
        if info.form == "text" or (isinstance(info.type, Text | Chat) and not info.tokenizer):
            continue
        if (recast := node.recast(name, form)) is not None:
            node = recast
        elif isinstance(info.type, ClassLabel) or info.tokenizer or (info.type is None and node.tokenizer):
            before = node.untransformed(name)
            text = None if before is None or not before.info(name).ids else before.recast(name, form)
            node = Decode(node, name, form, *((before, text) if text is not None else (None, None)))
        else:
            raise UsageError(f"{node.place}: column {name!r} is {info.type}, which has no text.")
    return node


def readable(node: Node) -> Node:
    """The view with the text of each stored column that has its own, and with the names of its classes."""
    for name, info in node.columns.items():
        if (info.ids and getattr(info.type, "keep_text", True)) or getattr(info.type, "names", None):
            recast = node.recast(name, "text")
            node = node if recast is None else recast
    return node


def as_tokens(node: Node, tokenizer: Any) -> Node:
    given = None if tokenizer is None else ColumnTokenizer.of(tokenizer)
    wanted: dict[str, Any] = {}
    for name, info in node.columns.items():
        if not (info.tokenizer or (given and isinstance(info.type, Text | Chat))):
            continue
        if given is None or (
            info.tokenizer and given.profile == info.tokenizer.profile and given.same_ids(info.tokenizer)
        ):
            if info.ids:
                continue
            if (recast := node.recast(name, "value")) is not None and recast.info(name).ids:
                node = recast
                continue
        node = as_text(node, [name])
        wanted[name] = given or info.tokenizer
    default = given or node.tokenizer
    if default is None:
        raise UsageError(f"{node.place} has no tokenizer. Pass one: tokens('bert-base-cased').")
    unknown = not node.known or any(info.type is None and not info.tokenizer for info in node.columns.values())
    if unknown and not wanted and len(node):
        # Only a read can show which columns hold strings.
        first = node.read(np.arange(min(16, len(node))), FIRST_EPOCH)
        wanted = {name: default for name, cells in first.items() if has_text(cells) and node.info(name).type is None}
        unknown = not wanted
    if not (wanted or unknown):
        return node
    stored = {name: found for name, tokenizer in wanted.items() if (found := _stored(node, name, tokenizer))}
    return Tokenize(node, wanted, default if unknown else None, "value", tuple(stored.values()), list(stored))


def _stored(node: Node, name: str, tokenizer: ColumnTokenizer) -> tuple[Node, Node] | None:
    """A column's text and ids as they were before any function, where those ids are this tokenizer's."""
    before = node.untransformed(name)
    if (
        before is None
        or not isinstance(before.info(name).type, Text)
        or not tokenizer.same_ids(before.info(name).tokenizer)
    ):
        return None
    text, ids = before.recast(name, "text"), before.recast(name, "value")
    return None if text is None or ids is None else (text, ids)
