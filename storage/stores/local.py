"""A store in a folder."""

import errno
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath
from typing import override

from hub.errors import AccessDeniedError, HubError, StorageError
from hub.storage.format.layout import FOLDERS, LOCK, is_litter, is_own, new_name
from hub.storage.stores import disk
from hub.storage.stores.store import Listed, MissingObjectError, Store

NO_COMMITS = (
    "this file system has no hard links and is not a local disk, so two writers could overwrite each other's commits. "
    "If it is a mounted bucket, open the dataset as s3://bucket/prefix. Otherwise write to a local disk, and copy "
    "the finished folder here to read it."
)


class LocalStore(Store):
    def __init__(self, url: str, options: Mapping[str, object] | None = None) -> None:
        self.url = os.path.realpath(url)
        self._can_commit = False

    @override
    def refusal(self) -> str | None:
        if not self._can_commit:
            folder = self.path("tmp")
            while not os.path.isdir(folder) and folder != os.path.dirname(folder):
                folder = os.path.dirname(folder)
            self._can_commit = disk.can_claim(folder)
        return None if self._can_commit else NO_COMMITS

    @override
    def path(self, key: str) -> str:
        return os.path.join(self.url, key)

    @override
    def get(self, key: str, start: int = 0, stop: int | None = None) -> bytes:
        with self.reading(key), open(self.path(key), "rb") as file:
            size = os.fstat(file.fileno()).st_size
            file.seek(min(start, size))
            return file.read(max(0, min(size, size if stop is None else stop) - start))

    @override
    def put(self, objects: Mapping[str, bytes]) -> None:
        with self._staged(objects) as staged:
            for key, path in staged.items():
                os.replace(path, self.path(key))

    @override
    def create(self, key: str, data: bytes) -> bool:
        with self._staged({key: data}) as staged:
            return disk.claim(staged[key], self.path(key), self.path(LOCK))

    @override
    def list(self, folder: str = "", page: int = 1000) -> Iterator[Listed]:
        for entry in self._entries(folder):
            if entry.is_dir(follow_symlinks=False):
                if not is_litter(entry.name):  # Some, such as lost+found, cannot be read.
                    yield from self.list(f"{folder}{entry.name}/")
                continue
            try:
                info = entry.stat(follow_symlinks=False)
            except FileNotFoundError:  # another writer's temporary file
                continue
            yield Listed(folder + entry.name, info.st_size, info.st_mtime)

    @override
    def folders(self, folder: str = "") -> Sequence[str]:
        return [entry.name for entry in self._entries(folder) if entry.is_dir()]

    @override
    def delete(self, keys: Sequence[str]) -> None:
        with self._explained("delete"):
            for key in keys:
                with suppress(FileNotFoundError):
                    os.unlink(self.path(key))
            # A piece's folders go with it. The shared ones stay while another writer may be about to use them.
            finished = not any(is_own(listed.key) for listed in self.list("log/"))
            parents = {str(parent) for key in keys for parent in PurePosixPath(key).parents[:-1]}
            for folder in sorted(parents, reverse=True):
                if finished or "/" in folder:
                    with suppress(OSError):
                        os.rmdir(self.path(folder))
            if finished:
                for folder in (*map(self.path, FOLDERS), self.url):
                    with suppress(OSError):
                        os.rmdir(folder)

    @contextmanager
    def reading(self, key: str) -> Iterator[None]:
        with self._explained("read"):
            try:
                yield
            except FileNotFoundError, NotADirectoryError, IsADirectoryError:
                raise MissingObjectError(self.url, key) from None

    def _entries(self, folder: str) -> Sequence[os.DirEntry[str]]:
        with self._explained("list"):
            try:
                with os.scandir(self.path(folder)) as entries:
                    return sorted(entries, key=lambda entry: entry.name)
            except FileNotFoundError, NotADirectoryError:
                return []

    def _make_folders(self, key: str) -> set[str]:
        """Makes the key's folder, and returns those that must be synced for the key to survive a power cut."""
        folder = existing = os.path.dirname(self.path(key))
        changed = {folder}
        while not os.path.isdir(existing):
            existing = os.path.dirname(existing)
            changed.add(existing)
        if existing != folder:
            os.makedirs(folder, exist_ok=True)
        return changed

    @contextmanager
    def _staged(self, objects: Mapping[str, bytes]) -> Iterator[dict[str, str]]:
        """Each object in a durable file of its own, to be moved to its key. Then the keys' folders are made durable."""
        if refusal := self.refusal():
            raise StorageError(f"{self.url}: {refusal}")
        staged = {key: self.path(f"tmp/{new_name()}") for key in objects}
        with self._explained("write"):
            folders = {folder for key in objects for folder in self._make_folders(key)}
            os.makedirs(self.path("tmp"), exist_ok=True)
            try:
                for key, path in staged.items():
                    with open(path, "wb") as file:
                        file.write(objects[key])  # In one call, Linux caches it in huge pages, which read faster.
                # Only now, so that the file system records them all in one go.
                disk.sync_files(staged.values())
                yield staged
            finally:
                for path in staged.values():
                    with suppress(FileNotFoundError):
                        os.unlink(path)
            disk.sync_folders(folders)

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except HubError:
            raise
        except OSError as error:
            kind = AccessDeniedError if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS) else StorageError
            failure = kind(f"{self.url}: cannot {action}: {error.strerror or error}. Fix that and try again.")
            failure.errno = error.errno
            raise failure from error
