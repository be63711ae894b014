"""A store under a prefix of an S3 bucket."""

import base64
import hashlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, override

import boto3
import botocore.session
from botocore import UNSIGNED, exceptions
from botocore.awsrequest import AWSRequest
from botocore.client import BaseClient
from botocore.config import Config
from botocore.loaders import create_loader
from urllib3.exceptions import HTTPError

from hub.errors import AccessDeniedError, StorageError, UsageError
from hub.runtime import threads
from hub.storage.stores import bucket, retries
from hub.storage.stores.s3_routes import Routes
from hub.storage.stores.store import Listed, MissingObjectError

RETRIED_CODES = {
    "RequestTimeout",
    "ConditionalRequestConflict",
    "OperationAborted",
    "IncompleteBody",
    "BadDigest",
    "SlowDown",
}
# An error whose body was cut off has only its status for a code.
CUT_ERRORS = {"404": "NoSuchKey", "409": "OperationAborted", "412": "PreconditionFailed", "416": "InvalidRange"}
BAD_CREDENTIALS = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"}
SMALL_BODY = 1 << 20  # For a larger one, boto3 first asks whether the server will take it.
BROKEN = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError, HTTPError)

# Parsing S3's service model is most of the cost of a client, and sessions can share the result.
_loader = create_loader()
_locks: dict[int, threads.Lock] = {}


