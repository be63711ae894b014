"""A branch is another log over the same pieces. Up to its fork, its entries are those of the log that it came from."""

from collections.abc import Iterator, Mapping, Sequence
from typing import override

from hub.storage.format.layout import entry_key, entry_version, log_folder
from hub.storage.stores.store import Listed, Store

MAIN = ""  # the id of the first branch's log

# The logs that a branch goes through after main's, its own last, each with the version after which it takes over.
type Forks = Sequence[tuple[str, int]]


def log_at(forks: Forks, version: int) -> str:
    return next((id for id, fork in reversed(forks) if fork < version), MAIN)


def log_of(store: Store, forks: Forks) -> Store:
    return BranchLog(store, forks) if forks else store


class BranchLog(Store):
    """The dataset's store, with a branch's entries under the keys of main's."""

    def __init__(self, store: Store, forks: Forks) -> None:
        self.store, self.forks = store, forks
        self.url, self.lists = store.url, store.lists

    def key(self, key: str) -> str:
        version = entry_version(key)
        return log_folder(log_at(self.forks, version)) + key if version else key

    @override
    def path(self, key: str) -> str | None:
        return self.store.path(self.key(key))

    @override
    def get(self, key: str, start: int = 0, stop: int | None = None) -> bytes:
        return self.store.get(self.key(key), start, stop)

    @override
    def put(self, objects: Mapping[str, bytes]) -> None:
        self.store.put({self.key(key): data for key, data in objects.items()})

    @override
    def create(self, key: str, data: bytes) -> bool:
        return self.store.create(self.key(key), data)

    @override
    def list(self, folder: str = "", page: int = 1000) -> Iterator[Listed]:
        """Its own entries, and then the fork's, which is enough to find the newest."""
        id, fork = self.forks[-1]
        for listed in self.store.list(log_folder(id) + folder, page):
            if entry_version(key := listed.key.removeprefix(log_folder(id))):
                yield listed._replace(key=key)
        yield Listed(entry_key(fork), 0, 0)

    @override
    def folders(self, folder: str = "") -> Sequence[str]:
        return self.store.folders(folder)

    @override
    def delete(self, keys: Sequence[str]) -> None:
        self.store.delete([self.key(key) for key in keys])
