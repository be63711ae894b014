"""GET and PUT for a third of boto3's processor time, most of which goes into working out the same things again.

A request that boto3 got through shows the address, the signer and the connections. Later ones use those directly.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from botocore import UNSIGNED
from botocore.awsrequest import AWSRequest, AWSResponse
from botocore.client import BaseClient
from botocore.exceptions import ClientError
from botocore.signers import RequestSigner
from urllib3 import HTTPConnectionPool

METHODS = {"GetObject": "GET", "PutObject": "PUT"}
COMMON_HEADERS = ("User-Agent", "x-amz-request-payer")
REROUTED = (301, 302, 307, 400, 401, 403)  # boto3 follows a bucket to its region, and renews credentials.
CODE = re.compile(rb"<Code>(\w+)</Code>")


class Route(NamedTuple):
    url: str  # up to the key
    target: str  # the same in the request line, which a proxy changes
    headers: dict[str, str]
    signer: RequestSigner
    context: dict[str, Any]  # what the signer is told: the region, and whether to hash the body
    pool: HTTPConnectionPool  # boto3's own, with its proxy, certificates and timeouts


class Routes:
    def __init__(self) -> None:
        self._routes: dict[str, Route] = {}

    def follow(self, client: BaseClient) -> None:
        for operation in METHODS:
            client.meta.events.register(f"before-parameter-build.s3.{operation}", _note_key)
            client.meta.events.register(f"before-sign.s3.{operation}", _note_signer)
            client.meta.events.register(f"after-call.s3.{operation}", self._learn)

    def _learn(self, http_response: AWSResponse, context: dict[str, Any], **_: object) -> None:
        path, signing = context.pop("hub_path"), context.pop("hub_signing", None)
        url, raw = http_response.url, http_response.raw
        if signing and http_response.status_code < 300 and url.endswith(path) and raw.url.endswith(path):
            operation, headers, signer = signing
            route = Route(url.removesuffix(path), raw.url.removesuffix(path), headers, signer, context, raw._pool)
            self._routes[operation] = route

    def send(self, operation: str, key: str, headers: Mapping[str, str], body: bytes | None = None) -> bytes | None:
        """The reply's body, or None if boto3 has to make this request. Raises what boto3 or urllib3 would."""
        if not (route := self._routes.get(operation)):
            return None
        method, path = METHODS[operation], _path(key)
        request = AWSRequest(method, route.url + path, {**route.headers, **headers}, body)
        request.context = dict(route.context)
        route.signer.sign(operation, request)
        signed = dict(request.headers.items())
        reply = route.pool.urlopen(
            method, route.target + path, body, signed, False, False, assert_same_host=False, decode_content=False
        )
        status, data = reply.status, reply.data or b""
        if status < 300 and (method == "GET" or b"<Error>" not in data):
            return data
        if status in REROUTED:
            self._routes.pop(operation, None)
            return None
        code = found[1].decode() if (found := CODE.search(data)) else str(status)
        status = 500 if status < 300 else status  # A write can fail after its status was sent.
        raise ClientError({"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}, operation)


def _path(key: str) -> str:
    return quote(key, safe="/~")


def _note_key(params: Mapping[str, str], context: dict[str, Any], **_: object) -> None:
    context["hub_path"] = _path(params["Key"])


def _note_signer(
    request: AWSRequest, operation_name: str, request_signer: RequestSigner, signature_version: object, **_: object
) -> None:
    if signature_version in (UNSIGNED, "s3v4", "v4"):
        headers = {name: request.headers[name] for name in COMMON_HEADERS if name in request.headers}
        request.context["hub_signing"] = operation_name, headers, request_signer
