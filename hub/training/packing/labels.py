"""The labels of packed rows, kept as their ids until a batch is handed out."""

from typing import override

import numpy as np
from numpy.typing import DTypeLike

from hub.arrays.cells import Fixed
from hub.schema.class_label import IGNORED_LABEL


class Labels(Fixed):
    """Making them earlier would take an array of twice the ids' size, only to be widened again."""

    __slots__ = ("by_row", "first", "ids", "ignored")

    def __init__(self, first: int, ignored: np.ndarray, by_row: list[int], ids: np.ndarray) -> None:
        self.first = first  # its first row's number among those that `ignored` is for
        self.ignored = ignored  # places in those rows, end to end
        self.by_row = by_row  # its own rows' offsets in `ignored`
        self.ids = ids
        self.nulls = None

    @override
    def __len__(self) -> int:
        return len(self.ids)

    @property
    @override
    def nbytes(self) -> int:
        """The ids are counted in their own column."""
        return (self.by_row[-1] - self.by_row[0]) * self.ignored.itemsize

    @property
    @override
    def values(self) -> np.ndarray:  # type: ignore[override]
        return self._made(0, len(self.ids), np.promote_types(self.ids.dtype, np.int8))

    @override
    def slice(self, start: int, stop: int) -> Fixed:
        return Fixed(self._made(start, min(stop, len(self.ids)), np.int64))

    @override
    def __reduce__(self) -> tuple[object, ...]:
        return Fixed, (self.values,)

    def _made(self, start: int, stop: int, dtype: DTypeLike) -> np.ndarray:
        labels = self.ids[start:stop].astype(dtype)
        places = self.ignored[self.by_row[start] : self.by_row[stop]] - (self.first + start) * labels.shape[1]
        labels.put(places, IGNORED_LABEL)
        return labels
