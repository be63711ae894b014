"""A hash of each value that is the same on any platform and in any release, however the value is stored."""

import zlib
from datetime import UTC, date, datetime

import numpy as np

from hub.arrays.cells import Cells, Fixed
from hub.arrays.ragged import Strings
from hub.views.compare import json_key
from hub.views.permutation import scramble


def hashes(cells: Cells, key: int) -> np.ndarray:
    """Equal for equal values, and spread evenly over uint64. Raises TypeError for what JSON could not hold."""
    if isinstance(cells, Strings):
        codes = np.fromiter(map(zlib.crc32, cells.to_bytes()), np.uint64, len(cells))
    elif isinstance(cells, Fixed) and cells.values.ndim == 1 and cells.values.dtype.kind in "biufM":
        codes = _codes(cells.values)
    else:
        codes = np.fromiter(map(_code, cells.to_list()), np.uint64, len(cells))
    return scramble(codes, key)


def missing(cells: Cells) -> np.ndarray:
    """A flag for each null, NaN and NaT."""
    if isinstance(cells, Strings):
        return cells.null_flags()
    if isinstance(cells, Fixed) and cells.values.ndim == 1:
        return cells.null_flags() | (cells.values != cells.values)
    scalars = float | np.generic | date
    return np.array([each is None or (isinstance(each, scalars) and each != each) for each in cells.to_list()], bool)


def _codes(values: np.ndarray) -> np.ndarray:
    """A whole number is itself, modulo 2**64, in whichever dtype."""
    if values.dtype.kind == "M":
        return _nanoseconds(values)
    if values.dtype.kind != "f":
        return values.astype(np.uint64)
    values = values.astype(np.float64)
    whole = (values == np.floor(values)) & (values >= -(2.0**63)) & (values < 2.0**64)
    sizes = np.abs(np.where(whole, values, 0)).astype(np.uint64)
    return np.where(whole, np.where(values < 0, -sizes, sizes), values.view(np.uint64))


def _nanoseconds(times: np.ndarray) -> np.ndarray:
    """Since 1970, modulo 2**64. Converting to nanoseconds at once would overflow past the year 2262."""
    seconds = times.astype("M8[s]")
    return seconds.astype(np.uint64) * np.uint64(10**9) + (times - seconds).astype("m8[ns]").astype(np.uint64)


def _code(value: object) -> int:
    match value:
        case str():
            return zlib.crc32(value.encode(errors="surrogatepass"))
        case bytes():
            return zlib.crc32(value)
        case int():
            return value % 2**64
        case datetime() if value.tzinfo:
            return _code(value.astimezone(UTC).replace(tzinfo=None))
        case date():
            return _code(np.datetime64(value))
        case float() | np.number() | np.bool_() | np.datetime64():
            return int(_codes(np.array([value]))[0])
    return zlib.crc32(json_key(value))
