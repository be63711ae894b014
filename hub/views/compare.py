"""Compares a column with a value, a set of values or another column. Nulls and unwritten cells never match."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from functools import cache
from typing import Any

import msgspec
import numpy as np

from hub.arrays.cells import Cells, Fixed, Objects
from hub.arrays.convert import stack, to_cells
from hub.arrays.ragged import Strings
from hub.batches.field import Field
from hub.errors import HubError, UsageError, brief
from hub.schema import Bytes, Chat, ClassLabel, Json, List, Text
from hub.views.node import FIRST_EPOCH, Node
from hub.views.projection import field_of, names_of, one_column
from hub.views.text import as_text
from hub.views.tree import scan, unwritten_as_null

Comparison = Callable[[Any, Any], Any]  # one of operator's six
EQUALITY = operator.eq, operator.ne
FEW_VALUES = 1 << 12  # Arrow and numpy index the values anew for each batch, which only pays for so many.
_ARROW_NAMES = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}


def compared(node: Node, op: Comparison, other: object, one_cell: bool = False) -> np.ndarray:
    """A flag for each row, or for each element where the cells are arrays. `other` may have a value for each row."""
    name, field = _column(node)
    if other is None:
        raise UsageError(f"{node.place}: a null equals nothing, not even None. Use drop_nulls(), or filter().")
    if isinstance(other, Node):
        return _with_column(node, op, other)
    if np.iterable(other) and not isinstance(other, str | bytes) and _is_scalar(field):
        return _with_column(node, op, _row_values(node, other))
    [value] = _operands(node, name, field, [other])
    source = _source(node, isinstance(value, str))
    return _joined(node, (_mask(cells, field, op, value, one_cell) for _, cells in _scan(source)))


def isin(node: Node, values: Iterable[object]) -> np.ndarray:
    name, field = _column(node)
    if isinstance(values, str | bytes) or not np.iterable(values):
        raise UsageError(f"isin takes a list of values, not {brief(values)}. For one value, use ==.")
    listed = values.tolist() if isinstance(values, np.ndarray) else list(values)
    listed = _operands(node, name, field, [value for value in listed if value is not None])
    source = _source(node, any(isinstance(value, str) for value in listed))
    keys = set(map(json_key, listed)) if _is_json(field) else set()
    strings = cache(lambda: set(listed))
    of_dtype = cache(lambda dtype: _wanted(listed, dtype))

    def mask(cells: Cells) -> np.ndarray:
        if _is_json(field):
            return np.array([json_key(value) in keys for value in cells.to_list()], bool)
        if isinstance(cells, Strings) and len(listed) > FEW_VALUES:
            return np.fromiter(map(strings().__contains__, cells.to_list()), bool, len(cells))
        if isinstance(cells, Strings):
            import pyarrow as pa
            import pyarrow.compute as pc

            return np.asarray(pc.is_in(cells.to_arrow(), pa.array(listed, pa.large_string())))
        array = _array(cells)
        wanted = of_dtype(array.dtype)
        if len(wanted) > FEW_VALUES and array.dtype.kind in "iuf":
            return _present(wanted.take(wanted.searchsorted(array), mode="clip") == array, cells)
        return _present(np.isin(array, wanted), cells)

    return _joined(node, (mask(cells) for _, cells in _scan(source)))


def _wanted(values: list[Any], dtype: np.dtype) -> np.ndarray:
    """What to look for among cells of this dtype. For integers and floats, it is sorted and has their dtype."""
    if dtype.kind in "iu":  # Left to itself, numpy would round 64-bit ids to floats.
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        plain = (each.item() if isinstance(each, np.generic) else each for each in np.asarray(values, object).flat)
        values = [int(each) for each in plain if low <= each <= high and each % 1 == 0]
    # As with ==, 0.1 means the float32 that is nearest to it.
    wanted = np.asarray(values, dtype if dtype.kind in "iufO" else None)
    return np.sort(wanted, axis=None) if dtype.kind in "iuf" else wanted


def values_of(node: Node) -> list[object]:
    """A column's values as they are compared."""
    source = _source(node, bool(_class_names(_column(node)[1])))
    return [value for _, cells in _scan(source) for value in cells.to_list()]


