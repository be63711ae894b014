"""An S3 server on loopback, and a relay that makes it slow or faulty."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import urlsplit

ACCESS_KEY = "dummy-access-key"
SECRET_KEY = "dummy-secret-key"
REGION = "us-east-1"

_BLOCK = 1 << 20
_SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"

# moto checks If-None-Match and then writes, with no lock between. S3 lets only one of two such writers win.
_MOTO = """
import threading
from moto import server

lock, answer = threading.Lock(), server.DomainDispatcherApplication.__call__

def one_at_a_time(*request):
    with lock:
        return answer(*request)

server.DomainDispatcherApplication.__call__ = one_at_a_time
server.main()
"""


def s3_environment(endpoint: str) -> dict[str, str]:
    """The variables that point boto3 at `endpoint`, and at nothing else."""
    return {
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def find_minio() -> str | None:
    tools = Path(__file__).resolve().parents[1] / ".tools" / "minio" / "bin"
    return shutil.which("minio") or shutil.which("minio", path=tools)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def s3_server() -> Iterator[str]:
    """Runs an empty MinIO, or moto where there is none, and yields its endpoint."""
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="hub-s3-") as folder:
        if minio := find_minio():
            command = [minio, "server", "--quiet", "--address", f"127.0.0.1:{port}", "--certs-dir", "certs", "data"]
            health = "/minio/health/cluster"
        else:
            command = [sys.executable, "-c", _MOTO, "-H", "127.0.0.1", "-p", str(port)]
            health = "/moto-api/"
        environment = os.environ | {
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        with serving(command, folder, environment, lambda: answers(port, health)):
            yield f"http://127.0.0.1:{port}"


@contextmanager
def serving(command: list[str], folder: str, environment: dict[str, str], ready: Callable[[], bool]) -> Iterator[None]:
    """Runs a server in a folder, from when it is ready until the block ends."""
    log = Path(folder, "log")
    with log.open("wb") as output:
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 60
        while not ready():
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.05)
        yield
    finally:
        server.kill()
        server.wait()


def answers(port: int, path: str, status: int = 200) -> bool:
    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", path)
        return connection.getresponse().status == status
    except OSError:
        return False
    finally:
        connection.close()


class Request(NamedTuple):
    method: str
    path: str
    bytes: int  # of the reply's body, as far as the relay lets it through


class Relay:
    """Passes HTTP requests on to `server`, from a background thread. Every setting may change while it runs.

    delay: seconds added to each request.
    bandwidth: bytes a second on each connection, in both directions.
    cut_every: every nth reply breaks off half-way, after the server has acted.
    fail_every: every nth request gets 503 SlowDown, and the server does not see it.
    stall_every: every nth request gets no answer, and the server does not see it.
    ignore_conditions: If-None-Match has no effect, as on some S3-compatible servers.
    """

    def __init__(
        self,
        server: str,
        *,
        delay: float = 0,
        bandwidth: float | None = None,
        cut_every: int | None = None,
        fail_every: int | None = None,
        stall_every: int | None = None,
        ignore_conditions: bool = False,
    ) -> None:
        self._server = urlsplit(server)
        self.delay = delay
        self.bandwidth = bandwidth
        self.cut_every = cut_every
        self.fail_every = fail_every
        self.stall_every = stall_every
        self.ignore_conditions = ignore_conditions
        self.reset()

    def reset(self) -> None:
        """Empties `log` and counts requests from one again. The settings stay."""
        self.log: list[Request] = []
        self._count = 0

    def __enter__(self) -> Self:
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.endpoint = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._loop = asyncio.new_event_loop()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=(listener,), name="relay", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def _run(self, listener: socket.socket) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._listen(listener))

    async def _listen(self, listener: socket.socket) -> None:
        server = await asyncio.start_server(self._serve, sock=listener, backlog=1024, limit=_BLOCK)
        await self._stop.wait()
        server.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        upstream = _Upstream(self._server.hostname, self._server.port)
        try:
            with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
                while await self._exchange(reader, writer, upstream):
                    pass
        finally:
            upstream.close()
            writer.close()

    async def _exchange(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, upstream: _Upstream) -> bool:
        """Serves one request, and says whether the connection stays open."""
        line, headers = await _read_head(reader)
        method, path, _ = line.split(" ")
        started = time.monotonic()
        if headers.pop("expect", None):
            writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = await _read_body(reader, headers)
        self._count += 1
        stall, fail, cut = (n and self._count % n == 0 for n in (self.stall_every, self.fail_every, self.cut_every))

        if stall:
            self.log.append(Request(method, path, 0))
            await reader.read()  # until the client gives up
            return False
        if fail:
            head = _head("HTTP/1.1 503 Service Unavailable", {"content-length": str(len(_SLOW_DOWN))})
            reply = [] if method == "HEAD" else [_SLOW_DOWN]
        else:
            if self.ignore_conditions and headers.pop("if-none-match", None):
                headers = _signed_again(method, path, headers, b"".join(body))
            head, reply = await upstream.request(method, [_head(line, headers), *body])
        if cut and reply:
            whole = b"".join(reply)
            reply = [whole[: len(whole) // 2]]
        elif cut:
            # Within the status line: clients take half of the headers for a whole reply.
            head = head[:4]

        self.log.append(Request(method, path, sum(map(len, reply))))
        await asyncio.sleep(self.delay)
        due = started + self.delay + self._seconds(sum(map(len, body)))
        for block in [head, *reply]:
            due += self._seconds(len(block))
            if (wait := due - time.monotonic()) > 0.002:  # the loop's timer is no finer
                await asyncio.sleep(wait)
            writer.write(block)
            await writer.drain()
        return not cut and headers.get("connection") != "close"

    def _seconds(self, size: int) -> float:
        return size / self.bandwidth if self.bandwidth else 0


class _Upstream:
    """A connection to the server, opened again whenever the server has closed it."""

    def __init__(self, host: str | None, port: int | None) -> None:
        self._address = host, port
        self._writer: asyncio.StreamWriter | None = None

    async def request(self, method: str, blocks: list[bytes]) -> tuple[bytes, list[bytes]]:
        if self._writer is None or self._reader.at_eof():
            self.close()
            self._reader, self._writer = await asyncio.open_connection(*self._address, limit=_BLOCK)
        self._writer.writelines(blocks)
        line, headers = await _read_head(self._reader)
        body = (
            [] if method == "HEAD" or line.split(" ")[1] in ("204", "304") else await _read_body(self._reader, headers)
        )
        if headers.pop("connection", "").lower() == "close":
            self.close()
        return _head(line, headers), body

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()
            self._writer = None


async def _read_head(reader: asyncio.StreamReader) -> tuple[str, dict[str, str]]:
    line, *rest = (await reader.readuntil(b"\r\n\r\n"))[:-4].decode("latin-1").split("\r\n")
    return line, {name.lower(): value.strip() for name, _, value in (header.partition(":") for header in rest)}


def _head(line: str, headers: dict[str, str]) -> bytes:
    return "\r\n".join([line, *(f"{name}: {value}" for name, value in headers.items()), "", ""]).encode("latin-1")


async def _read_body(reader: asyncio.StreamReader, headers: dict[str, str]) -> list[bytes]:
    """The body as it was sent, chunk framing included, in blocks."""
    blocks = []
    if headers.get("transfer-encoding") == "chunked":
        while size := int((line := await reader.readuntil(b"\r\n")).split(b";")[0], 16):
            blocks.append(line + await reader.readexactly(size + 2))
        while not line.endswith(b"\r\n\r\n"):
            line += await reader.readuntil(b"\r\n")
        return [*blocks, line]
    left = int(headers.get("content-length", 0))
    while left:
        if not (block := await reader.read(min(left, _BLOCK))):
            raise ConnectionResetError
        blocks.append(block)
        left -= len(block)
    return blocks


def _signed_again(method: str, path: str, headers: dict[str, str], body: bytes) -> dict[str, str]:
    """The client's signature covers If-None-Match, so the request needs a new one without it."""
    from botocore.auth import S3SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    request = AWSRequest(method, f"http://{headers['host']}{path}", headers, body)
    S3SigV4Auth(Credentials(ACCESS_KEY, SECRET_KEY), "s3", REGION).add_auth(request)
    return {name.lower(): value for name, value in request.headers.items()}
