"""Parses JSON Lines that hold nothing but strings, with no Python object for each row."""

import msgspec
import numpy as np

from hub.arrays.ragged import Strings

MAX_KEYS = 64

_strings = msgspec.json.Decoder(dict[str, str])


def string_columns(data: bytes, line_ends: np.ndarray) -> dict[str, Strings] | None:
    """None unless each line is one valid object, with a string for each key of the first line and no other key."""
    import pyarrow as pa
    import pyarrow.json

    # Arrow also takes objects that share or span lines, and may stop at a zero byte.
    if not data.endswith(b"\n") or b"\0" in data or not _end_in_braces(np.frombuffer(data, np.uint8), line_ends):
        return None
    try:
        keys = _strings.decode(data[: line_ends[0]])
        if not 0 < len(keys) <= MAX_KEYS:
            return None
        schema = pa.schema([(key, pa.large_string()) for key in keys])
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data)),
            pyarrow.json.ParseOptions(schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)  # The parser lets invalid UTF-8 through.
    except ValueError, msgspec.DecodeError:
        return None
    if len(table) != len(line_ends) or any(column.null_count for column in table.columns):
        return None
    return dict(zip(keys, map(Strings.from_arrow, table.columns)))


def _end_in_braces(data: np.ndarray, line_ends: np.ndarray) -> bool:
    last = line_ends - 1 - (data[line_ends - 1] == ord("\r"))
    return bool((data.take(last, mode="clip") == ord("}")).all())
