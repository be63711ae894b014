"""Brings together the rows that have the same key, in bounded memory: through files, or through Ray's shuffle.

A record is three uint64: a key, a tag and a row. Rows with the same key and tag are copies. Those with only the same
key are candidates, and each is paired with its neighbour in the order of tags, so that n of them make n - 1 pairs.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from hub.arrays.cells import Cells
from hub.batches.batch import Batch
from hub.cluster.shuffle import shuffled
from hub.curating.partitions import partition_count, partitioned
from hub.curating.scanning import parts_of, results_of, scanned
from hub.ingesting.job.engine import Engine
from hub.views.node import Node

RECORD_BYTES = 24
KNOWN_COPY = 0  # the key of a record whose tag is an earlier row with the same value

type Keys = Callable[[Cells], tuple[np.ndarray, np.ndarray]]  # keys and tags, each of shape (keys in a row, rows)


class Matches(NamedTuple):
    """Each has a line for each pair: the later row, then the earlier one."""

    copies: np.ndarray
    candidates: np.ndarray


def matches(column: Node, label: str, keys: Keys, per_row: int, engine: Engine) -> Iterator[Matches]:
    count = partition_count(len(column) * per_row * RECORD_BYTES)
    records, number_of = partial(_records, keys), partial(_partition, count)
    if engine.distributed and len(column):
        read = partial(results_of, column, records)
        return shuffled(read, parts_of(column, engine), number_of, count, _matches, engine.workers)
    return map(_matches, partitioned(scanned(column, label, records, engine), number_of))


def _records(keys_of: Keys, start: int, batch: Batch) -> np.ndarray:
    """Copies within the batch are settled here, so that a value that is in every row cannot fill a partition."""
    keys, tags = keys_of(batch.only)
    rows = np.arange(start, start + len(batch), dtype=np.uint64)
    records = np.stack([np.maximum(keys, KNOWN_COPY + 1), tags, np.broadcast_to(rows, keys.shape)], axis=-1)
    later, earlier = _matches(records[0]).copies.T
    known = np.stack([np.full_like(later, KNOWN_COPY), earlier, later], axis=-1).view(np.uint64)
    return np.concatenate([np.delete(records, later - start, axis=1).reshape(-1, 3), known])


def _partition(count: int, records: np.ndarray) -> np.ndarray:
    keys, _, rows = records.T
    return np.where(keys == KNOWN_COPY, rows, keys) % count


def _matches(records: np.ndarray) -> Matches:
    known = records[records[:, 0] == KNOWN_COPY].view(np.int64)
    keys, tags, rows = _shared(records).T
    rows = rows.view(np.int64)
    starts = np.ones(len(rows), bool)
    starts[1:] = (keys[1:] != keys[:-1]) | (tags[1:] != tags[:-1])
    starts = np.flatnonzero(starts)
    firsts = np.minimum.reduceat(rows, starts)
    copies = np.stack([rows, firsts.repeat(np.diff(starts, append=len(rows)))], axis=-1)
    neighbours = np.flatnonzero(keys[starts[1:]] == keys[starts[:-1]])
    one, other = firsts[neighbours], firsts[neighbours + 1]
    return Matches(
        np.concatenate([known[:, [2, 1]], copies[copies[:, 0] != copies[:, 1]]]),
        np.stack([np.maximum(one, other), np.minimum(one, other)], axis=-1),
    )


def _shared(records: np.ndarray) -> np.ndarray:
    """The records whose key another has too, in the order of keys and tags."""
    keys = np.ascontiguousarray(records[:, 0])
    order = keys.argsort()
    keys = keys[order]
    repeats = (keys[1:] == keys[:-1]) & (keys[1:] != KNOWN_COPY)
    shared = np.zeros(len(keys), bool)
    shared[1:] = repeats
    shared[:-1] |= repeats
    records = records.take(order[shared], axis=0)
    # Several times quicker than lexsort: the rank of a key and that of a tag fit in one number.
    ranks = np.concatenate([[0], np.cumsum(~repeats)])[: len(keys)][shared] << 32
    ranks[records[:, 1].argsort()] |= np.arange(len(records))
    return records.take(ranks.argsort(), axis=0)
