"""Decides which of the files are the data, and in which format."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from hub.errors import InputError, UsageError, brief
from hub.ingesting.block import AmbiguousError
from hub.ingesting.file_tasks import ReadSettings
from hub.ingesting.files.contents import Contents
from hub.ingesting.files.layers import ARCHIVES, plain_suffix
from hub.ingesting.files.listing import Entry
from hub.ingesting.readers.megatron import is_megatron
from hub.ingesting.readers.registry import BY_SUFFIX, READERS
from hub.ingesting.readers.webdataset import key_of


def detect_format(entries: Sequence[Entry], contents: Contents, format: str | None) -> ReadSettings:
    """Without a format, the family of formats that has the most bytes is the data."""
    if format is not None and format not in READERS:
        raise UsageError(f"format is {brief(format)}. Use one of: {', '.join(READERS)}.")
    if format is None and is_megatron(entries):
        format = "megatron"
    archives = [entry for entry in entries if plain_suffix(entry.url) in ARCHIVES]
    members = [item for item in contents.items if item.member]
    first = [item.member for item in members if item.member and item.entry is archives[0]]
    if format == "webdataset" or (not format and archives and _is_webdataset(archives[0], first)):
        return ReadSettings("webdataset", "webdataset")
    weight = sum(entry.size for entry in archives) / max(1, sum(item.size for item in members))
    sizes: Counter[str] = Counter()
    for name, size in ((item.path, item.size * (weight if item.member else 1)) for item in contents.items):
        if by_suffix := BY_SUFFIX.get(plain_suffix(name)):
            sizes[READERS[by_suffix].family] += int(size) + 1
    if format is not None:
        family = READERS[format].family
        return ReadSettings(family, format, any_suffix=family not in sizes)
    if not sizes:
        if archives and not members:  # Reading it will say what is wrong.
            return ReadSettings("table")
        raise _unknown(members[0].name if archives else entries[0].url)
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


def _is_webdataset(archive: Entry, paths: Sequence[str]) -> bool:
    """Whether most members have others of their name. Where only the first have, or dots blur the names, it asks."""
    if plain_suffix(archive.url) != ".tar":
        return False
    samples = _samples(paths, key_of)
    if not samples:
        return False
    ask = "Pass format='webdataset' if it is one, or the format of the files to read, such as 'image'."
    if 2 * sum(map(len, samples)) < len(paths):
        if paths[:2] == samples[0][:2]:
            raise AmbiguousError(f"{archive.url} starts as a WebDataset does, but most of its files stand alone. {ask}")
        return False
    columns = {posixpath.basename(path).partition(".")[2] for path in paths}
    by_stem = _samples(paths, lambda path: posixpath.splitext(path)[0])
    if len(by_stem) > len(samples) and 2 * len(columns) > len(paths):
        merged = next((each for each in samples if each not in by_stem), samples[0])
        raise AmbiguousError(
            f"{archive.url}: a WebDataset's names end at their first dot, so {brief(merged)} would be one row. {ask}"
        )
    return True


def _samples(paths: Sequence[str], key: Callable[[str], str]) -> list[list[str]]:
    """Files of one name that differ in their suffix, and are not one table in two formats or numbered parts."""
    groups = defaultdict(list)
    for path in paths:
        groups[key(path)].append(path)

    def is_table(path: str) -> bool:
        format = BY_SUFFIX.get(plain_suffix(path))
        return format not in (None, "json", "npy") and READERS[format].family == "table"

    return [
        group
        for group in groups.values()
        if len({posixpath.splitext(path)[1] for path in group}) > 1 and not all(map(is_table, group))
    ]
