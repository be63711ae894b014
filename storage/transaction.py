"""A writer's uncommitted edits, and their way into the log."""

import random
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

import msgspec

from hub import threads
from hub.errors import ConflictError, CorruptDataError
from hub.storage import documents, log
from hub.storage.documents import Checkpoint, Entry
from hub.storage.layout import checkpoint_key, entry_key, new_name, piece_key
from hub.storage.log import Version
from hub.storage.reader import Reader
from hub.storage.rebase import Footprint, footprint, rebase
from hub.storage.rewrite import rewrite, shredded
from hub.storage.store import MissingObjectError
from hub.storage.table import DropAttr, Edit, Grow, Put, SetAttr, Table, apply, describe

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


class Transaction:
    """`table` is `start` with `edits` applied. `start` is the base version's table, unless this creates or replaces."""

    def __init__(self, reader: Reader, base: Version) -> None:
        self.reader = reader
        self.store = reader.store
        self.moves = 0  # goes up whenever others' commits renumber rows
        self.reset(base)

    def reset(self, base: Version) -> None:
        self.base = base
        self.start = self.table = base.table
        self.edits: list[Edit] = []
        self.replaces = False
        self._sent: tuple[Version, bytes, int] | None = None

    def begin(self, table: Table, replaces: bool) -> None:
        """Starts from another table. One that does not replace can join a rival who created the same."""
        self.start = self.table = table
        self.edits = []
        self.replaces = replaces

    @property
    def pending(self) -> bool:
        return bool(self.edits) or self.start is not self.base.table

    def edit(self, *edits: Edit) -> None:
        self.table, self.edits[len(self.edits) :] = apply(self.table, edits), edits

    def commit(self, message: str = "", upkeep: Upkeep | None = None) -> int:
        """Returns the new version. After any error the edits are still here, and commit can be called again."""
        if self._sent and self._send() and not (self.pending or upkeep):
            return self.base.entry.version
        upkeep = upkeep or Upkeep()
        self._check_base()
        written = {edit.column for edit in self.edits if isinstance(edit, Put)}
        with suppress(CorruptDataError):  # New data must land even if its neighbours are damaged or vacuumed.
            self.edit(*threads.compute.map(partial(rewrite, self.reader, self.table), shredded(self.table, written)))
        for attempt in range(1, 1 << 30):
            self._prepare(message, upkeep)
            if self._send():
                break
            time.sleep(random.SystemRandom().uniform(0, 0.002 * min(attempt, 50)))
            self.catch_up(upkeep)
        return self.base.entry.version

    def settle(self) -> None:
        """Finds out whether a commit that failed half-way did land, without sending it again."""
        if self._sent:
            version, data, _ = self._sent
            try:
                if self.store.get(entry_key(version.entry.version)) == data:
                    self._landed()
            except MissingObjectError:
                pass

    def catch_up(self, upkeep: Upkeep | None = None) -> None:
        """Moves the edits onto the latest version."""
        if self._sent:
            self._send()
        if not self.pending and upkeep is None:
            head = log.open_version(self.store)
            self._check_base()
            self.moves += head.entry.moved > self.base.entry.version
            self.reset(head)
        elif rivals := log.entries_after(self.store, self.base.entry.version):
            self._check_base()
            try:
                head = log.read_version(self.store, rivals[-1], self.base)
            except MissingObjectError:
                if log.latest(self.store) == rivals[-1].version:
                    raise
                return self.catch_up(upkeep)  # vacuum() took that version's checkpoint just now
            try:
                self._rebase(rivals, head, upkeep or Upkeep())
            except ConflictError as error:
                raise ConflictError(
                    f"{self.store.url}: {error}. Nothing was committed, and this handle still has its writes: "
                    "keep them with store(other_tag), or call discard() and refresh() and write again."
                ) from None
        return None

    def _rebase(self, rivals: list[Entry], head: Version, upkeep: Upkeep) -> None:
        mine = self._footprint()
        theirs = [rival.footprint for rival in rivals]
        if not self.base.entry.version:
            theirs[0] = self._joined(theirs[0], head)
        needed, vacuumed = set(self._added()), set(upkeep.vacuumed)
        for rival in rivals:
            if needed.intersection(rival.vacuumed) or vacuumed.intersection(rival.added):
                raise ConflictError("vacuum() and another commit want the same data, one to delete and one to keep it")
        for name, version in upkeep.names.items():
            if head.entry.names.get(name, version) != version or not head.entry.has(version):
                raise ConflictError(f"another writer used the name {name!r}, or vacuumed version {version}")
        newly_named = head.entry.names.items() - self.base.entry.names.items()
        if any(version < upkeep.oldest for _, version in newly_named):
            raise ConflictError("another writer named a version that this would vacuum")
        start = self.start if self.replaces else head.table
        edits = rebase(self.start, self.edits, mine, theirs, start)
        appended = start.rows != self.start.rows and any(isinstance(edit, Grow) for edit in edits)
        moves = self.moves + (appended or head.entry.moved > max(self.base.entry.version, 1))
        self.base, self.start, self.edits, self.table, self.moves = head, start, edits, apply(start, edits), moves

    def _joined(self, first: Footprint, head: Version) -> Footprint:
        """Two writers that create the same dataset in mode "a" are both taken to have started from it."""
        if self.replaces:
            raise ConflictError("another writer created the dataset first")
        if not self.start.columns.keys() <= head.table.columns.keys() or self.start.rows not in (0, first.rows):
            raise ConflictError("another writer created the dataset first, with another schema or shape")
        return msgspec.structs.replace(first, replaces=False)

    def _check_base(self) -> None:
        """A commit on top of a deleted dataset would name pieces that are gone."""
        entry = self.base.entry
        try:
            if not entry.version:
                for name in self._added()[:1]:  # If any piece went, the oldest did.
                    self.store.get(piece_key(name, "zarr.json"))
                return
            if log.read_entry(self.store, entry.version).id == entry.id:
                return
        except MissingObjectError:
            pass
        raise ConflictError(f"{self.store.url} was deleted after this handle opened it. Open it again.")

    def _footprint(self) -> Footprint:
        found = footprint(self.start, self.edits, self.replaces)
        found.changes |= self.start is not self.base.table
        return found

    def _added(self) -> list[str]:
        pieces = [piece for edit in self.edits if isinstance(edit, Put) for piece in edit.pieces]
        return [piece.name for piece in pieces + (self.start.pieces() if self.replaces else [])]

    def _prepare(self, message: str, upkeep: Upkeep) -> None:
        parent, touched, added = self.base.entry, self._footprint(), self._added()
        checkpoint, edits, table = parent.checkpoint, parent.edits + self.edits, self.table
        restored = self.start is not self.base.table and self.start.pieces()
        if self.start is not self.base.table:  # A new table is a few edits of an empty one, which saves a request.
            checkpoint, edits = None, describe(self.start) + self.edits
        if restored or len(edits) > MAX_ENTRY_EDITS or len(msgspec.json.encode(edits)) > MAX_ENTRY_BYTES:
            checkpoint, edits, document = new_name(), [], Checkpoint.of(table)
            self.store.put({checkpoint_key(checkpoint): documents.encode(document)})
            table, added = document.table(), [*added, checkpoint]
        version, id = parent.version + 1, new_name()
        cells = parent.cells
        if touched.changes:
            noted = self.start is self.base.table and all(isinstance(edit, SetAttr | DropAttr) for edit in self.edits)
            cells = (parent.cells or parent.content) if noted else ""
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
        )
        self._sent = Version(entry, table), documents.encode(entry), len(self.edits)

    def _send(self) -> bool:
        """Until the outcome is known, the same bytes go to the same key, so nothing lands twice."""
        assert self._sent is not None
        version, data, _ = self._sent
        key = entry_key(version.entry.version)
        if self.store.create(key, data) or self.store.get(key) == data:
            self._landed()
            return True
        self._sent = None
        return False

    def _landed(self) -> None:
        assert self._sent is not None
        version, _, count = self._sent
        later = self.edits[count:]
        table = apply(version.table, later) if later else version.table
        # One statement, so that Ctrl-C cannot leave the edits looking uncommitted.
        self.__dict__.update(base=version, start=version.table, table=table, edits=later, replaces=False, _sent=None)
