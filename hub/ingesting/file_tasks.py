"""The task that reads files. It unpacks each file, passes it to its reader, and names it in any failure."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched

from hub.errors import HubError, InputError
from hub.ingesting.block import AmbiguousError, Block, Blocks, Skip
from hub.ingesting.files import layers
from hub.ingesting.files.layers import ARCHIVES, READ_ERRORS, File, plain_suffix
from hub.ingesting.files.listing import Entry
from hub.ingesting.files.names import storable
from hub.ingesting.files.paths import resolve_paths
from hub.ingesting.job.task import Advance
from hub.ingesting.layouts.described_rows import described_rows
from hub.ingesting.layouts.layout import Layout
from hub.ingesting.layouts.metadata import key_of
from hub.ingesting.layouts.unlisted import UnlistedCheck
from hub.ingesting.readers import registry
from hub.runtime import threads

SMALL_BYTES = 1 << 20  # Remote files up to this size are fetched many at a time.


@dataclass(frozen=True)
class ReadSettings:
    """How a job reads its files."""

    family: str
    format: str | None = None  # None goes by each file's suffix.
    any_suffix: bool = False  # whether a folder's files are read even where their suffix says otherwise
    wanted: Sequence[str] | None = None
    media: Sequence[str] = ()  # columns in which a string is the path of a file
    options: Mapping[str, object] = field(default_factory=dict)
    max_expansion: float = layers.MAX_EXPANSION
    layout: Layout = field(default_factory=Layout)

    def format_of(self, name: str, in_folder: bool) -> str | None:
        """The format to read a file in, or None if it is passed over."""
        by_suffix = registry.BY_SUFFIX.get(plain_suffix(name))
        if self.format and (not in_folder or self.any_suffix):
            return self.format
        if self.format == "webdataset":
            return self.format if plain_suffix(name) in ARCHIVES else None
        if by_suffix is None:
            return self.format if self.family in ("table", "text") else None
        return (self.format or by_suffix) if registry.READERS[by_suffix].family == self.family else None

    def accepts(self, name: str, in_folder: bool) -> bool:
        return self.is_archive(name) or self.format_of(name, in_folder) is not None

    def reads(self, entry: Entry, path: str, in_folder: bool) -> bool:
        """Beside a metadata table, only that is read. It brings in the files that it names."""
        if self.layout.metadata:
            return self.is_archive(path) or key_of(entry, path) in self.layout.metadata.tables
        return self.accepts(path, in_folder)

    def is_archive(self, name: str) -> bool:
        """Whether its members are read as files. A WebDataset's tar goes to its reader unopened."""
        return plain_suffix(name) in ARCHIVES and self.format != "webdataset"


@dataclass(frozen=True)
class ReadFiles:
    """A task that reads some files, or a span of one."""

    entries: Sequence[Entry]
    settings: ReadSettings
    size: int
    span: tuple[int, int] | None = None

    def identity(self) -> object:
        files = [(storable(each.url), each.size, each.modified, storable(each.relative)) for each in self.entries]
        return [self.settings, self.span, files]

    def blocks(self, advance: Advance) -> Blocks:
        settings, check = self.settings, UnlistedCheck(self.settings.layout)
        for entry, data in _fetched(self.entries):
            size, counted = self.size if self.span else entry.size, 0
            if not settings.reads(entry, storable(entry.relative), entry.in_folder):
                yield _passed_over(storable(entry.url), settings)
                advance(size)
                continue
            try:
                stream: io.BufferedReader = entry.open() if data is None else io.BufferedReader(io.BytesIO(data))
                with stream:
                    file = replace(File.of(entry, stream, settings.max_expansion), span=self.span)
                    for block in file_blocks(file, settings, check):
                        yield block
                        if size > SMALL_BYTES and not stream.closed:
                            read = counted + getattr(block, "nbytes", 0) if self.span else stream.tell()
                            advance(step := max(0, min(size, read) - counted))
                            counted += step
            except READ_ERRORS as error:
                yield failure(storable(entry.url), error)
            advance(size - counted)


