"""Reads the beginning of a stored cell, without reading the rest."""

import io
import math
from collections.abc import Iterable

import numpy as np

from hub.arrays.parts import Parts, StoredParts
from hub.schema import Tensor
from hub.views.node import FIRST_EPOCH, Epoch, Node
from hub.views.projection import one_column
from hub.views.sources.stored import Stored
from hub.views.tree import is_stored, stored_rows


class CellReader:
    """One cell's parts: as files where it is in a piece, and in memory where it is still in the write buffer."""

    def __init__(self, leaf: Stored, row: int) -> None:
        [(name, output)] = leaf.outputs.items()
        self.field = leaf.known_schema[name]
        self._open = leaf.reading([row]).open_cell(output.column, row)
        self._buffered: Parts = {}
        if self._open is None:
            cells = one_column(leaf, name, "parts").read(np.array([row]), FIRST_EPOCH).only
            assert isinstance(cells, StoredParts)
            self._buffered = cells.parts

    @classmethod
    def of(cls, column: Node, row: int, epoch: Epoch = FIRST_EPOCH) -> CellReader:
        """`column` is one of stored_columns()."""
        leaf, rows, _ = next(stored_rows(column, np.array([row]), epoch))
        return cls(leaf, int(rows[0]))

    def count(self, part: str) -> int:
        """How many values the part has."""
        return self.nbytes(part) // self._open(part).dtype.itemsize if self._open else len(self.head(part))

    def nbytes(self, part: str) -> int:
        return self._open(part).size if self._open else self.head(part).nbytes

    def head(self, part: str, count: int | None = None) -> np.ndarray:
        if self._open is None:
            return self._buffered[part].values[:count] if part in self._buffered else np.zeros(0, np.uint8)
        file = self._open(part)
        return np.frombuffer(file.read(file.size if count is None else count * file.dtype.itemsize), file.dtype)

    def open(self, part: str) -> io.RawIOBase | io.BytesIO:
        return self._open(part) if self._open else io.BytesIO(self.head(part).data)

    def shape(self, type: Tensor) -> tuple[int, ...]:
        """Of a cell that was given as an array."""
        if len(stored := self.head("shapes")):
            return tuple(stored.tolist())
        fixed = math.prod(axis for axis in type.shape if axis is not None)
        return tuple(self.count("values") // max(fixed, 1) if axis is None else axis for axis in type.shape)


def stored_columns(node: Node, names: Iterable[str]) -> dict[str, Node]:
    """Those of these columns whose cells come unchanged from a dataset, each as a view of its own."""
    schema = node.known_schema
    alone = {name: one_column(node, name) for name in names if not schema.open and schema[name].basis == "declared"}
    return {name: column for name, column in alone.items() if is_stored(column)}
