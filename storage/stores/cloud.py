"""A store in a bucket that obstore reaches: its requests, and its errors as hub's."""

import os
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self, override

from hub.errors import AccessDeniedError, HubError, StorageError, UsageError, import_extra
from hub.runtime import forks, threads
from hub.storage.format.layout import is_own
from hub.storage.stores import bucket, retries
from hub.storage.stores.store import Listed, MissingObjectError

if TYPE_CHECKING:
    import obstore
    from obstore import ObjectMeta
    from obstore.store import ObjectStore
else:
    obstore = import_extra("obstore", "cloud")

FAILURES = (obstore.exceptions.BaseError, OSError, ValueError)
SLOWEST_UPLOAD = 1 << 15  # bytes a second, on one of many connections
CREDENTIAL_ATTEMPTS = 3  # Off the cloud, each waits for a metadata server that is not there.
# obstore gives these only as text, beside URLs that may be signed. No other part of it goes into a message.
STATUS = re.compile(r"status code: (\d{3})")
CODE = re.compile(r"<Code>(\w+)</Code>")
NO_TOKEN = re.compile(r"TokenRequest|token request|AzureCli|FederatedTokenFile|External AWS|credential.provider", re.I)
WRITES = ("write", "delete")
NO_BUCKET = ("NoSuchBucket", "ContainerNotFound")
BAD_CREDENTIALS = ("AuthenticationFailed", "AuthenticationRequired", "InvalidAuthenticationInfo", "ExpiredToken")


