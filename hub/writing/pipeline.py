"""The one way from cells to storage: they are encoded, gathered into pieces, stored, and then put in the table.

The buffer, assignment, extend, ingest, store and Ray's workers all feed it.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched, pairwise

import numpy as np

from hub.arrays.cells import Cells
from hub.arrays.combine import concat
from hub.arrays.parts import StoredParts
from hub.arrays.ragged import Ragged, offsets_of, runs
from hub.columns.column import Column
from hub.runtime import threads
from hub.runtime.threads import Future
from hub.schema.base import BadCellError
from hub.storage.format import piece as pieces
from hub.storage.format.piece import Piece, Share, write_piece
from hub.storage.stores.store import Store
from hub.storage.table.table import Edit, Grow, Put, Spans

REMOTE_IN_FLIGHT = 2  # A folder takes one piece at a time as quickly, in less memory.
MAX_GATHERED_PIECES = 4  # what all columns together may hold, in pieces
# From this many columns of one type on, those with so few bytes share pieces of up to that size.
SHARING_COLUMNS, SHARING_BYTES, SHARED_PIECE_BYTES = 16, 64 << 10, 2 << 20

type Written = Sequence[tuple[Column, Sequence[Piece]]]


def encode(column: Column, cells: Cells) -> StoredParts:
    """Raises BadCellError."""
    return cells if isinstance(cells, StoredParts) else StoredParts(column.codec.encode_values(cells), len(cells))


def store_piece(store: Store, column: Column, cells: StoredParts) -> Piece:
    return write_piece(store, len(cells), cells.parts or {"values": Ragged.empty(len(cells))}, column.codec.compressed)


def table_edits(written: Written, rows: np.ndarray | int, end: int) -> list[Edit]:
    """What puts pieces over sorted rows, or over that many new ones after a table's `end`."""
    grown = rows if isinstance(rows, int) else 0
    spans = Spans([end], [rows]) if isinstance(rows, int) else Spans.of(*runs(rows))
    puts = (
        Put(column.id, spans, [each if each.span[1] < each.rows else each.whole() for each in stored])
        for column, stored in written
        if stored
    )
    return [*[Grow(grown)] * bool(grown), *puts]


class PieceWriter:
    """Gathers one column's rows, and stores each full piece in the background while more arrive."""

    def __init__(self, store: Store, column: Column) -> None:
        self.store = store
        self.column = column
        self.nbytes = 0  # gathered, and in no piece yet
        self._gathered: list[StoredParts] = []
        self._writing: deque[tuple[Future[Piece], tuple[int, int] | None]] = deque()  # with its own rows
        self._pieces: list[Share] = []

    def add(self, cells: Cells) -> None:
        """Encodes a little at a time, so memory does not grow with the write. Raises BadCellError.

        The cells must stay unchanged until finish() returns.
        """
        if isinstance(cells, StoredParts):
            self._gather(cells)
            return
        for start, stop in self._portions(cells):
            try:
                self._gather(encode(self.column, cells.slice(start, stop)))
            except BadCellError as error:
                raise BadCellError(str(error), start + error.index) from error.__cause__

    def _portions(self, cells: Cells) -> Iterator[tuple[int, int]]:
        size = pieces.PIECE_BYTES // 2
        if sizes := self.column.codec.input_sizes(cells):
            # Values that begin and end within one portion go together, so a huge one is alone, and is never copied.
            crossing = np.flatnonzero(np.diff(offsets_of(sizes) // size))
            huge = crossing[np.array(sizes)[crossing] > pieces.PIECE_BYTES]
            return pairwise(sorted({0, *huge.tolist(), *(crossing + 1).tolist(), len(cells)}))
        return pairwise([*range(0, len(cells), max(1, len(cells) * size // max(1, cells.nbytes))), len(cells)])

    def _gather(self, cells: StoredParts) -> None:
        if len(cells):
            # A map of a user's file is too large to join to other rows, and the file may change after this call.
            if mapped := any(pieces.mapped_file(part.values) is not None for part in cells.parts.values()):
                self.flush()
            self._gathered.append(cells)
            self.nbytes += cells.nbytes
            if mapped:
                self.finish()
            elif self.nbytes >= pieces.PIECE_BYTES:
                self.flush()

    def flush(self) -> None:
        """Ends the current piece, without waiting for it to be stored."""
        if self._gathered:
            while len(self._writing) >= (1 if self.store.path("") else REMOTE_IN_FLIGHT):
                self._collect()
            self._writing.append((threads.stages.submit(self._write, self._gathered), None))
            self._gathered, self.nbytes = [], 0

    def _write(self, gathered: list[StoredParts]) -> Piece:
        cells = concat(gathered)
        gathered.clear()
        assert isinstance(cells, StoredParts)
        return store_piece(self.store, self.column, cells)

    def finish(self) -> list[Share]:
        """Every piece so far, in order, all of them durable. More rows may follow."""
        self.flush()
        while self._writing:
            self._collect()
        return list(self._pieces)

    def _collect(self) -> None:
        self._writing[0][0].wait()  # An interrupted wait leaves it where abandoning() finds it.
        future, own = self._writing.popleft()
        piece = future.result()
        self._pieces.append(Share(piece.name, piece.rows, piece.arrays, own))


def flush_all(writers: Iterable[PieceWriter]) -> None:
    """Ends each column's piece. In a wide table, a piece for each small column would cost far more than its bytes."""
    alike: defaultdict[object, list[PieceWriter]] = defaultdict(list)
    for writer in writers:
        if writer._gathered and writer.nbytes <= SHARING_BYTES:
            parts = frozenset(
                (name, part.values.dtype) for cells in writer._gathered for name, part in cells.parts.items()
            )
            alike[str(writer.column.type.to_json()), id(writer.column.tokenizer), parts].append(writer)
        else:
            writer.flush()
    for group in alike.values():
        if len(group) < SHARING_COLUMNS:
            for writer in group:
                writer.flush()
        else:
            count = SHARED_PIECE_BYTES // max(1, *(writer.nbytes for writer in group))
            for some in batched(group, count, strict=False):
                _flush_shared(some)


def _flush_shared(writers: Sequence[PieceWriter]) -> None:
    future = threads.stages.submit(writers[0]._write, [cells for writer in writers for cells in writer._gathered])
    first = 0
    for writer in writers:
        rows = sum(map(len, writer._gathered))
        writer._writing.append((future, (first, rows)))
        writer._gathered, writer.nbytes = [], 0
        first += rows


@contextmanager
def abandoning(writers: Callable[[], Iterable[PieceWriter]]) -> Iterator[None]:
    """A write that fails stops its pieces, which would otherwise appear after the dataset was closed or deleted."""
    try:
        yield
    except BaseException:
        threads.cancel({future for writer in writers() for future, _ in writer._writing})
        raise


def limit_memory(writers: Iterable[PieceWriter]) -> None:
    """Ends the largest unfinished pieces, so that memory does not grow with the number of columns."""
    by_size = sorted(writers, key=lambda writer: writer.nbytes)
    held = sum(writer.nbytes for writer in by_size)
    while held > MAX_GATHERED_PIECES * pieces.PIECE_BYTES:
        held -= by_size[-1].nbytes
        by_size.pop().flush()
