"""A folder on a static web host, as a store that only reads. Such a host cannot list, and may ignore Range."""

import copy
import mmap
import os
import re
import tempfile
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple, NoReturn, override
from urllib.parse import quote, unquote, urljoin, urlsplit

import urllib3
from urllib3 import BaseHTTPResponse

from hub.errors import AccessDeniedError, HubError, ReadOnlyError, StorageError, UsageError
from hub.runtime import threads
from hub.storage.format.layout import is_entry, is_own
from hub.storage.stores import web_client
from hub.storage.stores.store import Listed, MissingObjectError, Store
from hub.storage.stores.web_client import Attempts, TransientError

COPIES_BYTES = 1 << 30  # of temporary copies that a process keeps, beyond the newest
COPIES = 128
CONTENT_RANGE = re.compile(r"bytes (\d+)-(\d+)/(\d+|\*)")
WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|head|!--)", re.IGNORECASE)

_copies: dict[str, mmap.mmap | bytes] = {}  # by store and key, the longest unused first
_locks: dict[tuple[int, int], threads.Lock] = {}


class Facts(NamedTuple):
    """What a reply says of the whole file."""

    size: int | None
    version: str  # its ETag or time, if it has one


class HttpStore(Store):
    lists = False
    read_only = True

    def __init__(self, url: str, options: Mapping[str, object]) -> None:
        """`options` are for the buckets of the same call."""
        try:
            parts = urlsplit(url)
            valid = web_client.origin(url)[1]
        except ValueError:
            valid = None
        if not valid:
            raise UsageError("A web address is https://host/path. This one has no valid host or port.")
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")
        self._query = f"?{parts.query}" if parts.query else ""
        self._login = web_client.basic_auth(url)
        self._spelled: dict[str, str] = {}
        self._facts: dict[str, Facts] = {}  # of the files that must not change while they are read
        self._redirects: dict[str, str] = {}
        self._id = os.urandom(8).hex()

    def parent(self) -> tuple[HttpStore, str]:
        """Where this address is a file's: the folder that holds it, and its key."""
        folder, name = copy.copy(self), urlsplit(self.url).path.rpartition("/")[2]
        folder.url = self.url.removesuffix(f"/{name}")
        folder._spelled = {unquote(name): name}  # A signature covers the exact spelling.
        return folder, unquote(name)

    @override
    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_redirects": {}}

    def address(self, key: str) -> str:
        return urljoin(f"{self.url}/", f"./{self._spelled.get(key) or quote(key)}") + self._query

    def secrets(self) -> Mapping[str, str]:
        return urllib3.make_headers(basic_auth=self._login)

    def refused(self, key: str, status: int, headers: Mapping[str, str]) -> HubError:
        shown = f"{self.url}/{key}"
        # A bucket that nobody may list says 403 of a key that it lacks.
        if status in (404, 410) or (status == 403 and is_own(key)):
            return MissingObjectError(f"{shown} is missing (status {status}). Check the address.")
        if status in (401, 403):
            return AccessDeniedError(
                f"{shown}: access denied (status {status}), or there is no such file. "
                "Check the address, and renew it if it is signed."
            )
        return StorageError(f"{shown}: the server refused it with status {status}. Check the address.")

    @override
    def refusal(self) -> str:
        return "a dataset on the web only reads. Make a copy() of it to write to, and upload that folder."

    def pin(self, key: str) -> tuple[int, str]:
        """A file's size and version. From now on it is an error if they change."""
        for _ in self._chunks(key, 0, 1024, pin=True):
            break
        size, version = self._facts[key]
        return len(self._copy(key)) if size is None else size, version

    @override
    def get(self, key: str, start: int = 0, stop: int | None = None) -> bytes:
        if stop is not None and stop <= start:
            return b""
        if self.serves_ranges and f"{self._id}/{key}" not in _copies:
            try:
                return b"".join(self._chunks(key, start, stop))
            except _RangeIgnoredError:
                pass
        # A log entry is read from its start, and is another when a dataset is published anew.
        return b"".join(self._chunks(key, 0, stop)) if is_entry(key) else self._copy(key)[start:stop]

    @override
    def stream(self, key: str) -> Generator[bytes] | None:
        return None if f"{self._id}/{key}" in _copies else self._chunks(key, 0, None)

    def _copy(self, key: str) -> mmap.mmap | bytes:
        """The whole file, fetched once however many threads want parts of it."""
        name = f"{self._id}/{key}"
        with _locks.setdefault((os.getpid(), hash(name) % 256), threads.Lock()):
            if (whole := _copies.pop(name, None)) is None:
                held = list(_copies.items())
                while len(held) >= COPIES or sum(len(each) for _, each in held) > COPIES_BYTES:
                    _copies.pop(held.pop(0)[0], None)
                with tempfile.TemporaryFile() as file:
                    file.writelines(self._chunks(key, 0, None))
                    file.flush()
                    whole = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.tell() else b""
            _copies[name] = whole
        return whole

    def _chunks(self, key: str, start: int, stop: int | None, pin: bool = False) -> Generator[bytes]:
        """The bytes from start to stop. After a cut it goes on from where it was."""
        attempts, position, known = Attempts(f"{self.url}/{key}"), start, self._facts.get(key)
        while True:
            with attempts.next():
                reply = self._reply(key, position, stop)
                try:
                    if reply.status == 416:
                        if pin:
                            self._facts[key] = Facts(0, "")
                        elif known and position < (known.size or 0):
                            raise self._changed(key)
                        return
                    decode = _is_encoded(key, reply)
                    at, facts = _extent(reply, decode)
                    if at > position or (decode and reply.status == 206):
                        self.serves_ranges = False
                        raise TransientError("a reply for another range")
                    if known and any(old and new and old != new for old, new in zip(known, facts)):
                        raise self._changed(key)
                    known = known or facts
                    if pin:
                        self._facts[key] = facts
                    if reply.status == 200 and start:
                        self.serves_ranges = False
                        raise _RangeIgnoredError
                    before = position
                    with closing(web_client.body(reply, decode)) as chunks:
                        for chunk in chunks:
                            if not at and (pin or is_own(key)):
                                self._refuse_page(key, reply, chunk)
                            wanted = chunk[max(0, position - at) : None if stop is None else stop - at]
                            at += len(chunk)
                            if wanted:
                                position += len(wanted)
                                if position - before >= 64 << 10:  # A long download may be cut many times.
                                    attempts.failures = 0
                                yield wanted
                            if position == stop:
                                return
                    if known.size is None or position >= known.size:
                        return
                    if position == before:
                        raise TransientError("a reply that was cut short")
                finally:
                    web_client.release(reply)

    def _reply(self, key: str, start: int, stop: int | None) -> BaseHTTPResponse:
        ranged = self.serves_ranges and (start, stop) != (0, None)
        headers = {"Range": f"bytes={start}-{'' if stop is None else stop - 1}"} if ranged else {}
        # Where a file led before saves a request, until its signature expires.
        if led_to := self._redirects.pop(key, None):
            reply, _ = web_client.request(led_to, headers, {})
            if reply.status in (200, 206):
                self._redirects[key] = led_to
                return reply
            web_client.release(reply)
        address = self.address(key)
        reply, led_to = web_client.request(address, headers, self.secrets())
        if reply.status not in (200, 206, 416):
            web_client.release(reply)
            raise self.refused(key, reply.status, reply.headers)
        if web_client.origin(led_to) != web_client.origin(address) and not is_entry(key):
            if len(self._redirects) >= 10_000:
                self._redirects.clear()
            self._redirects[key] = led_to
        return reply

    def _refuse_page(self, key: str, reply: BaseHTTPResponse, start: bytes) -> None:
        """Hosts answer 200 with a page for a missing file, for a folder, and to ask for a login."""
        if "html" in reply.headers.get("Content-Type", "") and WEB_PAGE.match(start) and ".htm" not in key.lower():
            raise MissingObjectError(
                f"{self.url}/{key} is a web page, not a file of data. Give the address of each raw file, since a web "
                "host cannot list a folder; for a Hugging Face dataset, give hf://datasets/owner/name."
            )

    def _changed(self, key: str) -> StorageError:
        return StorageError(f"{self.url}/{key} changed on the server while it was being read. Try again.")

    @override
    def put(self, objects: Mapping[str, bytes]) -> NoReturn:
        raise ReadOnlyError(f"{self.url}: {self.refusal()}")

    @override
    def create(self, key: str, data: bytes) -> NoReturn:
        self.put({key: data})

    @override
    def delete(self, keys: Sequence[str]) -> NoReturn:
        self.put({})

    @override
    def list(self, folder: str = "", page: int = 1000) -> Iterator[Listed]:
        raise UsageError(f"{self.url}: a web host cannot list its files, which this needs. Work on a copy().")

    @override
    def folders(self, folder: str = "") -> Sequence[str]:
        paths = (listed.key.removeprefix(folder).partition("/") for listed in self.list(folder))
        return list(dict.fromkeys(name for name, inside, _ in paths if inside))


class _RangeIgnoredError(Exception):
    """The host sent the whole file for a part of it."""


def _is_encoded(key: str, reply: BaseHTTPResponse) -> bool:
    """Whether the host compressed the file unasked. Some also say so of a file that is compressed in itself."""
    encoding = reply.headers.get("Content-Encoding", "").lower()
    suffixes = {"gzip": (".gz", ".tgz"), "x-gzip": (".gz", ".tgz"), "zstd": (".zst", ".zstd", ".tzst")}
    return encoding in reply.CONTENT_DECODERS and not key.lower().endswith(suffixes.get(encoding, ()))


def _extent(reply: BaseHTTPResponse, encoded: bool) -> tuple[int, Facts]:
    """Where in the file a reply starts, and what it says of the file."""
    version = reply.headers.get("ETag", "").removeprefix("W/") or reply.headers.get("Last-Modified", "")
    if reply.status == 200:
        return 0, Facts(None if encoded else reply.length_remaining, version)
    if not (match := CONTENT_RANGE.fullmatch(reply.headers.get("Content-Range", "").strip())):
        raise TransientError("a part of the file that does not say which")
    return int(match[1]), Facts(None if match[3] == "*" else int(match[3]), version)
