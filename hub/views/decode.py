"""Text for ids that have been through a function."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, override

import numpy as np

from hub import cells
from hub.arrays.ragged import Tokens
from hub.batches.batch import Batch
from hub.errors import SchemaError, brief
from hub.schema import ClassLabel
from hub.schema.base import Form, to_values
from hub.views.node import Epoch, Info, Node, RowWise


def as_ids(place: str, name: str, value: Any) -> np.ndarray:
    with suppress(ValueError):
        ids = np.asarray(value)
        if ids.ndim == 1 and (not len(ids) or ids.dtype.kind in "biu"):
            return ids.astype(np.int64)
    raise SchemaError(f"{place}: column {name!r} holds {brief(value)} in a row, where a list of token ids belongs.")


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
    form: Form
    stored_ids: Node | None
    stored_text: Node | None

    @cached_property
    @override
    def columns(self) -> Mapping[str, Info]:
        info = self.child.info(self.name)
        tokenizer = None if isinstance(info.type, ClassLabel) else info.tokenizer or self.child.tokenizer
        return {**self.child.columns, self.name: replace(info, form=self.form, tokenizer=tokenizer)}

    @override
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
        if self.form == "assigned":
            return values
        if isinstance(info.type, ClassLabel):
            kind = info.type
            return [
                value if value is None or isinstance(value, str) else kind.name(kind.capture(value)) for value in values
            ]
        assert info.tokenizer is not None
        ids = [as_ids(self.place, self.name, each) for each in values if each is not None and not isinstance(each, str)]
        texts = iter(info.tokenizer.get().decode(Tokens.from_rows(ids, np.int64)) if ids else ())
        return [value if value is None or isinstance(value, str) else next(texts) for value in values]

    @override
    def select(self, names: Sequence[str], bare: bool = False) -> Node:
        child = self.child.select(names, bare)
        return replace(self, child=child) if self.name in names else child

    @override
    def recast(self, name: str, form: Form) -> Node | None:
        if name == self.name:
            return self.child if form == "value" else None
        child = self.child.recast(name, form)
        return None if child is None else replace(self, child=child)
