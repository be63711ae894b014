"""Rows that were deleted one at a time, and that the table still has. It loses many of them in one edit."""

import numpy as np

from hub.arrays.ragged import runs
from hub.storage.table.table import Delete, Spans

MAX_DELETIONS = 4096


class Deletions:
    """Never changed in place. `kept_before` has, for each deleted row in order, how many kept rows precede it."""

    def __init__(self, kept_before: np.ndarray) -> None:
        self.kept_before, self.rows = kept_before, len(kept_before)

    def adding(self, row: int) -> Deletions:
        at = self.kept_before.searchsorted(row, "right")
        return Deletions(np.concatenate([self.kept_before[:at], [row], self.kept_before[at:] - 1]))

    def in_table(self, rows: np.ndarray) -> np.ndarray:
        """Where the table has the rows that now have these numbers."""
        return rows + self.kept_before.searchsorted(rows, "right") if self.rows else rows

    def row_in_table(self, row: int) -> int:
        return row + int(self.kept_before.searchsorted(row, "right"))

    def edit(self) -> Delete:
        return Delete(Spans.of(*runs(self.kept_before + np.arange(self.rows))))


NO_DELETIONS = Deletions(np.zeros(0, np.int64))
