"""Copies a dataset and its history between stores, object by object."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import accumulate, batched, groupby

from hub.errors import DatasetExistsError
from hub.runtime import threads
from hub.storage.commits import log
from hub.storage.format.layout import checkpoint_key, entry_key, entry_version, name_in
from hub.storage.format.piece import piece_objects
from hub.storage.maintenance.vacuum import needed
from hub.storage.stores.store import Listed, MissingObjectError, Store
from hub.storage.table.table import Table

BATCH_BYTES = 128 << 20

Progress = Callable[[int], AbstractContextManager[Callable[[int], object]]]
TokenizerKeys = Callable[[Table], Iterable[str]]


def copy(source: Store, target: Store, version: int, progress: Progress, tokenizers: TokenizerKeys) -> None:
    """Copies the versions up to this one. What the target already has of them is skipped."""
    entries = log.read_summaries(source, range(1, version + 1))
    head = log.read_entry(source, log.latest(source))
    if copied_up_to := log.latest(target):
        if copied_up_to > version or log.read_entry(target, copied_up_to).id != entries[copied_up_to - 1].id:
            raise DatasetExistsError(f"{target.url} holds another dataset. Delete it, or copy to another tag.")
    else:
        log.require_empty(target)
    oldest = min(max(head.oldest, 1), version)
    names = needed(source, entries, oldest)
    kept = {*range(oldest, version + 1), *entries[-1].names.values()}
    present = {(listed.key, listed.size) for listed in target.list()}
    objects = [
        listed
        for listed in (source.list() if source.lists else _from_log(source, sorted(kept), tokenizers))
        if (listed.key, listed.size) not in present
        and (name_in(listed.key) in names or (listed.key.startswith("tokenizers/") and name_in(listed.key)))
    ]
    have = {name_in(key) for key, _ in present} | {name_in(listed.key) for listed in objects}
    for piece in log.read_version(source, log.read_entry(source, version)).table.pieces():
        if piece.name not in have:
            raise MissingObjectError(source.url, f"pieces/{piece.name}")
    with progress(sum(listed.size for listed in objects)) as advance:
        for batch in _batches(objects):
            keys = [listed.key for listed in batch]
            target.put(dict(zip(keys, threads.requests.map(source.get, keys))))
            advance(sum(listed.size for listed in batch))
    # The newest entry goes first, so the copy never opens at an earlier version.
    copied = {entry_version(key) for key, _ in present}
    newest, *older = (entry_key(number) for number in range(version, 0, -1))
    data = source.get(newest)
    if version not in copied and not target.create(newest, data) and target.get(newest) != data:
        raise DatasetExistsError(f"{target.url}: another writer committed there during the copy. Use another tag.")
    older = [key for key in older if entry_version(key) not in copied]
    threads.requests.map(lambda key: target.create(key, source.get(key)), older)


def _from_log(source: Store, versions: Iterable[int], tokenizers: TokenizerKeys) -> list[Listed]:
    """The objects of these versions, where a store cannot list. Their sizes are estimates."""
    sizes: dict[str, int] = {}
    seen, known = set(), log.NOTHING
    for number in versions:
        known = log.read_version(source, log.read_entry(source, number), known)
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