def json_key(value: object) -> bytes:
    """Equal for values that JSON takes as equal: true is not 1, 1 is 1.0, and the order of keys does not matter."""
    return msgspec.json.encode(_normalized(value), order="sorted")


def json_order(value: object) -> tuple[int, object]:
    """A sort key with jq's order: null, booleans, numbers, strings, arrays, objects."""
    match value:
        case np.ndarray() | np.generic():
            return json_order(value.tolist())
        case None:
            return 0, 0
        case bool():
            return 1, value
        case int() | float():
            return 2, value
        case str():
            return 3, value
        case list() | tuple():
            return 4, [json_order(each) for each in value]
        case dict():
            return 5, (sorted(value), [json_order(value[key]) for key in sorted(value)])
    raise TypeError(f"{brief(value)} is not JSON")


def _normalized(value: object) -> object:
    match value:
        case np.ndarray() | np.generic():
            return _normalized(value.tolist())
        case float() if value.is_integer():
            return int(value)
        case list() | tuple():
            return [_normalized(each) for each in value]
        case Mapping():
            return {key: _normalized(each) for key, each in value.items()}
    return value


def _column(node: Node) -> tuple[str, Field]:
    names = names_of(node)
    if len(names) != 1:
        raise UsageError(
            f"{node.place}: only a view of one column can be compared, as in view[view['year'] > 2020]. "
            "For whole rows, use filter(), or compare what compute() gives."
        )
    field = field_of(node, names[0])
    if isinstance(field.type, List) or (isinstance(field.type, ClassLabel) and field.type.shape):
        raise UsageError(f"{node.place}: column {names[0]!r} has several values in a row. Use filter(), or search().")
    return names[0], field


def _is_json(field: Field) -> bool:
    return isinstance(field.type, Json | Chat)


def _is_scalar(field: Field) -> bool:
    return isinstance(field.type, Text | Bytes) or (field.shape == () and not _is_json(field))


def _class_names(field: Field) -> list[str]:
    return field.type.names or [] if isinstance(field.type, ClassLabel) else []


def _operands(node: Node, name: str, field: Field, values: list[Any]) -> list[Any]:
    """Refuses values of a kind that the column never holds, since every row would be left out in silence."""
    if _is_json(field):
        return values
    names = set(_class_names(field))
    strings = any(isinstance(value, str) for value in values)
    expected: tuple[type, ...]
    if isinstance(field.type, Text) or (names and (strings or not field.classes)):
        expected, wanted = (str,), "strings"
    elif isinstance(field.type, Bytes):
        expected, wanted = (bytes,), "bytes"
    elif field.dtype is not None and field.dtype.kind == "M":
        expected, wanted = (str, date, np.datetime64), "dates and times"
    else:
        expected, wanted = (int, float, complex, np.number, np.bool_, np.ndarray, list, tuple), "numbers"
    place = f"{node.place}: column {name!r}"
    for value in values:
        if not isinstance(value, expected):
            raise UsageError(f"{place} is {field.type}, which compares with {wanted}, not with {brief(value)}.")
        if names and strings and value not in names:
            raise UsageError(f"{place} has no class {brief(value)}. Its classes are {brief(_class_names(field))}.")
    try:
        return [np.datetime64(value) for value in values] if date in expected else values
    except ValueError as error:
        raise UsageError(f"{place} holds times ({error}). Write one as '2024-01-31' or '2024-01-31T12:00'.") from None


def _source(node: Node, by_name: bool) -> Node:
    """The bare column, with its text in place of ids, and if asked with names in place of class numbers."""
    name, field = _column(node)
    if (field.ids and isinstance(field.type, Text | Chat)) or (field.classes and by_name):
        node = as_text(node, [name])
    return unwritten_as_null(one_column(node, name))


def _scan(source: Node) -> Iterator[tuple[np.ndarray, Cells]]:
    return ((np.arange(start, start + len(batch)), batch.only) for start, batch in scan(source, "compare"))


