"""Opens compressed files and archives, however they nest, so that a reader sees a plain stream.

An archive's members are streamed, and never unpacked to disk under their own names.
"""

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
import zlib
from collections.abc import Buffer, Callable, Iterator
from compression import zstd
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Self, override

import pyarrow as pa

from hub.errors import InputError
from hub.ingesting.block import MAX_ROW_BYTES
from hub.ingesting.files.listing import Entry
from hub.ingesting.files.names import HOUSEKEEPING, storable

MAX_LAYERS = 8
# A file may unpack to this many times its size, or to FREE_BYTES if that is more.
MAX_EXPANSION = 200
FREE_BYTES = 256 << 20
# Parquet, Feather and HDF5 store masks and sparse columns in far less, so they may decode to this many times more.
COLUMNAR_FACTOR = 32
STEP_BYTES = 64 << 10

ALIASES = {".tgz": ".tar.gz", ".tbz2": ".tar.bz2", ".txz": ".tar.xz", ".tzst": ".tar.zst"}
# What reading a damaged file can raise.
READ_ERRORS = (
    OSError, EOFError, ValueError, RuntimeError,
    zlib.error, zstd.ZstdError, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, pa.ArrowException,
)  # fmt: skip

type Opener = Callable[[], IO[bytes] | None]  # gives None for a link or a device


@dataclass(frozen=True)
class File:
    """An open file, as a reader gets it."""

    entry: Entry
    name: str  # for messages
    relative: str  # without the suffixes of the layers that were taken off
    size: int
    in_folder: bool
    stream: io.BufferedReader
    allowed: list[float]  # for each depth of layers, how many more bytes may come out of it
    max_expansion: float
    depth: int = 0
    span: tuple[int, int] | None = None  # the part of it to read, in its reader's own units
    lines_before: int = 0  # where the stream is a later part of a text file
    head: bytes = b""  # that file's first lines
    label: str | None = None  # its class, by its folder

    @classmethod
    def of(cls, entry: Entry, stream: io.BufferedReader, max_expansion: float = MAX_EXPANSION) -> File:
        allowed = [max(FREE_BYTES, entry.size * max_expansion)] * MAX_LAYERS
        name, relative = storable(entry.url), storable(entry.relative)
        return cls(entry, name, relative, entry.size, entry.in_folder, stream, allowed, max_expansion)

    @property
    def suffix(self) -> str:
        return posixpath.splitext(self.relative)[1].lower()

    def read_all(self) -> bytes:
        """All its bytes, for a row that is a whole file."""
        plain = not self.depth and 0 < self.size <= MAX_ROW_BYTES
        data = self.stream.read() if plain else b"".join(self.chunks(MAX_ROW_BYTES + 1))
        if len(data) > MAX_ROW_BYTES:
            raise InputError(f"it is past the limit of {MAX_ROW_BYTES:,} bytes for one row. Divide it.")
        return data

    def chunks(self, most: int = sys.maxsize) -> Iterator[bytes]:
        """Up to `most` bytes as they come, so that a truncated file gives all that it has before it raises."""
        while most > 0 and (chunk := self.stream.read1(min(most, STEP_BYTES if self.depth else 1 << 20))):
            most -= len(chunk)
            yield chunk

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """The stream, or a temporary copy of it if it comes out of compression or an archive."""
        if not self.depth:
            yield self.stream
            return
        with tempfile.SpooledTemporaryFile(16 << 20) as copy:
            shutil.copyfileobj(self.stream, copy)
            copy.seek(0)
            yield copy

    def inner(self, stream: io.Reader[bytes], name: str, relative: str, size: int, in_folder: bool) -> File:
        """The file that lies one layer further in."""
        if self.depth == MAX_LAYERS:
            raise InputError(f"it has more than {MAX_LAYERS} layers of archives and compression. Unpack it first.")
        limited: io.BufferedReader = io.BufferedReader(_Limited(stream, self))
        return File(
            self.entry, name, relative, size, in_folder, limited, self.allowed, self.max_expansion, self.depth + 1
        )


class _Limited(io.RawIOBase):
    """The output of a layer, which stops at the expansion limit."""

    def __init__(self, stream: io.Reader[bytes], outer: File) -> None:
        self._read = stream.read1 if isinstance(stream, io.BufferedIOBase) else stream.read
        self._outer = outer

    @override
    def readable(self) -> bool:
        return True

    @override
    def readinto(self, buffer: Buffer) -> int:
        target = memoryview(buffer)
        data, outer = self._read(min(len(target), STEP_BYTES)), self._outer
        outer.allowed[outer.depth] -= len(data)
        if outer.allowed[outer.depth] < 0:
            raise InputError(
                f"it unpacks to more than {FREE_BYTES >> 20} MiB and max_expansion (by default {MAX_EXPANSION}) "
                "times its size, as a decompression bomb does. If that is right, raise max_expansion=."
            )
        target[: len(data)] = data
        return len(data)


