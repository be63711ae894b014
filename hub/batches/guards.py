"""Ids and class numbers as functions and row reads get them. They refuse to be compared with a string.

numpy would answer False, and a filter would drop every row in silence.
"""

from collections.abc import Iterator
from typing import Any, override

import numpy as np

from hub.errors import UsageError, brief


def _refuse_text(other: object) -> None:
    first = other[0] if isinstance(other, list | tuple) and other else other
    if isinstance(first, str) or (isinstance(other, np.ndarray) and other.dtype.kind in "UT"):
        raise UsageError(
            f"This column gives token ids or class numbers, which never equal {brief(other)}. "
            "For its strings, use view.text(column) first."
        )


class GuardedArray(np.ndarray):
    """What is computed from it is a plain array."""

    __slots__ = ()

    @override
    def __eq__(self, other: object) -> Any:
        _refuse_text(other)
        return np.asarray(self).__eq__(other)

    @override
    def __ne__(self, other: object) -> Any:
        _refuse_text(other)
        return np.asarray(self).__ne__(other)

    @override
    def __contains__(self, value: object) -> bool:
        _refuse_text(value)
        return value in np.asarray(self)

    @override
    def __array_wrap__(self, array: np.ndarray, context: object = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array

    @override
    def __repr__(self) -> str:
        return repr(np.asarray(self))


class Ids(GuardedArray):
    """One row's token ids."""

    __slots__ = ()


class ClassNumbers(GuardedArray):
    """The classes of a batch, or of a row that has several."""

    __slots__ = ()

    @override
    def __getitem__(self, key: Any) -> Any:
        value = super().__getitem__(key)
        return ClassNumber(value) if type(value) is np.int64 else value

    @override
    def __iter__(self) -> Iterator[Any]:
        array = np.asarray(self)
        return map(ClassNumber, array.tolist()) if array.ndim == 1 and array.dtype == np.int64 else iter(array)


class ClassNumber(np.int64):
    """One row's class."""

    @override
    def __eq__(self, other: object) -> Any:
        _refuse_text(other)
        return super().__eq__(other)

    @override
    def __ne__(self, other: object) -> Any:
        _refuse_text(other)
        return super().__ne__(other)

    @override
    def __repr__(self) -> str:
        return repr(np.int64(self))

    __hash__ = np.int64.__hash__
