"""Applies a processing function to a batch, which is one column or a dict of them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hub.arrays.cells import Cells, Fixed, Objects
from hub.arrays.convert import stack, to_cells
from hub.errors import SchemaError, UsageError, brief

# What transform() passes and takes: a list or an array with a value for each row, or a dict of those.
UserBatch = Any


def column(batch: UserBatch) -> Cells:
    if isinstance(batch, str | bytes | Mapping) or not hasattr(batch, "__len__") or getattr(batch, "ndim", 1) == 0:
        raise UsageError(f"expected a value for each row, got {brief(batch)}. Use transform(), not map().")
    return to_cells(batch)


def first_value(batch: UserBatch) -> object:
    """A value that shows what a column holds, or None if there is none."""
    cells = column(batch)
    if isinstance(cells, Fixed):
        return cells.values[0] if len(cells) else None
    return next((cell for cell in cells.to_list() if cell is not None), None)


def on_one(
    batch: UserBatch, change: Callable[[Cells], UserBatch], fits: Callable[[object], bool], what: str
) -> UserBatch:
    """Changes a column, or a dict's one column whose values fit."""
    if not isinstance(batch, Mapping):
        return change(column(batch))
    firsts = {name: first_value(cells) for name, cells in batch.items()}
    names = [name for name, value in firsts.items() if value is not None and fits(value)]
    if not names and any(value is None for value in firsts.values()):
        return dict(batch)
    if len(names) != 1:
        raise UsageError(f"{len(names)} of the columns {brief(list(batch))} hold {what}. Name one with on=.")
    return {**batch, names[0]: change(column(batch[names[0]]))}


def on_arrays(cells: Cells, change: Callable[[np.ndarray], np.ndarray]) -> UserBatch:
    """`change` takes and gives an array of rows. It gets them all at once where they are one array."""
    cells = stack(cells.values) if isinstance(cells, Objects) else cells
    if not isinstance(cells, Fixed):
        return [None if cell is None else change(numbers(cell)[None])[0] for cell in cells.to_list()]
    if (nulls := cells.null_rows()) is None:
        return change(cells.values)
    return with_nulls(change(cells.values[~nulls]), nulls)


def with_nulls(present: np.ndarray, nulls: np.ndarray) -> np.ndarray:
    spread = np.ma.MaskedArray(np.zeros((len(nulls), *present.shape[1:]), present.dtype), True)
    spread[~nulls] = present
    return spread


def numbers(cell: object) -> np.ndarray:
    array = np.asarray(cell)
    if array.dtype.kind not in "biuf":
        raise SchemaError(f"expected numbers, got {brief(cell)}. Name another column with on=.")
    return array
