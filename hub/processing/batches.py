"""How a function finds its way through a batch."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hub.batches.batch import cells_from_user, stack
from hub.errors import SchemaError, UsageError, brief
from hub.schema.base import null_rows, to_values


def first_value(cells: Any) -> Any:
    """The first that is not null, if any."""
    if isinstance(cells, np.ndarray):
        return np.ma.getdata(cells)[0] if len(cells) else None
    return next((cell for cell in cells if cell is not None), None)


def column(batch: Any) -> Any:
    """A list, or an array of numbers."""
    if isinstance(batch, str | bytes | Mapping) or not hasattr(batch, "__len__") or getattr(batch, "ndim", 1) == 0:
        raise UsageError(f"expected a value for each row, got {brief(batch)}. Use transform(), not map().")
    return cells_from_user(batch)


def on_one(batch: Any, change: Callable[[Any], Any], fits: Callable[[Any], bool], what: str) -> Any:
    """Changes a column, or a dict's one column whose values fit."""
    if not isinstance(batch, Mapping):
        return change(column(batch))
    firsts = {name: first_value(column(cells)) for name, cells in batch.items()}
    found = [name for name, value in firsts.items() if value is not None and fits(value)]
    if not found and any(value is None for value in firsts.values()):
        return dict(batch)
    if len(found) != 1:
        raise UsageError(f"{len(found)} of the columns {brief(list(batch))} hold {what}. Name one with on=.")
    return {**batch, found[0]: change(column(batch[found[0]]))}


def on_arrays(cells: Any, change: Callable[[np.ndarray], np.ndarray]) -> Any:
    """`change` takes and gives an array of rows. It gets them all at once where they are one array."""
    cells = stack(cells) if isinstance(cells, list) else cells
    if isinstance(cells, list):
        return [None if cell is None else change(numbers(cell)[None])[0] for cell in cells]
    if (nulls := null_rows(cells)) is None:
        return change(np.ma.getdata(cells))
    return with_nulls(change(np.ma.getdata(cells)[~nulls]), nulls)


def with_nulls(present: np.ndarray, nulls: np.ndarray) -> np.ndarray:
    spread = np.ma.MaskedArray(np.zeros((len(nulls), *present.shape[1:]), present.dtype), True)
    spread[~nulls] = present
    return spread


def numbers(cell: Any) -> np.ndarray:
    array = np.asarray(cell)
    if array.dtype.kind not in "biuf":
        raise SchemaError(f"expected numbers, got {brief(cell)}. Name another column with on=.")
    return array


def values(cells: Any) -> list[Any]:
    return to_values(column(cells))
