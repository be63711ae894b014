"""Hugging Face's folder layout: a metadata table whose rows name pictures, recordings or videos, in `file_name`."""

import posixpath
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from hub.errors import InputError, brief
from hub.ingesting.block import MAX_ROW_BYTES, Block, Row, Skip
from hub.ingesting.files import layers
from hub.ingesting.files.contents import Item
from hub.ingesting.files.layers import READ_ERRORS, File, plain_suffix
from hub.ingesting.files.listing import Entry
from hub.ingesting.files.paths import rows_of
from hub.ingesting.readers import registry
from hub.ingesting.readers.webdataset import MEDIA
from hub.runtime import threads
from hub.schema import ColumnType, List

TABLE = re.compile(r"(^|/)metadata\.(jsonl|csv|parquet)\Z")
_COLUMN = re.compile(r"(?:(.+)_)?file_name(s?)")

type Key = tuple[str, str]  # the folder that was given, and a path below it


def key_of(entry: Entry, path: str) -> Key:
    # macOS decomposes the accents in file names.
    return entry.root, unicodedata.normalize("NFC", posixpath.normpath(path.replace("\\", "/")))


@dataclass(frozen=True, repr=False)
class Metadata:
    tables: Mapping[Key, Mapping[str, tuple[str, ColumnType]]]  # for each column of names, the column of their files
    files: Mapping[Key, Item]  # those that are named. No other is opened, so a table cannot reach outside the input.

    @contextmanager
    def opened(self) -> Iterator[Callable[[Key], bytes | Path]]:
        """A function that gives a named file, from any thread."""
        zips: dict[str, tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]] = {}
        lock = threads.Lock()

        def find(key: Key) -> bytes | Path:
            if (item := self.files.get(key)) is None:
                raise FileNotFoundError(2, "it is no picture, recording or video of the input")
            entry = item.entry
            if item.member is None:
                return entry.bucket.get(entry.key) if entry.bucket else Path(entry.url)
            if item.size > MAX_ROW_BYTES:
                raise ValueError(f"it is past the limit of {MAX_ROW_BYTES:,} bytes, unless the zip is unpacked")
            try:
                with lock:
                    if entry.url not in zips:
                        archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(entry.open())))
                        zips[entry.url] = archive, {layers.zip_path(each): each for each in archive.infolist()}
                    archive, members = zips[entry.url]
                    return archive.read(members[item.member])
            except READ_ERRORS as error:
                raise ValueError(str(error)) from error

        with ExitStack() as stack:
            yield find


def find_metadata(tables: Sequence[Item], media: Sequence[Item], options: Mapping[str, object]) -> Metadata | None:
    """None if no table names any of these files."""
    listed = {key_of(item.entry, item.path): item for item in media}
    columns: dict[Key, dict[str, tuple[str, ColumnType]]] = {}
    files: dict[Key, Item] = {}
    for table in tables:
        found: dict[str, tuple[str, ColumnType]] = {}
        problem = None
        for row in _rows(table, options):
            if isinstance(row, Skip):
                problem = problem or f"{row.place}: {row.problem}"
                continue
            for column, match in ((name, match) for name in row if (match := _COLUMN.fullmatch(name))):
                for name in names_in(row[column]):
                    if item := listed.get(key := key_of(table.entry, beside(table.path, name))):
                        files[key], type = item, MEDIA[plain_suffix(item.path)]
                        new = match[1] or f"{type.__class__.__name__.lower()}{match[2]}"
                        found.setdefault(column, (column if new in row else new, List(type) if match[2] else type))
                    elif not problem and plain_suffix(name) in MEDIA:
                        problem = f"{table.name} names {brief(name)}, which is not in the input. Correct the names."
        if found:  # Its task reports the rows that are wrong.
            columns[key_of(table.entry, table.path)] = found
        elif problem:
            raise InputError(f"{problem} To read the files or the table alone, pass format=.")
    if packed := next((item for item in files.values() if not item.indexed), None):
        raise InputError(
            f"{packed.name} has its other columns in a metadata table, and this archive can only be read from its "
            "start. Unpack it first, or pass format= to read the files or the table alone."
        )
    return Metadata(columns, files) if columns else None


def beside(table: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(table), name.replace("\\", "/")))


def names_in(cell: object) -> list[str]:
    return [each for each in (cell if isinstance(cell, list) else [cell]) if each and isinstance(each, str)]


def _rows(table: Item, options: Mapping[str, object]) -> Iterator[Row | Skip]:
    try:
        with table.open() as stream:
            file = replace(File.of(table.entry, stream), name=table.name, relative=table.path, size=table.size)
            for block in registry.read(registry.BY_SUFFIX[file.suffix], file, None, options):
                yield from rows_of(block) if isinstance(block, Block) else [block]
    except READ_ERRORS as error:
        yield Skip(table.name, str(error) if isinstance(error, InputError) else f"cannot read it ({error}).")
