"""Equal values: keys that are equal for them, and digests of those keys."""

import hashlib
import pickle
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from numbers import Number
from typing import Any

import numpy as np

from hub.arrays.cells import Cells, Fixed
from hub.arrays.ragged import Strings
from hub.views.compare import json_key
from hub.views.node import Node
from hub.views.tree import scan

HELD_ROWS = 1 << 21  # Up to so many, a dict is the quickest way.
HELD_BYTES = 256 << 20  # the most that it holds of the values themselves


def copies_in_memory(column: Node, label: str) -> Iterator[np.ndarray]:
    """Pairs of a row and the first row with its value."""
    first_rows: dict[object, int] = {}
    longest = HELD_BYTES // max(1, len(column))
    for start, batch in scan(column, label):
        keys = _keys(batch.only, longest)
        rows = np.arange(start, start + len(keys))
        firsts = np.fromiter(
            map(first_rows.setdefault, keys, range(start, start + len(keys)), strict=True), np.int64, len(keys)
        )
        later = firsts != rows
        yield np.stack([rows[later], firsts[later]], axis=-1)


def digests(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """The first 128 bits of each value's SHA-256, as a key and a tag."""
    whole = b"".join([key[0] if type(key) is tuple else _digest(key) for key in _keys(cells, -1)])
    keys, tags = np.frombuffer(whole, "<u8").reshape(-1, 4).T[:2, None]
    return keys, tags


def _digest(key: Any) -> bytes:
    """Of a key that is not bytes. Those that Python takes as equal are written alike, as 1 and 1.0 are."""
    if isinstance(key, Number) and type(key) is not int:
        number: Any = key
        exact = number.imag == 0 and abs(number) != float("inf")
        key = number.real.as_integer_ratio() if exact else complex(number) + 0
        key = key[0] if exact and key[1] == 1 else key
    elif isinstance(key, datetime) and key.tzinfo:
        key = key.astimezone(UTC)
    plain = key is None or isinstance(key, int | tuple | complex | date | time | timedelta)
    return hashlib.sha256(b"\xfe hub key " + (repr(key).encode() if plain else pickle.dumps(key))).digest()


def _keys(cells: Cells, longest: int) -> list[Any]:
    """Equal for equal values. Those over `longest` bytes are hashed, so that memory grows only with the rows."""
    if isinstance(cells, Fixed) and cells.nulls is None and cells.values.ndim == 1 and cells.values.dtype.kind in "iu":
        return cells.values.tolist()
    if isinstance(cells, Strings) and cells.nulls is None:
        keys: list[Any] = cells.to_bytes()
        long = np.flatnonzero(cells.lengths > longest).tolist()
    else:
        keys = [_key(value) for value in cells.to_list()]
        long = [row for row, key in enumerate(keys) if type(key) is bytes and len(key) > longest]
    for row in long:
        keys[row] = (hashlib.sha256(keys[row]).digest(),)
    return keys


def _key(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray):
        wide = value.astype(np.int64) if value.dtype.kind in "iu" else value  # Ids are as narrow as their batch allows.
        return repr((wide.shape, wide.dtype.kind)).encode() + wide.tobytes()
    if isinstance(value, str):
        return value.encode(errors="surrogatepass")
    if isinstance(value, dict | list | tuple | bool):
        return b"\xff" + json_key(value)
    return b"\xffNaN" if value != value else value
