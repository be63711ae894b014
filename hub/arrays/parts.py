"""Rows in the form in which they are stored, so that they can be copied without being decoded."""

from typing import Never, override

import numpy as np

from hub.arrays.cells import Cells
from hub.arrays.ragged import Ragged

# Named arrays, each with a row for each row of the column. A part that is absent is empty in every row.
Parts = dict[str, Ragged]

NULLS = "nulls"


def flags(part: Ragged) -> np.ndarray:
    """A part that holds at most one boolean a row, as a flag for each row."""
    return part.dense(1, bool)[:, 0]


class StoredParts(Cells):
    __slots__ = ("parts", "rows")

    def __init__(self, parts: Parts, rows: int) -> None:
        self.parts = parts
        self.rows = rows

    @classmethod
    def of_nulls(cls, rows: int) -> StoredParts:
        return cls({NULLS: Ragged.from_dense(np.ones(rows, bool))}, rows)

    @property
    @override
    def nulls(self) -> np.ndarray | None:
        return flags(self.parts[NULLS]) if NULLS in self.parts else None

    @override
    def __len__(self) -> int:
        return self.rows

    @property
    @override
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.parts.values())

    @override
    def slice(self, start: int, stop: int) -> StoredParts:
        return StoredParts(
            {name: part.slice(start, stop) for name, part in self.parts.items()}, min(stop, self.rows) - start
        )

    @override
    def take(self, rows: np.ndarray) -> StoredParts:
        return StoredParts({name: part.take(rows) for name, part in self.parts.items()}, len(rows))

    @override
    def with_nulls(self, nulls: np.ndarray) -> StoredParts:
        emptied = {name: part.cut(part.lengths * ~nulls) for name, part in self.parts.items()}
        return StoredParts(emptied | {NULLS: Ragged.from_dense(self.null_flags() | nulls)}, self.rows)

    @override
    def to_list(self, dtype: np.dtype | None = None) -> Never:
        raise TypeError("Only their column's type can decode stored parts.")
