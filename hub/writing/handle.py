"""An open dataset's state: the version it stands on, its uncommitted edits and its buffer, under one lock."""

import io
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from hub.cells import merge
from hub.columns.column import Column, read_columns
from hub.columns.snapshot import LazyParts, Snapshot, decode
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import HubError, ReadOnlyError
from hub.ragged import Ragged
from hub.schema.base import Form, to_values
from hub.storage import piece
from hub.storage.layout import tokenizer_key
from hub.storage.log import Version
from hub.storage.part import NO_LIMIT
from hub.storage.reader import Reader
from hub.storage.table import Delete, DropAttr, Edit, Grow, SetAttr, Table
from hub.storage.transaction import Transaction, Upkeep
from hub.writing import lifecycle
from hub.writing.buffer import ABSENT, Buffer

CELL_BYTES = 64  # what Python spends on a buffered cell, besides its value
MAX_BUFFER_PIECES = 8


class Handle:
    """The source of a live view."""

    def __init__(self, reader: Reader, version: Version, refusal: str | None = None) -> None:
        self.store = reader.store
        self.url = reader.store.url
        self.refusal = refusal  # why it cannot write, if it cannot
        self.lock = threading.RLock()
        self.transaction = Transaction(reader, version)
        self.buffer = Buffer()
        self.dirty = False
        self.generation = 0  # goes up when rows change their numbers
        self.columns: dict[str, Column] = {}
        self.tokenizer: ColumnTokenizer | None = None  # for text columns that are added later
        self._by_id: dict[str, Column] = {}
        self._adopted: dict[str, Column] = {}
        self._unsaved: list[ColumnTokenizer] = []
        self._moves = 0
        self.snapshot = Snapshot(reader, version.entry, Table())
        self._sync()
        lifecycle.opened(self)

    @property
    def replacing(self) -> bool:
        """Whether a commit would replace contents that the dataset has."""
        return self.transaction.replaces and self.transaction.base.entry.version > 0

    def _sync(self) -> None:
        """Follows the transaction's table. No rows may be waiting to be added to it."""
        transaction = self.transaction
        self.snapshot = Snapshot(transaction.reader, transaction.base.entry, transaction.table, self.snapshot)
        self.rows = transaction.table.rows
        self.generation += transaction.moves != self._moves
        self._moves = transaction.moves
        columns = read_columns(self.store, transaction.table, self._by_id | self._adopted)
        if list(columns.values()) != list(self.columns.values()):
            self.columns = columns
            self._by_id = {column.id: column for column in columns.values()}
        self._adopted = {id: column for id, column in self._adopted.items() if id not in self._by_id}
        # Many columns share the buffer, and each should still fill a piece of some size.
        self._limit = piece.PIECE_BYTES * min(MAX_BUFFER_PIECES, 1 + len(columns) // 16)

    def adopt(self, columns: Iterable[Column]) -> None:
        """Uses these objects, with the tokenizers that they have loaded, for the columns that have their ids."""
        with self.lock:
            self._drain()
            for column in columns:
                if (given := column.tokenizer) and given.store is not self.store:
                    own = ColumnTokenizer(
                        given.profile, self.store, given.get() if given.profile.stored else given.loaded
                    )
                    self._unsaved += [own] * given.profile.stored
                    column = replace(column, tokenizer=own)
                self._adopted[column.id] = column
            self._sync()

    def read(self, column: Column, form: Form, rows: np.ndarray, limit: int = NO_LIMIT) -> Any:
        with self.lock:
            snapshot = self.snapshot
            found = self.buffer.find(column, rows.tolist()) if self.buffer.holds(column) else []
        captured = [value for value in found if value is not ABSENT]
        if not captured:
            return snapshot.read(column, form, rows, limit)
        buffered = np.array([value is not ABSENT for value in found])
        cells = np.zeros(len(captured), bool) if form == "unwritten" else _decoded(column, form, captured)
        return cells if buffered.all() else merge(buffered, cells, snapshot.read(column, form, rows[~buffered]))

    def cell(self, column: Column, form: Form, row: int) -> Any:
        if self.dirty:
            with self.lock:
                [captured] = self.buffer.find(column, [row])
            if captured is not ABSENT:
                return to_values(_decoded(column, form, [captured]))[0]
        return self.snapshot.cell(column, form, row)

    def inside(self, column: Column, row: int, key: tuple[Any, ...]) -> Any:
        with self.lock:
            snapshot, [captured] = self.snapshot, self.buffer.find(column, [row])
        if captured is ABSENT:
            return snapshot.inside(column, row, key)
        return column.codec.read_inside(
            lambda part: io.BytesIO(column.codec.encode([captured]).get(part, Ragged.empty(1)).values.data), key
        )

    def open_cell(self, column: Column, row: int) -> Any:
        with self.lock:
            snapshot, buffered = self.snapshot, self.buffer.find(column, [row])[0] is not ABSENT
        return None if buffered else snapshot.open_cell(column, row)

    def prefetch(self, columns: Iterable[tuple[Column, Form]], rows: np.ndarray) -> None:
        self.snapshot.prefetch(columns, rows)

    def may_hold(self, column: Column, flag: Form) -> bool:
        return self.dirty or self.snapshot.may_hold(column, flag)

    def pinned(self) -> Snapshot:
        with self.lock:
            if self.dirty:
                self.commit()
            return self.snapshot

    def check_writable(self) -> None:
        if self.refusal:
            raise ReadOnlyError(f"{self.url}: {self.refusal}")

    def _touch(self) -> None:
        self.check_writable()
        if not self.dirty:
            self.dirty = True
            lifecycle.dirtied(self)

    def set(self, column: Column, row: int, value: Any) -> None:
        """One cell. Loops of assignments live here, so it does as little as it can."""
        if self.refusal:
            self.check_writable()
        codec = column.codec
        try:
            captured = None if value is None else codec.capture(value)
        except HubError as error:
            raise column.placed(self.url, row, error) from error.__cause__
        size = len(captured) if type(captured) is bytes else codec.size(captured)
        with self.lock:
            cells = self.buffer.cells.get(column.id)
            if cells is None or self.refusal or self.buffer.nbytes + size > self._limit:
                self.hold({column: [captured]}, [row], size)
            else:
                cells[row] = captured
                self.buffer.nbytes += size + CELL_BYTES

    def hold(self, captured: Mapping[Column, Sequence[Any]], rows: Sequence[int] | int, nbytes: int) -> None:
        """Buffers cells for these rows, or for that many new ones. After an error nothing has changed."""
        with self.lock:
            self._touch()
            for column in captured:
                if column.id not in self._by_id:
                    self.snapshot.column_reader(column)  # raises: the column was dropped
            if self.buffer.nbytes + nbytes > self._limit:
                self._spill()
            if isinstance(rows, int):
                rows = range(self.rows, self.rows + rows)
                self.rows = rows.stop
            for column, values in captured.items():
                if cells := {row: value for row, value in zip(rows, values) if value is not ABSENT}:
                    self.buffer.cells.setdefault(column.id, {}).update(cells)
            self.buffer.nbytes += nbytes + CELL_BYTES * len(rows) * len(captured)
            if nbytes > self._limit:  # It may still be a map of the user's file, which can change.
                self._drain()

    def _spill(self) -> None:
        """Takes the last spill's pieces into the table, and starts the next."""
        puts = self.buffer.spilled()
        grown = self.rows - self.transaction.table.rows
        if puts or grown:
            self.transaction.edit(*[Grow(grown)] * bool(grown), *puts)
            self._sync()
        self.buffer.release()
        self.buffer.start_spill(self.store, self._by_id)

    def _drain(self) -> None:
        self._spill()
        while self.buffer:
            self._spill()

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Holds the lock, with an empty buffer, for a change that goes straight into the table."""
        with self.lock:
            self.check_writable()
            self._drain()
            yield

    def edit(self, *edits: Edit) -> None:
        with self.editing():
            self.transaction.edit(*edits)
            self._touch()
            self.generation += any(isinstance(edit, Delete) for edit in edits)
            self._sync()

    def set_attr(self, edit: SetAttr | DropAttr) -> None:
        """It has nothing to do with rows, so it leaves the buffer as it is."""
        with self.lock:
            self._touch()
            self.transaction.edit(edit)
            self.snapshot = Snapshot(self.snapshot.reader, self.snapshot.entry, self.transaction.table, self.snapshot)

    def begin(self, table: Table, replaces: bool) -> None:
        """Starts over from another table."""
        with self.lock:
            self._touch()
            self.buffer.clear()
            self.transaction.begin(table, replaces)
            self.generation += 1
            self._sync()

    def commit(self, message: str = "", upkeep: Upkeep | None = None) -> int:
        with self.editing():
            if self.transaction.pending or upkeep:
                if unsaved := {each.profile.digest: each for each in self._unsaved}:
                    self.store.put({tokenizer_key(digest): each.get().to_bytes() for digest, each in unsaved.items()})
                    self._unsaved = []
                try:
                    self.transaction.commit(message, upkeep)
                finally:
                    self._sync()
            self._cleaned()
            return self.transaction.base.entry.version

    def discard(self) -> None:
        with self.lock:
            if self.dirty:
                transaction = self.transaction
                transaction.settle()
                deleted = any(isinstance(edit, Delete) for edit in transaction.edits)
                self.generation += deleted or transaction.replaces or self.rows != transaction.base.table.rows
                self.buffer.clear()
                # What a new dataset started from is its schema, not a write.
                start = transaction.start if not transaction.base.entry.version else None
                replaces = transaction.replaces
                transaction.reset(transaction.base)
                if start is not None:
                    transaction.begin(start, replaces)
                self._sync()
                self._cleaned()

    def refresh(self) -> None:
        with self.lock:
            self._drain()
            try:
                self.transaction.catch_up()
            finally:
                self._sync()

    def close(self, reason: str = "this handle is closed. Open the dataset again to write to it.") -> None:
        with self.lock:
            if not self.refusal:
                if self.dirty:
                    self.commit()
                self.refusal = reason

    def _cleaned(self) -> None:
        self.dirty = False
        lifecycle.cleaned(self)

    def forked(self) -> None:
        self.lock = threading.RLock()
        self.refusal = self.refusal or "this handle was opened before a fork. Open the dataset in this process."


def _decoded(column: Column, form: Form, captured: list[Any]) -> Any:
    parts = LazyParts(lambda part: Ragged.empty(len(captured)), False)
    parts.update(column.codec.encode(captured))
    cells = decode(column, form, parts, len(captured))
    return cells.copy() if isinstance(cells, np.ndarray) else cells
