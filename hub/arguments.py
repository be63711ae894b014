"""Checks of the arguments that many calls share."""

import operator
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from hub.errors import UsageError, brief


def whole_number(name: str, value: Any, least: int = 1) -> int:
    with suppress(TypeError):
        if not isinstance(value, bool) and operator.index(value) >= least:
            return operator.index(value)
    raise UsageError(f"{name} is a whole number of {least} or more, not {brief(value)}.")


def apportion(weights: Sequence[float], total: int, what: str) -> list[int]:
    """Whole numbers in the given proportions that add up to `total`."""
    try:
        shares = np.array(weights, float)
    except TypeError, ValueError:
        shares = np.zeros(0)
    if shares.ndim != 1 or not np.isfinite(shares).all() or (shares < 0).any() or not shares.sum():
        raise UsageError(f"{what} are numbers of zero or more, not all zero, unlike {brief(weights)}.")
    return np.diff(np.rint(shares.cumsum() / shares.cumsum()[-1] * total).astype(np.int64), prepend=0).tolist()


def one_of(name: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise UsageError(f"{name} is {brief(value)}. Use {', '.join(map(repr, choices[:-1]))} or {choices[-1]!r}.")
