"""Makes, finds and drops branches. Main's log lists them, so a vacuum's commit there cannot miss one."""

from collections.abc import Mapping

from hub.errors import ConflictError, DatasetExistsError, DatasetNotFoundError
from hub.storage.commits import log
from hub.storage.commits.transaction import Draft, OvertakenError, Transaction, Upkeep
from hub.storage.format.layout import new_name
from hub.storage.read.reader import Reader
from hub.storage.stores.branch_log import Forks, log_of
from hub.storage.stores.store import Store

MAIN_NAME = "main"
MAX_BRANCHES = 1000


def branches(store: Store) -> dict[str, Forks]:
    """By name, main first."""
    number = log.latest(store)
    return {MAIN_NAME: [], **(log.read_entry(store, number).branches if number else {})}


def forks_of(store: Store, name: str) -> Forks:
    if name == MAIN_NAME:
        return []
    if name not in (found := branches(store)):
        listed = ", ".join(map(repr, list(found)[:20]))
        raise DatasetNotFoundError(f"{store.url} has no branch {name!r}. It has {listed}; ds.branch(name) starts one.")
    return found[name]


def name_of(reader: Reader) -> str | None:
    """Of the branch that it is on, unless that was dropped."""
    if not reader.forks:
        return MAIN_NAME
    return next((name for name, forks in branches(reader.store).items() if forks == reader.forks), None)


def create(source: Reader, version: int, name: str) -> Forks:
    """Starts a branch at a version of the source's own."""
    store = source.store
    forks = [*((id, fork) for id, fork in source.forks if fork < version), (new_name(), version)]
    while True:
        main = log.open_version(store)
        if name == MAIN_NAME or name in main.entry.branches:
            raise DatasetExistsError(f"{store.url} already has a branch {name!r}. Open it, or drop_branch() it first.")
        if len(main.entry.branches) >= MAX_BRANCHES:
            raise ConflictError(f"{store.url} has {MAX_BRANCHES:,} branches, which is the limit. Drop some.")
        # Read after main's head: a vacuum that this misses has yet to commit there, and one of the two starts again.
        head = log.read_entry(source.log, log.latest(source.log))
        if head.closed or not head.has(version):
            raise ConflictError(f"{store.url}: version {version} was vacuumed or dropped. refresh(), and branch again.")
        if _set_branches(store, main, {**main.entry.branches, name: forks}, f"start branch {name!r}"):
            return forks


def drop(store: Store, name: str) -> None:
    reader = Reader(store, forks := forks_of(store, name))
    # Its log is closed first, so that no writer's commit can land where nobody looks.
    while not (head := log.open_version(log_of(store, forks))).entry.closed:
        try:
            Transaction(reader, Draft.of(head)).commit(f"drop branch {name!r}", Upkeep(closes=True))
        except ConflictError:  # Someone else dropped it.
            continue
    while (main := log.open_version(store)).entry.branches.get(name) == forks:
        rest = {each: theirs for each, theirs in main.entry.branches.items() if each != name}
        _set_branches(store, main, rest, f"drop branch {name!r}")


def _set_branches(store: Store, main: log.Version, branches: Mapping[str, Forks], message: str) -> bool:
    try:
        Transaction(Reader(store), Draft.of(main)).commit(message, Upkeep(branches=branches))
    except OvertakenError:
        return False
    return True
