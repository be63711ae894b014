"""Between text and token ids, as rows are read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hub import cells
from hub.columns.column import Column
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import SchemaError, UsageError
from hub.ragged import Ragged, Strings, Tokens
from hub.schema import Chat, ClassLabel, Text
from hub.schema.base import BadCellError, Form, to_values
from hub.views.batch import Batch
from hub.views.node import Epoch, Info, Node, RowWise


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


def same_rows(these: Any, stored: Any) -> np.ndarray:
    """Which rows of ids a function has left as they were."""
    return np.array(
        [a is not None and b is not None and np.array_equal(a, b) for a, b in zip(to_values(these), to_values(stored))],
        bool,
    )


@dataclass(eq=False)
class Decode(RowWise):
    """Text for a column that has been through a function. Rows that still have the stored ids get the stored text."""

    name: str
    stored_ids: Node | None
    stored_text: Node | None

    @cached_property
    def columns(self) -> Mapping[str, Info]:
        info = self.child.info(self.name)
        tokenizer = None if isinstance(info.type, ClassLabel) else info.tokenizer or self.child.tokenizer
        return {**self.child.columns, self.name: replace(info, form="text", tokenizer=tokenizer)}

    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        batch = self.child.read(rows, epoch)
        if self.name not in batch:
            return batch
        given = batch[self.name]
        if self.stored_ids is None or self.stored_text is None:
            batch[self.name] = self._decode(to_values(given))
            return batch
        same = same_rows(given, self.stored_ids.read(rows, epoch)[self.name])
        changed = self._decode(to_values(cells.take(given, np.flatnonzero(~same))))
        batch[self.name] = cells.merge(same, self.stored_text.read(rows[same], epoch)[self.name], changed)
        return batch

    def _decode(self, values: list[Any]) -> list[Any]:
        info = self.columns[self.name]
        if isinstance(info.type, ClassLabel):
            return [
                value if value is None or isinstance(value, str) else info.type.name(int(value)) for value in values
            ]
        assert info.tokenizer is not None
        ids = [np.asarray(value, np.int64) for value in values if value is not None and not isinstance(value, str)]
        texts = iter(info.tokenizer.get().decode(Tokens.from_rows(ids, np.int64)) if ids else ())
        return [value if value is None or isinstance(value, str) else next(texts) for value in values]

    def select(self, names: Sequence[str], bare: bool = False) -> Node:
        child = self.child.select(names, bare)
        return replace(self, child=child) if self.name in names else child

    def recast(self, name: str, form: Form) -> Node | None:
        if name == self.name:
            return self.child if form == "value" else None
        child = self.child.recast(name, form)
        return None if child is None else replace(self, child=child)


@dataclass(eq=False)
class Tokenize(RowWise):
    tokenizers: Mapping[str, ColumnTokenizer]
    others: ColumnTokenizer | None  # for columns of strings that a function or a user's source made
    form: Form

    @cached_property
    def columns(self) -> Mapping[str, Info]:
        return {
            name: replace(info, tokenizer=self.tokenizers[name], form=self.form, changed=True)
            if name in self.tokenizers
            else info
            for name, info in self.child.columns.items()
        }

    @property
    def tokenizer(self) -> ColumnTokenizer | None:
        return next(iter(self.tokenizers.values()), self.others)

    @property
    def mergeable(self) -> bool:
        # A tokenizer that cannot be stored is a user's code.
        return self.child.mergeable and all(
            each.profile.stored for each in [*self.tokenizers.values(), self.others] if each
        )

    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        batch = self.child.read(rows, epoch)
        for name, given in batch.items():
            info = self.child.columns.get(name)
            unknown = info is None or (info.type is None and not info.tokenizer)
            tokenizer = self.tokenizers.get(name) or (self.others if unknown and _has_text(given) else None)
            if tokenizer is None or (isinstance(given, Ragged | np.ndarray) and not isinstance(given, Strings)):
                continue
            chat = info is not None and isinstance(info.type, Chat) and not _has_text(given)
            column = Column("", name, Chat() if chat else Text(keep_text=False), tokenizer)
            try:
                batch[name] = column.codec.decode(column.codec.encode_values(given), self.form)
            except BadCellError as error:
                raise column.placed(self.place, int(rows[error.index]), SchemaError(str(error))) from error.__cause__
        return batch

    def select(self, names: Sequence[str], bare: bool = False) -> Node:
        kept = {name: tokenizer for name, tokenizer in self.tokenizers.items() if name in names}
        return replace(self, child=self.child.select(names, bare), tokenizers=kept)

    def recast(self, name: str, form: Form) -> Node | None:
        if name not in self.tokenizers and self.child.info(name).type is not None:
            child = self.child.recast(name, form)
            return None if child is None else replace(self, child=child)
        if form == "text" and (name in self.tokenizers or self.bare):
            rest = {each: tokenizer for each, tokenizer in self.tokenizers.items() if each != name}
            return self.child if self.bare else replace(self, tokenizers=rest)
        return replace(self, form=form) if form == "mask" and self.bare else None


def _has_text(given: Any) -> bool:
    return isinstance(given, Strings) or (isinstance(given, list) and any(isinstance(each, str) for each in given))
