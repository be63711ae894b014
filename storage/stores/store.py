"""The interface of a store, which maps keys to bytes under one root, and opening one from its URL."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Mapping, Sequence
from importlib import import_module
from typing import NamedTuple, cast

from hub.errors import CorruptDataError, UsageError
from hub.runtime import forks  # noqa: F401  It must see every fork, also before a store that needs it is loaded.

# URL scheme to class. They load on first use, since boto3 is slow to import.
STORES = {
    "": "hub.storage.stores.local:LocalStore",
    "s3": "hub.storage.stores.s3:S3Store",
    "gs": "hub.storage.stores.gcs:GcsStore",
    "az": "hub.storage.stores.azure:AzureStore",
    "http": "hub.storage.stores.http:HttpStore",
    "https": "hub.storage.stores.http:HttpStore",
    "hf": "hub.storage.stores.huggingface:HuggingFaceStore",
}


class MissingObjectError(CorruptDataError):
    def __init__(self, url: str, key: str | None = None) -> None:
        super().__init__(url if key is None else f"{url}: {key} is missing")


class Listed(NamedTuple):
    key: str
    size: int
    modified: float


class Store(ABC):
    url: str
    lists = True
    read_only = False
    portable = True  # Its pickle gives another process the same access.
    serves_ranges = True  # until a host is seen to send a whole object for a part of it

    @property
    def identity(self) -> str:
        """Equal for two stores that are the same place."""
        return self.url

    def path(self, key: str) -> str | None:
        """The file that holds an object, in a store that has files. Other stores are read through the cache."""
        return None

    def require_order(self) -> None:
        """Refuses a place that does not list keys in order, since its newest commit could not be found."""
        return

    def refusal(self) -> str | None:
        """Why no commit could be safe here, if that can be told without leaving anything behind."""
        return None

    def refresh(self) -> None:
        """A store that holds still at one moment of a place moves on to the present."""
        return

    def stream(self, key: str) -> Generator[bytes] | None:
        """An object's bytes from its start, where one long reply is better than many ranges."""
        return None

    @abstractmethod
    def get(self, key: str, start: int = 0, stop: int | None = None) -> bytes:
        """The object's bytes from start to stop; fewer where it ends sooner. Raises MissingObjectError."""

    @abstractmethod
    def put(self, objects: Mapping[str, bytes]) -> None:
        """Writes each object atomically. They are durable on return."""

    @abstractmethod
    def create(self, key: str, data: bytes) -> bool:
        """Writes only if the key is free. False may be our own earlier try, so compare before giving up."""

    @abstractmethod
    def list(self, folder: str = "", page: int = 1000) -> Iterator[Listed]:
        """Every object under a folder ("" or "name/"), in key order, the first `page` in one request."""

    @abstractmethod
    def folders(self, folder: str = "") -> Sequence[str]:
        """The names of the folders directly inside one."""

    @abstractmethod
    def delete(self, keys: Sequence[str]) -> None:
        """Deletes the objects. One that is absent counts as deleted."""


def scheme_of(url: str) -> str:
    """A URL's scheme in lower case, or "" for a path."""
    return url.partition("://")[0].lower() if "://" in url else ""


def open_store(url: str, options: Mapping[str, object] | None = None) -> Store:
    if (scheme := scheme_of(url)) not in STORES:
        known = ", ".join(f"{each}://" for each in STORES if each)
        raise UsageError(f"hub does not know {scheme}://. Give a folder, a name or a URL with one of {known}.")
    if options and all(each in STORES for each in options):  # one set for each scheme
        options = cast("Mapping[str, object] | None", options.get(scheme))
    module, name = STORES[scheme].split(":")
    return getattr(import_module(module), name)(url, options or {})
