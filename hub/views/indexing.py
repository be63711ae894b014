"""What the keys between a view's brackets mean. Nothing here reads data."""

import operator
from collections.abc import Mapping
from typing import Any, TypeGuard

import numpy as np

from hub.arrays.convert import as_array, is_from
from hub.columns.column import no_column
from hub.errors import ColumnNotFoundError, RowIndexError, UsageError, brief
from hub.schema import Json
from hub.schema.columns import check_names
from hub.views.facts import cell_axes
from hub.views.node import Node, Pick
from hub.views.ops.inside import Inside
from hub.views.ops.mix import frozen
from hub.views.ops.take import take
from hub.views.projection import known_field, one_column, select


def index(node: Node, row: int | None, key: object) -> tuple[Node, int | None]:
    """Applies a key to a node, or to one row of it. Returns the node, with a row where the result is a single one."""
    indexed, listed = row is not None, False
    inside: list[object] = []
    keys = key if isinstance(key, tuple) else (key,)
    if len(keys) > 1 and any(each is Ellipsis for each in keys):
        keys = _expanded(node, keys, indexed)
    for number, each in enumerate(keys):
        if isinstance(each, str) and not (indexed and _is_json(node, each)):
            if (
                number
                and isinstance(keys[number - 1], str)
                and node.known_schema.bare
                and each not in node.known_schema
            ):
                raise ColumnNotFoundError(
                    f"{node.place}: {keys[number - 1]!r} is one column, with no {each!r} in it. "
                    f"For several, give a list: view[{[keys[number - 1], each]}]."
                )
            node = column(node, each)
        elif isinstance(each, list) and _names_columns(each):
            node = select(node, [column for name in each for column in named(node, name)])
        elif indexed:
            if listed and isinstance(each, list | np.ndarray):
                raise RowIndexError(
                    f"{node.place}: numpy would pair these two lists of indices. For pairs, index what compute() "
                    "gives; for the same part of each row, use view[column, rows][:, part]."
                )
            inside.append(each)
        else:
            indexed, chosen = True, rows(node, each)
            listed = isinstance(chosen, np.ndarray)
            node, row = (node, chosen) if isinstance(chosen, int) else (_chosen(node, chosen), None)
    if inside:
        if not (schema := node.schema if node.known_schema.open else node.known_schema).bare:
            raise RowIndexError(
                f"{node.place}: {brief(inside[0])} would index inside a cell, so name one column first."
            )
        node = Inside(node, next(iter(schema)), tuple(inside))
    return node, row


def _chosen(node: Node, rows: range | np.ndarray) -> Node:
    """Rows that are left out of a mix stay out in later epochs."""
    whole = isinstance(rows, range) and len(rows) == len(node)
    return take(node if whole else frozen(node, sliced=True), rows)


def _names_columns(key: object) -> bool:
    return isinstance(key, str) or (isinstance(key, list) and bool(key) and all(isinstance(each, str) for each in key))


def _expanded(node: Node, keys: tuple[object, ...], indexed: bool) -> tuple[object, ...]:
    """As in numpy, `...` stands for the axes that the other keys leave: the rows first, and then a cell's."""
    axes = [each for each in keys if not _names_columns(each)]
    if sum(each is Ellipsis for each in axes) > 1:
        raise RowIndexError(f"{node.place}: an index can have only one `...`.")
    if indexed or axes[0] is not Ellipsis or len(axes) == 1:
        return keys
    at = next(number for number, each in enumerate(keys) if each is Ellipsis)
    columns, _ = index(node, None, tuple(each for each in keys if _names_columns(each)))
    used = sum(
        each.ndim if isinstance(each, np.ndarray) and each.dtype == bool else each is not None for each in axes[1:]
    )
    if used > (cell_axes(columns.schema.only) if columns.schema.bare else 0):
        return keys[:at] + keys[at + 1 :]
    return (*keys[:at], slice(None), *keys[at:])


def _is_json(node: Node, key: str) -> bool:
    schema = node.known_schema
    return schema.bare and key not in schema and isinstance(schema.only.type, Json)


def named(node: Node, name: str) -> list[str]:
    """A column, or the columns of a group."""
    schema = node.known_schema
    if not isinstance(name, str) or name in schema:
        known_field(node, name)
        return [name]
    group = [each for each in schema if each.startswith(f"{name}/")]
    if not group and not schema.open:
        raise no_column(node.place, name, schema)
    return group or [name]


def column(node: Node, name: str) -> Node:
    names = named(node, name)
    if names == [name]:
        return one_column(node, name)
    return node.project({each.removeprefix(f"{name}/"): Pick(each) for each in names}, "dict")


def rows(node: Node, key: object) -> int | range | np.ndarray:
    count = len(node)
    try:
        if isinstance(key, slice) or key is Ellipsis:
            return range(count)[slice(None) if key is Ellipsis else key]
        if isinstance(key, int | np.integer) and not isinstance(key, bool):
            return _within(node, operator.index(key), count)
        # As in pandas, a missing value in a mask is false.
        chosen = as_array(key.to_numpy(bool, na_value=False) if _is_nullable_mask(key) else key)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{node.place}: {brief(key)} cannot index rows ({error}).") from None
    if chosen.dtype.kind == "b" and chosen.ndim == 1:
        if len(chosen) != count:
            raise RowIndexError(f"{node.place}: the mask has {len(chosen):,} values for {count:,} rows.")
        return np.flatnonzero(chosen)
    if chosen.ndim > 1 or (chosen.size and chosen.dtype.kind not in "iu"):
        raise RowIndexError(
            f"{node.place}: {brief(key)} is no index. Use a column, a row number, a slice, a list of them or a mask."
        )
    if not chosen.ndim:
        return _within(node, int(chosen), count)
    if len(chosen):
        _within(node, int(chosen.min()), count)
        _within(node, int(chosen.max()), count)
    chosen = chosen.astype(np.int64)
    return np.where(chosen < 0, chosen + count, chosen)


def _is_nullable_mask(key: Any) -> TypeGuard[Any]:
    return is_from(key, "pandas", "Series") and key.dtype.kind == "b"


def _within(node: Node, row: int, count: int) -> int:
    if not -count <= row < count:
        raise RowIndexError(
            f"{node.place}: there is no row {row} among {count:,}. To add rows, use append, extend or resize."
        )
    return row % count


def renamed(node: Node, names: Mapping[str, str]) -> Node:
    if not isinstance(names, Mapping):
        raise UsageError(
            f"rename takes columns' names as {{old: new}}, not {brief(names)}. To move a dataset, use copy(tag)."
        )
    schema = node.schema if node.known_schema.open else node.known_schema
    for old in names:
        if old not in schema:
            raise no_column(node.place, old, schema)
    check_names([names.get(name, name) for name in schema])
    layout = "dict" if schema.layout == "tuple" else schema.layout
    return node.project({names.get(name, name): Pick(name) for name in schema}, layout)
