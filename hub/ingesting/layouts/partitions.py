"""Hive partitions: columns that Spark, pandas and DuckDB put in folder names, as in year=2024/."""

import datetime
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from hub.errors import brief
from hub.ingesting.block import AmbiguousError

NULL = "__HIVE_DEFAULT_PARTITION__"
TEXT = "text"
_INTEGER = r"-?(0|[1-9][0-9]{0,18})"  # No leading zero, as in a CSV: those are postcodes.
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"


class _Parser(NamedTuple):
    pattern: str
    parse: Callable[[str], object]


def _int64(text: str) -> int:
    if not -(2**63) <= (number := int(text)) < 2**63:
        raise ValueError(text)
    return number


def _timestamp(text: str) -> datetime.datetime:
    time = datetime.datetime.fromisoformat(text)
    return time.astimezone(datetime.UTC).replace(tzinfo=None) if time.tzinfo else time


# By dtype, narrowest first.
PARSERS = {
    "int64": _Parser(_INTEGER, _int64),
    "float64": _Parser(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+([eE][-+]?[0-9]+)?|e[-+][0-9]+)?|NaN|-?Infinity", float),
    "bool": _Parser("true|false|True|False", lambda text: text.lower() == "true"),
    "datetime64[D]": _Parser(_DATE, datetime.date.fromisoformat),
    "datetime64[us]": _Parser(rf"{_DATE}[ T][0-9:]{{8}}(\.[0-9]{{1,6}}0*)?(Z|[-+][0-9:]{{2,5}})?", _timestamp),
}


def is_partition(name: str) -> bool:
    return name.find("=") > 0


def _texts(folder: str) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in folder.split("/") if is_partition(part))
    return {_unescaped(key): None if value == NULL else _unescaped(value) for key, value in pairs}


def _unescaped(text: str) -> str:
    return unquote(text, errors="backslashreplace")


def _parsed(text: str | None, dtype: str) -> object:
    if dtype == TEXT:
        return text
    if text in (None, "", "NULL"):  # DuckDB has written the last.
        return None
    if not re.fullmatch(PARSERS[dtype].pattern, text):
        raise ValueError(text)
    return PARSERS[dtype].parse(text)


def _dtype(texts: Collection[str | None]) -> str:
    for dtype in PARSERS:
        with suppress(ValueError):
            values = [value for text in texts if (value := _parsed(text, dtype)) is not None]
            if values and len(set(values)) == len(values):  # Versions 1.1 and 1.10 must stay two.
                return dtype
    return TEXT


def find_partitions(folders: Collection[str]) -> dict[str, str]:
    """For each key, the narrowest dtype that holds all of its values."""
    texts: defaultdict[str, set[str | None]] = defaultdict(set)
    for folder in sorted(folders):
        for key, text in _texts(folder).items():
            texts[key].add(text)
    return {key: _dtype(each) for key, each in texts.items()}


def partition_values(folder: str, dtypes: Mapping[str, str]) -> dict[str, object]:
    values: dict[str, object] = dict.fromkeys(dtypes)
    for key, text in _texts(folder).items():
        try:
            values[key] = _parsed(text, dtypes.get(key, TEXT))
        except ValueError:  # far into a tar, where the listing did not reach
            raise AmbiguousError(
                f"{folder}: the partition {key!r} is {dtypes[key]} elsewhere, but {brief(text)} here. "
                f"Pass schema={{{key!r}: hub.schema.Text()}}."
            ) from None
    return values
