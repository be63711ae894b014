"""Infers types for a CSV's strings, and parses them.

A string is inferred to be a number only if nothing is lost by it, so that 007 and +44 stay text.
"""

from typing import TYPE_CHECKING

import msgspec
import numpy as np
from msgspec.structs import replace

from hub.arrays.arrow import as_numpy, from_arrow
from hub.arrays.cells import Cells, Objects
from hub.arrays.ragged import Strings
from hub.columns.inference import NULL, Kind, integers, join
from hub.errors import brief
from hub.schema import Bytes, ClassLabel, ColumnType, Json, List, Scalar, Tensor, Text
from hub.schema.base import BadCellError
from hub.schema.lists import innermost
from hub.schema.media import Media

if TYPE_CHECKING:
    import pyarrow as pa


# No leading zero or plus: those are postcodes and phone numbers.
INTEGER = r"^-?(0|[1-9][0-9]*)$"
INFINITY = "inf|Inf|Infinity"  # as Python, R and Java write it
FLOAT = rf"^(-?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?|nan|NaN|-?({INFINITY}))$"
BOOL = r"^(true|false|True|False|TRUE|FALSE)$"
THOUSANDS = {".": ",", ",": "[. \xa0\u202f]"}  # for each decimal separator
# What R, Excel, SQL and Python write for a missing number, in lower case.
MARKS = ("na", "n/a", "#n/a", "null", "none", "nan")
MISSING = f"(?i:{'|'.join(MARKS)})"
EXACT = "exact"  # the number format of hub's own export, where only an empty field is missing, and nan is a float
TEXT = Kind("text", from_text=True)


def grouped(decimal: str) -> str:
    """The pattern of a number whose thousands are set apart."""
    return rf"[1-9]\d?\d?({THOUSANDS[decimal]}\d\d\d)+(\{decimal}\d+)?"


def as_strings(cells: Cells) -> Strings:
    return cells if isinstance(cells, Strings) else Strings.from_list([each or "" for each in cells.to_list()])


def missing(strings: Strings) -> np.ndarray:
    """Which are empty, or a mark for a missing number."""
    import pyarrow.compute as pc

    found = strings.lengths == 0
    short = np.flatnonzero(~found & (strings.lengths <= max(map(len, MARKS))))
    if len(words := short[strings.values[strings.offsets[short + 1] - 1] >= ord("A")]):
        found[words] = as_numpy(pc.match_substring_regex(strings.take(words).to_arrow(), f"^{MISSING}$"))
    return found


def trimmed(cells: Cells, number_format: str, marks: bool = True) -> pa.Array:
    """As Arrow strings, with a null for each missing one, a point for the decimal separator, and none for thousands."""
    import pyarrow.compute as pc

    values = pc.utf8_trim_whitespace(as_strings(cells).to_arrow())
    if number_format not in (".", EXACT):
        decimal = number_format[0]
        if (groups := pc.match_substring_regex(values, f"^-?{grouped(decimal)}$")).true_count:
            values = pc.if_else(groups, pc.replace_substring_regex(values, THOUSANDS[decimal], ""), values)
        if decimal == ",":  # A point that is left must not pass for the decimal separator.
            values = pc.replace_substring(pc.replace_substring(values, ".", "?"), ",", ".")
    strings = Strings.from_arrow(values)
    nulls = missing(strings) if marks and number_format != EXACT else strings.lengths == 0
    return Strings(strings.values, strings.offsets, nulls).to_arrow()


def plain_integers(cells: Cells) -> Cells | None:
    """The strings as int64 where str() would give each back unchanged. Else None."""
    import pyarrow as pa

    if not isinstance(cells, Strings) or not len(cells) or cells.nulls is not None:
        return None
    if not (values := cells.to_arrow())[0].as_py().lstrip("-").isdecimal():
        return None
    try:
        numbers = values.cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    return from_arrow(numbers) if numbers.cast(values.type).equals(values) else None


def infer_kind(cells: Cells, number_format: str) -> Kind:
    if len(cells) > 1024 and infer_kind(cells.slice(0, 16), number_format) == TEXT:  # Prose gives itself away at once.
        return TEXT
    return _kind(trimmed(cells, number_format).drop_null())


def _kind(values: pa.Array) -> Kind:
    import pyarrow as pa
    import pyarrow.compute as pc

    if not len(values):
        return NULL
    is_integer = pc.match_substring_regex(values, INTEGER)
    kind = NULL
    if len(numbers := values.filter(is_integer)):
        if pc.max(pc.binary_length(numbers)).as_py() > 20:
            return TEXT
        try:
            bounds = as_numpy(numbers.cast(pa.int64()))
            kind = integers(int(bounds.min()), int(bounds.max()))
        except pa.ArrowInvalid:
            large = list(map(int, numbers.to_pylist()))
            kind = integers(min(large), max(large))
        kind = TEXT if kind.family == "json" else replace(kind, from_text=True)
    if not len(rest := values.filter(pc.invert(is_integer))):
        return kind
    if pc.all(pc.match_substring_regex(rest, BOOL)).as_py():
        return join(kind, Kind("array", "bool", from_text=True))
    if not pc.all(pc.match_substring_regex(rest, FLOAT)).as_py():
        return TEXT
    overflowed = pc.and_not(pc.is_inf(rest.cast(pa.float64())), pc.match_substring(rest, "nf"))
    return TEXT if pc.any(overflowed).as_py() else join(kind, Kind("array", "float64", from_text=True))


def parse(cells: Cells, type: ColumnType, number_format: str) -> Cells:
    """The strings as values for a column of this type. Raises BadCellError."""
    import pyarrow as pa

    if isinstance(type, Text) or isinstance(innermost(type), Media):
        return cells
    if isinstance(type, Bytes):
        return Objects([None if each is None else each.encode() for each in cells.to_list()])
    numeric = isinstance(type, Scalar) and type.dtype.kind in "iuf"
    texts = trimmed(cells, number_format if numeric or number_format == EXACT else ".", isinstance(type, Scalar))
    if isinstance(type, ClassLabel) and not type.shape:
        names = set(type.names or ())
        return Objects(
            [int(each) if each and each not in names and each.isdecimal() else each for each in texts.to_pylist()]
        )
    if isinstance(type, Scalar) and type.dtype.kind == "M":
        return Objects(texts.to_pylist())
    if isinstance(type, Scalar) and type.dtype.kind != "c":
        try:
            return from_arrow(texts.cast({"b": "bool", "i": "int64", "u": "uint64", "f": "float64"}[type.dtype.kind]))
        except pa.ArrowInvalid:  # The slow way finds the row, and reads 3.0 as 3.
            pass
    if not isinstance(type, Tensor | Json | List | ClassLabel):
        return Objects(texts.to_pylist())
    parsed: list[object] = []
    for text in texts.to_pylist():
        try:
            parsed.append(None if text is None else _value(text, type))
        except ValueError, RecursionError:
            raise BadCellError(
                f"{brief(text)} does not spell {type}. Correct it, or declare Text().", len(parsed)
            ) from None
    return Objects(parsed)


def _value(text: str, type: ColumnType) -> object:
    if not isinstance(type, Scalar):
        return msgspec.json.decode(text)
    if type.dtype.kind == "b":
        return msgspec.json.decode(text.lower())
    return int(text) if text.lstrip("+-").isdecimal() else (complex if type.dtype.kind == "c" else float)(text)
