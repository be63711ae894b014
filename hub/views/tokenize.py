"""Ids for text that is not as stored, made as rows are read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, override

import numpy as np

from hub import cells
from hub.arrays.ragged import Ragged, Strings, Tokens
from hub.batches.batch import Batch
from hub.columns.column import Column
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import SchemaError
from hub.schema import Chat, Text
from hub.schema.base import BadCellError, Form, to_values
from hub.views.node import Epoch, Info, Node, RowWise


@dataclass(eq=False)
class Tokenize(RowWise):
    tokenizers: Mapping[str, ColumnTokenizer]
    others: ColumnTokenizer | None  # for columns of strings that a function or a user's source made
    form: Form
    stored: tuple[tuple[Node, Node], ...]  # the stored text and ids, for rows whose text is unchanged,
    stored_names: Sequence[str]  # of these columns

    @cached_property
    @override
    def columns(self) -> Mapping[str, Info]:
        infos = {name: self.child.info(name) for name in self.tokenizers}
        return {**self.child.columns} | {
            name: Info(info.type or Text(), self.tokenizers[name], self.form, changed=True)
            for name, info in infos.items()
        }

    @property
    @override
    def tokenizer(self) -> ColumnTokenizer | None:
        return next(iter(self.tokenizers.values()), self.others)

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        batch = self.child.read(rows, epoch)
        for name, given in batch.items():
            info = self.child.columns.get(name)
            unknown = info is None or (info.type is None and not info.tokenizer)
            tokenizer = self.tokenizers.get(name) or (self.others if unknown and has_text(given) else None)
            if tokenizer is None or (isinstance(given, Ragged | np.ndarray) and not isinstance(given, Strings)):
                continue
            chat = info is not None and isinstance(info.type, Chat) and not has_text(given)
            column = Column("", name, Chat() if chat else Text(keep_text=False), tokenizer)
            if name not in self.stored_names:
                batch[name] = self._encode(column, given, rows)
                continue
            text, ids = self.stored[self.stored_names.index(name)]
            pairs = zip(to_values(given), to_values(text.read(rows, epoch)[name]))
            same = np.array([isinstance(now, str) and now == before for now, before in pairs], bool)
            changed = self._encode(column, cells.take(given, np.flatnonzero(~same)), rows[~same])
            batch[name] = cells.merge(same, ids.read(rows[same], epoch)[name], changed)
        return batch

    def _encode(self, column: Column, given: Any, rows: np.ndarray) -> Any:
        try:
            return column.codec.decode(column.codec.encode_values(given), self.form) if len(rows) else Tokens.empty(0)
        except BadCellError as error:
            raise column.placed(self.place, int(rows[error.index]), SchemaError(str(error))) from error.__cause__

    @override
    def select(self, names: Sequence[str], bare: bool = False) -> Node:
        kept = {name: tokenizer for name, tokenizer in self.tokenizers.items() if name in names}
        return replace(self, child=self.child.select(names, bare), tokenizers=kept)

    @override
    def recast(self, name: str, form: Form) -> Node | None:
        if name not in self.tokenizers and self.child.info(name).type is not None:
            child = self.child.recast(name, form)
            return None if child is None else replace(self, child=child)
        if form in ("text", "assigned") and (name in self.tokenizers or self.bare):
            rest = {each: tokenizer for each, tokenizer in self.tokenizers.items() if each != name}
            return self.child if self.bare else replace(self, tokenizers=rest)
        return replace(self, form=form) if form == "mask" and self.bare else None


def has_text(given: Any) -> bool:
    return isinstance(given, Strings) or (isinstance(given, list) and any(isinstance(each, str) for each in given))
