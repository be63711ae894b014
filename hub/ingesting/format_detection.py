"""Decides which of the files are the data, and in which format."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from hub.errors import InputError, UsageError, brief
from hub.ingesting.file_tasks import ReadSettings
from hub.ingesting.files import layers
from hub.ingesting.files.layers import ARCHIVES, READ_ERRORS, File, plain_suffix
from hub.ingesting.files.listing import Entry
from hub.ingesting.readers.megatron import is_megatron
from hub.ingesting.readers.registry import BY_SUFFIX, READERS
from hub.ingesting.readers.webdataset import key_of

# How much of the first archive is sampled.
MEMBERS, MEMBER_BYTES = 256, 64 << 20


def detect_format(entries: Sequence[Entry], format: str | None) -> ReadSettings:
    """Without a format, the family of formats that has the most bytes is the data."""
    if format is not None and format not in READERS:
        raise UsageError(f"format is {brief(format)}. Use one of: {', '.join(READERS)}.")
    if format is None and is_megatron(entries):
        format = "megatron"
    archives = [entry for entry in entries if plain_suffix(entry.url) in ARCHIVES]
    members = list(islice(_member_sizes(archives[0]), MEMBERS)) if archives else []
    if format == "webdataset" or (not format and archives and _is_webdataset(archives[0], members)):
        return ReadSettings("webdataset", "webdataset")
    weight = sum(entry.size for entry in archives) / max(1, sum(size for _, size in members))
    sizes: Counter[str] = Counter()
    for name, size in [(entry.url, entry.size) for entry in entries] + [
        (name, size * weight) for name, size in members
    ]:
        if by_suffix := BY_SUFFIX.get(plain_suffix(name)):
            sizes[READERS[by_suffix].family] += int(size) + 1
    if format is not None:
        family = READERS[format].family
        return ReadSettings(family, format, any_suffix=family not in sizes)
    if not sizes:
        if archives and not members:  # Reading it will say what is wrong.
            return ReadSettings("table")
        raise _unknown(f"{archives[0].url}/{members[0][0]}" if archives else entries[0].url)
    settings = ReadSettings(sizes.most_common(1)[0][0])
    for entry in entries:
        if entry.named and not settings.accepts(entry.url, False):
            if plain_suffix(entry.url) not in BY_SUFFIX:
                raise _unknown(entry.url)
            raise InputError(
                f"{entry.url} is no {settings.family} file, as others are. Ingest it apart, or pass format=."
            )
    return settings


def _unknown(name: str) -> InputError:
    return InputError(f"{name}: its suffix does not say how to read it. Pass format=, one of: {', '.join(READERS)}.")


def _member_sizes(entry: Entry) -> Iterator[tuple[str, int]]:
    def walk(file: File) -> Iterator[tuple[str, int]]:
        for member in layers.members(layers.decompressed(file)):
            if plain_suffix(member.path) in ARCHIVES:
                yield from walk(member.open())
            else:
                yield member.path, member.size

    with suppress(*READ_ERRORS), entry.open() as stream:
        total = 0
        for name, size in walk(File.of(entry, stream)):
            yield name, size
            if (total := total + size) > MEMBER_BYTES:
                return


def _is_webdataset(archive: Entry, members: Sequence[tuple[str, int]]) -> bool:
    """Neighbours that differ only in their suffix, and are not one table in two formats or numbered parts."""
    names = [name for name, _ in members[:2]]
    if plain_suffix(archive.url) != ".tar" or len(names) < 2 or key_of(names[0]) != key_of(names[1]):
        return False
    formats = [BY_SUFFIX.get(plain_suffix(name)) for name in names]
    tables = all(each and each not in ("json", "npy") and READERS[each].family == "table" for each in formats)
    return not tables and len({posixpath.splitext(name)[1] for name in names}) == 2