class S3Store(bucket.BucketStore):
    OPTIONS = ("endpoint_url", "profile", "region", "anonymous", "requester_pays", "session")
    KEYS = "the environment, a profile or a boto3 session"

    def __init__(self, url: str, options: Mapping[str, object]) -> None:
        super().__init__(url, options)
        if options.get("requester_pays") and options.get("anonymous"):
            raise UsageError(f"{self.url}: requester_pays needs an account to charge. Leave out anonymous.")
        self._target = {"Bucket": self.bucket} | (
            {"RequestPayer": "requester"} if options.get("requester_pays") else {}
        )
        self._clients: dict[int, tuple[BaseClient, Routes]] = {}

    @override
    def __reduce__(self) -> tuple[type[S3Store], tuple[str, Mapping[str, object]]]:
        options = dict(self._options)
        # A session may hold keys, so only its profile and region travel.
        if session := options.pop("session", None):
            session = session if isinstance(session, boto3.Session) else boto3.Session(botocore_session=session)
            options["profile"] = None if session.profile_name == "default" else session.profile_name
            options["region"] = options.get("region") or session.region_name
        return S3Store, (self.url, options)

    @property
    @override
    def identity(self) -> str:
        endpoint = self.client.meta.endpoint_url
        return self.url if endpoint.endswith(".amazonaws.com") else f"{endpoint} {self.url}"

    @override
    def require_order(self) -> None:
        if self.bucket.endswith(("--x-s3", "--xa-s3")):  # the second is an access point of one
            raise UsageError(
                f"{self.url}: {self.bucket} is a directory bucket (S3 Express), which does not list keys in order "
                "and so cannot hold a dataset. Use a general purpose bucket."
            )

    @property
    def client(self) -> BaseClient:
        return self._connection[0]

    @property
    def _connection(self) -> tuple[BaseClient, Routes]:
        # Threads can share a client; processes cannot, and sessions are not thread safe.
        pid = os.getpid()
        if pid not in self._clients:
            with _locks.setdefault(pid, threads.Lock()):
                if pid not in self._clients:
                    self._clients[pid] = self._connect()
        return self._clients[pid]

    def _connect(self) -> tuple[BaseClient, Routes]:
        config = Config(
            # Ours cover the body too, so botocore's own retries are off.
            retries={"mode": "standard", "total_max_attempts": 1},
            max_pool_connections=threads.requests.size + threads.stages.size,
            connect_timeout=bucket.TIMEOUT / 3,
            read_timeout=bucket.TIMEOUT,
            # Some compatible stores reject these. Writes carry Content-MD5, and what is read has its own checksums.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
            signature_version=UNSIGNED if self._options.get("anonymous") else None,
        )
        try:
            if not (session := self._options.get("session")):
                session = botocore.session.Session(profile=self._options.get("profile"))
                session.register_component("data_loader", _loader)
            connect = session.client if isinstance(session, boto3.Session) else session.create_client
            client = connect(
                "s3", self._options.get("region"), endpoint_url=self._options.get("endpoint_url"), config=config
            )
        except (exceptions.BotoCoreError, ValueError) as error:
            raise UsageError(f"{self.url}: {error}. Check storage_options and the AWS_ variables.") from error
        client.meta.events.register("before-sign.s3.DeleteObjects", _use_md5)
        routes = Routes()
        if not self._options.get("session"):  # A user's session may have handlers that must see every request.
            routes.follow(client)
        return client, routes

    @override
    def get(self, key: str, start: int = 0, stop: int | None = None) -> bytes:
        if stop is not None and stop <= start:
            return b""
        span = {} if (start, stop) == (0, None) else {"Range": f"bytes={start}-{'' if stop is None else stop - 1}"}

        def request() -> bytes:
            client, routes = self._connection
            if (data := routes.send("GetObject", self.prefix + key, span)) is not None:
                return data
            return client.get_object(Key=self.prefix + key, **self._target, **span)["Body"].read()

        return self._retried("s3:GetObject", key, request, {"InvalidRange": b""})

    @override
    def _put(self, key: str, data: bytes, if_free: bool = False) -> bool:
        condition = {"IfNoneMatch": "*"} if if_free else {}
        digest = _md5(data)  # A bucket with Object Lock takes no object without a checksum.
        headers = {"Content-MD5": digest} | ({"If-None-Match": "*"} if if_free else {})

        def request() -> bool:
            client, routes = self._connection
            if len(data) > SMALL_BODY or routes.send("PutObject", self.prefix + key, headers, data) is None:
                client.put_object(Key=self.prefix + key, Body=data, ContentMD5=digest, **self._target, **condition)
            return True

        return self._retried("s3:PutObject", key, request, {"PreconditionFailed": False})

    @override
    def list(self, folder: str = "", page: int = 1000) -> Iterator[Listed]:
        for reply in self._pages(folder, MaxKeys=page):
            for entry in reply.get("Contents", ()):
                # Consoles make empty objects that stand for folders.
                if not entry["Key"].endswith("/"):
                    yield Listed(entry["Key"][len(self.prefix) :], entry["Size"], entry["LastModified"].timestamp())

    @override
    def folders(self, folder: str = "") -> Sequence[str]:
        prefixes = (each for reply in self._pages(folder, Delimiter="/") for each in reply.get("CommonPrefixes", ()))
        return [each["Prefix"][len(self.prefix + folder) : -1] for each in prefixes]

    def _pages(self, folder: str, **query: str | int) -> Iterator[dict[str, Any]]:
        query |= {**self._target, "Prefix": self.prefix + folder}
        while True:
            reply = self._retried("s3:ListBucket", folder, lambda: self.client.list_objects_v2(**query))
            yield reply
            if not reply.get("IsTruncated"):
                return
            query.update(ContinuationToken=reply["NextContinuationToken"], MaxKeys=1000)

    @override
    def delete(self, keys: Sequence[str]) -> None:
        def request(some: Sequence[str]) -> None:
            objects = [{"Key": self.prefix + key} for key in some]
            reply = self.client.delete_objects(Delete={"Objects": objects, "Quiet": True}, **self._target)
            for failure in reply.get("Errors", ()):  # these come back inside a 200
                if failure.get("Code") != "NoSuchKey":
                    status = 403 if failure.get("Code") == "AccessDenied" else 500
                    details = {"Error": failure, "ResponseMetadata": {"HTTPStatusCode": status}}
                    raise exceptions.ClientError(details, "DeleteObjects")

        for first in range(0, len(keys), 1000):
            some = keys[first : first + 1000]
            self._retried("s3:DeleteObject", some[0], lambda some=some: request(some))  # type: ignore[misc]

    def _retried[T](self, permission: str, key: str, request: Callable[[], T], answers: Mapping[str, T] = {}) -> T:
        """Runs a request, body and all, until it has an outcome. `answers` are the error codes that are one."""
        for _ in bucket.attempts():
            try:
                return request()
            except exceptions.ClientError as error:
                code = error.response.get("Error", {}).get("Code", "")
                status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
                code = CUT_ERRORS.get(code, code)
                if code in answers:
                    return answers[code]
                if code not in RETRIED_CODES and status not in retries.RETRIED_STATUSES:
                    # The cause is left out: S3 quotes key ids and tokens in some errors.
                    raise self._refusal(permission, key, code, status) from None
                problem = f"{status} {code}"
            except BROKEN as error:
                problem = type(error).__name__
            except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError) as error:
                raise AccessDeniedError(
                    f"{self.url}: no AWS credentials were found. Set them as for boto3, or pass "
                    "storage_options={'anonymous': True} for a public bucket."
                ) from error
            except exceptions.BotoCoreError as error:
                raise StorageError(f"{self.url}: {' '.join(str(error).split())}") from error
        raise self._exhausted(permission, key, problem)

    def _refusal(self, permission: str, key: str, code: str, status: int) -> Exception:
        if code == "NoSuchKey":
            return MissingObjectError(self.url, key)
        if code == "NoSuchBucket":
            return self._no_bucket()
        if code in BAD_CREDENTIALS:
            return self._rejected(code)
        if status in (401, 403):
            payer = " If its requester pays, pass storage_options={'requester_pays': True}."
            return AccessDeniedError(
                f"{self.url}: access denied ({code}). Grant {permission} on it to this identity."
                + payer * ("RequestPayer" not in self._target)
            )
        return StorageError(f"{self.url}: the server refused {permission} on {key!r} with {status} {code}.")


def _md5(data: bytes) -> str:
    return base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()


def _use_md5(request: AWSRequest, **_: object) -> None:
    """DeleteObjects must have a checksum. botocore sends a CRC32, which older stores do not take for one."""
    for header in ("x-amz-checksum-crc32", "x-amz-sdk-checksum-algorithm", "Content-MD5"):
        del request.headers[header]
    request.headers["Content-MD5"] = _md5(request.data)
