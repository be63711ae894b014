"""A file that is one row, labelled with the folder that it lies in."""

import os
import posixpath
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, override

from hub.ingesting.block import BLOCK_BYTES, Block
from hub.ingesting.files.layers import File
from hub.schema import ClassLabel, ColumnType

LABEL = ClassLabel()


def label_of(relative: str) -> str | None:
    return posixpath.basename(posixpath.dirname(relative)) or None


def file_block(
    file: File,
    wanted: Sequence[str] | None,
    row: dict[str, Any],
    nbytes: int,
    types: Mapping[str, ColumnType] = {},
    path: bool = False,
) -> Block:
    """`path` says whether the row has its file's path without being asked."""
    first, *rest = row.items()
    row, name = dict([first]), file.name
    if label := label_of(file.relative):
        row["label"] = label
    if path or "path" in (wanted or ()):
        row["path"] = file.relative
    return Block([row | dict(rest)], nbytes + 256, lambda _: name, types={**types, "label": LABEL})


class Copy(os.PathLike[str]):
    """A temporary file that lasts as long as the row which names it."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._file = tempfile.NamedTemporaryFile()  # noqa: SIM115
        shutil.copyfileobj(stream, self._file)
        self._file.flush()

    @override
    def __fspath__(self) -> str:
        return self._file.name


def recording(file: File) -> tuple[Any, int]:
    """A value for an Audio or a Video column, and its size. A large file goes by its path, and is never held."""
    if file.size <= BLOCK_BYTES and not file.depth:
        return file.whole(), file.size
    path = Copy(file.stream) if file.depth or file.entry.bucket else Path(file.entry.url)
    return path, os.path.getsize(path)
