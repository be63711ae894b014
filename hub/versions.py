"""A dataset's history, and its upkeep."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from hub import threads
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import ConflictError, CorruptDataError, DatasetNotFoundError, UsageError
from hub.progress import progress
from hub.schema.base import brief
from hub.schema.text import utf8
from hub.storage import copy as copying
from hub.storage import log, rewrite
from hub.storage import vacuum as vacuuming
from hub.storage import verify as verifying
from hub.storage.layout import checkpoint_key, entry_key, tokenizer_key
from hub.storage.store import Store
from hub.storage.table import Put
from hub.storage.transaction import Upkeep
from hub.storage.verify import Damage
from hub.writing import lifecycle
from hub.writing.handle import Handle

MAX_MESSAGE_LENGTH = 100_000


class Commit(NamedTuple):
    version: int
    time: datetime
    message: str
    rows: int
    names: list[str]
    vacuumed: bool  # it can no longer be opened


def commit(handle: Handle, message: str) -> int:
    if not isinstance(message, str) or len(utf8(message)) > MAX_MESSAGE_LENGTH:
        raise UsageError(f"A commit message is a string of up to {MAX_MESSAGE_LENGTH:,} bytes, not {brief(message)}.")
    return handle.commit(message)


def history(handle: Handle, limit: int | None) -> list[Commit]:
    head = handle.snapshot.entry
    return [
        Commit(
            entry.version,
            entry.time,
            entry.message,
            entry.rows,
            [name for name, version in head.names.items() if version == entry.version],
            not head.has(entry.version),
        )
        for entry in log.read_entries(handle.store, range(head.version, 0, -1)[:limit])
    ]


def name_version(handle: Handle, name: str) -> int:
    if not isinstance(name, str) or not 0 < len(utf8(name)) <= 256 or name.isdigit():
        raise UsageError(f"A version's name is a string of up to 256 bytes, not all digits, unlike {brief(name)}.")
    with handle.lock:
        version = handle.commit()
        taken = handle.snapshot.entry.names.get(name)
        if taken is None:
            handle.commit(f"name version {version} {name!r}", Upkeep(names={name: version}))
        elif log.read_entry(handle.store, taken).content != handle.snapshot.entry.content:
            raise ConflictError(f"{handle.url}: {name!r} already names version {taken}. Choose another name.")
        return taken or version


def restore(handle: Handle, version: int | str) -> int:
    with handle.lock:
        handle.commit()
        old = log.open_version(handle.store, version)
        stored = set(handle.store.folders("pieces/"))
        if any(piece.name not in stored for piece in old.table.pieces()):
            raise DatasetNotFoundError(f"{handle.url}: the data of version {version!r} is gone. Restore another.")
        handle.refresh()
        handle.begin(old.table, replaces=True)
        try:
            return handle.commit(f"restore version {old.entry.version}")
        except ConflictError:
            handle.discard()
            raise


def verify(handle: Handle) -> list[Damage]:
    snapshot = handle.pinned()
    with progress("verify", sum(piece.stored_bytes for piece in snapshot.table.pieces())) as advance:
        found = verifying.verify(handle.store, snapshot.table, advance)

    def check(job: tuple[str, str | None, Callable[[], object]]) -> list[Damage]:
        key, column, read = job
        try:
            read()
        except CorruptDataError:
            return [Damage(key, "is missing or damaged", column, [])]
        return []

    store, entry = handle.store, snapshot.entry
    jobs: list[tuple[str, str | None, Callable[[], object]]] = [
        (entry_key(number), None, partial(log.read_entry, store, number)) for number in range(1, entry.version + 1)
    ]
    if entry.checkpoint:
        jobs.append((checkpoint_key(entry.checkpoint), None, partial(log.read_checkpoint, store, entry.checkpoint)))
    profiles = {column.tokenizer.profile: name for name, column in handle.columns.items() if column.tokenizer}
    for profile, name in profiles.items():
        if profile.stored:
            jobs.append((tokenizer_key(profile.digest), name, partial(ColumnTokenizer(profile, store).get)))
    return found + [damage for damages in threads.requests.map(check, jobs) for damage in damages]


def compact(handle: Handle) -> int:
    with handle.lock:
        handle.commit()
        handle.refresh()
        snapshot = handle.snapshot
        stretches = list(rewrite.wasteful(snapshot.table))
        with progress("compact", sum(stop - start for _, start, stop in stretches), " cells") as advance:

            def copy(stretch: rewrite.Stretch) -> Put:
                put = rewrite.rewrite(snapshot.reader, snapshot.table, stretch)
                advance(stretch[2] - stretch[1])
                return put

            if puts := threads.compute.map(copy, stretches):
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
    version = handle.pinned().entry.version
    lifecycle.settle(target, close=False)
    copying.copy(handle.store, target, version, partial(progress, "copy"))


def delete(handle: Handle) -> None:
    handle.check_writable()
    for each in lifecycle.writers(handle.store):
        each.discard()
        each.close("the dataset was deleted.")
    vacuuming.delete(handle.snapshot.reader)
