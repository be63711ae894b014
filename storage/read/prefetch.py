"""Fetches what a remote store holds of many rows at once, in two concurrent rounds: offsets, then values."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from hub.storage.read import array as arrays
from hub.storage.read.array import Missing
from hub.storage.read.part import Group

PREFETCH_BYTES = 128 << 20


def prefetch(groups: list[Group]) -> None:
    budget = PREFETCH_BYTES

    def within_budget(wanted: Iterator[Missing]) -> Iterator[Missing]:
        """More than fits in memory would be dropped before it is read. The rest is fetched when it is."""
        nonlocal budget
        for missing in wanted:
            budget -= len(missing[2]) * missing[0].chunk_bytes
            if budget < 0:
                return
            yield missing

    arrays.load(chain(_offsets(groups), within_budget(_whole_values(groups))))
    arrays.load(within_budget(_values(groups)))


def prefetch_offsets(groups: list[Group]) -> None:
    arrays.load(_offsets(groups))


def _offsets(groups: list[Group]) -> Iterator[Missing]:
    return (missing for reader, rows in groups if reader for missing in reader.missing_places(rows))


def _whole_values(groups: list[Group]) -> Iterator[Missing]:
    """Where every row of a piece is wanted, its values need not wait for the offsets."""
    for reader, rows in groups:
        if reader and reader.offsets and len(rows) == reader.offsets.array.length - 1 and np.diff(rows).all():
            yield from reader.values.missing(np.array([0]), np.array([reader.values.nbytes]))


def _values(groups: list[Group]) -> Iterator[Missing]:
    for reader, rows in groups:
        if reader:
            starts, lengths = reader.places(rows)
            yield from reader.values.missing(starts * reader.itemsize, lengths * reader.itemsize)
