"""Lists the files that a path, a folder, a glob or a URL stands for, and opens them."""

import glob
import io
import os
import re
import time
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, cast

from hub import locations
from hub.errors import AccessDeniedError, InputError, InputNotFoundError
from hub.ingesting.files import addresses, dataset_card
from hub.ingesting.files.names import HOUSEKEEPING
from hub.ingesting.files.remote_file import open_remote
from hub.storage.commits import log
from hub.storage.stores.bucket import refuse_signed
from hub.storage.stores.store import STORES, MissingObjectError, Store, open_store

if TYPE_CHECKING:
    from hub.storage.stores.http import HttpStore

MAGIC = re.compile(r"[*?[]")


@dataclass(frozen=True, slots=True)
class Entry:
    """An input file, on disk or in a bucket."""

    url: str
    size: int
    modified: float
    relative: str  # below the folder that was given
    in_folder: bool  # listed from a folder, rather than named or matched by a glob
    bucket: Store | None = None
    named: bool = False  # by its own name, so it is never passed over
    split: str | None = None  # as its repository's card declares
    following: Entry | None = None  # the next shard of a WebDataset

    @property
    def key(self) -> str:
        assert self.bucket is not None
        return self.url.removeprefix(f"{self.bucket.url}/")

    @property
    def root(self) -> str:
        """The folder that was given."""
        return self.url.removesuffix(self.relative)

    def open(self) -> io.BufferedReader:
        if self.bucket is None:
            return open(self.url, "rb")
        return open_remote(self.bucket, self.key, self.size)

    def beside(self, path: str) -> bytes | Path:
        """The file at a path that this one gives, relative to its own folder."""
        if self.bucket is None:
            return Path(self.url).parent / os.path.expanduser(path)
        key = os.path.normpath(os.path.join(os.path.dirname(self.key), path)).replace(os.sep, "/")
        try:
            return self.bucket.get(path.removeprefix(f"{self.bucket.url}/") if "://" in path else key)
        except MissingObjectError:
            raise FileNotFoundError(2, "No such object") from None


def list_files(sources: Sequence[str | os.PathLike[str]], options: locations.Options, target: str = "") -> list[Entry]:
    """Each source's files in sorted order, one source after another. Those inside `target` are the job's own."""
    entries = []
    for source in (os.fspath(each) for each in sources):
        listed = _listed(source, options)
        kept = sorted((each for each in listed if not each.url.startswith(f"{target}/") or not target), key=_order)
        if not kept:
            problem = "is a folder with no files to read" if os.path.isdir(source) else "matches no file"
            texts = " If these strings are the rows, pass iter(strings)." * (len(sources) > 1)
            raise InputNotFoundError(f"{source} {problem}. Give a file, a folder, a glob or a URL.{texts}")
        entries += kept
    return entries


def _listed(source: str, options: locations.Options) -> Iterator[Entry]:
    if "://" not in source:
        return _local(os.path.expanduser(source))
    if addresses.is_web(source):
        return _web(source)
    if addresses.is_repository(source):
        return _repository(source)
    scheme, _, rest = source.partition("://")
    if not scheme or scheme.lower() not in STORES:
        known = ", ".join(f"{each}://" for each in STORES if each)
        raise InputError(f"hub reads files and {known} URLs, not {scheme}://. Download it first.")
    refuse_signed(source)
    name, _, key = rest.partition("/")
    return _remote(open_store(f"{scheme}://{name}", options), key)


def _order(entry: Entry) -> list[str]:
    return entry.relative.split("/")


def _refuse_dataset(store: Store, folder: str = "") -> None:
    if log.latest(store, folder):
        url = f"{store.url}/{folder}".rstrip("/")
        raise InputError(f"{url} is a hub dataset. Open it with load_dataset(), and copy it with store().")