def check_decoded(nbytes: int, size: int, max_expansion: float = MAX_EXPANSION) -> None:
    """Refuses a file of `size` bytes whose internal compression expands to `nbytes`, if that is past the limit."""
    if nbytes > (limit := COLUMNAR_FACTOR * max(FREE_BYTES, size * max_expansion)):
        raise InputError(
            f"its {size:,} bytes decode to {nbytes:,} or more, as a decompression bomb's do, and the limit is "
            f"{int(limit):,}. If that is right, ingest it with a larger max_expansion=."
        )


def _zstd(stream: IO[bytes]) -> zstd.ZstdFile:
    # `zstd --long=31`, which large dumps are made with, needs a window past the default limit.
    return zstd.open(stream, options={zstd.DecompressionParameter.window_log_max: 31})


def zip_path(member: zipfile.ZipInfo) -> str:
    path = member.filename
    if not (path.isascii() or member.flag_bits & 0x800):  # macOS and others write UTF-8 without saying so.
        with suppress(UnicodeError):
            path = path.encode("cp437").decode()
    return _inside(path.replace("\\", "/") if member.create_system == 0 else path)  # as Windows tools have written


def _inside(path: str) -> str:
    return "/".join(part for part in storable(path).split("/") if part not in ("", ".", ".."))


def _zip(file: File) -> Iterator[tuple[str, int, Opener]]:
    with file.seekable() as stream, zipfile.ZipFile(stream) as archive:
        files = [(zip_path(each), each) for each in archive.infolist() if not each.filename.endswith(("/", "\\"))]
        for path, member in sorted(files, key=lambda each: each[0].split("/")):
            yield path, member.file_size, partial(archive.open, member)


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


def _tar(file: File) -> Iterator[tuple[str, int, Opener]]:
    with tarfile.open(fileobj=file.stream, mode="r|", tarinfo=_Header, stream=True) as archive:  # type: ignore[call-overload]
        while member := archive.next():
            if member.isfile():
                yield _inside(member.name), member.size, partial(archive.extractfile, member)
            elif not member.isdir():
                yield _inside(member.name), 0, lambda: None
    for _ in file.chunks():  # The checksum of a compressed archive comes after its end.
        pass


COMPRESSIONS: dict[str, Callable[[IO[bytes]], io.Reader[bytes]]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
COMPRESSIONS |= dict.fromkeys([".zst", ".zstd"], _zstd)
ARCHIVES = {".zip": _zip, ".tar": _tar}


def plain_suffix(name: str) -> str:
    """The suffix that is left under any compression."""
    return posixpath.splitext(plain_name(name))[1].lower()


def plain_name(name: str) -> str:
    """Without the suffixes of compression."""
    stem, suffix = posixpath.splitext(name)
    return f"{stem}.tar" if suffix.lower() in ALIASES else plain_name(stem) if suffix.lower() in COMPRESSIONS else name


def decompressed(file: File) -> File:
    while (suffix := file.suffix) in COMPRESSIONS or suffix in ALIASES:
        stem = file.relative[: -len(suffix)]
        if suffix in ALIASES:
            file = replace(file, relative=stem + ALIASES[suffix])
        else:
            file = file.inner(COMPRESSIONS[suffix](file.stream), file.name, stem, file.size, file.in_folder)
    return file


@dataclass(frozen=True)
class Member:
    """A file in an archive. It can be opened until the next member is asked for."""

    archive: File
    path: str
    size: int
    _open: Opener

    @property
    def name(self) -> str:
        return f"{self.archive.name}/{self.path if self.path.isprintable() else ascii(self.path)}"

    @property
    def relative(self) -> str:
        """An archive stands for the folder that it lies in."""
        return self.archive.relative[: self.archive.relative.rfind("/") + 1] + self.path

    def open(self) -> File:
        if (stream := self._open()) is None:
            raise InputError(
                "it is a link or a device, which hub does not follow. "
                "Make the archive with tar --dereference --hard-dereference."
            )
        return self.archive.inner(stream, self.name, self.relative, self.size, in_folder=True)


def members(archive: File, documents: bool = False) -> Iterator[Member]:
    """The archive's files: a zip's in sorted order, and a tar's as they are stored. READMEs are `documents`."""
    for path, size, opener in ARCHIVES[archive.suffix](archive):
        if not (found := HOUSEKEEPING.search(path)) or (documents and found["document"]):
            yield Member(archive, path, size, opener)
