"""The JSON documents of the commit log: entries and checkpoints, each with a format version and a checksum."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Literal

import msgspec
import numpy as np

from hub.errors import CorruptDataError, HubError, UsageError
from hub.storage.commits.rebase import Footprint
from hub.storage.format.checksums import checksum
from hub.storage.format.layout import MAX_ROWS, BranchId, Count, Name
from hub.storage.format.piece import Piece
from hub.storage.stores.store import Store
from hub.storage.table.ranges import GAP, Ranges
from hub.storage.table.table import Column, Edit, JsonObject, Spans, Table

NEWEST_FORMAT = 2
MAX_DOCUMENT_BYTES = 1 << 30
ROWS = "rows"  # the key of the stamp that stands for every column without its own
MALFORMED = (msgspec.MsgspecError, ValueError, TypeError, AttributeError, LookupError, OverflowError, RecursionError)


type Ref = tuple[BranchId, Count]  # a log, and a version in it


class StoredChange(msgspec.Struct, frozen=True):
    matching: tuple[list[Count], list[Count], list[Count]]  # runs: their first old row, first new row, and length
    written: dict[Name, Spans]


class Merge(msgspec.Struct, frozen=True, omit_defaults=True):
    """The version that a commit merged, and how that differs from the result."""

    ref: Ref
    change: StoredChange
    origins: list[Ref] = []  # earlier versions with rows that one side had lost, and that the result has


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    """One commit. Its table is the checkpoint, or an empty table, with the edits applied."""

    version: Count
    id: str
    parent: str
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    message: str
    rows: Count
    checkpoint: Name | None
    edits: list[Edit]
    footprint: Footprint
    added: list[Name]  # pieces and checkpoints that the parent does not have
    vacuumed: list[Name]  # those that this commit's writer goes on to delete
    names: dict[str, Count]
    oldest: Count  # Versions before it are gone, unless they have a name.
    content: str  # the id of the last commit that was more than upkeep
    moved: Count  # the last version in which rows changed their numbers
    cells: str = ""  # the id of the last commit that changed rows or columns, where that is not `content`
    source: str = ""  # the files that an ingest read
    format: Annotated[int, msgspec.Meta(ge=1, le=NEWEST_FORMAT)] = 1  # never lower than its parent's
    stamps: dict[str, str] = {}  # 0.1.0 leaves them out of its commits, which then count as changing every column
    branch: BranchId = ""  # the log that it is in
    after: BranchId = ""  # the log that its parent is in
    seen: dict[BranchId, Count] = {}  # the newest version of each other log that it descends from
    branches: dict[str, list[Ref]] = {}  # in main's log: each branch's forks
    merged: Merge | None = None
    restores: Ref | None = None
    closed: bool = False  # Its branch was dropped.
    remains: Literal["all", "change", "stub"] = "all"  # what vacuum() has left of it

    @property
    def ref(self) -> Ref:
        return self.branch, self.version

    @property
    def clock(self) -> dict[str, int]:
        """The newest version of each log that it is, or descends from."""
        return self.seen | {self.branch: self.version}

    def has(self, version: int) -> bool:
        return max(self.oldest, 1) <= version <= self.version or version in self.names.values()

    def stamp(self, column: str) -> str:
        """The id of a commit since which neither the rows nor the column with this id have changed."""
        return self.stamps.get(column) or self.stamps.get(ROWS) or self.cells or self.content


class StoredColumn(msgspec.Struct):
    id: Name
    name: str
    meta: JsonObject
    starts: Annotated[list[Count], msgspec.Meta(min_length=1)]
    piece: list[Annotated[int, msgspec.Meta(ge=GAP, le=MAX_ROWS)]]
    first: list[Count]
    pieces: list[Piece]


class Checkpoint(msgspec.Struct):
    rows: Count
    columns: list[StoredColumn]
    attrs: JsonObject

    @classmethod
    def of(cls, table: Table) -> Checkpoint:
        columns = []
        for id, column in table.columns.items():
            ranges = column.ranges.pruned()
            starts, piece, first = ranges.starts.tolist(), ranges.piece.tolist(), ranges.first.tolist()
            columns.append(StoredColumn(id, column.name, column.meta, starts, piece, first, list(ranges.pieces)))
        return cls(table.rows, columns, dict(table.attrs))

    def table(self) -> Table:
        columns = {}
        for column in self.columns:
            starts, piece, first = np.array([column.starts, column.piece, column.first], np.int64)
            lengths = np.diff(starts)
            sizes = np.array([each.rows for each in column.pieces] + [MAX_ROWS])
            if starts[0] or (lengths <= 0).any() or starts[-1] > self.rows or piece[-1] != GAP:
                raise ValueError(f"the ranges of column {column.name!r} are out of order")
            if piece.max() >= len(column.pieces) or (first[:-1] + lengths > sizes[piece[:-1]]).any():
                raise ValueError(f"the ranges of column {column.name!r} lie outside its pieces")
            columns[column.id] = Column(column.name, column.meta, Ranges(starts, piece, first, column.pieces))
        return Table(self.rows, columns, self.attrs)


class Header(msgspec.Struct):
    format: int


class Envelope(Header):
    crc32c: int
    body: msgspec.Raw


def required_format(table: Table) -> int:
    """The oldest format that can hold a table. A column that format 1's readers would misread says so in its meta."""
    return 2 if any(column.meta.get("format") == 2 for column in table.columns.values()) else 1


def encode(document: object, format: int = 1) -> bytes:
    body = msgspec.json.encode(document)
    if len(body) + 64 > MAX_DOCUMENT_BYTES:  # It could be written, and never read.
        raise UsageError(
            f"The dataset's table would pass the limit of {MAX_DOCUMENT_BYTES:,} bytes, so nothing was committed. "
            "Divide the rows among several datasets, and join them with hub.concat()."
        )
    msgspec.json.decode(body, type=type(document))  # What could not be read must never be written.
    return msgspec.json.encode(Envelope(format, int.from_bytes(checksum(body), "little"), msgspec.Raw(body)))


def read[T](store: Store, key: str, kind: type[T]) -> T:
    data = store.get(key, 0, MAX_DOCUMENT_BYTES)
    with understood(store, key):
        if (format := msgspec.json.decode(data, type=Header).format) > NEWEST_FORMAT:
            raise CorruptDataError(
                f"{store.url} is in format version {format}, and this hub reads up to version {NEWEST_FORMAT}. "
                "Upgrade hub-datasets."
            )
        envelope = msgspec.json.decode(data, type=Envelope)
        if format < 1 or envelope.crc32c != int.from_bytes(checksum(envelope.body), "little"):
            raise ValueError("its checksum or format version is wrong")
        return msgspec.json.decode(envelope.body, type=kind)


@contextmanager
def understood(store: Store, what: str) -> Iterator[None]:
    """Whatever goes wrong in making sense of metadata is reported as damage to it."""
    try:
        yield
    except MALFORMED as error:
        if isinstance(error, CorruptDataError) or (isinstance(error, HubError) and isinstance(error, OSError)):
            raise
        raise CorruptDataError(
            f"{store.url}: {what} is damaged ({str(error)[:200]!a}). "
            "Restore it from a copy, or open an earlier version with version=."
        ) from error