def _local(source: str) -> Iterator[Entry]:
    if os.path.exists(source) or not (magic := MAGIC.search(source)):
        root, paths = source if os.path.isdir(source) else os.path.dirname(source), [source]
    else:
        root = os.path.dirname(source[: magic.start()])
        # A folder that exists is taken by its name, also with brackets in it.
        while (magic := MAGIC.search(source, len(root))) and os.path.isdir(
            deeper := source[: source.find("/", magic.start()) + 1]
        ):
            root = os.path.dirname(source[: later.start()]) if (later := MAGIC.search(source, len(deeper))) else deeper
        paths = glob.glob(glob.escape(root) + source[len(root) :], recursive=True)
        # With **, what is inside a folder is matched by itself.
        paths = [path for path in paths if "**" not in source or not os.path.isdir(path)]
    for path in paths:
        relative = os.path.relpath(path, root or ".").replace(os.sep, "/")
        if os.path.isdir(path):
            _refuse_dataset(open_store(path))
            yield from _walk(os.path.abspath(path), "" if relative == "." else f"{relative}/", ())
        elif os.path.exists(path):
            info = os.stat(path)
            modified = info.st_mtime if os.path.isfile(path) else time.time()  # A pipe never gives the same again.
            yield Entry(os.path.abspath(path), info.st_size, modified, relative, False, named=path == source)


def _walk(folder: str, prefix: str, above: tuple[str, ...]) -> Iterator[Entry]:
    if (real := os.path.realpath(folder)) in above:  # a link back up
        return
    try:
        with os.scandir(folder) as listing:
            for each in listing:
                if each.is_dir():
                    if not HOUSEKEEPING.search(f"{each.name}/"):
                        yield from _walk(each.path, f"{prefix}{each.name}/", (*above, real))
                elif not HOUSEKEEPING.search(each.name) and (each.is_file() or not os.path.exists(each.path)):
                    # A broken link stays, to be reported when it is read.
                    info = each.stat(follow_symlinks=each.is_file())
                    yield Entry(each.path, info.st_size, info.st_mtime, prefix + each.name, True)
    except OSError as error:
        raise InputError(f"{error.filename}: cannot list it: {error.strerror}. Fix that, or use a glob.") from error


def _web(source: str) -> Iterator[Entry]:
    host, key = cast("HttpStore", open_store(source)).parent()
    if not key or "*" in key:
        raise InputError(f"{addresses.shown(source)}: a web host cannot list a folder. Give each file's address.")
    try:
        size, version = host.pin(key)
    except AccessDeniedError:
        _refuse_dataset(open_store(source))
        raise
    except MissingObjectError as error:
        _refuse_dataset(open_store(source))
        raise InputNotFoundError(str(error)) from None
    # Work is resumed only on a file that is known to be the same, and the query may be what chooses it.
    modified = zlib.crc32(f"{version} {source}".encode()) if version else time.time()
    yield Entry(f"{host.url}/{key}", size, modified, key.rpartition("/")[2], False, host, named=True)


def _repository(source: str) -> Iterator[Entry]:
    repository, path = addresses.in_repository(source)
    entries = {entry.key: entry for entry in _remote(repository, path)}
    if not any(entry.in_folder for entry in entries.values()):  # A name or a glob says for itself what is wanted.
        return iter(entries.values())
    configs = dataset_card.configs_of(repository.url, repository.read_card())
    files = dataset_card.data_files(repository.url, f"{path}/".lstrip("/"), list(entries), configs)
    return (replace(entries[key], split=split) for key, split in files)


def _remote(bucket: Store, key: str) -> Iterator[Entry]:
    magic = MAGIC.search(key)
    folder = key[: key.rfind("/", 0, magic.start()) + 1] if magic else f"{key.rstrip('/')}/".lstrip("/")
    if not magic:
        _refuse_dataset(bucket, folder)
    for listed in bucket.list(key[: magic.start()] if magic else key):
        url, relative = f"{bucket.url}/{listed.key}", listed.key.removeprefix(folder)
        if listed.key == key:
            yield Entry(url, listed.size, listed.modified, key.rpartition("/")[2], False, bucket, named=True)
            return
        inside = _matches(listed.key.split("/"), key.split("/")) if magic else listed.key.startswith(folder)
        if inside and not HOUSEKEEPING.search(relative):
            yield Entry(url, listed.size, listed.modified, relative, not magic, bucket)


def _matches(path: list[str], pattern: list[str]) -> bool:
    if not path or not pattern:
        return not path and not pattern
    if pattern[0] == "**":
        return any(_matches(path[skip:], pattern[1:]) for skip in range(len(path) + 1))
    return fnmatchcase(path[0], pattern[0]) and _matches(path[1:], pattern[1:])
