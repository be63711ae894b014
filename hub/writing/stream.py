"""Writes rows in order, straight into pieces, for jobs too large for the buffer."""

from collections import deque

from hub.arrays import untyped as cells
from hub.arrays.ragged import Ragged
from hub.columns.column import Column
from hub.runtime import threads
from hub.runtime.threads import Future
from hub.schema.base import Parts
from hub.storage.format import piece as pieces
from hub.storage.format.piece import Piece, write_piece
from hub.storage.stores.store import Store

REMOTE_IN_FLIGHT = 2  # A folder takes one piece at a time as quickly, in less memory.


class PieceWriter:
    """Gathers one column's parts, and stores each full piece in the background while more arrive."""

    def __init__(self, store: Store, column: Column) -> None:
        self.store = store
        self.column = column
        self.nbytes = 0  # gathered, and in no piece yet
        self._gathered: list[Parts] = []
        self._rows = 0
        self._writing: deque[Future[Piece]] = deque()
        self._pieces: list[Piece] = []

    def add(self, parts: Parts, rows: int) -> None:
        """The parts must stay unchanged until finish() returns."""
        if rows:
            # A map of a user's file is too large to join to other rows, and the file may change after this call.
            if mapped := any(pieces.mapped_file(part.values) is not None for part in parts.values()):
                self.flush()
            self._gathered.append(parts or {"values": Ragged.empty(rows)})
            self._rows += rows
            self.nbytes += cells.nbytes(parts)
            if mapped:
                self.finish()
            elif self.nbytes >= pieces.PIECE_BYTES:
                self.flush()

    def flush(self) -> None:
        """Ends the current piece, without waiting for it to be stored."""
        if self._rows:
            while len(self._writing) >= (1 if self.store.path("") else REMOTE_IN_FLIGHT):
                self._pieces.append(self._writing.popleft().result())
            self._writing.append(threads.stages.submit(self._write, self._gathered, self._rows))
            self._gathered, self._rows, self.nbytes = [], 0, 0

    def _write(self, gathered: list[Parts], rows: int) -> Piece:
        parts = cells.concat(gathered)
        gathered.clear()
        return write_piece(self.store, rows, parts, self.column.codec.compressed)

    def finish(self) -> list[Piece]:
        """Every piece so far, in order, all of them durable. More rows may follow."""
        self.flush()
        while self._writing:
            self._pieces.append(self._writing.popleft().result())
        return list(self._pieces)
