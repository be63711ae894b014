"""A dataset's branches: starting, dropping and merging them, and comparing versions."""

from numbers import Integral

import numpy as np

from hub.arguments import one_of
from hub.arrays.ragged import Ragged
from hub.columns.snapshot import Snapshot
from hub.errors import ConflictError, CorruptDataError, DatasetNotFoundError, UsageError, brief
from hub.history import checked_name
from hub.storage.branches import merge as merging
from hub.storage.branches import registry
from hub.storage.branches.ancestry import Ancestry, descends
from hub.storage.branches.registry import MAIN_NAME
from hub.storage.commits import log
from hub.storage.commits.documents import Merge
from hub.storage.commits.log import Version
from hub.storage.commits.transaction import Draft, OvertakenError, Transaction, Upkeep
from hub.storage.format.piece import UNWRITTEN, Piece, write_piece
from hub.storage.read.reader import Reader
from hub.writing import lifecycle
from hub.writing.handle import Handle

SHOWN_CONFLICTS = 10


def _on(handle: Handle, reader: Reader, version: Version) -> Handle:
    """Another handle, with this one's tokenizers, since those that are functions are not stored."""
    other = Handle(reader, version)
    other.tokenizer = handle.tokenizer
    other.adopt(each for each in handle.columns.values() if each.tokenizer and not each.tokenizer.profile.stored)
    return other


def branch(handle: Handle, name: str) -> Handle:
    with handle.lock:
        handle.check_writable()
        version = handle.commit()
        base = handle.draft.base
        reader = Reader(handle.store, registry.create(handle.reader, version, checked_name("branch", name)))
        _follow_upkeep(handle)
    return _on(handle, reader, base)


def _follow_upkeep(handle: Handle) -> None:
    """Moves past the commit that lists a branch, unless that would bring in others' changes unasked."""
    later = log.entries_after(handle.reader.log, handle.snapshot.entry.version)
    if later and not handle.dirty and not any(entry.footprint.changes for entry in later):
        handle.refresh()


def drop(handle: Handle, name: str) -> None:
    handle.check_writable()
    if checked_name("branch", name) == MAIN_NAME:
        raise UsageError(f"{handle.url}: main cannot be dropped. To remove the whole dataset, use delete().")
    forks = registry.forks_of(handle.store, name)
    for each in lifecycle.writers(handle.store):
        if each.reader.forks == forks:
            each.discard()
            each.close("its branch was dropped.")
    registry.drop(handle.store, name)
    _follow_upkeep(handle)


def _head(handle: Handle, name: str) -> tuple[Reader, Version]:
    """With what this process's handles on that branch have written."""
    reader = Reader(handle.store, registry.forks_of(handle.store, name))
    lifecycle.commit_others(reader, "r")
    return reader, log.open_version(reader.log)


def merge(handle: Handle, name: str, on_conflict: str) -> int:
    one_of("on_conflict", on_conflict, ("raise", "ours", "theirs"))
    if not isinstance(name, str):
        raise UsageError("merge takes a branch's name. For the columns of two equally long views, use view.zip(other).")
    with handle.lock:
        handle.commit()
        while True:
            try:
                _merge(handle, checked_name("branch", name), on_conflict)
            except OvertakenError:
                continue
            handle.refresh()
            return handle.snapshot.entry.version


def _merge(handle: Handle, name: str, on_conflict: str) -> None:
    # Ours is read first: a vacuum that could take their pieces after that must commit here, and overtake this.
    ours = log.open_version(handle.reader.log)
    reader, theirs = _head(handle, name)
    if reader.forks == handle.reader.forks:
        raise UsageError(f"{handle.url}: this handle is on {name!r}. Name the branch whose changes it should get.")
    ancestry = Ancestry(handle.store)
    bases = ancestry.bases(ours.entry, theirs.entry)
    if descends(ours.entry, theirs.entry.ref) or any(base.content == theirs.entry.content for base in bases):
        return
    try:
        comparison = ancestry.compare(ours.entry, theirs.entry)
        tables = [ancestry.table(base.ref) for base in bases]
    except (CorruptDataError, DatasetNotFoundError) as error:
        if log.latest(handle.reader.log) > ours.entry.version:  # perhaps by a vacuum
            raise OvertakenError(str(error)) from error
        if all(base.remains == "all" for base in bases):
            raise
        raise DatasetNotFoundError(
            f"{handle.url}: vacuum() has erased the version at which this branch and {name!r} parted. "
            "Merge the branch that this one started from first, or bring the other up to date in that way."
        ) from None

    def unwritten(rows: int) -> Piece:
        flags = {"values": Ragged.empty(rows), UNWRITTEN: Ragged.from_dense(np.ones(rows, bool))}
        return write_piece(handle.store, rows, flags, [UNWRITTEN])

    merged = merging.merge(ours.table, theirs.table, tables, comparison, on_conflict == "theirs", unwritten)
    if merged.conflicts and on_conflict == "raise":
        more = len(merged.conflicts) - SHOWN_CONFLICTS
        lines = [*merged.conflicts[:SHOWN_CONFLICTS], *[f"and {more:,} more"] * (more > 0)]
        raise ConflictError(
            f"{handle.url}: {name!r} cannot be merged, and nothing was changed. Pass on_conflict='ours' to keep what "
            f"is here, or 'theirs' to take what is there. The conflicts: {'; '.join(lines)}."
        )
    origins = ancestry.origins(ours.entry, comparison.old) | ancestry.origins(theirs.entry, comparison.new)
    origins |= {base.ref for base in bases if merged.revives}
    noted = Merge(theirs.entry.ref, merged.from_theirs.stored(), sorted(origins))
    upkeep = Upkeep(merged=noted, seen=theirs.entry.clock)
    Transaction(handle.reader, Draft.of(ours).edited(*merged.edits)).commit(f"merge {name!r}", upkeep)


def snapshot_of(handle: Handle, wanted: int | str | None) -> Snapshot:
    """A version of this branch by its number or name, or a branch's newest. None is the handle's own."""
    if wanted is None:
        if handle.replacing:
            raise UsageError(f"{handle.url}: these new contents are not committed yet. Call commit() first.")
        return handle.pinned()
    if not isinstance(wanted, Integral | str) or isinstance(wanted, bool):
        raise UsageError(f"{brief(wanted)} is no version. Give a version's number or name, or a branch's name.")
    reader, branches = handle.reader, registry.branches(handle.store)
    if wanted not in branches:
        try:
            found = log.open_version(reader.log, wanted if isinstance(wanted, str) else int(wanted))
        except DatasetNotFoundError as error:
            listed = ", ".join(map(repr, list(branches)[:20]))
            raise DatasetNotFoundError(f"{error} Its branches are {listed}.") from None
    elif version := log.read_entry(reader.log, log.latest(reader.log)).names.get(str(wanted)):
        raise UsageError(f"{handle.url}: {wanted!r} is a branch, and also names version {version}. Give that number.")
    else:
        reader, found = _head(handle, str(wanted))
    return Snapshot(reader, found.entry, found.table)
