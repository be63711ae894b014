"""Stand-ins for Google Cloud Storage and Azure Blob Storage, on loopback."""

import base64
import hmac
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from email.utils import formatdate
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from tests.servers import answers, free_port, serving

HERE = Path(__file__).resolve().parent
ACCOUNT = "dummyaccount"
ACCOUNT_KEY = base64.b64encode(b"dummy-account-key").decode()
TOKEN = "dummy-bearer-token"


def environment(scheme: str, endpoint: str) -> dict[str, str]:
    """The variables that point obstore at `endpoint`. With a key at hand, it asks no metadata server for one."""
    if scheme == "gs":
        # An account with no OAuth also keeps obstore from reading gcloud's files.
        account = {"private_key": "", "private_key_id": "", "client_email": "", "disable_oauth": True}
        return {
            "GOOGLE_BASE_URL": endpoint,
            "GOOGLE_BEARER_TOKEN": TOKEN,
            "GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(account),
        }
    return {
        "AZURE_STORAGE_ENDPOINT": f"{endpoint}/{ACCOUNT}",
        "AZURE_STORAGE_ACCOUNT_NAME": ACCOUNT,
        "AZURE_STORAGE_ACCOUNT_KEY": ACCOUNT_KEY,
        "AZURE_MSI_ENDPOINT": "http://127.0.0.1:1",  # for a test that takes the key away
    }


def find_azurite() -> str | None:
    tools = HERE.parent / ".tools" / "azurite" / "node_modules" / ".bin"
    return shutil.which("azurite-blob") or shutil.which("azurite-blob", path=tools)


@contextmanager
def azure_server() -> Iterator[str]:
    port = free_port()
    command = [find_azurite(), "--blobHost", "127.0.0.1", "--blobPort", str(port), "--disableTelemetry"]
    command += ["--inMemoryPersistence", "--silent", "--skipApiVersionCheck"]
    variables = os.environ | {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{ACCOUNT_KEY}"}
    with (
        tempfile.TemporaryDirectory(prefix="hub-az-") as folder,
        serving(command, folder, variables, lambda: answers(port, "/", 400)),
    ):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def gcs_server() -> Iterator[str]:
    port = free_port()
    command = [sys.executable, "-P", str(HERE / "gcs_relay.py"), str(port)]
    with (
        tempfile.TemporaryDirectory(prefix="hub-gs-") as folder,
        serving(command, folder, dict(os.environ), lambda: answers(port, "/storage/v1/b")),
    ):
        yield f"http://127.0.0.1:{port}"


def create_bucket(scheme: str, endpoint: str, name: str) -> str:
    if scheme == "gs":
        body = json.dumps({"name": name}).encode()
        status = send(endpoint, "POST", "/storage/v1/b", body, {"Content-Type": "application/json"})
    else:
        status = send_to_azure(endpoint, name, restype="container")
    assert status in (200, 201), status
    return f"{scheme}://{name}"


def send(endpoint: str, method: str, path: str, body: bytes = b"", headers: dict[str, str] | None = None) -> int:
    """One request without obstore, and its status."""
    with closing(HTTPConnection(urlsplit(endpoint).netloc, timeout=30)) as connection:
        connection.request(method, path, body, headers or {})
        return connection.getresponse().status


def send_to_azure(endpoint: str, path: str, if_free: bool = False, **query: str) -> int:
    """An empty PUT, signed with the account's key."""
    headers = {"x-ms-blob-type": "BlockBlob", "x-ms-date": formatdate(usegmt=True), "x-ms-version": "2023-11-03"}
    lines = ["PUT", *[""] * 8, "*" * if_free, "", "", *map(":".join, headers.items()), f"/{ACCOUNT}/{ACCOUNT}/{path}"]
    signed = "\n".join([*lines, *map(":".join, query.items())]).encode()
    signature = base64.b64encode(hmac.digest(base64.b64decode(ACCOUNT_KEY), signed, "sha256")).decode()
    headers |= {"Authorization": f"SharedKey {ACCOUNT}:{signature}"} | ({"If-None-Match": "*"} if if_free else {})
    return send(endpoint, "PUT", f"/{ACCOUNT}/{path}?{'&'.join(map('='.join, query.items()))}", b"", headers)
