"""Fetches what a remote store holds of many rows at once, in two concurrent rounds: offsets, then values."""

from collections.abc import Iterator

from hub.storage.read import array as arrays
from hub.storage.read.array import Missing
from hub.storage.read.part import Group

PREFETCH_BYTES = 128 << 20


def prefetch(groups: list[Group]) -> None:
    prefetch_offsets(groups)
    arrays.load(_within_budget(groups))


def prefetch_offsets(groups: list[Group]) -> None:
    arrays.load(missing for reader, rows in groups if reader for missing in reader.missing_places(rows))


def _within_budget(groups: list[Group]) -> Iterator[Missing]:
    """More than fits in memory would be dropped before it is read. The rest is fetched when it is."""
    budget = PREFETCH_BYTES
    for reader, rows in groups:
        if reader:
            starts, lengths = reader.places(rows)
            for missing in reader.values.missing(starts * reader.itemsize, lengths * reader.itemsize):
                budget -= len(missing[2]) * reader.values.chunk_bytes
                if budget < 0:
                    return
                yield missing