def _joined(node: Node, masks: Iterator[np.ndarray]) -> np.ndarray:
    try:
        parts = list(masks)
    except HubError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise UsageError(f"{node.place}: these values cannot be compared ({error}). Use filter().") from error
    return np.concatenate(parts) if parts else np.zeros(0, bool)


def _array(cells: Cells, one_cell: bool = False) -> np.ndarray:
    """Rows along the first axis, with anything in the null ones."""
    if isinstance(cells, Fixed):
        return cells.values
    values = cells.to_list()
    if isinstance(stacked := stack(values), Fixed):
        return stacked.values
    if one_cell and isinstance(values[0], np.ndarray):
        return np.asarray(values)
    if any(isinstance(value, np.ndarray) for value in values):
        raise ValueError("the rows are arrays with no fixed shape; lengths() gives their sizes")
    return np.fromiter(values, object, len(values))


def _present(mask: np.ndarray, cells: Cells) -> np.ndarray:
    mask[cells.null_flags()] = False
    return mask


def _mask(cells: Cells, field: Field, op: Comparison, value: object, one_cell: bool) -> np.ndarray:
    if isinstance(cells, Strings) and isinstance(value, str):
        import pyarrow.compute as pc

        return np.asarray(getattr(pc, _ARROW_NAMES[op.__name__])(cells.to_arrow(), value).fill_null(False))
    if _is_json(field) or (array := _array(cells, one_cell)).dtype == object:
        return _pairs(op, cells.to_list(), [value] * len(cells), _is_json(field))
    return _present(op(array, value), cells)


def _pairs(op: Comparison, left: list[Any], right: list[Any], as_json: bool) -> np.ndarray:
    def holds(a: object, b: object) -> bool:
        if not as_json:
            return op(a, b)
        if op in EQUALITY:
            return op(json_key(a), json_key(b))
        (kind, a), (other_kind, b) = json_order(a), json_order(b)
        return kind == other_kind and op(a, b)

    return np.array([a is not None and b is not None and holds(a, b) for a, b in zip(left, right)], bool)


def _row_values(node: Node, values: object) -> Cells:
    name, field = _column(node)
    cells = to_cells(list(values) if isinstance(values, set | frozenset) else values)
    if isinstance(values, set | frozenset) or len(cells) != len(node):
        raise UsageError(
            f"{node.place}: {brief(values)} is not one value, nor one for each of {len(node):,} rows. "
            "To match any of several, use isin(values)."
        )
    listed = cells.to_list()
    operands = iter(_operands(node, name, field, [value for value in listed if value is not None]))
    return stack([None if value is None else next(operands) for value in listed])


def _with_column(node: Node, op: Comparison, other: Node | Cells) -> np.ndarray:
    _, field = _column(node)
    as_json = _is_json(field)
    if isinstance(other, Cells):
        by_name = isinstance(other, Objects) and any(isinstance(value, str) for value in other.values)
    else:
        _, theirs = _column(other)
        if len(other) != len(node):
            raise UsageError(f"{node.place}: columns of {len(node):,} and {len(other):,} rows cannot be compared.")
        # Two columns may number the same classes differently.
        by_name = all(isinstance(each.type, Text) or _class_names(each) for each in (field, theirs))
        as_json |= _is_json(theirs)
        if not (by_name or as_json) and isinstance(field.type, Text) != isinstance(theirs.type, Text):
            raise UsageError(f"{node.place}: {field.type} and {theirs.type} cannot be compared. Use filter().")
        other = _source(other, by_name)

    def mask(rows: np.ndarray, cells: Cells) -> np.ndarray:
        right = other.take(rows) if isinstance(other, Cells) else other.read(rows, FIRST_EPOCH).only
        if as_json or object in (_array(cells).dtype, _array(right).dtype):
            return _pairs(op, cells.to_list(), right.to_list(), as_json)
        if _array(cells).shape != _array(right).shape:
            raise ValueError("their cells differ in shape")
        return _present(_present(op(_array(cells), _array(right)), cells), right)

    return _joined(node, (mask(rows, cells) for rows, cells in _scan(_source(node, by_name))))
