"""Compaction: copies runs of small ranges into full-sized pieces, without decoding their values."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from hub.arrays.ragged import Ragged, offsets_of, runs
from hub.storage.format import piece as pieces
from hub.storage.format.piece import UNWRITTEN, write_piece
from hub.storage.read.prefetch import prefetch
from hub.storage.read.reader import ColumnReader, Reader
from hub.storage.table.ranges import GAP, Ranges
from hub.storage.table.table import Put, Spans, Table

# A commit rewrites this many neighbouring ranges once each is this small, so it pays at most that much for each.
SHRED_COUNT = 32
SHRED_BYTES = 16 << 10
SMALL_REMOTE_PIECE = 128 << 10  # In a bucket, each costs requests that take longer than its bytes.
GAP_ROW_BYTES = 8  # An unwritten row inside a piece takes offsets and a flag.

Stretch = tuple[str, int, int]  # a column's id, and its rows from start to stop


def fragmented(table: Table, columns: set[str], remote: bool = False) -> Iterator[Stretch]:
    """The runs of tiny ranges that scattered writes or many small commits leave."""
    for id in sorted(columns & table.columns.keys()):
        ranges = table.columns[id].ranges
        if len(ranges.starts) > SHRED_COUNT:
            weights = _weights(ranges)
            tiny = weights < SHRED_BYTES
            if remote:
                tiny |= (weights < SMALL_REMOTE_PIECE) & (np.diff(ranges.starts) == _piece_rows(ranges))
            yield from _stretches(id, ranges, weights, tiny, SHRED_COUNT)


def wasteful(table: Table) -> Iterator[Stretch]:
    """What compact() rewrites: small neighbours, and pieces that have lost or no longer line up their rows."""
    # A piece is whole if the longest ranges that its columns have of it add up to all of it.
    lined_up: Counter[str] = Counter()
    for ranges in (column.ranges for column in table.columns.values()):
        longest = np.zeros(len(ranges.pieces) + 1, np.int64)
        np.maximum.at(longest, ranges.piece[:-1], np.diff(ranges.starts))
        lined_up.update({each.name: rows for each, rows in zip(ranges.pieces, longest.tolist())})
    for id, column in table.columns.items():
        ranges = column.ranges
        weights = _weights(ranges)
        piece = ranges.piece[:-1]
        partial = np.array([lined_up[each.name] < each.rows for each in ranges.pieces] + [False])[piece]
        small = weights < np.where(piece == GAP, SHRED_BYTES, pieces.PIECE_BYTES // 4)
        yield from _stretches(id, ranges, weights, small | partial, 2, partial)


def _piece_rows(ranges: Ranges) -> np.ndarray:
    return np.array([piece.rows for piece in ranges.pieces] + [0])[ranges.piece[:-1]]


def _weights(ranges: Ranges) -> np.ndarray:
    """About how many bytes each range holds, the endless last one aside."""
    row_bytes = np.array([piece.raw_bytes / piece.rows for piece in ranges.pieces] + [GAP_ROW_BYTES])
    return np.diff(ranges.starts) * np.maximum(row_bytes, 1)[ranges.piece[:-1]]


def _stretches(
    id: str, ranges: Ranges, weights: np.ndarray, chosen: np.ndarray, least: int, always: np.ndarray | None = None
) -> Iterator[Stretch]:
    for first, count in zip(*runs(np.flatnonzero(chosen))):
        if count >= least or (always is not None and always[first]):
            totals = offsets_of(np.ceil(weights[first : first + count]).astype(np.int64))
            targets = np.linspace(0, totals[-1], -(-totals[-1] // pieces.PIECE_BYTES) + 1)
            cuts = np.unique(np.interp(targets, totals, ranges.starts[first : first + count + 1]).round()).astype(int)
            yield from ((id, start, stop) for start, stop in zip(cuts[:-1].tolist(), cuts[1:].tolist()))


def rewrite(reader: Reader, table: Table, stretch: Stretch) -> Put:
    id, start, stop = stretch
    column = ColumnReader(reader, table.columns[id].ranges)
    rows = np.arange(start, stop)
    sources = [column.ranges.pieces[each] for each in np.unique(column.ranges.locate(rows)[0]) if each != GAP]
    names = dict.fromkeys(part for piece in sources for part in piece.parts if part != UNWRITTEN)
    if reader.cache:
        prefetch([group for part in names for group in column.groups(part, rows)])
    parts = {part: column.read(part, rows) for part in names}
    if (unwritten := column.unwritten(rows)).any():
        parts[UNWRITTEN] = Ragged.from_dense(unwritten)
    compress = {array.name for piece in sources for array in piece.arrays if array.compressed}
    piece = write_piece(reader.store, len(rows), parts, compress)
    return Put(id, Spans([start], [len(rows)]), [piece], rewrite=True)
