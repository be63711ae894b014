"""Holds a writer's uncommitted edits and commits them, rebasing when another writer got there first."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from itertools import count

import msgspec

from hub.errors import ConflictError, CorruptDataError
from hub.runtime import threads
from hub.storage.commits import documents, log
from hub.storage.commits.documents import ROWS, Checkpoint, Entry, Merge, Ref
from hub.storage.commits.log import Version
from hub.storage.commits.rebase import Footprint, footprint, rebase
from hub.storage.commits.rewrite import fragmented, rewrite
from hub.storage.format.layout import checkpoint_key, entry_key, new_name, piece_key
from hub.storage.format.piece import Share
from hub.storage.read.reader import Reader
from hub.storage.stores.branch_log import log_at
from hub.storage.stores.store import MissingObjectError
from hub.storage.table.table import Delete, DropAttr, Edit, Grow, Put, SetAttr, Table, apply, describe, outdates

# An entry repeats the edits since the last checkpoint, up to these limits.
MAX_ENTRY_EDITS = 128
MAX_ENTRY_BYTES = 32 << 10


@dataclass(frozen=True)
class Upkeep:
    """What a commit does to the log itself."""

    names: Mapping[str, int] = field(default_factory=dict)
    oldest: int = 0
    vacuumed: Sequence[str] = ()
    forget_names: bool = False
    branches: Mapping[str, Sequence[Ref]] | None = None  # in place of main's
    closes: bool = False
    restores: Ref | None = None
    merged: Merge | None = None
    seen: Mapping[str, int] = field(default_factory=dict)  # the clock of what is merged


class OvertakenError(ConflictError):
    """Another commit came first, and this one was worked out for its own parent alone."""


@dataclass(frozen=True)
class Sent:
    """A log entry that may or may not have been written."""

    version: Version
    data: bytes
    edits: int  # how many of the draft's edits it holds


@dataclass(frozen=True)
class Draft:
    """All that a writer has not committed. It never changes, so an interrupt cannot leave it half changed.

    `table` is `start` with `edits` applied. `start` is the base version's table, unless this creates or replaces.
    """

    base: Version
    start: Table
    table: Table
    edits: tuple[Edit, ...] = ()
    replaces: bool = False
    moves: int = 0  # goes up whenever rows change their numbers
    sent: Sent | None = None
    cells: str = ""  # a replacement's id for its rows and columns, which a loader's state may name before the commit

    @classmethod
    def of(cls, base: Version, moves: int = 0) -> Draft:
        return cls(base, base.table, base.table, moves=moves)

    @property
    def pending(self) -> bool:
        return bool(self.edits) or self.start is not self.base.table

    def restarted(self, table: Table, replaces: bool) -> Draft:
        """From another table. One that does not replace can join a rival who created the same."""
        return Draft(self.base, table, table, (), replaces, self.moves + 1, cells=new_name() if replaces else "")

    def edited(self, *edits: Edit) -> Draft:
        changes = not all(isinstance(e, SetAttr | DropAttr) or (isinstance(e, Put) and e.rewrite) for e in edits)
        return replace(
            self,
            table=apply(self.table, edits) if edits else self.table,
            edits=self.edits + edits,
            moves=self.moves + any(isinstance(edit, Delete) for edit in edits),
            cells=new_name() if self.replaces and changes else self.cells,
        )


def _stamps(draft: Draft, touched: Footprint, id: str) -> dict[str, str]:
    """For the commit with this id. There are none where it changes the rows or every column."""
    parent, before, after = draft.base.entry, draft.base.table, draft.table
    if not touched.changes:
        return parent.stamps
    if draft.start is not before or after.rows != before.rows or touched.deleted_from is not None:
        return {}
    changed = {*touched.filled, *touched.dropped}
    changed.update(
        column
        for column in touched.named.keys() & after.columns.keys()
        if column not in before.columns or before.columns[column].meta != after.columns[column].meta
    )
    if changed >= after.columns.keys():
        return {}
    stamps = parent.stamps | dict.fromkeys(sorted(changed), id)
    return {ROWS: parent.stamp(ROWS)} | {column: stamp for column, stamp in stamps.items() if column in after.columns}


class Transaction:
    """Takes a draft into the log. It gives each next draft to `save`, so that its caller loses none to an error."""

    def __init__(self, reader: Reader, draft: Draft, save: Callable[[Draft], object] = lambda draft: None) -> None:
        self.reader = reader
        self.store = reader.log
        self.draft = draft
        self._save = save

    def _advance(self, draft: Draft) -> None:
        self._save(draft)
        self.draft = draft

    def commit(self, message: str = "", upkeep: Upkeep | None = None, source: str = "") -> None:
        """After any error the edits are still in the draft, which can be committed again."""
        if self._send() and not (self.draft.pending or upkeep):
            return
        upkeep, draft = upkeep or Upkeep(), self.draft
        self._check_base()
        self._check_open(draft.base.entry)
        columns = {edit.column for edit in draft.edits if isinstance(edit, Put)}
        full = len(draft.base.entry.edits) + len(draft.edits) > MAX_ENTRY_EDITS
        if full and any(isinstance(edit, Delete) for edit in draft.edits):  # Else each checkpoint would be longer.
            columns.update(draft.table.columns)
        fragments = fragmented(draft.table, columns, remote=not self.store.path(""))
        with suppress(CorruptDataError):  # New data must land even if its neighbours are damaged or vacuumed.
            if puts := threads.compute.map(partial(rewrite, self.reader, draft.table), fragments):
                self._advance(draft.edited(*puts))
        for attempt in count(1):
            self._advance(replace(self.draft, sent=self._prepare(message, upkeep, source)))
            if self._send():
                return
            time.sleep(random.SystemRandom().uniform(0, 0.002 * min(attempt, 50)))
            if upkeep.merged or upkeep.branches is not None:
                raise OvertakenError(f"{self.store.url}: another writer committed first. Try again.")
            self.catch_up(upkeep)

    def find_outcome(self) -> None:
        """Finds out whether a commit that failed half-way did land, without sending it again."""
        if sent := self.draft.sent:
            with suppress(MissingObjectError):
                if self._is_stored(sent):
                    self._landed(sent)

    def catch_up(self, upkeep: Upkeep | None = None) -> None:
        """Moves the edits onto the latest version."""
        self._send()
        base = self.draft.base
        if not self.draft.pending and upkeep is None:
            head = log.open_version(self.store)
            self._check_base()
            self._advance(Draft.of(head, self.draft.moves + (head.entry.moved > base.entry.version)))
        elif rivals := log.entries_after(self.store, base.entry.version):
            self._check_base()
            self._check_open(rivals[-1])
            if rivals[-1].remains != "all":  # It was erased just now, so there is a later one.
                return self.catch_up(upkeep)
            try:
                head = log.read_version(self.store, rivals[-1], base)
            except MissingObjectError:
                if log.latest(self.store) == rivals[-1].version:
                    raise
                return self.catch_up(upkeep)  # vacuum() took that version's checkpoint just now
            try:
                self._advance(self._rebased(rivals, head, upkeep or Upkeep()))
            except ConflictError as error:
                raise ConflictError(
                    f"{self.store.url}: {error}. Nothing was committed, and this handle still has its writes: "
                    "keep them with store(other_tag), or call discard() and refresh() and write again."
                ) from None
        return None

    def _rebased(self, rivals: list[Entry], head: Version, upkeep: Upkeep) -> Draft:
        draft, theirs = self.draft, [rival.footprint for rival in rivals]
        if not draft.base.entry.version:
            theirs[0] = self._joined(theirs[0], head)
        needed, vacuumed = set(self._added()), set(upkeep.vacuumed)
        for rival in rivals:
            if needed.intersection(rival.vacuumed) or vacuumed.intersection(rival.added):
                raise ConflictError("vacuum() and another commit want the same data, one to delete and one to keep it")
        if any(rival.remains != "all" for rival in rivals):  # Those no longer say what they added or vacuumed.
            if upkeep.restores or upkeep.oldest:
                raise ConflictError("vacuum() has erased the versions that came in between")
            self._check_pieces()
        if upkeep.oldest and (head.entry.branches != draft.base.entry.branches or any(e.restores for e in rivals)):
            raise ConflictError("another writer made or dropped a branch, or restored a version")
        if upkeep.restores and head.entry.oldest > draft.base.entry.oldest:
            raise ConflictError("vacuum() may have taken the version that this would restore")
        for name, version in upkeep.names.items():
            if head.entry.names.get(name, version) != version or not head.entry.has(version):
                raise ConflictError(f"another writer used the name {name!r}, or vacuumed version {version}")
        newly_named = head.entry.names.items() - draft.base.entry.names.items()
        if any(version < upkeep.oldest for _, version in newly_named):
            raise ConflictError("another writer named a version that this would vacuum")
        start = draft.start if draft.replaces else head.table
        edits = tuple(rebase(draft.start, draft.edits, self._footprint(), theirs, start))
        appended = start.rows != draft.start.rows and any(isinstance(edit, Grow) for edit in edits)
        moves = draft.moves + (appended or head.entry.moved > max(draft.base.entry.version, 1))
        return replace(draft, base=head, start=start, table=apply(start, edits), edits=edits, moves=moves)

    def _joined(self, first: Footprint, head: Version) -> Footprint:
        """Two writers that create the same dataset in mode "a" are both taken to have started from it."""
        draft = self.draft
        if draft.replaces:
            raise ConflictError("another writer created the dataset first")
        if not draft.start.columns.keys() <= head.table.columns.keys() or draft.start.rows not in (0, first.rows):
            raise ConflictError("another writer created the dataset first, with another schema or shape")
        return msgspec.structs.replace(first, replaces=False)

    def _check_base(self) -> None:
        """A commit on top of a deleted dataset would name pieces that are gone."""
        entry = self.draft.base.entry
        try:
            if not entry.version:
                self._find_oldest_piece()
                return
            if log.read_entry(self.store, entry.version).id == entry.id:
                return
        except MissingObjectError:
            pass
        raise ConflictError(f"{self.store.url} was deleted after this handle opened it. Open it again.")

    def _find_oldest_piece(self) -> None:
        for name in self._added()[:1]:  # If any piece went, the oldest did.
            self.store.get(piece_key(name, "zarr.json"))

    def _check_pieces(self) -> None:
        try:
            self._find_oldest_piece()
        except MissingObjectError:
            raise ConflictError("vacuum() took this writer's data for abandoned") from None

    def _check_open(self, entry: Entry) -> None:
        if entry.closed:
            raise ConflictError(
                f"{self.store.url}: this branch was dropped, and nothing was committed. "
                "Keep this handle's rows with store(other_tag), and then call discard()."
            )

    def _footprint(self) -> Footprint:
        draft = self.draft
        touched = footprint(draft.start, draft.edits, draft.replaces)
        touched.changes |= draft.start is not draft.base.table
        return touched

    def _added(self) -> list[str]:
        draft = self.draft
        pieces = [piece for edit in draft.edits if isinstance(edit, Put) for piece in edit.pieces]
        return list(dict.fromkeys(piece.name for piece in pieces + (draft.start.pieces() if draft.replaces else [])))

    def _prepare(self, message: str, upkeep: Upkeep, source: str) -> Sent:
        draft = self.draft
        parent, touched, added = draft.base.entry, self._footprint(), self._added()
        checkpoint, edits, table = parent.checkpoint, [*parent.edits, *draft.edits], draft.table
        version, id = parent.version + 1, new_name()
        branch = log_at(self.reader.forks, version)
        format = max(parent.format, documents.required_format(table), 2 if branch or upkeep.branches else 1)
        restored = (restarted := draft.start is not draft.base.table) and draft.start.pieces()
        if restarted:  # A new table is a few edits of an empty one, which saves a request.
            checkpoint, edits = None, [*describe(draft.start), *draft.edits]
        shares = any(type(each) is Share for edit in draft.edits if isinstance(edit, Put) for each in edit.pieces)
        erases = upkeep.oldest and outdates(edits, checkpoint is not None)
        if (
            restored
            or shares
            or erases
            or len(edits) > MAX_ENTRY_EDITS
            or len(msgspec.json.encode(edits)) > MAX_ENTRY_BYTES
        ):
            checkpoint, edits, document = new_name(), [], Checkpoint.of(table)
            self.store.put({checkpoint_key(checkpoint): documents.encode(document, format)})
            table, added = document.table(), [*added, checkpoint]
        cells = parent.cells
        if touched.changes:
            only_attrs = not restarted and all(isinstance(edit, SetAttr | DropAttr) for edit in draft.edits)
            cells = (parent.cells or parent.content) if only_attrs else draft.cells
        others = sorted({*parent.clock, *upkeep.seen} - {branch})
        branches = parent.branches if upkeep.branches is None else upkeep.branches
        entry = Entry(
            version=version,
            id=id,
            parent=parent.id,
            time=datetime.now(UTC),
            message=message,
            rows=table.rows,
            checkpoint=checkpoint,
            edits=edits,
            footprint=touched,
            added=added,
            vacuumed=list(upkeep.vacuumed),
            names={} if upkeep.forget_names else {**parent.names, **upkeep.names},
            oldest=max(parent.oldest, upkeep.oldest),
            content=id if touched.changes else parent.content,
            moved=version if touched.replaces or touched.deleted_from is not None else parent.moved,
            cells=cells,
            source=source,
            format=format,
            stamps=_stamps(draft, touched, id),
            branch=branch,
            after=parent.branch,
            seen={each: max(parent.clock.get(each, 0), upkeep.seen.get(each, 0)) for each in others},
            branches={} if branch else {name: list(forks) for name, forks in branches.items()},
            merged=upkeep.merged,
            restores=upkeep.restores,
            closed=upkeep.closes,
        )
        if edits or not checkpoint:
            log.read_version(self.store, entry, draft.base)  # raises if readers could not rebuild the table
        return Sent(Version(entry, table), documents.encode(entry, format), len(draft.edits))

    def _send(self) -> bool:
        """Whether an entry landed. While that is unknown, the same bytes go to the same key, so none lands twice."""
        if (sent := self.draft.sent) is None:
            return False
        if self.store.create(entry_key(sent.version.entry.version), sent.data) or self._is_stored(sent):
            self._landed(sent)
            return True
        self._advance(replace(self.draft, sent=None))
        return False

    def _is_stored(self, sent: Sent) -> bool:
        """By its id, since vacuum() may have erased the rest."""
        return log.read_entry(self.store, sent.version.entry.version).id == sent.version.entry.id

    def _landed(self, sent: Sent) -> None:
        later = Draft.of(sent.version).edited(*self.draft.edits[sent.edits :])
        self._advance(replace(later, moves=self.draft.moves))
