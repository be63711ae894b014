"""Reads the commit log."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import compress

from msgspec.structs import replace

from hub.errors import CorruptDataError, DatasetExistsError, DatasetNotFoundError
from hub.runtime import threads
from hub.storage.commits import documents
from hub.storage.commits.documents import Checkpoint, Entry
from hub.storage.commits.rebase import Footprint
from hub.storage.format.layout import MAX_VERSION, checkpoint_key, entry_key, entry_version, is_litter, is_own
from hub.storage.stores.store import MissingObjectError, Store
from hub.storage.table.table import Table, apply

SEARCHED = 4  # entries that are asked for at once, where a store cannot list


@dataclass(frozen=True)
class Version:
    entry: Entry
    table: Table


NOTHING = Version(
    Entry(0, "", "", datetime.fromtimestamp(0, UTC), "", 0, None, [], Footprint(), [], [], {}, 0, "", 0), Table()
)


def latest(store: Store, folder: str = "") -> int:
    """The newest version's number, or 0 where there is no dataset."""
    if not store.lists:
        return _search(store, folder)
    for listed in store.list(f"{folder}log/", page=8):
        key = listed.key[len(folder) :]
        if version := entry_version(key):
            return version
        if key >= "log/:":  # past the digits; any amount of litter may sort before them
            break
    return 0


def _search(store: Store, folder: str) -> int:
    """The newest version, by asking for entries: they are numbered from 1, and none is ever deleted."""

    def exists(version: int) -> bool:
        try:
            return bool(store.get(folder + entry_key(version), 0, 64))
        except MissingObjectError:
            return False

    found, step = 0, 1
    while True:
        # The search ends only on a run of absent entries, so one that an upload lost does not hide the later ones.
        asked = range(found + step, min(found + step * SEARCHED, MAX_VERSION) + 1, step)
        newest = max(compress(asked, threads.requests.map(exists, asked)), default=found)
        if newest == found and step == 1:
            return found
        if newest > MAX_VERSION // 2:
            raise CorruptDataError(f"{store.url}: the host answers for any address, so it serves no dataset. Check it.")
        found, step = newest, step * SEARCHED if newest == asked[-1] else max(1, step // SEARCHED)


def require_empty(store: Store) -> None:
    """A place that holds only hub's uncommitted work, or litter, counts as empty."""
    if os.path.isfile(store.url):
        raise DatasetExistsError(f"{store.url} is a file, not a dataset. To read it into one, use hub.ingest().")
    for listed in store.list():
        if not is_own(listed.key) and not is_litter(listed.key):
            raise DatasetExistsError(
                f"{store.url} holds {listed.key!r} and is not a dataset, so hub leaves it alone. "
                "Choose a new or empty place."
            )


def read_entry(store: Store, version: int) -> Entry:
    entry = documents.read(store, entry_key(version), Entry)
    with documents.understood(store, entry_key(version)):
        if entry.version != version:
            raise ValueError(f"it calls itself version {entry.version}")
    return entry


def read_summaries(store: Store, versions: Iterable[int]) -> list[Entry]:
    """Entries without their edits, which are nearly all of their size, and which only read_version needs."""

    def read(version: int) -> Entry:
        return replace(read_entry(store, version), edits=[])

    return list(map(read, versions)) if store.path("") else threads.requests.map(read, versions)


def entries_after(store: Store, version: int) -> list[Entry]:
    """Walks forward, which costs the same however long the log is. Only the last is sure to have its edits."""
    entries: list[Entry] = []
    try:
        while len(entries) < 8:
            entries.append(read_entry(store, version + len(entries) + 1))
    except MissingObjectError:
        return entries
    rest = range(version + len(entries) + 1, latest(store) + 1)
    return entries + read_summaries(store, rest[:-1]) + [read_entry(store, last) for last in rest[-1:]]


def read_version(store: Store, entry: Entry, known: Version = NOTHING) -> Version:
    """Builds an entry's table, from a known earlier one where they share a checkpoint."""
    done = len(known.entry.edits)
    with documents.understood(store, entry_key(entry.version)):
        if entry.checkpoint == known.entry.checkpoint and entry.edits[:done] == known.entry.edits:
            table = apply(known.table, entry.edits[done:])
        else:
            table = apply(read_checkpoint(store, entry.checkpoint), entry.edits)
        if table.rows != entry.rows or len({column.name for column in table.columns.values()}) < len(table.columns):
            raise ValueError("its rows or columns do not add up")
    return Version(entry, table)


def read_checkpoint(store: Store, name: str | None) -> Table:
    if name is None:
        return Table()
    with documents.understood(store, checkpoint_key(name)):
        return documents.read(store, checkpoint_key(name), Checkpoint).table()


def open_version(store: Store, wanted: int | str | None = None) -> Version:
    """The version with this number or name. By default the latest, which is NOTHING where there is no dataset."""
    if not (number := latest(store)):
        return NOTHING
    try:
        head = read_entry(store, number)
    except CorruptDataError:  # An earlier version is the way out of a damaged latest one.
        if isinstance(wanted, int) and 1 <= wanted < number:
            return read_version(store, read_entry(store, wanted))
        raise
    number = number if wanted is None else head.names.get(wanted, 0) if isinstance(wanted, str) else wanted
    entry = (head if number == head.version else read_entry(store, number)) if head.has(number) else None
    if wanted is None and head.remains != "all" and latest(store) > number:
        return open_version(store)
    if entry is None or entry.remains != "all":
        names = f", and the names {', '.join(map(repr, head.names))}" if head.names else ""
        gone = ": vacuum() dropped it" if entry or 0 < number < head.oldest else ""
        raise DatasetNotFoundError(
            f"{store.url} has no version {wanted!r}{gone}. It has {max(head.oldest, 1)} to {head.version}{names}."
        )
    try:
        return read_version(store, entry)
    except MissingObjectError:
        if read_entry(store, number) == entry:
            raise
    return open_version(store, wanted)  # vacuum() has just erased it, or given it another checkpoint
