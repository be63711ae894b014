"""Compression and archives, which stack under every reader. Members are streamed, and never unpacked by name."""

import bz2
import gzip
import io
import lzma
import posixpath
import shutil
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO, Any, Self, override

from hub.errors import InputError
from hub.ingesting.block import MAX_ROW_BYTES
from hub.ingesting.files.listing import HOUSEKEEPING, Entry

MAX_LAYERS = 8
# A file may unpack to this many times its size, or to FREE_BYTES if that is more.
MAX_EXPANSION = 200
FREE_BYTES = 256 << 20
# Parquet, Feather and HDF5 store masks and sparse columns in far less, so they may decode to this many times more.
COLUMNAR_FACTOR = 32
STEP_BYTES = 64 << 10

ALIASES = {".tgz": ".tar.gz", ".tbz2": ".tar.bz2", ".txz": ".tar.xz", ".tzst": ".tar.zst"}


@dataclass(frozen=True)
class File:
    """An open file, as a reader gets it."""

    entry: Entry
    name: str  # for messages
    relative: str  # without the suffixes of the layers that were taken off
    size: int
    found: bool
    stream: IO[bytes]
    allowed: list[float]  # for each depth of layers, how many more bytes may come out of it
    max_expansion: float
    depth: int = 0
    span: tuple[int, int] | None = None  # the share of it to read, in its reader's own units

    @classmethod
    def of(cls, entry: Entry, stream: IO[bytes], max_expansion: float = MAX_EXPANSION) -> File:
        allowed = [max(FREE_BYTES, entry.size * max_expansion)] * MAX_LAYERS
        return cls(entry, entry.url, entry.relative, entry.size, entry.found, stream, allowed, max_expansion)

    @property
    def suffix(self) -> str:
        return posixpath.splitext(self.relative)[1].lower()

    def whole(self) -> bytes:
        """All its bytes, for a row that is a whole file."""
        plain = not self.depth and 0 < self.size <= MAX_ROW_BYTES
        data = self.stream.read() if plain else b"".join(self.chunks(MAX_ROW_BYTES + 1))
        if len(data) > MAX_ROW_BYTES:
            raise InputError(f"it is past the limit of {MAX_ROW_BYTES:,} bytes for one row. Divide it.")
        return data

    def chunks(self, most: int = sys.maxsize) -> Iterator[bytes]:
        """Up to `most` bytes as they come, so that a cut file gives all that it has before it raises."""
        stream: Any = self.stream
        while most > 0 and (chunk := stream.read1(min(most, STEP_BYTES if self.depth else 1 << 20))):
            most -= len(chunk)
            yield chunk

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """What comes out of a layer goes through a temporary file that has no name."""
        if not self.depth:
            yield self.stream
            return
        with tempfile.SpooledTemporaryFile(16 << 20) as copy:
            shutil.copyfileobj(self.stream, copy)
            copy.seek(0)
            yield copy

    def inner(self, stream: Any, **changes: Any) -> File:
        if self.depth == MAX_LAYERS:
            raise InputError(f"it has more than {MAX_LAYERS} layers of archives and compression. Unpack it first.")
        return replace(self, stream=io.BufferedReader(Bounded(stream, self)), depth=self.depth + 1, **changes)


class Bounded(io.RawIOBase):
    def __init__(self, stream: Any, outer: File) -> None:
        self._read = stream.read1 if isinstance(stream, io.BufferedIOBase) else stream.read
        self._outer = outer

    @override
    def readable(self) -> bool:
        return True

    @override
    def readinto(self, buffer: Any) -> int:
        data, outer = self._read(min(len(buffer), STEP_BYTES)), self._outer
        outer.allowed[outer.depth] -= len(data)
        if outer.allowed[outer.depth] < 0:
            raise InputError(
                f"it unpacks to more than {FREE_BYTES >> 20} MiB and max_expansion (by default {MAX_EXPANSION}) "
                "times its size, as a decompression bomb does. If that is right, raise max_expansion=."
            )
        buffer[: len(data)] = data
        return len(data)


