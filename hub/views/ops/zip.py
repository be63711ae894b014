"""Views side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, override

import numpy as np

from hub.batches.batch import Batch, Positional
from hub.errors import SchemaError
from hub.schema.base import Form
from hub.views.node import Epoch, Info, Node
from hub.views.ops.select import Select
from hub.views.ops.take import take_rows


@dataclass(eq=False)
class Zip(Node):
    parts: tuple[Node, ...]
    size: int

    @override
    def __len__(self) -> int:
        return self.size

    @cached_property
    @override
    def columns(self) -> Mapping[str, Info]:
        return {name: info for part in self.parts for name, info in part.columns.items()}

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        one, other = (part.read(rows, epoch) for part in self.parts)
        if dict not in (type(one), type(other)) and (
            one.keys() & other.keys() or Positional in (type(one), type(other))
        ):
            return Positional({str(index): each for index, each in enumerate([*one.values(), *other.values()])})
        _require_apart(one, other)
        return {**one, **other}

    @override
    def select(self, names: Sequence[str], bare: bool = False) -> Node:
        if not self.known:
            return super().select(names, bare)
        kept = [
            part.select(own, bare) for part in self.parts if (own := [each for each in names if each in part.columns])
        ]
        if len(kept) == 1:
            return take_rows(kept[0], range(self.size))
        return Select(Zip(tuple(kept), self.size), tuple(names), bare)

    @override
    def recast(self, name: str, form: Form) -> Node | None:
        parts = [part.recast(name, form) if name in part.columns else part for part in self.parts]
        return None if name not in self.columns or any(part is None for part in parts) else Zip(tuple(parts), self.size)  # type: ignore[arg-type]

    @override
    def untransformed(self, name: str) -> Node | None:
        return next((part.untransformed(name) for part in self.parts if name in part.columns), None)

    @override
    def prefetch(self, rows: np.ndarray, epoch: Epoch) -> None:
        for part in self.parts:
            part.prefetch(rows, epoch)

    @override
    def origin(self, rows: np.ndarray) -> np.ndarray:
        return self.parts[0].origin(rows)


def zipped(one: Node, other: Node) -> Node:
    if len(one) != len(other):
        raise SchemaError(
            f"Columns of unequal length cannot be zipped: {len(one):,} and {len(other):,} rows. Slice one."
        )
    if one.known and other.known:
        _require_apart(one.columns, other.columns)
    return Zip((one, other), len(one))


def _require_apart(these: Mapping[str, Any], others: Mapping[str, Any]) -> None:
    if shared := these.keys() & others.keys():
        raise SchemaError(f"Both views have a column {min(shared)!r}. Select it in only one, or rename() it.")
