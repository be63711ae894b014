"""Deletes objects: those that no kept version needs, or all of a dataset's."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from hub.errors import ConflictError
from hub.storage.commits import log
from hub.storage.commits.documents import Entry
from hub.storage.commits.transaction import Draft, Transaction, Upkeep
from hub.storage.format.layout import is_own, name_in
from hub.storage.read.reader import Reader
from hub.storage.stores.store import Listed, Store
from hub.storage.table.table import Table

# An uncommitted piece may belong to a writer that is still running, or to a job that will resume.
UNCOMMITTED_STAY = timedelta(days=7)


class Freed(NamedTuple):
    objects: int
    bytes: int
    versions: int


def needed(store: Store, entries: list[Entry], oldest: int) -> set[str]:
    """The pieces and checkpoints of the versions from `oldest` on, and of named ones, given the whole log."""
    names = {name for entry in entries[oldest:] for name in entry.added}
    for number in {oldest, *entries[-1].names.values()}:
        entry = log.read_entry(store, number)
        names.update(piece.name for piece in log.read_version(store, entry).table.pieces())
        names.add(entry.checkpoint or "")
    return names


def vacuum(reader: Reader, older_than: timedelta, dry_run: bool = False) -> Freed:
    while True:
        try:
            return _vacuum(reader, older_than, dry_run)
        except ConflictError:  # Someone restored or named a version meanwhile, so the list is out of date.
            if not log.latest(reader.store):
                raise


def _vacuum(reader: Reader, older_than: timedelta, dry_run: bool) -> Freed:
    store, now = reader.store, datetime.now(UTC)
    head = log.open_version(store)
    entries = log.read_summaries(store, range(1, head.entry.version + 1))
    if not entries:
        return Freed(0, 0, 0)
    first = oldest = max(head.entry.oldest, 1)
    while oldest < len(entries) and now - entries[oldest].time >= older_than:  # That entry replaced it.
        oldest += 1
    keep = needed(store, entries, oldest)
    committed = {name for entry in entries for name in entry.added}
    objects: dict[str, list[Listed]] = {}
    for folder in ("pieces/", "checkpoints/", "work/", "tmp/"):
        for listed in store.list(folder):
            if (name := name_in(listed.key)) and name not in keep:
                objects.setdefault(name, []).append(listed)
    abandoned = (now - UNCOMMITTED_STAY).timestamp()
    names = [name for name, own in objects.items() if name in committed or max(o.modified for o in own) < abandoned]
    doomed = [listed for name in names for listed in objects[name]]
    if names and not dry_run:
        # The list is committed first, so that a commit which needs any of it fails instead of losing data.
        Transaction(reader, Draft.of(head)).commit("vacuum", Upkeep(oldest=oldest, vacuumed=names))
        store.delete([listed.key for listed in doomed])
    dropped = set(range(first, oldest)) - set(head.entry.names.values()) if names else ()
    return Freed(len(doomed), sum(listed.size for listed in doomed), len(dropped))


def own_objects(store: Store) -> list[Listed]:
    return [listed for listed in store.list() if is_own(listed.key)]


def delete(reader: Reader) -> None:
    store = reader.store
    head = log.open_version(store)
    if head.entry.version:
        # An empty version first: writers cannot commit across it, and a deletion cut short leaves a valid dataset.
        ending = Transaction(reader, Draft.of(head).restarted(Table(), replaces=True))
        ending.commit("delete", Upkeep(oldest=head.entry.version + 1, forget_names=True))
    keys = [listed.key for listed in own_objects(store)]
    entries = [key for key in keys if key.startswith("log/")]
    store.delete([key for key in keys if not key.startswith("log/")])
    store.delete(entries[1:])
    store.delete(entries[:1])  # the newest