def check_decoded(nbytes: int, size: int, max_expansion: float = MAX_EXPANSION) -> None:
    """For a format that has compression inside it, whose file of `size` bytes decodes to `nbytes` or more."""
    if nbytes > (limit := COLUMNAR_FACTOR * max(FREE_BYTES, size * max_expansion)):
        raise InputError(
            f"its {size:,} bytes decode to {nbytes:,} or more, as a decompression bomb's do, and the limit is "
            f"{int(limit):,}. If that is right, ingest it with a larger max_expansion=."
        )


def _zstd(stream: IO[bytes]) -> Any:
    # `zstd --long=31`, which large dumps are made with, needs a window past the default limit.
    return zstd.open(stream, options={zstd.DecompressionParameter.window_log_max: 31})


def _zip(file: File) -> Iterator[tuple[str, int, Callable[[], Any]]]:
    with file.seekable() as stream, zipfile.ZipFile(stream) as archive:
        for member in sorted(archive.infolist(), key=lambda member: member.filename.split("/")):
            if not member.is_dir():
                yield member.filename, member.file_size, lambda member=member: archive.open(member)  # type: ignore[misc]


class _Header(tarfile.TarInfo):
    """tarfile takes a cut or damaged header for the end of the archive."""

    @override
    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise  # the block of zeros that really ends it
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(str(error)) from None


def _tar(file: File) -> Iterator[tuple[str, int, Callable[[], Any]]]:
    with tarfile.open(fileobj=file.stream, mode="r|", tarinfo=_Header, stream=True) as archive:  # type: ignore[call-overload]
        while member := archive.next():
            if member.isfile():
                yield member.name, member.size, lambda member=member: archive.extractfile(member)  # type: ignore[misc]
            elif not member.isdir():
                yield member.name, 0, _not_a_file
    for _ in file.chunks():  # The checksum of a compressed archive comes after its end.
        pass


def _not_a_file() -> Any:
    raise InputError("it is a link or a device, which hub does not follow. Make the archive with tar -h.")


COMPRESSIONS: dict[str, Callable[[Any], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
COMPRESSIONS |= dict.fromkeys([".zst", ".zstd"], _zstd)
ARCHIVES = {".zip": _zip, ".tar": _tar}


def plain_suffix(name: str) -> str:
    """The suffix that is left under any compression."""
    stem, suffix = posixpath.splitext(name.lower())
    return ".tar" if suffix in ALIASES else plain_suffix(stem) if suffix in COMPRESSIONS else suffix


def decompressed(file: File) -> File:
    while (suffix := file.suffix) in COMPRESSIONS or suffix in ALIASES:
        stem = file.relative[: -len(suffix)]
        if suffix in ALIASES:
            file = replace(file, relative=stem + ALIASES[suffix])
        else:
            file = file.inner(COMPRESSIONS[suffix](file.stream), relative=stem)
    return file


@dataclass(frozen=True)
class Member:
    """Can be opened until the next one is asked for."""

    archive: File
    path: str
    size: int
    _open: Callable[[], Any]

    @property
    def name(self) -> str:
        return f"{self.archive.name}/{self.path if self.path.isprintable() else ascii(self.path)}"

    def open(self) -> File:
        # An archive stands for the folder that it lies in.
        relative = posixpath.join(posixpath.dirname(self.archive.relative), self.path)
        return self.archive.inner(self._open(), name=self.name, relative=relative, size=self.size, found=True)


def members(archive: File) -> Iterator[Member]:
    """A zip's in sorted order, and a tar's as they are stored."""
    for path, size, opener in ARCHIVES[archive.suffix](archive):
        path = "/".join(part for part in path.split("/") if part not in ("", ".", ".."))
        if not HOUSEKEEPING.search(path):
            yield Member(archive, path, size, opener)
