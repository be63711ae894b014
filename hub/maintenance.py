"""Maintenance of a stored dataset: verify, compact, vacuum, copy and delete."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial

from hub.columns.column import read_columns
from hub.errors import CorruptDataError, UsageError, brief
from hub.runtime import threads
from hub.runtime.progress import progress
from hub.storage.branches import registry
from hub.storage.commits import log, rewrite
from hub.storage.commits.log import Version
from hub.storage.format.layout import checkpoint_key, entry_key, tokenizer_key
from hub.storage.maintenance import copy as copying
from hub.storage.maintenance import vacuum as vacuuming
from hub.storage.maintenance import verify as verifying
from hub.storage.maintenance.verify import Damage
from hub.storage.read.reader import Reader
from hub.storage.stores.branch_log import Forks, log_at
from hub.storage.stores.store import Store
from hub.storage.table.table import Put, Table
from hub.writing import lifecycle
from hub.writing.handle import Handle


def verify(handle: Handle) -> list[Damage]:
    """Of this handle's version, and of the newest of each other branch."""
    store, own = handle.store, handle.pinned()
    readers = {name: Reader(store, forks) for name, forks in _branches(store).items()}
    versions: dict[str | None, tuple[Reader, Version]] = {None: (own.reader, Version(own.entry, own.table))}
    found: list[Damage] = []
    for name, reader in readers.items():
        if reader.forks != own.reader.forks:
            try:
                versions[name] = reader, log.open_version(reader.log)
            except CorruptDataError:
                found.append(
                    Damage(_key(reader, log.latest(reader.log)), "or its checkpoint is damaged", None, [], name)
                )
    tables = {name: version.table for name, (_, version) in versions.items()}
    with progress("verify", sum(piece.stored_bytes for piece in verifying.pieces_of(tables.values()))) as advance:
        found += verifying.verify(store, tables, advance)
    checks = {key: check for each in versions.values() for key, check in _metadata_checks(*each)}
    return found + [damage for damage in threads.requests.map(lambda check: check(), checks.values()) if damage]


def _branches(store: Store) -> dict[str, Forks]:
    try:
        return registry.branches(store)
    except CorruptDataError:  # Main's newest entry is reported like any other.
        return {registry.MAIN_NAME: []}


def _key(reader: Reader, version: int) -> str:
    return entry_key(version, log_at(reader.forks, version))


def _metadata_checks(reader: Reader, version: Version) -> Iterator[tuple[str, Callable[[], Damage | None]]]:
    """A check of each file that the version needs besides its pieces, with its key."""
    store, entry = reader.store, version.entry
    for number in range(1, entry.version + 1):
        yield (key := _key(reader, number)), partial(_check, key, partial(log.read_entry, reader.log, number))
    if entry.checkpoint:
        key = checkpoint_key(entry.checkpoint)
        yield key, partial(_check, key, partial(log.read_checkpoint, store, entry.checkpoint))
    for name, column in read_columns(store, version.table).items():
        if column.tokenizer and column.tokenizer.profile.stored:
            yield (
                (key := tokenizer_key(column.tokenizer.profile.digest)),
                partial(_check, key, column.tokenizer.get, name),
            )


def _check(key: str, read: Callable[[], object], column: str | None = None) -> Damage | None:
    try:
        read()
    except CorruptDataError:
        return Damage(key, "is missing or damaged", column, [])
    return None


def compact(handle: Handle) -> int:
    with handle.lock:
        handle.commit()
        handle.refresh()
        snapshot = handle.snapshot
        reader = Reader(handle.store)
        if reader.cache:
            reader.cache.size = 0  # What it reads is about to be replaced, so none of it is worth keeping.
        ranges = list(rewrite.wasteful(snapshot.table))
        with progress("compact", sum(stop - start for _, start, stop in ranges), " cells") as advance:

            def copy(cells: rewrite.Stretch) -> Put:
                put = rewrite.rewrite(reader, snapshot.table, cells)
                advance(cells[2] - cells[1])
                return put

            if puts := threads.compute.map(copy, ranges):
                handle.edit(*puts)
        return handle.commit("compact")


def vacuum(handle: Handle, older_than: timedelta, dry_run: bool) -> vacuuming.Freed:
    if not isinstance(older_than, timedelta) or older_than < timedelta(0):
        raise UsageError(
            f"older_than is {brief(older_than)}. Give a timedelta of zero or more, such as timedelta(days=7)."
        )
    with handle.lock:
        if dry_run:
            return vacuuming.vacuum(handle.store, older_than, dry_run)
        handle.commit()
        freed = vacuuming.vacuum(handle.store, older_than)
        handle.refresh()
        return freed


def copy(handle: Handle, target: Store) -> None:
    version = handle.commit() if handle.dirty else handle.snapshot.entry.version
    if handle.reader.forks or len(registry.branches(handle.store)) > 1:  # They may have merged main's later versions.
        version = log.latest(handle.store)
    lifecycle.commit_others(Reader(target), "a")
    copying.copy(handle.store, target, version, partial(progress, "copy"), partial(_tokenizer_keys, handle.store))


def _tokenizer_keys(store: Store, table: Table) -> list[str]:
    profiles = (column.tokenizer.profile for column in read_columns(store, table).values() if column.tokenizer)
    return [tokenizer_key(profile.digest) for profile in profiles if profile.stored]


def delete(handle: Handle) -> None:
    handle.check_writable()
    if handle.reader.forks:
        raise UsageError(f"{handle.url}: delete() removes all branches, so call it on main. Or use drop_branch().")
    for each in lifecycle.writers(handle.store):
        each.discard()
        each.close("the dataset was deleted.")
    vacuuming.delete(handle.store)
