"""Copies a dataset and its history between stores, object by object."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import accumulate, batched, groupby

from msgspec.structs import replace

from hub.errors import DatasetExistsError
from hub.runtime import threads
from hub.storage.branches.ancestry import Ancestry
from hub.storage.commits import log
from hub.storage.commits.documents import Entry
from hub.storage.format.layout import checkpoint_key, entry_key, entry_version, is_own, name_in
from hub.storage.format.piece import piece_objects
from hub.storage.maintenance.retention import Retention
from hub.storage.stores.store import Listed, MissingObjectError, Store
from hub.storage.table.table import Table

BATCH_BYTES = 128 << 20

Progress = Callable[[int], AbstractContextManager[Callable[[int], object]]]
TokenizerKeys = Callable[[Table], Iterable[str]]


def copy(source: Store, target: Store, version: int, progress: Progress, tokenizers: TokenizerKeys) -> None:
    """Copies main's versions up to this one, and its branches. What the target already has of them is skipped."""
    head = log.read_entry(source, log.latest(source))
    retention = Retention(source, main=_as_of(source, version, head))
    while _is_torn(retention):
        version = log.latest(source)
        retention = Retention(source, main=log.open_version(source, version))
    main = log.latest(target)
    if not main:
        log.require_empty(target)
    present = {(listed.key, listed.size) for listed in target.list()}
    copied = {key for key, _ in present}
    for ref in [("", main)] * bool(main) + _branch_heads(copied):
        own = log.read_entry(Ancestry(target).log(ref[0]), ref[1])
        if ref not in retention.entries or own.id != retention.entries[ref].id:
            raise DatasetExistsError(f"{target.url} holds another dataset. Delete it, or copy to another tag.")
    names = retention.needed()
    objects = [
        listed
        for listed in (source.list() if source.lists else _from_log(retention, tokenizers))
        if (listed.key, listed.size) not in present
        and (name_in(listed.key) in names or (listed.key.startswith("tokenizers/") and name_in(listed.key)))
    ]
    have = {name_in(key) for key in copied} | {name_in(listed.key) for listed in objects}
    for piece in (piece for line in retention.lines for piece in line.head.table.pieces()):
        if piece.name not in have:
            raise MissingObjectError(source.url, f"pieces/{piece.name}")
    with progress(sum(listed.size for listed in objects)) as advance:
        for batch in _batches(objects):
            keys = [listed.key for listed in batch]
            target.put(dict(zip(keys, threads.requests.map(source.get, keys))))
            advance(sum(listed.size for listed in batch))

    def send(key: str) -> None:
        if key not in copied and not target.create(key, data := source.get(key)) and target.get(key) != data:
            raise DatasetExistsError(f"{target.url}: another writer committed there during the copy. Use another tag.")

    # Branches go before main lists them. Its newest entry goes first, so the copy never opens at an earlier version.
    threads.requests.map(send, [entry_key(number, id) for id, number in retention.entries if id])
    send(entry_key(version))
    threads.requests.map(send, map(entry_key, range(version - 1, 0, -1)))


def _as_of(source: Store, version: int, head: Entry) -> log.Version:
    """Main at this version, knowing what has been vacuumed since."""
    found = log.open_version(source, version)
    return log.Version(replace(found.entry, oldest=min(head.oldest, version)), found.table)


def _is_torn(retention: Retention) -> bool:
    """Whether a branch has merged a version that was committed after that version's own branch was read."""
    seen = {ref for line in retention.lines for ref in line.head.entry.clock.items()} - retention.entries.keys()
    return any(log.latest(retention.ancestry.log(id)) >= version for id, version in seen)


def _branch_heads(keys: Iterable[str]) -> list[tuple[str, int]]:
    """The newest version in each branch's log."""
    parts = (key.split("/", 2) for key in keys if key.startswith("branches/") and is_own(key))
    return list(dict(sorted((id, entry_version(rest) or 0) for _, id, rest in parts)).items())


def _from_log(retention: Retention, tokenizers: TokenizerKeys) -> list[Listed]:
    """The objects of the kept versions, where a store cannot list. Their sizes are estimates."""
    sizes = {checkpoint_key(each.checkpoint): 0 for each in retention.bases.values() if each.checkpoint}
    seen, known = set(), log.NOTHING
    for id, number in sorted(retention.kept):
        known = log.read_version(retention.store, log.read_entry(retention.ancestry.log(id), number), known)
        sizes |= dict.fromkeys(tokenizers(known.table), 0)
        if known.entry.checkpoint:
            sizes[checkpoint_key(known.entry.checkpoint)] = 0
        for piece in known.table.pieces():
            if piece.name not in seen:
                seen.add(piece.name)
                sizes |= piece_objects(piece)
    return [Listed(key, size, 0) for key, size in sizes.items()]


def _batches(objects: list[Listed]) -> Iterator[tuple[Listed, ...]]:
    """Without its last object, each batch is under BATCH_BYTES."""
    starts = accumulate((listed.size for listed in objects), initial=0)
    for _, group in groupby(objects, lambda _: next(starts) // BATCH_BYTES):
        yield from batched(group, 1000, strict=False)
