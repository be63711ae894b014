"""Replaces log entries with what must remain of them. Their keys stay taken, so no writer can commit there again."""

from collections.abc import Iterable
from itertools import batched

from msgspec.structs import replace

from hub.storage.commits import documents, log
from hub.storage.commits.documents import Checkpoint, Entry, Ref
from hub.storage.commits.rebase import erased
from hub.storage.format.layout import checkpoint_key, entry_key
from hub.storage.maintenance.retention import Retention, own_checkpoint
from hub.storage.stores.store import Store
from hub.storage.table.table import outdates

MESSAGE_BYTES = 100


def restated(retention: Retention) -> dict[Ref, tuple[Entry, Checkpoint | None]]:
    """The entries that stay, but repeat names or attrs from versions that go: each without those."""
    found = {}
    refs = {
        line.ref(version)
        for line in retention.lines
        for version in (line.oldest, *line.head.entry.names.values())
        if version <= line.oldest and (line.oldest > 1 or line.version == 1)
    }
    for id, version in refs & retention.kept.keys() | retention.bases.keys():
        entry = log.read_entry(retention.ancestry.log(id), version)
        new, checkpoint = entry, None
        table = log.read_version(retention.store, entry).table
        if outdates(entry.edits, entry.checkpoint is not None):
            new, checkpoint = replace(new, checkpoint=own_checkpoint(entry), edits=[]), Checkpoint.of(table)
        names = {column.name for column in table.columns.values()}
        if not ({*entry.footprint.attrs} <= table.attrs.keys() and {*entry.footprint.named.values()} <= names):
            new = replace(new, footprint=erased(entry.footprint, keep_rows=True))
        if new is not entry:
            found[entry.ref] = new, checkpoint
    return found


def remnants(retention: Retention) -> list[Entry]:
    """What is left of the versions that go, where that is less than they are now."""
    found = []
    for ref, entry in retention.entries.items():
        between = ref[1] >= retention.floor.get(ref[0], 0)
        remains = "change" if between else "stub"
        if ref in retention.kept or ref in retention.bases or entry.remains in ("stub", remains):
            continue
        left = replace(
            log.NOTHING.entry,
            version=entry.version,
            id=entry.id,
            time=entry.time,
            message=entry.message.encode()[:MESSAGE_BYTES].decode(errors="ignore"),
            rows=entry.rows,
            footprint=erased(entry.footprint, keep_rows=between),
            branch=entry.branch,
            after=entry.after,
            closed=entry.closed,
            remains=remains,
        )
        if between:
            change = retention.ancestry.noted(entry)
            left = replace(left, seen=entry.seen, merged=entry.merged, restores=entry.restores)
            left = replace(left, footprint=erased(change, keep_rows=True))
        found.append(left)
    return found


def put_checkpoints(store: Store, entries: Iterable[tuple[Entry, Checkpoint | None]]) -> None:
    for entry, checkpoint in entries:
        if checkpoint:
            store.put({checkpoint_key(own_checkpoint(entry)): documents.encode(checkpoint, entry.format)})


def overwrite(store: Store, entries: Iterable[Entry]) -> None:
    """0.1.0 would take an erased footprint for an empty one, so such an entry is in format 2, whatever its dataset."""
    for some in batched(entries, 256, strict=False):
        store.put(
            {
                entry_key(entry.version, entry.branch): documents.encode(
                    entry, 2 if entry.footprint.erased or entry.remains != "all" else entry.format
                )
                for entry in some
            }
        )
