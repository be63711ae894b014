"""Functions on tables of numbers and categories."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import DTypeLike

from hub.arguments import whole_number
from hub.arrays.cells import Fixed
from hub.arrays.convert import as_array
from hub.columns.column import no_column
from hub.errors import SchemaError, UsageError, brief
from hub.processing.batches import UserBatch, column, first_value, on_arrays, on_one, with_nulls
from hub.schema import ClassLabel
from hub.schema.casting import cast, parse_dtype


def extract_columns(batch: UserBatch, columns: str | int | Sequence[str] | Sequence[int] | np.ndarray) -> UserBatch:
    """Picks a dict's columns, the keys of a column of dicts, or places along the last axis of a column of arrays.

    Args:
        batch: A dict of columns, or one column of dicts or arrays.
        columns: A list of names or numbers. One name or number gives that column alone.

    Example:
        >>> hub.processing.extract_columns(np.array([[1, 2, 3], [4, 5, 6]]), [0, 2]).tolist()
        [[1, 3], [4, 6]]
    """
    several = isinstance(columns, list | tuple | range | np.ndarray)
    wanted = list(columns) if isinstance(columns, list | tuple | range | np.ndarray) else [columns]
    if isinstance(batch, Mapping):
        for name in wanted:
            if name not in batch:
                raise no_column("the batch", name, batch)
        result = {name: batch[name] for name in wanted}
    elif all(isinstance(name, str) for name in wanted):
        rows = column(batch).to_list()
        if not all(row is None or isinstance(row, Mapping) for row in rows):
            raise UsageError("only dicts have columns by name. Give numbers, or leave on= out.")
        result = {name: [None if row is None else row.get(name) for row in rows] for name in wanted}
    else:
        return on_arrays(column(batch), lambda rows: _along_last_axis(rows, np.array(wanted if several else columns)))
    return result if several else result[wanted[0]]


def _along_last_axis(rows: np.ndarray, places: np.ndarray) -> np.ndarray:
    if rows.ndim < 2:
        raise SchemaError("these are single numbers, which have no columns. Name a column of arrays with on=.")
    return rows[..., places]


def convert_to_numbers(
    batch: UserBatch, dtype: DTypeLike | None = None, names: Sequence[str] | None = None
) -> UserBatch:
    """Reads text as numbers. Blank text becomes a null, and other text that is no number raises.

    Args:
        batch: A column of text, or a dict, in which every column of text is converted.
        dtype: By default float64, or int64 with `names`. A number that it would change raises.
        names: With these, each text becomes its place among them.

    Example:
        >>> hub.processing.convert_to_numbers(["1.5", "2"]).tolist()
        [1.5, 2.0]
    """
    if isinstance(batch, Mapping):
        texts = [name for name, cells in batch.items() if isinstance(first_value(cells), str | None)]
        return {**batch, **{name: convert_to_numbers(batch[name], dtype, names) for name in texts}}
    dtype = parse_dtype(dtype or ("float64" if names is None else "int64"))
    parse = _parse if names is None else ClassLabel(names).capture
    cells = column(batch)
    if isinstance(cells, Fixed):
        return on_arrays(cells, lambda rows: cast(rows, dtype))
    parsed = [parse(cell) if isinstance(cell, str) else cell for cell in cells.to_list()]
    present = cast(as_array([cell for cell in parsed if cell is not None]), dtype)
    return present if len(present) == len(parsed) else with_nulls(present, np.array([cell is None for cell in parsed]))


def _parse(text: str) -> int | float | None:
    try:
        # Whole numbers are read as such, so that one too long for a float is refused, not rounded.
        return None if not (text := text.strip()) else int(text) if text.lstrip("+-").isdigit() else float(text)
    except ValueError:
        raise SchemaError(f"{brief(text)} is not a number. For categories, pass names=[...].") from None


def one_hot(batch: UserBatch, num_classes: int, dtype: DTypeLike = "float32") -> UserBatch:
    """Adds a last axis of `num_classes`, with a 1 at each class number.

    Args:
        batch: A column of class numbers, or a dict with one integer column.
        num_classes: How many classes there are.
        dtype: The dtype of the result.

    Example:
        >>> hub.processing.one_hot(np.array([2, 0]), 3, "int8").tolist()
        [[0, 0, 1], [1, 0, 0]]
    """
    classes, dtype = whole_number("num_classes", num_classes), parse_dtype(dtype)

    def encode(labels: np.ndarray) -> np.ndarray:
        labels = cast(labels, np.dtype(np.int64))
        if (outside := labels[(labels < 0) | (labels >= classes)]).size:
            raise SchemaError(f"class {outside[0]} is outside 0 to {classes - 1}. Raise num_classes, or filter it out.")
        result = np.zeros((*labels.shape, classes), dtype)
        np.put_along_axis(result, labels[..., None], 1, -1)
        return result

    return on_one(
        batch, lambda cells: on_arrays(cells, encode), lambda cell: isinstance(cell, int | np.integer), "classes"
    )
