"""What all of a dataset's branches need: which versions stay, and which objects and entries those rest on."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import combinations

from hub.storage.branches.ancestry import Ancestry
from hub.storage.commits import log
from hub.storage.commits.documents import Entry, Ref
from hub.storage.commits.log import Version
from hub.storage.format.layout import entry_version, is_own, log_folder
from hub.storage.stores.branch_log import MAIN, Forks, log_at, log_of
from hub.storage.stores.store import MissingObjectError, Store


@dataclass(frozen=True)
class Line:
    """One branch's versions, from 1 to its head."""

    forks: Forks
    head: Version
    oldest: int  # the first that stays, apart from named ones

    def ref(self, version: int) -> Ref:
        return log_at(self.forks, version), version

    @property
    def kept(self) -> list[Ref]:
        return [self.ref(each) for each in (*self.head.entry.names.values(), *range(self.oldest, self.version + 1))]

    @property
    def version(self) -> int:
        return self.head.entry.version


def own_checkpoint(entry: Entry) -> str:
    """The name of one that holds just this entry's table. Any vacuum that writes it arrives at the same."""
    return hashlib.sha256(entry.id.encode()).hexdigest()[:32]


class Retention:
    def __init__(self, store: Store, older_than: timedelta | None = None, main: Version | None = None) -> None:
        """Versions that were replaced `older_than` ago go. With None, all stay that are still there."""
        self.store, self._older_than, self._now = store, older_than, datetime.now(UTC)
        self.main = main or log.open_version(store)
        heads: list[tuple[Forks, Version]] = [([], self.main)] if self.main.entry.version else []
        heads += [(forks, log.open_version(log_of(store, forks))) for forks in self.main.entry.branches.values()]
        self.entries: dict[Ref, Entry] = {}
        for forks, head in heads:
            self._read(forks, range(1, head.entry.version + 1))
        self.lines = [Line(forks, head, self._oldest(forks, head.entry)) for forks, head in heads]
        self._dropped = [ref for id in self._dropped_logs() for ref in self._read_dropped(id)]
        self.ancestry = Ancestry(store, self.entries.values())

    def _read(self, forks: Forks, versions: Iterable[int]) -> None:
        unread = [version for version in versions if (log_at(forks, version), version) not in self.entries]
        entries = log.read_summaries(log_of(self.store, forks), unread)
        self.entries |= {(log_at(forks, entry.version), entry.version): entry for entry in entries}

    def _expired(self, replaced: Entry) -> bool:
        return self._older_than is not None and self._now - replaced.time >= self._older_than

    def _oldest(self, forks: Forks, head: Entry) -> int:
        oldest = max(head.oldest, 1)
        while oldest < head.version and self._expired(self.entries[log_at(forks, oldest + 1), oldest + 1]):
            oldest += 1
        return oldest

    def _dropped_logs(self) -> set[str]:
        mentioned = {id for line in self.lines for id in line.head.entry.clock}
        folders = self.store.folders("branches/") if self.store.lists and self.main.entry.format > 1 else mentioned
        live = {line.forks[-1][0] for line in self.lines if line.forks}
        return {id for id in folders if is_own(f"{log_folder(id)}log/lock")} - live - {MAIN}

    def _read_dropped(self, id: str) -> list[Ref]:
        """Reads a log that main does not list, and returns the versions that its readers may still be on."""
        if self.store.lists:
            keys = (each.key.removeprefix(log_folder(id)) for each in self.store.list(f"{log_folder(id)}log/"))
            versions = sorted(filter(None, map(entry_version, keys)))
        else:  # Just those that a branch descends from, back to the log's first.
            versions = [max(line.head.entry.clock.get(id, 0) for line in self.lines)]
            while log.read_entry(log_of(self.store, [(id, 0)]), versions[0]).after == id:
                versions.insert(0, versions[0] - 1)
        self._read([(id, 0)], versions)
        if not versions or not self.store.lists:
            return []
        last = self.entries[id, versions[-1]]
        return [] if last.closed and self._expired(last) else [(id, each) for each in versions if each >= last.oldest]

    @cached_property
    def kept(self) -> dict[Ref, Entry]:
        """The versions whose data stays."""
        refs = (*(ref for line in self.lines for ref in line.kept), *self._dropped)
        return {ref: self.entries[ref] for ref in refs if self.entries[ref].remains == "all"}

    @cached_property
    def bases(self) -> dict[Ref, Entry]:
        """The versions from which a merge would start. It needs their tables, but not their data."""
        heads = {line.head.entry.ref: line.head.entry for line in self.lines}.values()
        found = (base for pair in combinations(heads, 2) for base in self.ancestry.bases(*pair))
        return {base.ref: base for base in found if base.remains == "all" and base.ref not in self.kept}

    def firsts(self, entries: dict[Ref, Entry]) -> list[Entry]:
        """Those whose parent is not among them."""
        return [entry for entry in entries.values() if (entry.after, entry.version - 1) not in entries]

    def pieces(self, entries: dict[Ref, Entry]) -> set[str]:
        """The pieces and checkpoints of these versions."""
        names = {entry.checkpoint or "" for entry in entries.values()}
        firsts = {entry.ref for entry in self.firsts(entries)}
        for ref, entry in entries.items():
            names.update((piece.name for piece in self.ancestry.table(ref).pieces()) if ref in firsts else entry.added)
        return names

    def needed(self) -> set[str]:
        return self.pieces(self.kept) | {entry.checkpoint or "" for entry in self.bases.values()}

    def committed(self) -> set[str]:
        """All that an entry has named, unless an earlier vacuum has deleted it."""
        whole = {ref: entry for ref, entry in self.entries.items() if entry.remains == "all"}
        names = {name for each in whole.values() for name in (*each.added, *each.vacuumed, each.checkpoint or "")}
        for entry in self.firsts(whole):
            with suppress(MissingObjectError):
                names.update(piece.name for piece in self.ancestry.table(entry.ref).pieces())
        return names

    @cached_property
    def floor(self) -> dict[str, int]:
        """For each log, the first version that may lie between two that stay. diff and merge walk through those."""
        staying = list((self.kept | self.bases).values())
        floor = {id: min(each.clock.get(id, 0) for each in staying) for id in staying[0].clock}
        # Rows that came back are followed from before they went, by way of any branch.
        revived = (ref for ref, each in self.entries.items() if each.restores or (each.merged and each.merged.origins))
        return {} if any(version > floor.get(id, 0) for id, version in revived) else floor
