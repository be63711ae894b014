"""Row operations on one column's cells, whichever form they have: an array, a Ragged, a list, or stored parts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hub.arrays.cells import Cells
from hub.arrays.ragged import Ragged, inverse
from hub.schema.base import to_values


def count(cells: Any) -> int:
    return count(next(iter(cells.values()), ())) if isinstance(cells, dict) else len(cells)


def nbytes(cells: Any) -> int:
    """About how much memory they take. A list is judged by a few of its rows."""
    if isinstance(cells, dict):
        return sum(map(nbytes, cells.values()))
    if isinstance(cells, list | tuple):
        some = cells[:: max(1, len(cells) // 16)]
        return 64 + len(cells) * sum(map(nbytes, some)) // max(1, len(some))
    return len(cells) + 48 if isinstance(cells, str | bytes) else getattr(cells, "nbytes", 32)


def take(cells: Any, rows: np.ndarray) -> Any:
    if isinstance(cells, dict):
        return type(cells)({name: take(each, rows) for name, each in cells.items()})
    if isinstance(cells, list):
        return [cells[row] for row in rows.tolist()]
    return cells[rows] if isinstance(cells, np.ndarray) else cells.take(rows)


def cut(cells: Any, start: int, stop: int) -> Any:
    if isinstance(cells, dict):
        return type(cells)({name: cut(each, start, stop) for name, each in cells.items()})
    return cells.slice(start, min(stop, len(cells))) if isinstance(cells, Cells) else cells[start:stop]


def concat(many: Sequence[Any]) -> Any:
    many = [cells for cells in many if count(cells)] or many[:1]
    first = many[0]
    if len(many) == 1:
        return first
    if isinstance(first, dict):
        # A part that some rows lack is empty for them.
        names = dict.fromkeys(name for cells in many for name in cells)
        return type(first)(
            {
                name: concat([each[name] if name in each else Ragged.empty(count(each)) for each in many])
                for name in names
            }
        )
    if isinstance(first, Ragged):
        kinds = set(map(type, many))
        alike = all(issubclass(kind, Ragged) for kind in kinds) and len(kinds) == 1
        if alike and _joinable([cells.values for cells in many if len(cells.values)]):
            return type(first).concat(many)
    elif all(isinstance(cells, np.ndarray) and cells.shape[1:] == first.shape[1:] for cells in many) and _joinable(
        many
    ):
        return (np.ma if any(hasattr(cells, "mask") for cells in many) else np).concatenate(many)
    return [cell for cells in many for cell in to_values(cells)]


def _joinable(arrays: Sequence[np.ndarray]) -> bool:
    """Whether one dtype holds them all exactly. numpy would make floats of large integers."""
    dtypes = {array.dtype for array in arrays}
    if len(dtypes) < 2:
        return True
    kinds = {dtype.kind for dtype in dtypes}
    return kinds <= set("fc") or (kinds <= set("biu") and np.result_type(*dtypes).kind != "f")


def scatter(many: Sequence[Any], places: Sequence[np.ndarray]) -> Any:
    """Joins groups of rows, so that row i of many[g] lands at places[g][i]."""
    order = np.concatenate(places)
    if (order[1:] > order[:-1]).all():
        return concat(many)
    return take(concat(many), inverse(order))


def merge(chosen: np.ndarray, these: Any, others: Any) -> Any:
    """`these` where chosen is true, and `others` in the remaining rows."""
    return scatter([these, others], [np.flatnonzero(chosen), np.flatnonzero(~chosen)])
