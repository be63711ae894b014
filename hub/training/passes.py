"""Passes over all of a view's rows, whose results stay in the disk cache for other ranks, workers and runs."""

import hashlib
import io
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from random import Random

import numpy as np

from hub.batches.field import Schema
from hub.columns.tokenizer import ColumnTokenizer
from hub.runtime.progress import progress
from hub.schema import ColumnType
from hub.storage.format.checksums import CRC_BYTES, checksum, intact
from hub.storage.read import cache
from hub.version import __version__
from hub.views.indexes import Computed, fingerprint_of
from hub.views.node import Node
from hub.views.sources.stored import Output, Stored

BLOCK_ROWS = 1 << 14  # A pass gives a few numbers for each block of so many rows.
PART_BLOCKS = 16  # So many blocks make one entry of the cache.
FEW_BLOCKS = 4  # A pass this short is not worth one.

# Names a result by all that it depends on. None where that cannot be known, and then nothing is shared.
Key = str | None


class _UnknownError(Exception):
    """The value may hold a user's code, or change."""


def view_key(node: Node) -> Key:
    """For the cells of the view's first epoch."""
    try:
        return subkey(__version__, BLOCK_ROWS, PART_BLOCKS, _described(node))
    except _UnknownError:
        return None


def subkey(key: Key, *settings: object) -> Key:
    return key and hashlib.sha256(repr((key, settings)).encode()).hexdigest()[:32]


def _described(value: object) -> object:
    """Only what is listed here is trusted to be described in full."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if isinstance(value, np.integer):
        return int(value)
    if isinstance(value, range) or (isinstance(value, np.ndarray) and (value.dtype, value.ndim) == (np.int64, 1)):
        return fingerprint_of(value)
    if kind in (list, tuple, dict, frozenset) or kind.__module__.startswith("hub."):
        match value:
            case Stored() if (snapshot := value.source.pinned()).entry.id:
                return [snapshot.url, snapshot.entry.id, value.unwritten_as_null, *map(_output, value.outputs.items())]
            case Node(children=[]):  # Files and users' objects may change.
                raise _UnknownError
            case Computed():
                return value.fingerprint()
            case ColumnTokenizer() if value.profile.stored:
                return repr(value.profile)
            case ColumnType():
                return repr(value)
            case Mapping():
                return [isinstance(value, Schema) and value.layout, _described(list(value.items()))]
            case list() | tuple():
                return [_described(each) for each in value]
            case frozenset():
                return sorted(value)
            case _ if is_dataclass(value) and not callable(value):
                return [kind.__qualname__, *(_described(getattr(value, each.name)) for each in fields(value))]
    raise _UnknownError


def _output(named: tuple[str, Output]) -> object:
    name, output = named
    column = output.column
    # A column's tokenizer runs only for a form that is not stored.
    converted = output.converted and (output.converted, column.tokenizer)
    return _described([name, column.id, column.type, output.form, output.limit, converted])


def save(key: Key, array: np.ndarray) -> None:
    if key:
        np.save(file := io.BytesIO(), array, allow_pickle=False)
        data = key.encode() + file.getvalue()
        cache.DiskCache().put({f"{key}-plan": data + checksum(data)})
        cache.flush()


def load(key: Key) -> np.ndarray | None:
    """None for an entry that is missing or damaged."""
    if key and (data := cache.DiskCache().get(f"{key}-plan")) and intact(data) and data.startswith(key.encode()):
        return np.load(io.BytesIO(data[len(key) : -CRC_BYTES]), allow_pickle=False)
    return None


def shared_pass(key: Key, label: str, blocks: int, work: Callable[[int, int], np.ndarray]) -> np.ndarray:
    """The results of work(start, stop) over all the blocks, joined along their last axis.

    Each process goes through the parts in an order of its own, so those that start together divide the work, with no
    lock for a stopped one to hold.
    """
    key = key if blocks > FEW_BLOCKS else None
    starts, found = list(range(0, max(1, blocks), PART_BLOCKS)), {}
    with progress(label, blocks * BLOCK_ROWS, " rows") as advance:
        for start in Random().sample(starts, len(starts)) if key else starts:
            stop, part = min(blocks, start + PART_BLOCKS), subkey(key, start)
            if (result := load(part)) is None:
                save(part, result := work(start, stop))
            found[start] = result
            advance((stop - start) * BLOCK_ROWS)
    return np.concatenate([found[start] for start in starts], axis=-1)


def block_cuts(rows: int) -> np.ndarray:
    return np.append(np.arange(0, rows, BLOCK_ROWS), rows)


def is_long(node: Node) -> bool:
    """Whether a pass over it is worth keeping."""
    return len(node) > FEW_BLOCKS * BLOCK_ROWS


def check_once(node: Node, check: Callable[[Node], None]) -> None:
    """Skips a check that these rows have passed before. It raises where they do not."""
    key = subkey(view_key(node), check.__name__) if is_long(node) else None
    if load(key) is None:
        check(node)
        save(key, np.zeros(0))
