"""Deletes objects: those that no kept version needs, or all of a dataset's."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from hub.errors import ConflictError
from hub.storage.branches import registry
from hub.storage.commits import log
from hub.storage.commits.transaction import Draft, Transaction, Upkeep
from hub.storage.format.layout import is_own, name_in
from hub.storage.maintenance import erase
from hub.storage.maintenance.retention import Line, Retention, own_checkpoint
from hub.storage.read.reader import Reader
from hub.storage.stores.store import Listed, Store
from hub.storage.table.table import Table

# An uncommitted piece may belong to a writer that is still running, or to a job that will resume.
UNCOMMITTED_STAY = timedelta(days=7)


class Freed(NamedTuple):
    objects: int
    bytes: int
    versions: int


def vacuum(store: Store, older_than: timedelta, dry_run: bool = False) -> Freed:
    while True:
        try:
            return _vacuum(store, older_than, dry_run)
        except ConflictError:  # Someone restored, named, merged or branched from a version, so the list is out of date.
            if not log.latest(store):
                raise


def _vacuum(store: Store, older_than: timedelta, dry_run: bool) -> Freed:
    retention = Retention(store, older_than)
    if not retention.lines:
        return Freed(0, 0, 0)
    restated, remnants = erase.restated(retention), erase.remnants(retention)
    staying = {**retention.kept, **retention.bases} | {ref: entry for ref, (entry, _) in restated.items()}
    old_checkpoints = {retention.entries[ref].checkpoint or "" for ref in restated}
    # Another vacuum may be about to give an entry its own checkpoint.
    checkpoints = {name for entry in staying.values() for name in (entry.checkpoint or "", own_checkpoint(entry))}
    doomed = _doomed(store, retention.needed() - old_checkpoints | checkpoints, retention.committed())
    contents = {entry.content for entry in staying.values()}
    gone = [retention.entries[each.ref] for each in remnants]
    if not (doomed or restated or any(each.content not in contents for each in gone)):
        return Freed(0, 0, 0)
    if not dry_run:
        erase.put_checkpoints(store, restated.values())
        # The list is committed first, so that a commit which needs any of it fails instead of losing data.
        spared = set()
        for line in reversed(retention.lines):
            entry, _ = restated.get(line.head.entry.ref, (line.head.entry, None))
            spared |= _commit(retention, replace(line, head=log.Version(entry, line.head.table)), list(doomed))
        doomed = {name: objects for name, objects in doomed.items() if name not in spared}
        erase.overwrite(store, (entry for entry, _ in restated.values()))
        store.delete([listed.key for objects in doomed.values() for listed in objects])
        erase.overwrite(store, remnants)
    sizes = [listed.size for objects in doomed.values() for listed in objects]
    before = {line.ref(each) for line in retention.lines for each in range(max(1, line.head.entry.oldest), line.oldest)}
    return Freed(len(sizes), sum(sizes), len(before - retention.kept.keys()))


def _doomed(store: Store, keep: set[str], committed: set[str]) -> dict[str, list[Listed]]:
    objects: dict[str, list[Listed]] = {}
    for folder in ("pieces/", "checkpoints/", "work/", "tmp/"):
        for listed in store.list(folder):
            if (name := name_in(listed.key)) and name not in keep:
                objects.setdefault(name, []).append(listed)
    abandoned = (datetime.now(UTC) - UNCOMMITTED_STAY).timestamp()
    return {name: own for name, own in objects.items() if name in committed or max(o.modified for o in own) < abandoned}


def _commit(retention: Retention, line: Line, names: list[str]) -> set[str]:
    """Returns the checkpoints that commits have come to rest on meanwhile. Main goes last: it lists the branches."""
    if line.head.entry.closed:
        return set()
    transaction = Transaction(reader := Reader(retention.store, line.forks), Draft.of(line.head))
    transaction.commit("vacuum", Upkeep(oldest=line.oldest, vacuumed=names))
    since = log.read_summaries(reader.log, range(line.version + 1, transaction.draft.base.entry.version + 1))
    heads = {each.head.entry.ref for each in retention.lines}
    if any(each.merged.ref in retention.entries and each.merged.ref not in heads for each in since if each.merged):
        raise ConflictError("another writer merged an earlier version, from which later merges will start")
    return {entry.checkpoint or "" for entry in since}


def own_objects(store: Store) -> list[Listed]:
    return [listed for listed in store.list() if is_own(listed.key)]


def delete(store: Store) -> None:
    for name in list(registry.branches(store))[1:]:
        registry.drop(store, name)
    head = log.open_version(store)
    if head.entry.version:
        # An empty version first: writers cannot commit across it, and a deletion cut short leaves a valid dataset.
        ending = Transaction(Reader(store), Draft.of(head).restarted(Table(), replaces=True))
        ending.commit("delete", Upkeep(oldest=head.entry.version + 1, forget_names=True))
    keys = [listed.key for listed in own_objects(store)]
    entries = [key for key in keys if key.startswith("log/")]
    store.delete([key for key in keys if not key.startswith("log/")])
    store.delete(entries[1:])
    store.delete(entries[:1])  # the newest
