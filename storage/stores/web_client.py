"""GET requests that survive redirects, busy servers and cut replies, and keep secrets where they belong."""

import os
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError, LocationValueError, SSLError

from hub.errors import StorageError
from hub.runtime import threads
from hub.storage.stores import retries
from hub.version import __version__

ATTEMPTS = 8
LONGEST_PAUSE = 300  # that a server may ask for
TIMEOUT = urllib3.Timeout(connect=10, read=30)
MAX_REDIRECTS = 10
PORTS = {"http": 80, "https": 443}


class TransientError(Exception):
    """A failure that another try may not have. Its text holds no address."""

    def __init__(self, problem: str, pause: float = 0) -> None:
        super().__init__(problem)
        self.pause = pause


class Attempts:
    """The tries at one address: `while True: with attempts.next(): ...` goes round again after a transient failure."""

    def __init__(self, shown: str) -> None:
        self.shown, self.failures = shown, 0

    @contextmanager
    def next(self) -> Iterator[None]:
        # Causes are left out, since they quote addresses with their queries.
        try:
            yield
        except LocationValueError, UnicodeError:
            raise StorageError(f"{self.shown}: it is, or leads to, no valid address. Check it.") from None
        except (HTTPError, TransientError) as error:
            if isinstance(error, SSLError) and "CERTIFICATE" in str(error):
                raise StorageError(
                    f"{self.shown}: the server's certificate is not trusted. Name its authority in SSL_CERT_FILE."
                ) from None
            self.failures += 1
            if self.failures == ATTEMPTS:
                cause = error if isinstance(error, TransientError) else _cause(error)
                raise StorageError(
                    f"{self.shown}: reading it failed {ATTEMPTS} times, last with {cause}. "
                    "Check the address and the network, and try again."
                ) from None
            time.sleep(max(retries.pause(self.failures), min(getattr(error, "pause", 0), LONGEST_PAUSE)))


def _cause(error: HTTPError) -> str:
    return "a reply that was cut short" if isinstance(error, urllib3.exceptions.ProtocolError) else type(error).__name__


def origin(url: str) -> tuple[str, str | None, int | None]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or PORTS.get(parts.scheme)


def basic_auth(url: str) -> str | None:
    """The user and password in an address, as urllib3 takes them."""
    parts = urlsplit(url)
    return None if parts.username is None else f"{unquote(parts.username)}:{unquote(parts.password or '')}"


@cache
def _pool(pid: int, proxy: str | None) -> urllib3.PoolManager:
    """Threads can share connections, and processes cannot."""
    size = threads.requests.size + threads.stages.size
    if proxy is None:
        return urllib3.PoolManager(maxsize=size)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    login = urllib3.make_headers(proxy_basic_auth=basic_auth(proxy))
    return urllib3.ProxyManager(proxy, maxsize=size, proxy_headers=login)


@cache
def _proxy(scheme: str, host: str) -> str | None:
    return None if proxy_bypass(host) else getproxies().get(scheme)


def request(url: str, headers: Mapping[str, str], secrets: Mapping[str, str]) -> tuple[BaseHTTPResponse, str]:
    """The reply, with its body unread, and the address that gave it. Only the first origin gets the `secrets`."""
    headers = {"User-Agent": f"hub-datasets/{__version__}", "Accept-Encoding": "identity", **headers}
    for _ in range(MAX_REDIRECTS):
        parts = urlsplit(url)
        reply = _pool(os.getpid(), _proxy(parts.scheme, parts.netloc)).request(
            "GET", url, headers={**headers, **secrets}, timeout=TIMEOUT,
            retries=False, redirect=False, preload_content=False, decode_content=False,
        )  # fmt: skip
        if reply.status in retries.RETRIED_STATUSES:
            release(reply)
            raise TransientError(f"status {reply.status}", asked_pause(reply.headers))
        if not (location := reply.get_redirect_location()):
            return reply, url
        release(reply)
        try:
            target = urljoin(url, location)
            secrets = secrets if origin(target) == origin(url) else {}
        except ValueError:
            raise LocationValueError from None
        url = target
    raise TransientError(f"more than {MAX_REDIRECTS} redirects")


def asked_pause(headers: Mapping[str, str]) -> float:
    """The seconds in Retry-After, or in the RateLimit header that the Hugging Face Hub sends."""
    seconds = headers.get("Retry-After", "")
    if not seconds and ";r=0;t=" in (limit := headers.get("RateLimit", "").replace(" ", "")):
        seconds = limit.rpartition("=")[2]
    return int(seconds) if seconds.isdecimal() else 0


def release(reply: BaseHTTPResponse) -> None:
    """Keeps the connection if little is left to read on it."""
    if reply.length_remaining is not None and reply.length_remaining <= 64 << 10:
        with suppress(HTTPError):
            reply.drain_conn()
    else:
        reply.close()
    reply.release_conn()


def body(reply: BaseHTTPResponse, decode: bool) -> Generator[bytes]:
    """As it comes, so that a cut loses nothing that arrived."""
    while chunk := reply.read1(1 << 20, decode_content=decode):
        yield chunk
    if reply.length_remaining:
        raise TransientError("a reply that was cut short")
