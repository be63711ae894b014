"""Divides input files into tasks."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from hub.ingesting.feeding import ReadLines, fed
from hub.ingesting.file_tasks import ReadFiles, ReadSettings
from hub.ingesting.files.layers import READ_ERRORS, File, plain_name, plain_suffix
from hub.ingesting.files.listing import Entry
from hub.ingesting.readers import registry

FILE_BYTES = 4 << 10  # what opening a file costs, counted as bytes
EXPANSION = 3  # about what text is compressed by
MOST_FED_BYTES = 32 << 20
# One reader is slower than several workers that each read a file, so it takes only files of at least this share.
FED_SHARE = 1 / 8


def _compressed(entry: Entry) -> bool:
    return plain_name(entry.relative) != entry.relative


def _weight(entry: Entry) -> int:
    packed = _compressed(entry) or plain_suffix(entry.relative) in (".parquet", ".pq", ".zip")
    return FILE_BYTES + entry.size * (EXPANSION if packed else 1)


def total_bytes(entries: Sequence[Entry]) -> int:
    """About how much there is to read, once it is decompressed."""
    return sum(map(_weight, entries))


def file_tasks(
    entries: Sequence[Entry], settings: ReadSettings, count: int, feed: bool = False
) -> Iterator[ReadFiles | ReadLines]:
    """About `count` tasks. A large file is shared out where its format allows, by `feed` if it has no offsets."""
    total = total_bytes(entries)
    size, group, weight = -(-total // count), list[Entry](), 0
    for entry in entries:
        parts = round((_weight(entry) - FILE_BYTES) / size)
        format = _divisible_format(entry, settings) if parts > 1 else None
        tasks: Sequence[ReadFiles] | Iterator[ReadLines] = ()
        if format and _has_offsets(entry, format, feed):
            spans = _spans(entry, format, settings, parts)
            ends = [entry.size * index // max(1, len(spans)) for index in range(len(spans) + 1)]
            tasks = [ReadFiles([entry], settings, ends[at + 1] - ends[at], span) for at, span in enumerate(spans)]
        elif format and feed and registry.READERS[format].by_lines and _weight(entry) >= FED_SHARE * total:
            tasks = fed(ReadFiles([entry], settings, entry.size), min(size, MOST_FED_BYTES))
        if not tasks:
            group.append(entry)
            weight += _weight(entry)
        if group and (tasks or weight >= size):
            yield ReadFiles(group, settings, sum(each.size for each in group))
            group, weight = [], 0
        yield from tasks
    if group:
        yield ReadFiles(group, settings, sum(each.size for each in group))


def _divisible_format(entry: Entry, settings: ReadSettings) -> str | None:
    whole = settings.is_archive(entry.url) or settings.layout.metadata
    return None if whole else settings.format_of(entry.url, entry.in_folder)


def _has_offsets(entry: Entry, format: str, feed: bool) -> bool:
    """Whether tasks can each read their own part, without a remote file being downloaded more than once."""
    # A CSV is read once just to find where its rows begin.
    costly = entry.bucket is not None and (not entry.bucket.serves_ranges or (feed and format == "csv"))
    return not _compressed(entry) and not costly


def _spans(entry: Entry, format: str, settings: ReadSettings, count: int) -> list[tuple[int, int]]:
    with suppress(*READ_ERRORS), entry.open() as stream:  # The task that reads it will say what is wrong.
        return registry.split(format, File.of(entry, stream), count, settings.options)
    return []
