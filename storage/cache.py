"""The disk cache of remote chunks: bounded, shared between processes, and never stale, since pieces never change."""

import os
import re
import threading
from collections import deque
from collections.abc import Mapping
from contextlib import suppress

from hub import threads
from hub.errors import UsageError
from hub.threads import Future

DEFAULT_SIZE = "20GB"
BLOCK = 4096
MAX_WAITING = 48  # requests of up to 2 MiB
UNITS = "KMGT"

_OWN = re.compile(r"[0-9a-f]{32}-\w+")
_writer = threads.Pool("cache", 1)
_locks: dict[int, threading.Lock] = {}
_writes: dict[int, deque[Future[None]]] = {}


def settle() -> None:
    """Waits for this process's writes to the cache."""
    for write in list(_writes.get(os.getpid(), ())):
        write.wait()


def parse_size(text: str) -> int:
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(?:([KMGT])(I?))?B?\s*", text.upper())
    if not match:
        raise UsageError(f"HUB_CACHE_SIZE is {text!r}. Give a number of bytes, or a size such as 500MB or 20GiB.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** (UNITS.index(match[2]) + 1 if match[2] else 0))


class Cache:
    """Holds bytes by name. It checks nothing: the reader does, and fetches a damaged chunk again."""

    def __init__(self) -> None:
        import platformdirs

        settle()
        root = os.path.expanduser(os.environ.get("HUB_CACHE") or platformdirs.user_cache_dir("hub"))
        self.folder = os.path.join(root, "chunks")
        self.size = parse_size(os.environ.get("HUB_CACHE_SIZE") or DEFAULT_SIZE)

    def get(self, name: str) -> bytes | None:
        try:
            with open(os.path.join(self.folder, name), "rb", buffering=0) as file:
                data = file.readall()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(file.name)
        return data

    def put(self, files: Mapping[str, bytes | memoryview]) -> None:
        """Writes in the background, since the reader that fetched them is being waited for."""
        with _locks.setdefault(os.getpid(), threading.Lock()):
            waiting = _writes.setdefault(os.getpid(), deque())
            waiting.append(_writer.submit(self._write, files))
            while waiting and (waiting[0].done() or len(waiting) > MAX_WAITING):
                waiting.popleft().result()

    def _write(self, files: Mapping[str, bytes | memoryview]) -> None:
        from filelock import FileLock

        needed = sum(_on_disk(len(data)) for data in files.values())
        if needed + BLOCK > self.size:
            return
        # A full or read-only disk only means that nothing is cached.
        with suppress(OSError):
            os.makedirs(self.folder, 0o700, exist_ok=True)
            with FileLock(os.path.join(self.folder, "lock")).acquire(timeout=10, poll_interval=0.002):
                self._reserve(needed)
                staged = os.path.join(self.folder, "staged")
                for name, data in files.items():
                    with open(staged, "wb") as file:
                        file.write(data)
                    os.replace(staged, os.path.join(self.folder, name))

    def _reserve(self, needed: int) -> None:
        """Counts the bytes before they are written, so that a crash can only leave the count too high."""
        with open(os.open(os.path.join(self.folder, "used"), os.O_RDWR | os.O_CREAT, 0o600), "r+b", 0) as file:
            count = file.read(20)
            used = int(count) if count.isdigit() else self.size
            if used + needed > self.size:
                used = self._evict(min(self.size * 0.8, self.size - needed))
            file.seek(0)
            file.write(b"%020d" % (used + needed))

    def _evict(self, target: float) -> int:
        with os.scandir(self.folder) as entries:
            found = [(entry.stat(), entry.path) for entry in entries if _OWN.fullmatch(entry.name)]
        used = BLOCK + sum(_on_disk(info.st_size) for info, _ in found)
        for info, path in sorted(found, key=lambda each: each[0].st_mtime):
            if used <= target:
                break
            os.unlink(path)
            used -= _on_disk(info.st_size)
        return used


def _on_disk(size: int) -> int:
    return -(-size // BLOCK) * BLOCK