class CloudStore(bucket.BucketStore):
    ENDPOINT: ClassVar[str]  # the option that names another server
    ROLES: ClassVar[tuple[str, str]]  # to read, and to write

    def __init__(self, url: str, options: Mapping[str, object]) -> None:
        super().__init__(url, options)
        if set(str(options.get(self.ENDPOINT))) & set("@?"):
            raise UsageError(f"{self.url}: {self.ENDPOINT} holds a key or a signature. Those go in {self.KEYS}.")
        self._clients: dict[int, ObjectStore] = {}

    @override
    def __reduce__(self) -> tuple[type[Self], tuple[str, Mapping[str, object]]]:
        # A provider may hold keys, so another process finds its own.
        return type(self), (self.url, {k: v for k, v in self._options.items() if k != "credential_provider"})

    @abstractmethod
    def _settings(self) -> dict[str, str]:
        """The endpoint, account and keys for obstore, which adds its own variables from the environment."""

    @abstractmethod
    def _open(self, **arguments: Any) -> ObjectStore:
        """obstore's store for the whole bucket."""

    @property
    @override
    def identity(self) -> str:
        config: Mapping[str, object] = self._client().config  # type: ignore[union-attr]
        place = [str(config.get(name, "")) for name in (self.ENDPOINT, "account_name", "use_emulator")]
        return " ".join([*(re.sub(r"[^/]*@|\?.*", "", each).rstrip("/") for each in place if each), self.url])

    def _client(self, upload: int = 0) -> ObjectStore:
        """obstore's timeout runs during an upload, so there is a client for each power of 8 of seconds that it adds."""
        if not forks.obstore_works():
            raise UsageError(
                f"{self.url} cannot be used in a forked process, where obstore would hang. Start workers with "
                "forkserver or spawn, as in DataLoader(..., multiprocessing_context='forkserver'), and open "
                "datasets under `if __name__ == '__main__':`."
            )
        extra = 8 ** -(-(upload // SLOWEST_UPLOAD).bit_length() // 3) - 1
        if extra not in self._clients:
            self._clients[extra] = self._connect(bucket.TIMEOUT + extra)
        return self._clients[extra]

    def _connect(self, timeout: float) -> ObjectStore:
        settings = self._settings()
        # A download may take any time, as long as it does not stall.
        client: dict[str, object] = {"timeout": timedelta(days=1), "read_timeout": timedelta(seconds=timeout)}
        if settings.get(self.ENDPOINT, "").startswith("http://"):
            client["allow_http"] = True
        try:
            return self._open(
                config=settings | ({"skip_signature": "true"} if self._options.get("anonymous") else {}),
                client_options=client,
                retry_config={"max_retries": 0},  # Its own leave out conditional writes, and the bodies of listings.
                credential_provider=self._options.get("credential_provider"),
            )
        except (*FAILURES, TypeError):
            raise UsageError(
                f"{self.url}: the account or its credentials are missing or cannot be read. Set {self.KEYS}."
            ) from None

    @override
    def get(self, key: str, start: int = 0, stop: int | None = None) -> bytes:
        if stop is not None and stop <= start:
            return b""
        span = {"range": (start, stop)} if stop else {"range": {"offset": start}} if start else {}

        def request() -> bytes:
            return bytes(obstore.get(self._client(), self.prefix + key, options=span).bytes())  # type: ignore[arg-type]

        return self._retried("read", key, request, {416: b""})

    @override
    def _put(self, key: str, data: bytes, if_free: bool = False) -> bool:
        def request() -> bool:
            client, path = self._client(len(data)), self.prefix + key
            try:
                obstore.put(client, path, data, mode="create" if if_free else "overwrite", use_multipart=False)
            except obstore.exceptions.AlreadyExistsError:
                if if_free:
                    return False
                raise
            return True

        return self._retried("write", key, request)

    @override
    def list(self, folder: str = "", page: int = 1000) -> Iterator[Listed]:
        # obstore lists whole folders, so for the start of a name we begin just before it, and stop once past it.
        start = self.prefix + folder
        parent, _, name = start.rpartition("/")
        for batch in self._batches(folder, parent, start[:-1] if name[:-1].strip(".") else None, page):
            inside = [each for each in batch if each["path"].startswith(start)]
            found = [
                Listed(each["path"].removeprefix(self.prefix), each["size"], each["last_modified"].timestamp())
                for each in inside
            ]
            # Consoles and Hadoop make empty objects that stand for folders, and obstore drops their last slash.
            empty = [each.key for each in found if not each.size and not is_own(each.key)]
            markers = {key for key, real in zip(empty, threads.requests.map(self._exists, empty)) if not real}
            yield from (each for each in found if each.size or each.key not in markers)
            last = batch[-1]["path"]
            # Azure's hierarchical accounts sort a slash first.
            if not last.startswith(start) and last > start and last.split("/") > start.split("/"):
                return

    def _batches(self, folder: str, parent: str, after: str | None, size: int) -> Iterator[Sequence[ObjectMeta]]:
        stream: Iterator[Sequence[ObjectMeta]] | None = None

        def request() -> Sequence[ObjectMeta]:
            nonlocal stream
            # A stream that failed is over, so the next try goes on in a new one.
            current, stream = stream or obstore.list(self._client(), parent, offset=after, chunk_size=size), None
            batch = next(current, ())
            stream = current
            return batch

        seen: set[str] = set()  # Not every server honours the offset.
        while batch := self._retried("list", folder, request):
            after = batch[-1]["path"]
            if fresh := [each for each in batch if each["path"] not in seen]:
                seen.update(each["path"] for each in fresh if each["size"])
                yield fresh

    def _exists(self, key: str) -> bool:
        return bool(self._retried("read", key, lambda: bool(self._client().head(self.prefix + key)), {404: False}))

    @override
    def folders(self, folder: str = "") -> Sequence[str]:
        reply = self._retried("list", folder, lambda: obstore.list_with_delimiter(self._client(), self.prefix + folder))
        return [each.rpartition("/")[2] for each in reply["common_prefixes"]]

    @override
    def delete(self, keys: Sequence[str]) -> None:
        def request(key: str) -> None:
            obstore.delete(self._client(), self.prefix + key)

        threads.requests.map(lambda key: self._retried("delete", key, partial(request, key), {404: None}), keys)

    def _retried[T](self, action: str, key: str, request: Callable[[], T], answers: Mapping[int, T] = {}) -> T:
        """Runs a request, body and all, until it has an outcome. `answers` are the statuses that are one."""
        if action in WRITES and self._options.get("anonymous"):  # obstore would sign an upload to GCS all the same.
            raise AccessDeniedError(f"{self.url}: anonymous=True only reads. Leave it out to {action}.")
        for attempt in bucket.attempts():
            try:
                return request()
            except HubError:
                raise
            except FAILURES as error:
                kind, text = type(error), str(error)
            # Out of the handler, so that obstore's error is not even the context of ours.
            status = int(found[1]) if (found := STATUS.search(text)) else 404 * issubclass(kind, FileNotFoundError)
            if not status and "Wanted range starting at" in text:  # Azurite answers 206 to a range at the very end.
                status = 416
            code = found[1] if (found := CODE.search(text)) else ""
            if NO_TOKEN.search(re.sub(r"https?://\S+", "", text).replace(self.prefix + key, "")):
                if attempt + 1 < CREDENTIAL_ATTEMPTS:
                    continue
                raise AccessDeniedError(
                    f"{self.url}: no credentials were found, or they gave no token. Set {self.KEYS}, or pass "
                    "storage_options={'anonymous': True} for a public bucket."
                )
            if status in answers and code not in NO_BUCKET:
                return answers[status]
            if status not in retries.RETRIED_STATUSES and (status or "HTTP error" not in text):
                raise self._refusal(action, key, status, code, text)
            problem = f"{status} {code}".strip() if status else "a connection that failed or timed out"
        raise self._exhausted(action, key, problem)

    def _refusal(self, action: str, key: str, status: int, code: str, text: str) -> Exception:
        if code in NO_BUCKET or (status == 404 and action in ("list", "write")):
            return self._no_bucket()
        if status == 404:
            return MissingObjectError(self.url, key)
        reply = f"{status} {code}".strip()
        if status == 401 or code in BAD_CREDENTIALS:
            return self._rejected(reply)
        if status == 403:
            role = self.ROLES[action in WRITES]
            return AccessDeniedError(
                f"{self.url}: access denied to {action} ({reply}). Check the credentials, and grant them {role} on it."
            )
        if status:
            return StorageError(f"{self.url}: the server refused to {action} {key!r} with {reply}.")
        if re.search("EmptySegment|BadSegment|empty path segment|illegal character", text):
            return StorageError(
                f"{self.url}: cannot {action} {key!r}, since a name there has '//', '.', '..' or a control character. "
                "Rename that object."
            )
        return StorageError(
            f"{self.url}: cannot {action} {key!r}: the request could not be made, or its reply was not understood. "
            "Check the endpoint and the credentials."
        )


def from_environment(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)
