"""A dataset's version history: committing, listing commits, naming a version and restoring one."""

from datetime import datetime
from numbers import Integral
from typing import NamedTuple

from hub.errors import ConflictError, DatasetNotFoundError, UsageError, brief
from hub.schema.text import utf8
from hub.storage.commits import log
from hub.storage.commits.transaction import Upkeep
from hub.writing.handle import Handle

MAX_MESSAGE_BYTES = 100_000
MAX_NAME_BYTES = 256


class Commit(NamedTuple):
    """One version of a dataset, as `Dataset.log` lists it."""

    version: int
    time: datetime
    message: str
    rows: int
    names: list[str]
    vacuumed: bool  # it can no longer be opened
    source: str | None  # the files that an ingest read, a line for each source


def commit(handle: Handle, message: str) -> int:
    if not isinstance(message, str) or len(utf8(message)) > MAX_MESSAGE_BYTES:
        raise UsageError(f"A commit message is a string of up to {MAX_MESSAGE_BYTES:,} bytes, not {brief(message)}.")
    return handle.commit(message)


def history(handle: Handle, limit: int | None) -> list[Commit]:
    if limit is not None and not (isinstance(limit, Integral) and limit >= 0):
        raise UsageError(f"limit is {brief(limit)}. Give a number of commits, or None for all.")
    head = handle.snapshot.entry
    return [
        Commit(
            entry.version,
            entry.time,
            entry.message,
            entry.rows,
            [name for name, version in head.names.items() if version == entry.version],
            not head.has(entry.version) or entry.remains != "all",
            entry.source or None,
        )
        for entry in log.read_summaries(handle.reader.log, range(head.version, 0, -1)[:limit])
    ]


def checked_name(kind: str, name: object) -> str:
    """Of a version or a branch. Digits alone would be taken for a version's number."""
    if not isinstance(name, str) or not 0 < len(utf8(name)) <= MAX_NAME_BYTES or name.isdigit():
        raise UsageError(
            f"A {kind}'s name is a string of up to {MAX_NAME_BYTES} bytes, not all digits, unlike {brief(name)}."
        )
    return name


def name_version(handle: Handle, name: str) -> int:
    checked_name("version", name)
    with handle.lock:
        version = handle.commit()
        existing = handle.snapshot.entry.names.get(name)
        if existing is None:
            handle.commit(f"name version {version} {name!r}", Upkeep(names={name: version}))
        elif log.read_entry(handle.reader.log, existing).content != handle.snapshot.entry.content:
            raise ConflictError(f"{handle.url}: {name!r} already names version {existing}. Choose another name.")
        return existing or version


def restore(handle: Handle, version: int | str) -> int:
    if not isinstance(version, Integral | str):
        raise UsageError(f"A version is a number or a name, not {brief(version)}. log() lists them.")
    with handle.lock:
        handle.commit()
        old = log.open_version(handle.reader.log, version)
        stored = set(handle.store.folders("pieces/"))
        if any(piece.name not in stored for piece in old.table.pieces()):
            raise DatasetNotFoundError(f"{handle.url}: the data of version {version!r} is gone. Restore another.")
        handle.refresh()
        try:
            handle.begin(old.table, replaces=True)
            return handle.commit(f"restore version {old.entry.version}", Upkeep(restores=old.entry.ref))
        except BaseException:
            handle.discard()
            raise
