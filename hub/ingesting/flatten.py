"""A block as flat columns: a nested object gives the columns a/b."""

import datetime
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import chain
from pathlib import PurePath
from typing import Any
from uuid import UUID

import msgspec
import numpy as np

from hub.arrays.arrow import members_in_lists
from hub.arrays.cells import Cells, Objects
from hub.arrays.convert import as_array, is_arrow, is_from, struct_fields, to_cells
from hub.errors import InputError, SchemaError, brief
from hub.ingesting.block import Block, Row, Skipped, SourceColumn
from hub.schema.columns import MAX_NESTING
from hub.schema.messages import resembles_chat, without_nulls

MAX_COLUMNS = 10_000
MAX_KEYS = 1000  # of one nested object
BLOCK_CELLS = 1 << 20

type Columns = Iterator[tuple[str, Cells]]
type Members = Mapping[str, Callable[[], SourceColumn]]
_MAY_HOLD_CHATS = re.compile(r"\b(role|from): |json")  # in an Arrow type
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


def flat_columns(
    values: list[Row] | Mapping[str, SourceColumn],
    wanted: Sequence[str] | None,
    unnested: Collection[str],
    regroup: Callable[[Members, str], Members] | None = None,
) -> Columns:
    """One column at a time, since sparse rows take far more room as columns.

    Chats and the columns in `unnested` keep their objects. `regroup` may change the members under each prefix.
    Lists of objects give a column of lists for each key, if one of those is in `unnested`.
    """

    groups = {name[:end] for name in unnested if "/" in name for end, each in enumerate(name) if each == "/"}

    def walk(members: Members, prefix: str) -> Columns:
        for key, get in (regroup(members, prefix) if regroup else members).items():
            name = f"{prefix}{key}" or "_"
            if not is_wanted(name, wanted):
                continue
            column, opens = get(), name not in unnested and name.count("/") < MAX_NESTING - 1
            inner: Members
            if opens and (fields := struct_fields(column)) and not holds_chats(column):
                inner, rest = _at_hand(fields), None
            elif opens and name in groups and (lists := _lists_by_key(column, name, unnested)):
                inner, rest = _at_hand(lists), None
            else:
                cells = _storable(column, _AS_TEXT if name in unnested else (*_AS_TEXT, PurePath))
                cells = _unpadded(key, column, cells)
                inner, rest = _opened(cells) if opens else ({}, cells)
            if len(inner) > MAX_KEYS:
                raise too_many_keys(name)
            if rest is not None:
                yield name, rest
            yield from walk(inner, f"{name}/")

    if not isinstance(values, list):
        return walk(_at_hand(values), "")
    if len(members := _members(values)) > MAX_COLUMNS + len(unnested) and wanted is None:
        raise too_many_columns()
    return walk(members, "")


def holds_chats(column: SourceColumn) -> bool:
    """Whether some value is meant as a chat, and every object among them is. They may still be malformed."""
    if is_arrow(column):
        if not _MAY_HOLD_CHATS.search(str(column.type)):
            return False
        column = to_cells(column)
    values = column.values if isinstance(column, Objects) else column
    return (
        isinstance(values, list)
        and not set(map(type, values)).isdisjoint((list, tuple, dict, np.ndarray))
        and all(resembles_chat(each) for each in values if type(each) is dict)
        and any(map(resembles_chat, values))
    )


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


def _count_keys(rows: Sequence[Mapping[str, Any]], depth: int) -> int:
    inner: dict[str, list[Row]] = {}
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


def _at_hand(columns: Mapping[str, SourceColumn]) -> Members:
    return {name: partial(columns.__getitem__, name) for name in columns}


def _members(rows: list[Row]) -> Members:
    def column(key: str) -> list[object]:
        return [row.get(key) for row in rows]

    return {key: partial(column, key) for key in dict.fromkeys(chain.from_iterable(rows))}


def _opened(cells: Cells) -> tuple[Members, Cells | None]:
    """The members of a column's objects, and what it has besides objects, if anything."""
    if not isinstance(cells, Objects) or dict not in set(map(type, cells.values)) or holds_chats(cells):
        return {}, cells
    if not (members := _members([each if type(each) is dict else {} for each in cells.values])):
        return {}, cells
    rest = [None if type(each) is dict else each for each in cells.values]
    return members, Objects(rest) if any(each is not None for each in rest) else None


def _lists_by_key(column: SourceColumn, name: str, declared: Collection[str]) -> Mapping[str, SourceColumn]:
    """Empty unless the column holds lists of objects, which may be lists of such lists."""
    if is_arrow(column):
        type = column.type
        while hasattr(type, "value_field"):
            type = type.value_type
        return members_in_lists(column) if str(type).startswith("struct<") else {}
    items = rows = to_cells(column).to_list()
    while (present := [each for each in items if each is not None]) and all(isinstance(x, list) for x in present):
        items = list(chain.from_iterable(present))
    if items is rows or not all(isinstance(each, dict) for each in present):
        return {}

    def member(value: Any, key: str) -> object:
        return [member(each, key) for each in value] if isinstance(value, list) else (value or {}).get(key)

    keys = [each[len(name) + 1 :].partition("/")[0] for each in declared if each.startswith(f"{name}/")]
    return {key: [member(row, key) for row in rows] for key in dict.fromkeys(chain(*present, keys))}


def _unpadded(key: str, column: SourceColumn, cells: Cells) -> Cells:
    """Tools and their calls without the null keys that Arrow gave them, which could pass for real ones later."""
    type = str(column.type) if is_arrow(column) else ""
    tools = key in ("tools", "functions") and "parameters: struct<" in type
    if tools or ("arguments: struct<" in type and holds_chats(cells)):
        return Objects(without_nulls(cells.to_list()))
    return cells


def _storable(column: SourceColumn, as_text: tuple[type, ...]) -> Cells:
    """Values that no column type holds become text, and torch's tensors become arrays."""
    cells = to_cells(column)
    if type(cells) is not Objects:
        return cells
    if is_arrow(column) and column.type.num_fields and not str(column.type).startswith("struct<"):
        # A map's keys are data, so it stays a list of pairs.
        return Objects(msgspec.to_builtins(cells.values, builtin_types=(bytes,)))
    odd = {cls for cls in set(map(type, cells.values)) if issubclass(cls, as_text) or hasattr(cls, "detach")}
    return Objects([_converted(each) if type(each) in odd else each for each in cells.values]) if odd else cells


def _converted(value: object) -> object:
    if isinstance(value, Decimal) and abs(value.adjusted()) < 100:
        return f"{value:f}"  # 0.00000000, and not 0E-8
    return as_array(value)[()] if is_from(value, "torch", "Tensor") else str(value)
