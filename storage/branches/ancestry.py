"""The versions of all branches as one graph: where two of them part, and what each side has done since."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from operator import and_, or_

from hub.errors import DatasetNotFoundError
from hub.runtime import threads
from hub.storage.branches.change import Change, Step, in_turn, joined
from hub.storage.commits import log
from hub.storage.commits.documents import Entry, Ref
from hub.storage.commits.rebase import Footprint, footprint
from hub.storage.format.layout import entry_key
from hub.storage.stores.branch_log import MAIN, log_of
from hub.storage.stores.store import MissingObjectError, Store
from hub.storage.table.rows import Matching, Rows
from hub.storage.table.table import Table

READ_TOGETHER = 64


@dataclass(frozen=True)
class Side:
    """One of two versions that are compared, in its own row numbers."""

    inherited: Rows  # Its other rows are new since the two parted.
    written: Mapping[str, Rows]  # those of them that it has changed since, by column id
    origins: frozenset[Ref]  # earlier versions whose rows may have come back in it

    def sharing(self, rows: Rows, change: Change) -> Side:
        """With more rows that both sides have from one version. `change` leads here from that."""
        return Side(self.inherited | rows, joined(self.written, change.written, rows), self.origins)


@dataclass(frozen=True)
class Comparison:
    bases: list[Entry]  # where they parted. There are several once both have merged a third branch.
    matching: Matching
    old: Side
    new: Side

    def change(self) -> Change:
        undone = {column: self.matching.follow(rows) for column, rows in self.old.written.items()}
        done = {column: rows & self.matching.news for column, rows in self.new.written.items()}
        written = {id: undone.get(id, Rows()) | done.get(id, Rows()) for id in undone | done}
        return Change(self.matching, written, self.new.origins)


def descends(entry: Entry, ancestor: Ref) -> bool:
    return entry.clock.get(ancestor[0], 0) >= ancestor[1]


class Ancestry:
    """Reads each entry once."""

    def __init__(self, store: Store, known: Iterable[Entry] = ()) -> None:
        self.store = store
        self._entries = {entry.ref: entry for entry in known}
        self._compared: dict[tuple[Ref, Ref], Comparison] = {}
        self._changes: dict[Ref, dict[Ref, Change]] = {}  # from a base, to the versions in which rows came back

    def log(self, id: str) -> Store:
        """With that log's own entries alone."""
        return log_of(self.store, [(id, 0)] if id != MAIN else [])

    def entry(self, ref: Ref) -> Entry:
        if ref not in self._entries:
            [self._entries[ref]] = log.read_summaries(self.log(ref[0]), [ref[1]])
        return self._entries[ref]

    def table(self, ref: Ref) -> Table:
        if (entry := log.read_entry(self.log(ref[0]), ref[1])).remains != "all":
            raise MissingObjectError(self.store.url, entry_key(ref[1], ref[0]))
        return log.read_version(self.store, entry).table

    def bases(self, one: Entry, other: Entry) -> list[Entry]:
        """The newest versions from which both descend."""
        shared = {id: min(version, other.clock[id]) for id, version in one.clock.items() if id in other.clock}
        found: list[Entry] = []
        # These logs' versions mostly descend from the rest, which then need not be read.
        for ref in sorted(shared.items(), key=lambda ref: ref[0] not in (one.branch, other.branch, MAIN)):
            if not any(descends(each, ref) for each in found):
                entry = self.entry(ref)
                found = [entry, *(each for each in found if not descends(entry, each.ref))]
        return found

    def compare(self, old: Entry, new: Entry) -> Comparison:
        if (old.ref, new.ref) not in self._compared:
            self._compared[old.ref, new.ref] = self._compare(old, new)
        return self._compared[old.ref, new.ref]

    def _compare(self, old: Entry, new: Entry) -> Comparison:
        bases = self.bases(old, new)
        to_old, to_new = ([self._since(base, entry) for base in bases] for entry in (old, new))
        matching = reduce(or_, (a.matching.inverse().then(b.matching) for a, b in zip(to_old, to_new)))
        one, other = _side(to_old), _side(to_new)
        # A row that came back on both sides is in no base, but in a version before.
        pairs = product(map(self.entry, one.origins), map(self.entry, other.origins))
        for ref in sorted({base.ref for pair in pairs for base in self.bases(*pair)}, key=lambda ref: (-ref[1], ref)):
            a, b = self._since(self.entry(ref), old), self._since(self.entry(ref), new)
            both = a.matching.inverse().then(b.matching).within(a.matching.news - one.inherited)
            both = both.then(Matching.same(both.news - other.inherited))
            matching, one, other = matching | both, one.sharing(both.olds, a), other.sharing(both.news, b)
        return Comparison(bases, matching, one, other)

    def origins(self, entry: Entry, side: Side) -> set[Ref]:
        """Those of the side's that do have rows which count as new in it."""
        return {ref for ref in side.origins if len(self.compare(self.entry(ref), entry).matching.news - side.inherited)}

    def _since(self, base: Entry, entry: Entry) -> Change:
        # Where a merge brought back rows, its step has a detour: the merge's other parent, and the step from there.
        steps: list[tuple[Ref, Step, tuple[Entry, Step] | None]] = []
        known = self._changes.setdefault(base.ref, {base.ref: Change(Matching.same(Rows.first(base.rows)))})
        while entry.ref not in known and not entry.restores:
            if entry.remains == "stub":
                raise self._erased(entry)
            self._read_back((entry.after, entry.version - 1), base)
            parent, merged = self.entry((entry.after, entry.version - 1)), entry.merged
            if merged and not descends(parent, base.ref):
                detour = (parent, self._step(parent, entry)) if merged.origins else None
                steps.append((entry.ref, Change.of_merge(merged), detour))
                entry = self.entry(merged.ref)
                continue
            detour = (self.entry(merged.ref), Change.of_merge(merged)) if merged and merged.origins else None
            if detour or entry.footprint.changes:
                steps.append((entry.ref, self._step(parent, entry), detour))
            entry = parent
        if entry.restores and entry.ref not in known:  # Its rows are those of the version that it restored.
            first = self.compare(base, self.entry(entry.restores)).change()
            known[entry.ref] = replace(first, origins=first.origins | {entry.restores})
        done: list[Step] = [known[entry.ref]]
        for ref, step, detour in reversed(steps):
            done.append(step)
            if detour:
                known[ref] = in_turn(done) | in_turn([self.compare(base, detour[0]).change(), detour[1]])
                done = [known[ref]]
        return in_turn(done)

    def _read_back(self, ref: Ref, base: Entry) -> None:
        """From a bucket, entries come many at a time."""

        def read(version: int) -> None:
            with suppress(MissingObjectError):  # before the log's fork
                self.entry((ref[0], version))

        if ref not in self._entries and not self.store.path(""):
            threads.requests.map(read, range(ref[1], base.clock.get(ref[0], 0), -1)[:READ_TOGETHER])

    def noted(self, entry: Entry) -> Footprint:
        """Its footprint. 0.1.0 noted only the first row that it deleted, but its edits may still say the others."""
        touched = entry.footprint
        if touched.deleted_from is None or touched.deleted or touched.replaces or entry.remains != "all":
            return touched
        before = log.read_entry(self.log(entry.after), entry.version - 1)
        after, done = log.read_entry(self.log(entry.branch), entry.version), len(before.edits)
        follows = (after.checkpoint, after.edits[:done], before.remains) == (before.checkpoint, before.edits, "all")
        return footprint(Table(before.rows), after.edits[done:]) if follows else touched

    def _step(self, parent: Entry, entry: Entry) -> Step:
        touched = self.noted(entry)
        if not touched.replaces and (touched.deleted or touched.deleted_from is None):
            return touched
        # New contents, or a commit by 0.1.0, which did not note what it restored.
        if parent.remains == entry.remains == "all":
            with suppress(MissingObjectError):
                return Change.of_tables(self.table(parent.ref), self.table(entry.ref))
        if touched.replaces:
            return Change(Matching())
        raise self._erased(entry)

    def _erased(self, entry: Entry) -> DatasetNotFoundError:
        return DatasetNotFoundError(
            f"{self.store.url}: vacuum() erased what version {entry.version} changed, so rows cannot be followed "
            "across it. Compare later versions."
        )


def _side(changes: list[Change]) -> Side:
    """A cell counts as written if no base has it as it is now."""
    inherited = reduce(or_, (each.matching.news for each in changes))
    unknown = [inherited - each.matching.news for each in changes]
    written = {
        column: reduce(
            and_, (each.written.get(column, Rows()) | rows for each, rows in zip(changes, unknown)), inherited
        )
        for column in {column for each in changes for column in each.written}
    }
    return Side(inherited, written, reduce(or_, (each.origins for each in changes)))
