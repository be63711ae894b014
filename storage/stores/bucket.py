"""What the stores in a bucket share: their URL and options, retries, and the check that a write can be conditional."""

import re
import time
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, override

from hub.errors import AccessDeniedError, DatasetNotFoundError, StorageError, UsageError
from hub.runtime import threads
from hub.storage.format.layout import PROBE
from hub.storage.stores import retries
from hub.storage.stores.store import Store, scheme_of

ATTEMPTS = 9
TIMEOUT = 30
SIGNED = re.compile(r"[?&](sig|signature|x-goog-signature|x-amz-signature)=", re.IGNORECASE)


def refuse_signed(url: str) -> None:
    """A query would be taken for part of a name, and shown in messages."""
    if SIGNED.search(url):
        raise UsageError(
            f"{scheme_of(url)}:// URLs take no signed query. Use the signed https:// address, or put the keys in the "
            "environment (for Azure, AZURE_STORAGE_SAS_KEY)."
        )


def attempts() -> Iterator[int]:
    """Counts a request's tries, with a longer pause before each."""
    for attempt in range(ATTEMPTS):
        if attempt:
            time.sleep(retries.pause(attempt))
        yield attempt


class BucketStore(Store):
    OPTIONS: ClassVar[tuple[str, ...]]
    KEYS: ClassVar[str]  # where credentials go, since they are no option
    CONDITION: ClassVar[str] = "If-None-Match"

    def __init__(self, url: str, options: Mapping[str, object]) -> None:
        refuse_signed(url)
        scheme = scheme_of(url)
        if unknown := sorted(set(options) - set(self.OPTIONS)):
            raise UsageError(
                f"storage_options has no {unknown[0]!r} for {scheme}://; it takes {', '.join(self.OPTIONS)}. "
                f"Keys go in {self.KEYS}. For one kind of place only, nest the options: {{{scheme!r}: {{...}}}}."
            )
        self.bucket, _, prefix = url.partition("://")[2].partition("/")
        if not self.bucket or set(self.bucket) & set(":@?"):
            raise UsageError(
                f"Write {scheme}://bucket/prefix, with no keys, account or port. Use storage_options for those."
            )
        parts = [part for part in prefix.split("/") if part]
        if {".", ".."} & set(parts):
            raise UsageError(f"{url}: a prefix cannot hold '.' or '..'. Spell it out.")
        self.prefix = "".join(f"{part}/" for part in parts)
        self.url = f"{scheme}://{self.bucket}/{self.prefix}".rstrip("/")
        self._options: dict[str, Any] = dict(options)
        self.portable = not (options.get("session") or options.get("credential_provider"))
        self._conditional = False

    @abstractmethod
    def _put(self, key: str, data: bytes, if_free: bool = False) -> bool:
        """Writes an object in one request, and says whether the condition let it."""

    @override
    def put(self, objects: Mapping[str, bytes]) -> None:
        self._require_conditions()  # now, not after hours of writing
        threads.requests.map(lambda key: self._put(key, objects[key]), objects)

    @override
    def create(self, key: str, data: bytes) -> bool:
        self._require_conditions()
        return self._put(key, data, if_free=True)

    def _require_conditions(self) -> None:
        if not self._conditional:
            if self._put(PROBE, b"", if_free=True) and self._put(PROBE, b"", if_free=True):
                raise StorageError(
                    f"{self.url}: the server ignores {self.CONDITION}, so two writers could overwrite each other's "
                    "commits. Upgrade it, or write to a folder or to a server that has conditional writes."
                )
            self._conditional = True

    def _no_bucket(self) -> DatasetNotFoundError:
        return DatasetNotFoundError(f"{self.url}: there is no bucket {self.bucket!r}. Create it, or fix its name.")

    def _rejected(self, reply: str) -> AccessDeniedError:
        return AccessDeniedError(f"{self.url}: the server rejected the credentials ({reply}). Check or renew them.")

    def _exhausted(self, action: str, key: str, problem: str) -> StorageError:
        return StorageError(
            f"{self.url}: {action} on {key!r} failed {ATTEMPTS} times, last with {problem}. "
            "Check the endpoint and the network, and try again."
        )
