"""An open dataset's state: the version it stands on, its uncommitted edits and its buffer.

A KeyboardInterrupt can arrive between any two instructions, but never inside one call of a built-in. So each change
is worked out aside, and then made by one such call. The lock does the same for threads, and no user's code runs
under it.
"""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from hub.columns.column import Column, read_columns
from hub.columns.snapshot import Snapshot
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import HubError, ReadOnlyError, RowIndexError
from hub.runtime import threads
from hub.schema.base import Form
from hub.storage.commits.log import Version
from hub.storage.commits.transaction import Draft, Transaction, Upkeep
from hub.storage.format import piece
from hub.storage.format.layout import tokenizer_key
from hub.storage.read.reader import Reader
from hub.storage.table.table import Delete, DropAttr, Edit, Grow, Put, SetAttr, Spans, Table
from hub.writing import lifecycle
from hub.writing.buffer import ABSENT, Buffer, Buffered, spill
from hub.writing.deletions import MAX_DELETIONS, NO_DELETIONS

CELL_BYTES = 64  # what Python spends on a buffered cell, besides its value
MAX_BUFFER_PIECES = 8


class Handle:
    """The source of a live view."""

    def __init__(self, reader: Reader, version: Version, refusal: str | None = None) -> None:
        self.reader = reader
        self.store = reader.store
        self.url = reader.store.url
        self.refusal = refusal  # why it cannot write, if it cannot
        self.lock = threads.Lock()
        self.dirty = False
        self.within = False  # inside a `with`
        self.written = False  # It has taken a write since it was opened.
        self.failed = False  # The job that opened it ended in an error, and nothing was written since.
        self.tokenizer: ColumnTokenizer | None = None  # for text columns that are added later
        self._adopted: dict[str, Column] = {}
        self._unsaved: list[ColumnTokenizer] = []

        self.draft = Draft.of(version)
        self.snapshot = Snapshot(reader, version.entry, Table())
        self.rows = version.table.rows  # with those that only the buffer has
        self.generation = 0  # goes up when rows change their numbers
        self.columns: dict[str, Column] = {}
        self._by_id: dict[str, Column] = {}
        self._deleted = NO_DELETIONS  # They come before the buffer, whose rows have the numbers that they leave.
        self._buffer: Buffer = {}
        self._buffered_bytes = self._limit = 0
        self._spilling: Buffer = {}  # the buffer before, which stays readable until its pieces are in the table
        self._spills: dict[str, threads.Future[Put]] = {}
        self._become(self.draft)
        lifecycle.opened(self)

    @property
    def replacing(self) -> bool:
        """Whether a commit would replace contents that the dataset has."""
        return self.draft.replaces and self.draft.base.entry.version > 0

    def _become(self, draft: Draft, **changes: object) -> None:
        """Takes on a draft, with all that follows from it and these other changes, in one step."""
        columns = read_columns(self.store, draft.table, self._by_id | self._adopted)
        if list(columns.values()) == list(self.columns.values()):
            columns = self.columns
        by_id = {column.id: column for column in columns.values()}
        following = {
            "draft": draft,
            "snapshot": Snapshot(self.reader, draft.base.entry, draft.table, self.snapshot),
            "rows": self.rows + draft.table.rows - self.draft.table.rows,
            "generation": draft.moves,
            "columns": columns,
            "_by_id": by_id,
            "_adopted": {id: column for id, column in self._adopted.items() if id not in by_id},
            # Many columns share the buffer, and each should still fill a piece of some size.
            "_limit": piece.PIECE_BYTES * min(MAX_BUFFER_PIECES, 1 + len(columns) // 16),
        }
        vars(self).update(following | changes)

    def _start_over(self, draft: Draft) -> None:
        """Forgets the buffer. Nothing more is written to the store after it."""
        spills = self._spills
        emptied = {"_deleted": NO_DELETIONS, "_buffer": {}, "_buffered_bytes": 0, "_spilling": {}, "_spills": {}}
        self._become(draft, rows=draft.table.rows, **emptied)
        threads.cancel(spills.values())

    def _transaction(self) -> Transaction:
        return Transaction(self.reader, self.draft, self._become)

    def adopt(self, columns: Iterable[Column]) -> None:
        """Uses these objects, with the tokenizers that they have loaded, for the columns that have their ids."""
        with self.lock:
            for column in columns:
                if (given := column.tokenizer) and given.store is not self.store:
                    own = ColumnTokenizer(
                        given.profile, self.store, given.get() if given.profile.stored else given.loaded
                    )
                    self._unsaved += [own] * given.profile.stored
                    column = replace(column, tokenizer=own)
                self._adopted[column.id] = column
            self._become(self.draft)

    def reading(self, columns: Iterable[Column], rows: np.ndarray | list[int]) -> Snapshot | Buffered:
        """These cells as they are at one moment, so that no reader sees half of another thread's write."""
        if not self.dirty:
            return self.snapshot
        found: Buffer = {}
        with self.lock:
            for buffer in (self._spilling, self._buffer):
                for column in columns:
                    if held := buffer.get(column.id):
                        rows = rows if isinstance(rows, list) else rows.tolist()
                        found.setdefault(column.id, {}).update({row: held[row] for row in rows if row in held})
            return Buffered(self.snapshot, self._deleted, found, self.rows)

    def prefetch(self, columns: Iterable[tuple[Column, Form]], rows: np.ndarray) -> None:
        self.snapshot.prefetch(columns, self._deleted.in_table(rows))

    def may_hold(self, column: Column, flag: Form) -> bool:
        return self.dirty or self.snapshot.may_hold(column, flag)

    def pinned(self) -> Snapshot:
        """Contents that hold still, and that another process can read. It commits, but never replaces old contents."""
        with self.lock:
            if self.dirty and not self.replacing:
                self.commit()
            if not self.dirty:
                return self.snapshot
            self._store_all()
            draft = self.draft
            version, cells = draft.base.entry.version + 1, draft.cells
            coming = msgspec.structs.replace(
                draft.base.entry, version=version, id="", content=cells, cells=cells, stamps={}
            )
            return Snapshot(self.reader, coming, draft.table, self.snapshot)

    def check_writable(self) -> None:
        if refusal := self.refusal or self.store.refusal():
            raise ReadOnlyError(f"{self.url}: {refusal}")

    def check_row(self, row: int) -> None:
        if row >= self.rows:
            raise RowIndexError(f"{self.url}: rows were deleted during this write, and there is now no row {row}.")

    def _touch(self) -> None:
        self.check_writable()
        if not self.dirty:
            lifecycle.dirtied(self)
            self.dirty = True

    def set(self, column: Column, row: int, value: object) -> None:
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
            held = self._buffer.get(column.id)
            if not held or self.refusal or self.failed or row >= self.rows or self._buffered_bytes + size > self._limit:
                self.hold({column: [captured]}, [row], size)
            else:
                self._buffered_bytes += size + CELL_BYTES
                held[row] = captured

    def hold(self, captured: Mapping[Column, Sequence[object]], rows: Sequence[int] | int, nbytes: int) -> None:
        """Buffers cells for these rows, or for that many new ones."""
        with self.lock:
            self._touch()
            for column in captured:
                if column.id not in self._by_id:
                    self.snapshot.column_reader(column)  # raises: the column was dropped
            if self._buffered_bytes + nbytes > self._limit:
                self._spill()
            total = self.rows
            if isinstance(rows, int):
                total += rows
                rows = range(self.rows, total)
            else:
                self.check_row(max(rows))
            targets: list[dict[Any, Any]] = [self._buffer.setdefault(column.id, {}) for column in captured]
            changes: list[dict[Any, Any]] = [
                {row: value for row, value in zip(rows, values) if value is not ABSENT} for values in captured.values()
            ]
            self._buffered_bytes += nbytes + CELL_BYTES * len(rows) * len(captured)
            targets.append(vars(self))
            changes.append({"rows": total, "written": True, "failed": False})
            deque(map(dict.update, targets, changes, strict=True), 0)  # one call, so all of it or none
            if nbytes > self._limit:  # It may still be a map of the user's file, which can change.
                self._drain()

    def _spill(self) -> None:
        """Takes the last spill's pieces into the table, and starts the next in the background."""
        self._start_spills()
        if self._deleted.rows:
            draft = replace(self.draft.edited(self._deleted.edit()), moves=self.draft.moves)  # Each was counted.
            self._become(draft, rows=self.rows, _deleted=NO_DELETIONS)
        edits: list[Edit] = [Grow(grown)] if (grown := self.rows - self.draft.table.rows) else []
        edits += [each.result() for each in self._spills.values()]
        if edits or self._buffer:
            full = {id: held for id, held in self._buffer.items() if held}
            emptied = {"_buffer": {}, "_buffered_bytes": 0, "_spilling": full, "_spills": {}}
            self._become(self.draft.edited(*edits), rows=self.rows, **emptied)
            self._start_spills()

    def _start_spills(self) -> None:
        """Also those that failed, or that an interrupt kept from starting."""
        for id, held in self._spilling.items():
            if id not in self._spills or self._spills[id].failed():
                self._spills[id] = threads.stages.submit(spill, self.store, self._by_id[id], held)

    def _drain(self) -> None:
        self._spill()
        if self._spilling:
            self._spill()

    def _store_all(self) -> None:
        """Stores the buffer and the tokenizers, so that only the log entry is missing."""
        self._drain()
        if unsaved := {each.profile.digest: each for each in self._unsaved}:
            self.store.put({tokenizer_key(digest): each.get().to_bytes() for digest, each in unsaved.items()})
            self._unsaved = []

    def edit(self, *edits: Edit) -> None:
        """Changes that go straight into the table."""
        with self.lock:
            self._touch()
            self._drain()
            self._become(self.draft.edited(*edits), written=True, failed=False)

    def delete(self, spans: Spans) -> None:
        """An edit takes time for each range of the table, and each deletion makes one more. So single rows wait."""
        with self.lock:
            self.check_row(spans.starts[-1] + spans.lengths[-1] - 1)
            if spans.lengths != [1]:
                return self.edit(Delete(spans))
            self._touch()
            grown = self.rows + self._deleted.rows != self.draft.table.rows
            if grown or self._buffer or self._spilling or self._deleted.rows >= MAX_DELETIONS:
                self._drain()
            draft, deleted = replace(self.draft, moves=self.draft.moves + 1), self._deleted.adding(spans.starts[0])
            changes = {"rows": self.rows - 1, "generation": draft.moves, "written": True, "failed": False}
            vars(self).update(changes, draft=draft, _deleted=deleted)
        return None

    def edit_attr(self, edit: SetAttr | DropAttr) -> None:
        """It has nothing to do with rows, so it leaves the buffer as it is."""
        with self.lock:
            self._touch()
            self._become(self.draft.edited(edit))

    def begin(self, table: Table, replaces: bool) -> None:
        """Starts over from another table."""
        with self.lock:
            self._touch()
            self._start_over(self.draft.restarted(table, replaces))

    def commit(self, message: str = "", upkeep: Upkeep | None = None, source: str = "") -> int:
        with self.lock:
            self.check_writable()
            self._drain()
            if self.draft.pending or upkeep:
                self._store_all()
                self._transaction().commit(message, upkeep, source)
            self._cleaned()
            return self.draft.base.entry.version

    def discard(self) -> None:
        with self.lock:
            if self.dirty:
                self._transaction().find_outcome()
                draft, base = self.draft, self.draft.base
                deleted = self._deleted.rows > 0 or any(isinstance(edit, Delete) for edit in draft.edits)
                clean = Draft.of(base, draft.moves + (deleted or draft.replaces or self.rows != base.table.rows))
                if not base.entry.version:  # What a new dataset started from is its schema, not a write.
                    clean = replace(clean.restarted(draft.start, draft.replaces), moves=clean.moves)
                self._start_over(clean)
                self._cleaned()

    def refresh(self) -> None:
        with self.lock:
            self._drain()
            self.store.refresh()
            self._transaction().catch_up()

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
        self.lock = threads.Lock()
        self.refusal = self.refusal or "this handle was opened before a fork. Open the dataset in this process."
        self._spills = {}  # Their threads stayed in the parent.
