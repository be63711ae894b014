"""Cells that were assigned but are in no piece yet."""

import io
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from hub.arrays.cells import Cells, Fixed
from hub.arrays.combine import merge
from hub.arrays.parts import StoredParts
from hub.arrays.ragged import Ragged, runs
from hub.columns.column import Column
from hub.columns.snapshot import Snapshot, decode_parts, only_value
from hub.columns.tokenized import TokenizedText
from hub.schema.base import Form
from hub.storage.read.part import NO_LIMIT, CellFile
from hub.storage.stores.store import Store
from hub.storage.table.table import Put, Spans
from hub.writing.deletions import Deletions
from hub.writing.pipeline import store_piece

Captured = dict[int, object]  # one column's captured values, by row
Buffer = dict[str, Captured]  # by column id

ABSENT = object()


def spill(store: Store, column: Column, captured: Captured) -> Put:
    rows, values = np.fromiter(captured, np.int64, len(captured)), list(captured.values())
    if (rows[1:] < rows[:-1]).any():
        order = rows.argsort()
        rows, values = rows[order], [values[index] for index in order.tolist()]
    piece = store_piece(store, column, StoredParts(column.codec.encode(values), len(rows)))
    return Put(column.id, Spans.of(*runs(rows)), [piece])


class Buffered:
    """Some rows of a handle as they were at one moment: a snapshot less its deletions, under the buffered cells."""

    generation = 0

    def __init__(self, snapshot: Snapshot, deleted: Deletions, buffer: Mapping[str, Captured], rows: int) -> None:
        self.snapshot, self.buffer, self.rows, self.url = snapshot, buffer, rows, snapshot.url
        self.deleted = deleted

    def prefetch(self, columns: Iterable[tuple[Column, Form]], rows: np.ndarray) -> None:
        self.snapshot.prefetch(columns, self.deleted.in_table(rows))

    def reading(self, columns: Iterable[Column], rows: np.ndarray | list[int]) -> Buffered:
        return self

    def may_hold(self, column: Column, flag: Form) -> bool:
        return True

    def pinned(self) -> Buffered:
        return self

    def read(self, column: Column, form: Form, rows: np.ndarray, limit: int = NO_LIMIT) -> Cells:
        own = self.buffer.get(column.id)
        captured = [own[row] for row in rows.tolist() if row in own] if own else []
        if not own or not captured:
            return self.snapshot.read(column, form, self.deleted.in_table(rows), limit)
        cells = _decoded(column, form, captured)
        if len(captured) == len(rows):
            return cells
        buffered = np.array([row in own for row in rows.tolist()])
        return merge(buffered, cells, self.snapshot.read(column, form, self.deleted.in_table(rows[~buffered])))

    def cell(self, column: Column, form: Form, row: int) -> object:
        if row in (own := self.buffer.get(column.id, {})):
            codec = column.codec
            if form == "value" and isinstance(codec, TokenizedText) and (ids := codec.ids_of(own[row])) is not None:
                return ids
            return only_value(column, _decoded(column, form, [own[row]]))
        return self.snapshot.cell(column, form, self.deleted.row_in_table(row))

    def inside(self, column: Column, row: int, key: tuple[Any, ...]) -> Any:
        if row not in (own := self.buffer.get(column.id, {})):
            return self.snapshot.inside(column, self.deleted.row_in_table(row), key)
        return column.codec.read_inside(
            lambda part: io.BytesIO(column.codec.encode([own[row]]).get(part, Ragged.empty(1)).values.data), key
        )

    def open_cell(self, column: Column, row: int) -> Callable[[str], CellFile] | None:
        if row in self.buffer.get(column.id, {}):
            return None
        return self.snapshot.open_cell(column, self.deleted.row_in_table(row))


def _decoded(column: Column, form: Form, captured: list[object]) -> Cells:
    if form == "unwritten":
        return Fixed(np.zeros(len(captured), bool))
    return decode_parts(column.codec, form, column.codec.encode(captured), len(captured))