def _fetched(entries: Sequence[Entry]) -> Iterator[tuple[Entry, bytes | None]]:
    def fetch(entry: Entry) -> bytes | None:
        return entry.bucket.get(entry.key) if entry.bucket and entry.size <= SMALL_BYTES else None

    for batch in batched(entries, 64, strict=False):
        yield from zip(batch, threads.requests.map(fetch, batch) if batch[0].bucket else [None] * len(batch))


def file_blocks(file: File, settings: ReadSettings, check: UnlistedCheck | None = None) -> Blocks:
    for block in _read(file, settings, check or UnlistedCheck(settings.layout)):
        yield from resolve_paths(block, settings.media, file.entry.beside)


def _read(file: File, settings: ReadSettings, check: UnlistedCheck) -> Blocks:
    file, last, layout = layers.decompressed(file), None, settings.layout
    try:
        if not settings.is_archive(file.relative):
            for block in _read_plain(file, settings):
                if isinstance(block, Block) and len(block):
                    last = block
                yield block
            return
        outer = storable(file.entry.relative)
        for member in layers.members(file):
            path, reads = member.relative, settings.reads(file.entry, member.relative, True)
            if layout.leaves_out(file.entry, path):
                continue
            if layout.partial:
                check.member(path, member.name, reads and not settings.is_archive(path))
            # An archive or a metadata table may hold several splits.
            holds_files = settings.is_archive(path) or (reads and layout.metadata)
            if layout.splits.choice and not holds_files and not layout.keeps(path, outer):
                continue
            if not reads:
                yield _passed_over(member.name, settings)
                continue
            try:
                yield from _read(member.open(), settings, check)
            except READ_ERRORS as error:
                yield failure(member.name, error)
    except READ_ERRORS as error:
        yield failure(file.name, error, last)


def _read_plain(file: File, settings: ReadSettings) -> Blocks:
    """The file's rows, with the columns that its place in the layout gives."""
    layout, wanted = settings.layout, settings.wanted
    if layout.metadata:
        table = registry.read(registry.BY_SUFFIX[file.suffix], file, None, settings.options)
        yield from described_rows(file, table, layout, wanted)
        return
    format = settings.format_of(file.relative, file.in_folder)
    assert format is not None
    columns = layout.columns(file.relative, storable(file.entry.relative)) | (
        {"split": file.entry.split} if file.entry.split else {}
    )
    if settings.family != "table":
        file = replace(file, label=layout.label(file.relative))
    elif wanted and columns.keys() >= set(wanted):  # The file must still say how many rows it has.
        wanted = None
    for block in registry.read(format, file, wanted, settings.options):
        if isinstance(block, Block) and len(block):
            block = layout.with_columns(block, columns) if columns else block
            if layout.classes.names and "label" in block.types:
                block = replace(block, types={**block.types, "label": layout.label_type})
        yield block


def _passed_over(name: str, settings: ReadSettings) -> Skip:
    if settings.layout.metadata:
        return Skip(name, "no metadata table names it. To read it, give it alone or use format=.", False)
    return Skip(
        name, f"it is no {settings.family} file, as the others are. To read it, give it alone or use format=.", False
    )


def failure(name: str, error: Exception, last: Block | None = None) -> Skip:
    if isinstance(error, AmbiguousError) or (isinstance(error, HubError) and not isinstance(error, InputError)):
        raise error
    place = name if last is None else f"{last.place(len(last) - 1)}, or just after it"
    if isinstance(error, InputError):
        return Skip(place, str(error))
    cause = getattr(error, "strerror", None) or ascii(str(error)[:200])[1:-1]
    return Skip(
        place, f"cannot read {'on' if last else 'it'} ({cause}). Check that the file is whole, and its suffix right."
    )
