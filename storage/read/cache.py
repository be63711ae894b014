"""The disk cache of remote chunks: bounded, shared between processes, and never stale, since pieces never change.

It takes no lock, so a process that is stopped holds up no other.
"""

import os
import re
from collections import deque
from collections.abc import Mapping
from contextlib import suppress

from hub.errors import UsageError
from hub.runtime import threads
from hub.runtime.threads import Future
from hub.storage.format.layout import new_name

DEFAULT_SIZE = "20GB"
BLOCK = 4096
MAX_WAITING = 48  # requests of up to 2 MiB
UNITS = "KMGT"

_OWN = re.compile(r"[0-9a-f]{32}-\w+")
_writer = threads.Pool("cache", 1)
_writes: dict[int, deque[Future[None]]] = {}


def flush() -> None:
    """Waits for this process's writes to the cache."""
    for write in list(_writes.get(os.getpid(), ())):
        write.wait()


def parse_size(text: str) -> int:
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(?:([KMGT])(I?))?B?\s*", text.upper())
    if not match:
        raise UsageError(f"HUB_CACHE_SIZE is {text!r}. Give a number of bytes, or a size such as 500MB or 20GiB.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** (UNITS.index(match[2]) + 1 if match[2] else 0))


class DiskCache:
    """Holds bytes by name. It checks nothing: the reader does, and fetches a damaged chunk again."""

    def __init__(self) -> None:
        import platformdirs  # Slow to import, and only a remote store needs it.

        flush()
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
        if not self.size:
            return
        waiting = _writes.setdefault(os.getpid(), deque())
        waiting.append(_writer.submit(self._write, files))
        with suppress(IndexError):  # Other threads take from it too.
            while waiting[0].done() or len(waiting) > MAX_WAITING:
                waiting.popleft().result()

    def _write(self, files: Mapping[str, bytes | memoryview]) -> None:
        needed = sum(_on_disk(len(data)) for data in files.values())
        room = self.size - _on_disk(self.size // BLOCK)  # The tally takes the rest.
        if needed > room:
            return
        # A full or read-only disk only means that nothing is cached.
        with suppress(OSError):
            os.makedirs(self.folder, 0o700, exist_ok=True)
            self._reserve(needed, room)
            # Named as a chunk is, so that one which a killed process leaves is evicted in its turn.
            staged = os.path.join(self.folder, f"{new_name()}-staged")
            for name, data in files.items():
                with open(staged, "wb") as file:
                    file.write(data)
                os.replace(staged, os.path.join(self.folder, name))

    def _reserve(self, needed: int, room: int) -> None:
        """The tally has a byte for each block that may be in use. Processes add to it by appending, which is atomic."""
        with open(os.path.join(self.folder, "tally"), "ab", buffering=0) as tally:
            used = os.fstat(tally.fileno()).st_size * BLOCK
            if not used or used + needed > room:
                kept = min(room * 4 // 5, room - needed) // BLOCK
                tally.truncate(kept)  # First, so that others neither evict too nor lose what they add meanwhile.
                self._evict(kept * BLOCK)
            tally.write(bytes(needed // BLOCK))

    def _evict(self, target: int) -> None:
        files = []
        with os.scandir(self.folder) as entries:
            for entry in entries:
                if _OWN.fullmatch(entry.name):
                    with suppress(FileNotFoundError):
                        info = entry.stat()
                        files.append((info.st_mtime, _on_disk(info.st_size), entry.path))
        used = sum(size for _, size, _ in files)
        for _, size, path in sorted(files):
            if used <= target:
                break
            with suppress(FileNotFoundError):
                os.unlink(path)
            used -= size


def _on_disk(size: int) -> int:
    return -(-size // BLOCK) * BLOCK
