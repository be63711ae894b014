"""The beginning of a stored cell, without reading the rest."""

import io
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from hub.arrays.ragged import Ragged
from hub.schema import Tensor
from hub.schema.base import Form
from hub.views.node import FIRST_EPOCH, Node


class Peek:
    """One cell's parts: as files where it is in a piece, and in memory where it is still in the write buffer."""

    def __init__(self, parts: Callable[[str], Any] | Mapping[str, Ragged]) -> None:
        self.parts = parts

    @classmethod
    def of(cls, column: Node, row: int) -> Peek:
        """`column` is one of stored_columns()."""
        [name] = column.columns
        return cls(column.open_cell(row) or column.read(np.array([row]), FIRST_EPOCH)[name])

    def measure(self, part: str) -> tuple[int, int]:
        """How many values the part has, and how many bytes."""
        if isinstance(self.parts, Mapping):
            values = self.head(part, None)
            return len(values), values.nbytes
        file = self.parts(part)
        return file.size // file.dtype.itemsize, file.size

    def head(self, part: str, count: int | None) -> np.ndarray:
        if isinstance(self.parts, Mapping):
            return self.parts[part].values[:count] if part in self.parts else np.zeros(0, np.uint8)
        file = self.parts(part)
        return np.frombuffer(file.read(file.size if count is None else count * file.dtype.itemsize), file.dtype)

    def open(self, part: str) -> Any:
        return io.BytesIO(self.head(part, None).data) if isinstance(self.parts, Mapping) else self.parts(part)

    def shape(self, type: Tensor) -> tuple[int, ...]:
        """Of a cell that was given as an array."""
        if len(stored := self.head("shapes", None)):
            return tuple(stored.tolist())
        fixed = int(np.prod([axis for axis in type.shape if axis is not None]))
        return tuple(self.measure("values")[0] // max(fixed, 1) if axis is None else axis for axis in type.shape)


def stored_columns(node: Node, names: Iterable[str]) -> dict[str, Node]:
    """Those whose cells come unchanged from a dataset: each alone, giving its parts."""
    alone = {name: node.select([name], True) for name in names if node.known and not node.columns[name].changed}
    return {name: in_form(each, "parts") for name, each in alone.items() if each.recast(name, "unwritten") is not None}


def in_form(column: Node, form: Form) -> Node:
    """One of stored_columns(), read in another form."""
    [name] = column.columns
    found = column.recast(name, form)
    assert found is not None
    return found
