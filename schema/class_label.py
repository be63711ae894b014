"""Labels from a fixed set."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, override

import numpy as np

from hub.arrays.arrow import as_numpy
from hub.arrays.cells import Cells, Objects
from hub.arrays.convert import as_array, to_cells
from hub.arrays.parts import Parts
from hub.arrays.ragged import Ragged, Strings, offsets_of
from hub.errors import SchemaError, brief
from hub.schema.base import ColumnType, Decoded, Form
from hub.schema.casting import ShapeLike
from hub.schema.tensor import Scalar, Tensor

IGNORED_LABEL = -100  # what losses pass over
_NUMBER = Scalar("int64")


class ClassLabel(ColumnType):
    """A class in each row, or several: assigned by name or number, read as numbers, or as names after .text(column).

    Args:
        names: The classes, in the order of their numbers.
        num_classes: How many there are, where they have no names.
        shape: (None,) for any number of classes in a row. Among those, None is a missing one, and reads as -100.

    Example:
        >>> ds = hub.Dataset("reviews", schema={"label": hub.schema.ClassLabel(["bad", "good"])})
        >>> ds.extend({"label": ["good", 0]})
        >>> ds["label"].compute(), ds["label"].text().compute()
        (array([1, 0]), ['good', 'bad'])
    """

    tag = "ClassLabel"
    arguments = ("names", "num_classes", "shape")

    def __init__(
        self, names: Iterable[str] | None = None, num_classes: int | None = None, shape: ShapeLike = ()
    ) -> None:
        self.names = class_names(names)
        self._numbers = {name: number for number, name in enumerate(self.names or ())}
        self._array = Tensor(shape, "int64") if shape != () else _NUMBER
        self.shape, self.parts = self._array.shape, self._array.parts
        self.cell_part, self.step = self._array.cell_part, self._array.step
        self.format = 2 if self.shape else 1
        if self.names is not None:
            if num_classes not in (None, len(self.names)):
                raise SchemaError(f"num_classes is {num_classes}, but there are {len(self.names)} names. Give one.")
            num_classes = len(self.names)
        elif num_classes is not None and (not isinstance(num_classes, int | np.integer) or num_classes < 1):
            raise SchemaError(f"num_classes is {brief(num_classes)}. Give a positive integer.")
        self.num_classes = None if num_classes is None else int(num_classes)
        self._count = 2**63 if self.num_classes is None else self.num_classes

    @override
    def to_json(self) -> dict[str, object]:
        # Format 1 has no shape.
        return {name: value for name, value in super().to_json().items() if name != "shape" or self.shape}

    @override
    def capture(self, value: object) -> object:
        if not self.shape:
            return self._number(value)
        if isinstance(value, str) or not np.iterable(value):
            raise SchemaError(f"expected a list of classes, got {brief(value)}. For one class, write [class].")
        return self._array.capture(self._numbered(value))

    def _numbered(self, value: Any) -> object:
        if hasattr(value, "__array__"):
            value = as_array(value).tolist()
        if isinstance(value, list | tuple):
            return list(map(self._numbered, value))
        if value is None or (isinstance(value, int) and value == IGNORED_LABEL):
            return IGNORED_LABEL
        return self._number(value)

    def _number(self, value: object) -> int:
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
        return self._array.size(captured)

    @override
    def _encode(self, captured: Sequence[object]) -> Parts:
        return self._array.encode(captured)

    @override
    def _encode_array(self, cells: Cells) -> Parts | None:
        if isinstance(cells, Strings):
            if self.shape:
                return None
            distinct = cells.to_arrow().dictionary_encode()
            numbers = np.array([self.capture(name) for name in distinct.dictionary.to_pylist()], np.int64)
            return {"values": Ragged.from_dense(numbers[as_numpy(distinct.indices)])}
        if isinstance(cells, Objects) and len(self.shape) == 1 and set(map(type, cells.values)) == {list}:
            try:
                numbers = np.fromiter(map(self._numbers.__getitem__, chain.from_iterable(cells.values)), np.int64)
            except KeyError, TypeError:  # not all of them are names
                return None
            cells = Ragged(numbers, offsets_of(list(map(len, cells.values))))
        if parts := self._array._encode_array(cells):
            numbers = parts["values"].values
            numbers = numbers[numbers != IGNORED_LABEL] if self.shape else numbers
            for number in (numbers.min(), numbers.max()) if len(numbers) else ():
                self._number(number)
        return parts

    @override
    def needs(self, form: Form) -> tuple[str, ...] | None:
        return self.parts if form in ("value", "text") else None

    @override
    def _decode(self, parts: Parts, form: Form) -> Decoded:
        numbers = self._array._decode(parts, "value")
        if form == "value":
            return numbers
        if isinstance(numbers, np.ndarray) and not self.shape:
            return list(map(self.name, numbers.tolist()))
        return [self._named(row.tolist()) for row in to_cells(numbers).to_list()]

    def _named(self, numbers: Any) -> object:
        if isinstance(numbers, list):
            return list(map(self._named, numbers))
        return None if numbers == IGNORED_LABEL else self.name(numbers)

    def name(self, number: int) -> str:
        return self.names[number] if self.names else str(number)

    @override
    def decode_cell(self, values: np.ndarray | None) -> object:
        return self._array.decode_cell(values)

    @override
    def __repr__(self) -> str:
        shape = f", shape={self.shape}" * bool(self.shape)
        return f"ClassLabel(names={brief(self.names)}{shape})" if self.names else super().__repr__()


def class_names(names: Iterable[str] | None) -> list[str] | None:
    if names is None:
        return None
    listed = list(names)
    distinct = {name for name in listed if isinstance(name, str)}
    if isinstance(names, str | set | frozenset) or len(distinct) != len(listed):
        raise SchemaError(f"names is {brief(names)}. Give a list of distinct strings.")
    return list(map(str, listed))
