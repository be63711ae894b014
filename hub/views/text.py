"""Switches a view's columns between text and token ids: to what is stored where it can, else through a node."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import UsageError
from hub.schema import Chat, ClassLabel, Text
from hub.views.decode import Decode
from hub.views.node import Node
from hub.views.tokenize import Tokenize


def as_text(node: Node, names: Sequence[str]) -> Node:
    if not names:
        names = [
            name for name, info in node.columns.items() if info.ids or (node.bare and isinstance(info.type, ClassLabel))
        ]
    for name in names:
        info = node.info(name)
        if info.form == "text" or (isinstance(info.type, Text | Chat) and not info.tokenizer):
            continue
        if (recast := node.recast(name, "text")) is not None:
            node = recast
        elif isinstance(info.type, ClassLabel) or info.tokenizer or (info.type is None and node.tokenizer):
            before = node.untransformed(name)
            text = None if before is None or not before.info(name).ids else before.recast(name, "text")
            node = Decode(node, name, *((before, text) if text is not None else (None, None)))
        else:
            raise UsageError(f"{node.place}: column {name!r} is {info.type}, which has no text.")
    return node


def portable(node: Node) -> Node:
    """The view with the text of each column that has its own, and with the names of its classes."""
    for name, info in node.columns.items():
        if (info.ids and getattr(info.type, "keep_text", True)) or getattr(info.type, "names", None):
            recast = node.recast(name, "text")
            node = node if recast is None else recast
    return node


def as_tokens(node: Node, tokenizer: Any) -> Node:
    given = None if tokenizer is None else ColumnTokenizer.of(tokenizer)
    wanted = {}
    for name, info in node.columns.items():
        if not (info.tokenizer or (given and isinstance(info.type, Text | Chat))):
            continue
        if given is None or (info.tokenizer and given.profile == info.tokenizer.profile):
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
    return Tokenize(node, wanted, default if unknown else None, "value") if wanted or unknown else node  # type: ignore[arg-type]
