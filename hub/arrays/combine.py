"""Joins cells of any kinds. Where one array could not hold them all exactly, the result is Objects."""

from collections.abc import Sequence

import numpy as np

from hub.arrays.cells import Cells, Fixed, Objects
from hub.arrays.parts import StoredParts
from hub.arrays.ragged import Ragged, Strings, inverse


def concat(many: Sequence[Cells]) -> Cells:
    many = [cells for cells in many if len(cells)] or many[:1]
    if len(many) == 1:
        return many[0]
    if stored := _all(many, StoredParts):
        names = dict.fromkeys(name for cells in stored for name in cells.parts)
        parts = {
            name: Ragged.concat([each.parts.get(name) or Ragged.empty(len(each)) for each in stored]) for name in names
        }
        return StoredParts(parts, sum(map(len, stored)))
    if strings := _all(many, Strings):
        return Strings.concat(strings)
    if (ragged := _all(many, Ragged)) and not any(isinstance(cells, Strings) for cells in ragged):
        if _joinable([cells.values for cells in ragged if len(cells.values)]):
            return Ragged.concat(ragged)
    elif fixed := _all(many, Fixed):
        arrays = [cells.values for cells in fixed]
        if len({array.shape[1:] for array in arrays}) == 1 and _joinable(arrays):
            has_nulls = any(cells.nulls is not None for cells in fixed)
            nulls = np.concatenate([cells.null_flags() for cells in fixed]) if has_nulls else None
            return Fixed(np.concatenate(arrays), nulls)
    return Objects([value for cells in many for value in cells.to_list()])


def _all[T: Cells](many: Sequence[Cells], kind: type[T]) -> list[T]:
    """All of them if they are of this kind, and else none."""
    chosen = [cells for cells in many if isinstance(cells, kind)]
    return chosen if len(chosen) == len(many) else []


def _joinable(arrays: Sequence[np.ndarray]) -> bool:
    """Whether one dtype holds them all exactly. numpy would make floats of large integers."""
    dtypes = {array.dtype for array in arrays}
    if len(dtypes) < 2:
        return True
    kinds = {dtype.kind for dtype in dtypes}
    return kinds <= set("fc") or (kinds <= set("biu") and np.result_type(*dtypes).kind != "f")


def scatter(many: Sequence[Cells], places: Sequence[np.ndarray]) -> Cells:
    """Joins groups of rows, so that row i of many[g] lands at places[g][i]."""
    order = np.concatenate(places)
    return concat(many) if (order[1:] > order[:-1]).all() else concat(many).take(inverse(order))


def merge(chosen: np.ndarray, these: Cells, others: Cells) -> Cells:
    """`these` where chosen is true, and `others` in the remaining rows."""
    return scatter([these, others], [np.flatnonzero(chosen), np.flatnonzero(~chosen)])
