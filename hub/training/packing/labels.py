"""The labels of packed rows, kept as their ids until a batch is handed out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

IGNORED_LABEL = -100


@dataclass(slots=True)
class Labels:
    """Making them earlier would take an array of twice the ids' size, only to be widened again."""

    first: int  # its first row's number among those that `ignored` is for
    ignored: np.ndarray  # places in those rows, end to end
    by_row: list[int]  # its own rows' offsets in `ignored`
    shared: bool  # whether the ids are a column of the batch too, and are counted there
    ids: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def nbytes(self) -> int:
        return (self.by_row[-1] - self.by_row[0]) * self.ignored.itemsize + (0 if self.shared else self.ids.nbytes)

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(len(self.ids))
        return self._made(start, stop, np.int64)

    def narrow(self) -> np.ndarray:
        return self._made(0, len(self.ids), np.promote_types(self.ids.dtype, np.int8))

    def _made(self, start: int, stop: int, dtype: Any) -> np.ndarray:
        labels = self.ids[start:stop].astype(dtype)
        places = self.ignored[self.by_row[start] : self.by_row[stop]] - (self.first + start) * labels.shape[1]
        labels.put(places, IGNORED_LABEL)
        return labels
