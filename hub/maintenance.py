"""Maintenance of a stored dataset: verify, compact, vacuum, copy and delete."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial

from hub.columns.column import read_columns
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import CorruptDataError, UsageError, brief
from hub.runtime import threads
from hub.runtime.progress import progress
from hub.storage.commits import log, rewrite
from hub.storage.format.layout import checkpoint_key, entry_key, tokenizer_key
from hub.storage.maintenance import copy as copying
from hub.storage.maintenance import vacuum as vacuuming
from hub.storage.maintenance import verify as verifying
from hub.storage.maintenance.verify import Damage
from hub.storage.read.reader import Reader
from hub.storage.stores.store import Store
from hub.storage.table.table import Put, Table
from hub.writing import lifecycle
from hub.writing.handle import Handle


def verify(handle: Handle) -> list[Damage]:
    snapshot = handle.pinned()
    with progress("verify", sum(piece.stored_bytes for piece in snapshot.table.pieces())) as advance:
        damaged_pieces = verifying.verify(handle.store, snapshot.table, advance)
    checked = threads.requests.map(lambda check: check(), _metadata_checks(handle))
    return damaged_pieces + [damage for damage in checked if damage]


def _metadata_checks(handle: Handle) -> Iterator[Callable[[], Damage | None]]:
    """A check of each file that the version needs besides its pieces."""
    store, entry = handle.store, handle.snapshot.entry
    for version in range(1, entry.version + 1):
        yield partial(_check, entry_key(version), partial(log.read_entry, store, version))
    if entry.checkpoint:
        yield partial(_check, checkpoint_key(entry.checkpoint), partial(log.read_checkpoint, store, entry.checkpoint))
    profiles = {column.tokenizer.profile: name for name, column in handle.columns.items() if column.tokenizer}
    for profile, name in profiles.items():
        if profile.stored:
            yield partial(_check, tokenizer_key(profile.digest), ColumnTokenizer(profile, store).get, name)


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
            return vacuuming.vacuum(handle.snapshot.reader, older_than, dry_run)
        handle.commit()
        freed = vacuuming.vacuum(handle.snapshot.reader, older_than)
        handle.refresh()
        return freed


def copy(handle: Handle, target: Store) -> None:
    version = handle.commit() if handle.dirty else handle.snapshot.entry.version
    lifecycle.commit_others(target, "a")
    copying.copy(handle.store, target, version, partial(progress, "copy"), partial(_tokenizer_keys, handle.store))


def _tokenizer_keys(store: Store, table: Table) -> list[str]:
    profiles = (column.tokenizer.profile for column in read_columns(store, table).values() if column.tokenizer)
    return [tokenizer_key(profile.digest) for profile in profiles if profile.stored]


def delete(handle: Handle) -> None:
    handle.check_writable()
    for each in lifecycle.writers(handle.store):
        each.discard()
        each.close("the dataset was deleted.")
    vacuuming.delete(handle.snapshot.reader)
