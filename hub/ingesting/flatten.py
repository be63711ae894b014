"""A block as flat columns: a nested object gives the columns a/b."""

import datetime
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import chain
from pathlib import PurePath
from typing import Any
from uuid import UUID

import msgspec
import numpy as np

from hub.arrays.arrow import as_numpy, is_number, tensors
from hub.errors import InputError, SchemaError, brief
from hub.ingesting.block import Block, Skipped
from hub.schema.base import is_arrow
from hub.schema.casting import as_array
from hub.schema.columns import MAX_NESTING

MAX_COLUMNS = 10_000
MAX_KEYS = 1000  # of one nested object
BLOCK_CELLS = 1 << 20

Columns = Iterator[tuple[str, Any]]
_AS_TEXT = (Decimal, UUID, datetime.time, datetime.timedelta)


def is_wanted(name: str, wanted: Sequence[str] | None) -> bool:
    """Whether a column or group is asked for, holds one that is, or is inside one."""
    if wanted is None or name in wanted:
        return True
    group = f"{name}/"
    return any(group.startswith(f"{each}/") or each.startswith(group) for each in wanted)


def choose(names: list[str], wanted: Sequence[str] | None) -> list[str]:
    """Those of a file's columns that are asked for."""
    if not (chosen := [name for name in names if is_wanted(name, wanted)]) and names:
        raise InputError(f"it has none of the columns {brief(wanted)}, only {brief(names)}. Check columns=.")
    return chosen


def flat_columns(values: Any, wanted: Sequence[str] | None, whole: Collection[str]) -> Columns:
    """One column at a time, since sparse rows take far more room as columns. Those in `whole` are not opened."""

    def walk(members: Mapping[Any, Callable[[], Any]], prefix: str) -> Columns:
        for key, get in members.items():
            name = f"{prefix}{key}" or "_"
            if is_wanted(name, wanted):
                found = _plain(get(), _AS_TEXT if name in whole else (*_AS_TEXT, PurePath))
                inner, rest = ({}, found) if name in whole or name.count("/") >= MAX_NESTING - 1 else _opened(found)
                if len(inner) > MAX_KEYS:
                    raise too_many_keys(name)
                if rest is not None:
                    yield name, rest
                yield from walk(inner, f"{name}/")

    if isinstance(values, list):
        if len(members := _members(values)) > MAX_COLUMNS + len(whole) and wanted is None:
            raise too_many_columns()
        return walk(members, "")
    return walk({name: lambda each=each: each for name, each in values.items()}, "")


def dense_enough(block: Block) -> Iterator[Block]:
    """Rows that share few keys are mostly nulls as columns, so they go fewer at a time."""
    if isinstance(rows := block.values, list) and rows:
        step = max(1024, BLOCK_CELLS // (1 + _count_keys(rows[:: 1 + len(rows) // 1024], MAX_NESTING)))
        if step < len(rows):
            yield block.cut(0, step)
            for start in range(step, len(rows), step):
                yield replace(block.cut(start, start + step), skipped=Skipped())
            return
    yield block


def _count_keys(rows: list[Any], depth: int) -> int:
    inner: dict[Any, list[Any]] = {}
    for row in rows if depth else ():
        for key, value in row.items():
            inner.setdefault(key, []).extend([value] * (type(value) is dict))
    return len(inner) + sum(_count_keys(each, depth - 1) for each in inner.values() if each)


def too_many_columns() -> SchemaError:
    return SchemaError(f"The input has more than {MAX_COLUMNS:,} columns. Choose some with columns=.")


def too_many_keys(name: str) -> SchemaError:
    return SchemaError(
        f"{brief(name)} has more than {MAX_KEYS:,} different keys, and each would be a column. "
        f"Keep it whole with schema={{{name!r}: hub.schema.Json()}}."
    )


def _members(rows: list[Any]) -> dict[Any, Callable[[], list[Any]]]:
    keys = dict.fromkeys(chain.from_iterable(rows))
    return {key: lambda key=key: [row.get(key) for row in rows] for key in keys}  # type: ignore[misc]


def _opened(values: Any) -> tuple[Mapping[Any, Callable[[], Any]], Any]:
    """The members of a column's objects, and what it has besides objects, if anything."""
    if is_arrow(values) and str(values.type).startswith("struct<") and values.type.num_fields:
        return {field.name: lambda each=each: each for field, each in zip(values.type, values.flatten())}, None
    if not isinstance(values, list) or dict not in set(map(type, values)):
        return {}, values
    members = _members([each if type(each) is dict else {} for each in values])
    if not members:
        return {}, values
    rest = [None if type(each) is dict else each for each in values]
    return members, rest if any(each is not None for each in rest) else None


def _plain(values: Any, as_text: tuple[type, ...] = _AS_TEXT) -> Any:
    """The same values, in the few forms that inference and the column types know."""
    if is_arrow(values):
        return _plain_arrow(values)
    if isinstance(values, np.ndarray) and values.dtype.kind not in "biufcM":
        values = list(values) if values.dtype.kind == "O" else values.tolist()
    if isinstance(values, np.ndarray):
        return values.astype(values.dtype.newbyteorder("="), copy=False)
    if isinstance(values, list):
        odd = {cls for cls in set(map(type, values)) if issubclass(cls, as_text) or hasattr(cls, "detach")}
        if odd:
            return [_plain_value(each) if type(each) in odd else each for each in values]
    return values


def _plain_value(value: Any) -> Any:
    return as_array(value)[()] if hasattr(value, "detach") else str(value)


def _plain_arrow(values: Any) -> Any:
    import pyarrow as pa

    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    if isinstance(values, pa.DictionaryArray):
        values = values.dictionary_decode()
    type = values.type
    if getattr(type, "extension_name", None) == "arrow.json":
        return [None if text is None else msgspec.json.decode(text) for text in values.storage.to_pylist()]
    if str(type) in ("string", "large_string", "string_view"):
        values.validate(full=True)  # A file can call anything UTF-8.
        return values.cast(pa.large_string())
    if is_number(type):
        return as_numpy(values)
    if pa.types.is_timestamp(type) or pa.types.is_date(type) or pa.types.is_struct(type):
        return values
    is_list = isinstance(values, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray)
    if is_list and not pa.types.is_map(type) and is_number(type.value_type) and not values.flatten().null_count:
        return values
    if (found := tensors(values)) is not None:
        return found
    # A map's keys are data, not columns, so it stays a list of pairs.
    return msgspec.to_builtins(values.to_pylist()) if pa.types.is_nested(type) else _plain(values.to_pylist())
