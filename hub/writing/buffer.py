"""Cells that were assigned but are in no piece yet."""

from collections.abc import Sequence
from concurrent.futures import Future, wait
from typing import Any

import numpy as np

from hub import threads
from hub.columns.column import Column
from hub.ragged import runs
from hub.storage.piece import write_piece
from hub.storage.store import Store
from hub.storage.table import Put, Spans

Cells = dict[int, Any]  # captured values by row

ABSENT = object()


class Buffer:
    """A spill runs in the background. Its cells stay readable until their pieces are in the table."""

    def __init__(self) -> None:
        self.cells: dict[str, Cells] = {}  # by column id
        self.nbytes = 0
        self.spilling: dict[str, Cells] = {}
        self._spilling_bytes = 0
        self._futures: list[Future[Put]] = []

    def __bool__(self) -> bool:
        return bool(self.cells or self.spilling)

    def holds(self, column: Column) -> bool:
        return column.id in self.cells or column.id in self.spilling

    def find(self, column: Column, rows: Sequence[int]) -> list[Any]:
        """Each row's captured value, or ABSENT."""
        newer, older = self.cells.get(column.id, {}), self.spilling.get(column.id, {})
        return [newer[row] if row in newer else older.get(row, ABSENT) for row in rows]

    def start_spill(self, store: Store, columns: dict[str, Column]) -> None:
        self.spilling, self.cells, self._spilling_bytes, self.nbytes = self.cells, {}, self.nbytes, 0
        self._futures = [
            threads.stages.submit(_spill, store, columns[id], cells) for id, cells in self.spilling.items()
        ]

    def spilled(self) -> list[Put]:
        """Waits for the spill. If it failed or was cut short, its cells are simply waiting again."""
        try:
            puts = [future.result() for future in self._futures]
            if len(puts) == len(self.spilling):
                return puts
        except BaseException:
            self._take_back()
            raise
        self._take_back()
        return []

    def release(self) -> None:
        self.spilling, self._futures, self._spilling_bytes = {}, [], 0

    def clear(self) -> None:
        """Forgets every cell. Nothing more is written to the store after it."""
        wait(self._futures)
        self.release()
        self.cells, self.nbytes = {}, 0

    def _take_back(self) -> None:
        self.cells = {id: self.spilling.get(id, {}) | self.cells.get(id, {}) for id in self.spilling | self.cells}
        self.nbytes += self._spilling_bytes
        self.release()


def _spill(store: Store, column: Column, cells: Cells) -> Put:
    rows, values = np.fromiter(cells, np.int64, len(cells)), list(cells.values())
    if (rows[1:] < rows[:-1]).any():
        order = rows.argsort()
        rows, values = rows[order], [values[index] for index in order.tolist()]
    piece = write_piece(store, len(rows), column.codec.encode(values), column.codec.compressed)
    return Put(column.id, Spans.of(*runs(rows)), [piece])
