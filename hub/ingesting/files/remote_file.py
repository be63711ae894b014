"""An object in a store as a seekable file."""

import io
from collections.abc import Buffer
from typing import override

from hub.errors import StorageError
from hub.storage.stores.store import Store

BUFFER_BYTES, READ_BYTES = 1 << 20, 8 << 20


def open_remote(store: Store, key: str, size: int) -> io.BufferedReader:
    # Parquet's reader asks for just the columns that it wants, so a buffer would fetch the others.
    exact = key.lower().endswith((".parquet", ".pq"))
    return io.BufferedReader(_RemoteFile(store, key, size), 1 if exact else min(BUFFER_BYTES, size + 1))


class _RemoteFile(io.RawIOBase):
    """It is read in one reply where the store has a stream, until the first jump. After that it is read by ranges."""

    def __init__(self, store: Store, key: str, size: int) -> None:
        self.store, self.key, self.size = store, key, size
        self.position = 0
        self._stream = store.stream(key)
        self._ahead = memoryview(b"")  # fetched, and follows the last read
        self._run = range(0)  # what was read since the last jump

    @override
    def readable(self) -> bool:
        return True

    seekable = readable

    @override
    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = offset + (0, self.position, self.size)[whence]
        return self.position

    @override
    def close(self) -> None:
        self._end_stream()
        super().close()

    def _end_stream(self) -> None:
        if self._stream:
            self._stream.close()
        self._stream = None

    @override
    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._next(self.size), b""))

    @override
    def readinto(self, buffer: Buffer) -> int:
        # Reads are full, as from a disk: a job resumes by counting blocks, so the network must not decide their ends.
        target, filled = memoryview(buffer), 0
        while data := self._next(len(target) - filled):
            target[filled : filled + len(data)] = data
            filled += len(data)
        return filled

    def _next(self, count: int) -> bytes | memoryview:
        if self.position >= self.size or not count:
            return b""
        if self.position != self._run.stop:
            self._end_stream()
            self._ahead, self._run = memoryview(b""), range(self.position, self.position)
        if not self._ahead:
            self._ahead = memoryview(self._fetch(count))
        data, self._ahead = self._ahead[:count], self._ahead[count:]
        self.position += len(data)
        self._run = range(self._run.start, self.position)
        return data

    def _fetch(self, count: int) -> bytes:
        data = next(self._stream, None) if self._stream else None
        if data is None:
            # Reading ahead by as much as was read in a row saves requests, and at most doubles what is fetched.
            stop = self.position + max(count, min(len(self._run), READ_BYTES))
            data = self.store.get(self.key, self.position, min(stop, self.size))
        if not data:
            raise StorageError(f"{self.store.url}/{self.key} ends before its {self.size:,} bytes. Try again.")
        return data
