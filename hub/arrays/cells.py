"""Cells: some rows of one column. Each kind knows its own nulls, and has the same row operations.

The kinds are Fixed and Objects here, Ragged and Strings in ragged.py, and StoredParts in parts.py.
"""

from typing import Any, Self, override

import numpy as np


class Cells:
    __slots__ = ()

    @property
    def nulls(self) -> np.ndarray | None:
        """A flag for each row, or None. Use null_rows() to learn whether any is set."""
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError

    @property
    def nbytes(self) -> int:
        raise NotImplementedError

    def slice(self, start: int, stop: int) -> Cells:
        """Rows start to stop, sharing this one's memory."""
        raise NotImplementedError

    def take(self, rows: np.ndarray) -> Cells:
        raise NotImplementedError

    def with_nulls(self, nulls: np.ndarray) -> Cells:
        """The same, with these rows null too."""
        raise NotImplementedError

    def to_list(self, dtype: np.dtype | None = None) -> list[Any]:
        """A Python object for each row, None for a null. Numbers that are held narrower come as `dtype`."""
        raise NotImplementedError

    def null_rows(self) -> np.ndarray | None:
        """Which rows are null, or None if none is."""
        nulls = self.nulls
        return nulls if nulls is not None and nulls.any() else None

    def null_flags(self) -> np.ndarray:
        nulls = self.nulls
        return np.zeros(len(self), bool) if nulls is None else nulls


def blanked(rows: list[Any], nulls: np.ndarray | None) -> list[Any]:
    """Puts None in the null rows of a list."""
    for row in () if nulls is None else np.flatnonzero(nulls).tolist():
        rows[row] = None
    return rows


class Fixed(Cells):
    """Rows of one shape, along the first axis of an array. What a null row holds means nothing."""

    __slots__ = ("nulls", "values")
    nulls: np.ndarray | None

    def __init__(self, values: np.ndarray, nulls: np.ndarray | None = None) -> None:
        self.values = values
        self.nulls = nulls

    @override
    def __len__(self) -> int:
        return len(self.values)

    @property
    @override
    def nbytes(self) -> int:
        return self.values.nbytes

    @override
    def slice(self, start: int, stop: int) -> Fixed:
        return Fixed(self.values[start:stop], None if self.nulls is None else self.nulls[start:stop])

    @override
    def take(self, rows: np.ndarray) -> Fixed:
        return Fixed(self.values[rows], None if self.nulls is None else self.nulls[rows])

    @override
    def with_nulls(self, nulls: np.ndarray) -> Fixed:
        return Fixed(self.values, self.null_flags() | nulls)

    @override
    def to_list(self, dtype: np.dtype | None = None) -> list[Any]:
        return blanked(list(np.asanyarray(self.values, dtype)), self.nulls)

    def to_array(self, dtype: np.dtype | None = None) -> np.ndarray:
        """The values, masked where rows are null."""
        values = np.asarray(self.values, dtype)
        if (nulls := self.null_rows()) is None:
            return values
        mask = np.broadcast_to(nulls.reshape(-1, *[1] * (values.ndim - 1)), values.shape)
        return np.ma.MaskedArray(values, mask.copy())


class Objects(Cells):
    """Any Python object in each row. None is a null."""

    __slots__ = ("values",)

    def __init__(self, values: list[Any]) -> None:
        self.values = values

    def like(self, values: list[Any]) -> Self:
        return type(self)(values)

    @property
    @override
    def nulls(self) -> np.ndarray:
        return np.array([value is None for value in self.values], bool)

    @override
    def __len__(self) -> int:
        return len(self.values)

    @property
    @override
    def nbytes(self) -> int:
        return size_of(self.values)

    @override
    def slice(self, start: int, stop: int) -> Self:
        return self.like(self.values[start:stop])

    @override
    def take(self, rows: np.ndarray) -> Self:
        return self.like([self.values[row] for row in rows.tolist()])

    @override
    def with_nulls(self, nulls: np.ndarray) -> Self:
        return self.like(blanked(list(self.values), nulls))

    @override
    def to_list(self, dtype: np.dtype | None = None) -> list[Any]:
        return self.values


def size_of(value: object) -> int:
    """About how much memory a Python value takes. A list is judged by a few of its items."""
    if isinstance(value, dict):
        return sum(map(size_of, value.values()))
    if isinstance(value, list | tuple):
        sample = value[:: max(1, len(value) // 16)]
        return 64 + len(value) * sum(map(size_of, sample)) // max(1, len(sample))
    return len(value) + 48 if isinstance(value, str | bytes) else getattr(value, "nbytes", 32)
