"""Fetches what a remote store holds of many rows at once, in two concurrent rounds: offsets, then values."""

from collections.abc import Iterable, Iterator

import numpy as np

from hub.storage.read import array as arrays
from hub.storage.read.array import ArrayReader
from hub.storage.read.part import Group

PREFETCH_BYTES = 128 << 20


def prefetch(groups: list[Group]) -> None:
    if groups:
        prefetch_offsets(groups)
        arrays.load(_within_budget(groups))


def prefetch_offsets(groups: list[Group]) -> None:
    arrays.load(missing for reader, rows in groups if reader for missing in reader.missing_places(rows))


def prefetch_chunks(wanted: Iterable[tuple[ArrayReader, int]]) -> None:
    unopened: dict[ArrayReader, set[int]] = {}
    for array, chunk in wanted:
        if chunk not in array.chunks:
            unopened.setdefault(array, set()).add(chunk)
    if unopened:
        arrays.load(
            missing
            for array, chunks in unopened.items()
            for missing in array.missing(np.array(sorted(chunks)) * array.chunk_bytes, np.ones(len(chunks), np.int64))
        )


def _within_budget(groups: list[Group]) -> Iterator[tuple[ArrayReader, int, np.ndarray]]:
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
