"""For readers that make one row of a file: the row's label, from its folder's name, and its path."""

import os
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, override

from hub.ingesting.block import BLOCK_BYTES, Block
from hub.ingesting.files.layers import File
from hub.schema import ClassLabel, ColumnType

LABEL = ClassLabel()


def fixed_place(name: str) -> Callable[[int], str]:
    return lambda _: name


def file_block(
    file: File,
    wanted: Sequence[str] | None,
    row: dict[str, object],
    nbytes: int,
    types: Mapping[str, ColumnType] = {},
    path: bool = False,
) -> Block:
    """`path` says whether the row has its file's path without being asked."""
    first, *rest = row.items()
    row = dict([first])
    if file.label:
        row["label"] = file.label
    if path or "path" in (wanted or ()):
        row["path"] = file.relative
    return Block([row | dict(rest)], nbytes + 256, fixed_place(file.name), types={**types, "label": LABEL})


class _TemporaryCopy(os.PathLike[str]):
    """A temporary file that lasts as long as the row which names it."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._file = tempfile.NamedTemporaryFile()  # noqa: SIM115
        shutil.copyfileobj(stream, self._file)
        self._file.flush()

    @override
    def __fspath__(self) -> str:
        return self._file.name


def bytes_or_path(file: File) -> tuple[bytes | os.PathLike[str], int]:
    """A value for an Audio or a Video column, and its size. A large file goes by its path, and is never held."""
    if file.size <= BLOCK_BYTES and not file.depth:
        return file.read_all(), file.size
    path = _TemporaryCopy(file.stream) if file.depth or file.entry.bucket else Path(file.entry.url)
    return path, os.path.getsize(path)
