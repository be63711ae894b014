"""Python's operators on a view. Each reads the view at once, and gives a plain value or array."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from hub.errors import SchemaError, UsageError
from hub.views import compare
from hub.views.node import Node

Operation = Callable[[Any, Any], Any]


def _comparison(op: compare.Comparison) -> Callable[[Operators, object], np.ndarray]:
    def method(self: Operators, other: object) -> np.ndarray:
        one_cell = self._selection()[1] is not None
        if isinstance(other, Operators):
            both_alike = one_cell == (other._selection()[1] is not None)
            if not both_alike and one_cell:
                return NotImplemented  # Python then asks the column.
            other = other._node if both_alike else compare.values_of(other._node)[0]
        mask = compare.compared(self._node, op, other, one_cell)
        return mask[0] if one_cell else mask

    return method


def _arithmetic(op: Operation) -> tuple[Callable[[Operators, object], Any], Callable[[Operators, object], Any]]:
    """The method, and its reflection."""

    def forward(self: Operators, other: object) -> Any:
        return op(self._operand(), other._operand() if isinstance(other, Operators) else other)

    def reflected(self: Operators, other: object) -> Any:
        return op(other, self._operand())

    return forward, reflected


class Operators:
    """The base of View."""

    _node: Node

    __array_priority__ = 100  # so that `array < view` comes here too, and leaves out the nulls
    __hash__ = None  # type: ignore[assignment]

    def _selection(self) -> tuple[Node, int | None]:
        """A node, and its row if the view is a single one."""
        return self._node, None

    def _operand(self) -> Any:
        node, row = self._selection()
        schema = node.schema
        if not schema.bare:
            raise UsageError(f"{node.place}: arithmetic takes one column. To join views, use hub.concat([a, b]).")
        if schema.only.ids or (row is None and schema.only.dtype is None):
            raise UsageError(f"{node.place}: arithmetic takes numbers. For strings use text(), and then map(fn).")
        value = np.asarray(self) if row is None else node.row(row)
        if value is None:
            raise SchemaError(f"{node.place}: row {row} is null, so nothing can be computed from it.")
        # `ds["n"] += 1` must not wrap around: in int64, a sum that the column cannot hold is refused when written.
        narrow = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "iu" and value.itemsize < 8
        return value.astype(np.int64) if narrow else value

    __eq__ = _comparison(operator.eq)  # type: ignore[assignment]
    __ne__ = _comparison(operator.ne)  # type: ignore[assignment]
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv)
    __mod__, __rmod__ = _arithmetic(operator.mod)
    __pow__, __rpow__ = _arithmetic(operator.pow)
    __and__, __rand__ = _arithmetic(operator.and_)
    __or__, __ror__ = _arithmetic(operator.or_)
    __xor__, __rxor__ = _arithmetic(operator.xor)

    def __neg__(self) -> Any:
        return -self._operand()

    def __abs__(self) -> Any:
        return abs(self._operand())

    def __invert__(self) -> Any:
        return ~self._operand()

    def isin(self, values: Iterable[object]) -> np.ndarray:
        """Returns a mask of the rows of one column whose value is among `values`. Scans now.

        Args:
            values: What to look for. Classes and tokenized text go by their strings. A null never matches.

        Example:
            >>> hub.View(["a", "b", None]).isin(["b", "c"]).tolist()
            [False, True, False]
        """
        if isinstance(values, Operators):
            values = compare.values_of(values._node)
        mask = compare.isin(self._node, values)
        return mask if self._selection()[1] is None else mask[0]
