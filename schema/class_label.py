"""Labels from a fixed set."""

from collections.abc import Iterable, Sequence
from typing import override

import numpy as np

from hub.arrays.arrow import as_numpy
from hub.arrays.cells import Cells
from hub.arrays.parts import Parts
from hub.arrays.ragged import Ragged, Strings
from hub.errors import SchemaError, brief
from hub.schema.base import ColumnType, Decoded, Form
from hub.schema.tensor import Scalar

_NUMBER = Scalar("int64")


class ClassLabel(ColumnType):
    """A class in each row: assigned by name or number, read as its number, or as its name after .text(column).

    Args:
        names: The classes, in the order of their numbers.
        num_classes: How many there are, where they have no names.

    Example:
        >>> ds = hub.Dataset("reviews", schema={"label": hub.schema.ClassLabel(["bad", "good"])})
        >>> ds.extend({"label": ["good", 0]})
        >>> ds["label"].compute(), ds["label"].text().compute()
        (array([1, 0]), ['good', 'bad'])
    """

    tag = "ClassLabel"
    arguments = ("names", "num_classes")
    cell_part = "values"

    def __init__(self, names: Iterable[str] | None = None, num_classes: int | None = None) -> None:
        self.names = None if names is None else [str(name) if isinstance(name, str) else name for name in names]
        self._numbers = {name: number for number, name in enumerate(self.names or ()) if isinstance(name, str)}
        if self.names is not None:
            if isinstance(names, str | set | frozenset) or len(self._numbers) != len(self.names):
                raise SchemaError(f"names is {brief(names)}. Give a list of distinct strings.")
            if num_classes not in (None, len(self.names)):
                raise SchemaError(f"num_classes is {num_classes}, but there are {len(self.names)} names. Give one.")
            num_classes = len(self.names)
        elif num_classes is not None and (not isinstance(num_classes, int | np.integer) or num_classes < 1):
            raise SchemaError(f"num_classes is {brief(num_classes)}. Give a positive integer.")
        self.num_classes = None if num_classes is None else int(num_classes)
        self._count = 2**63 if self.num_classes is None else self.num_classes

    @override
    def capture(self, value: object) -> int:
        if isinstance(value, str):
            if value not in self._numbers:
                known = f"The names are {brief(self.names)}" if self.names else "Declare ClassLabel(names=[...])"
                raise SchemaError(f"{brief(value)} is not a class name. {known}.")
            return self._numbers[value]
        number = _NUMBER.capture(value)
        if not 0 <= number < self._count:
            raise SchemaError(f"class {number} is outside 0 to {self._count - 1}. Assign None for a missing label.")
        return number

    @override
    def size(self, captured: object) -> int:
        return 8

    @override
    def _encode(self, captured: Sequence[int]) -> Parts:
        return _NUMBER.encode(captured)

    @override
    def _encode_array(self, cells: Cells) -> Parts | None:
        if isinstance(cells, Strings):
            distinct = cells.to_arrow().dictionary_encode()
            numbers = np.array([self.capture(name) for name in distinct.dictionary.to_pylist()], np.int64)
            return {"values": Ragged.from_dense(numbers[as_numpy(distinct.indices)])}
        parts = _NUMBER._encode_array(cells)
        if parts:
            self.capture(parts["values"].values.min())
            self.capture(parts["values"].values.max())
        return parts

    @override
    def needs(self, form: Form) -> tuple[str, ...] | None:
        return self.parts if form in ("value", "text") else None

    @override
    def _decode(self, parts: Parts, form: Form) -> Decoded:
        numbers = parts["values"].dense(1, np.int64)[:, 0]
        return numbers if form == "value" else [self.name(number) for number in numbers.tolist()]

    def name(self, number: int) -> str:
        return self.names[number] if self.names else str(number)

    @override
    def decode_cell(self, values: np.ndarray | None) -> object:
        return _NUMBER.decode_cell(values)

    @override
    def __repr__(self) -> str:
        return f"ClassLabel(names={brief(self.names)})" if self.names else super().__repr__()
