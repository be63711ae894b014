"""What every column type does, and the handling of nulls that they share."""

import io
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from inspect import signature
from typing import IO, Any, ClassVar, Literal, override

import numpy as np

from hub.arrays.cells import Cells, Fixed, Objects
from hub.arrays.convert import to_cells
from hub.arrays.parts import NULLS, Parts, flags
from hub.arrays.ragged import Ragged, offsets_of
from hub.errors import SchemaError

# What a type decodes its parts to: an array with a row for each row, a Ragged, or a list.
Decoded = np.ndarray | Cells | list[Any]
type Readable = IO[bytes] | io.RawIOBase  # a seekable binary file
# How a column is read. A type knows the first six; the others mean the same for every type.
Form = Literal[
    "value", "text", "assigned", "mask", "ended", "file", "undecoded", "parts", "lengths", "nulls", "unwritten"
]

# Not keyed by tag: a class that reaches a worker by pickle gets its attributes only after it is registered.
TYPES: list[type[ColumnType]] = []


class BadCellError(SchemaError):
    """A value among many does not fit. The caller knows which row `index` is."""

    def __init__(self, problem: str, index: int = 0) -> None:
        super().__init__(problem)
        self.index = index


class ColumnType:
    """A subclass gives `parts`, capture(), _encode() and _decode(), and keeps each argument under its own name."""

    # The type's name in stored data. It is not inherited: a subclass that gives none gets its class name.
    tag: ClassVar[str]
    parts: tuple[str, ...] = ("values",)
    compressed: tuple[str, ...] = ()
    arguments: ClassVar[tuple[str, ...]] = ()
    # The part that decode_cell() needs, where one row can be read more quickly than a batch of one.
    cell_part: str | None = None
    # How many values of `step_part` make one step along a cell's first axis, where that gives the cell's length.
    step: int | None = None
    step_part = "values"
    format = 1  # the first version of the stored format that has it

    @override
    def __init_subclass__(cls, stored: bool = True) -> None:
        # Hub's own types and this one's bases keep their tags. Any other may be redefined, as in a notebook.
        taken = {each.tag for each in TYPES if issubclass(cls, each) or each.__module__.startswith("hub.schema.")}
        if "tag" not in vars(cls):
            cls.tag = cls.__name__
            while cls.tag in taken:
                cls.tag = f"{cls.__module__}.{cls.tag}"
        elif cls.tag in taken:
            raise SchemaError(f"{cls.__name__}: another column type has the tag {cls.tag!r}. Choose a new tag.")
        if stored:
            TYPES.append(cls)

    def capture(self, value: object) -> object:
        """Checks a value other than None, and returns a private copy for encode(). Raises SchemaError."""
        raise NotImplementedError

    def _encode(self, captured: Sequence[Any]) -> Parts:
        raise NotImplementedError

    def _encode_array(self, cells: Cells) -> Parts | None:
        """The quick way for many cells at once, or None if there is none. Only Objects may hold nulls."""
        return None

    def _decode(self, parts: Parts, form: Form) -> Decoded:
        raise NotImplementedError

    def decode_cell(self, values: np.ndarray | None) -> object:
        raise NotImplementedError

    def text_type(self, stored: Container[str]) -> ColumnType | None:
        """A type whose value is this one's text, in a column that has only the parts `stored`."""
        return None

    def needs(self, form: Form) -> tuple[str, ...] | None:
        """The parts that reading in this form takes, or None if this type has no such form."""
        return self.parts if form == "value" else None

    def read_inside(self, open_part: Callable[[str], Readable], key: tuple[Any, ...]) -> object:
        """cell[key] from a stored cell's parts as files, for a type that need not decode all of it. Else None."""
        return None

    def size(self, captured: object) -> int:
        """About how many bytes a captured value holds."""
        if isinstance(captured, bytes):
            return len(captured)
        if isinstance(captured, tuple):
            return sum(map(self.size, captured))
        return getattr(captured, "nbytes", 8)

    def input_sizes(self, cells: Cells) -> list[int] | None:
        """The bytes that each value brings in, for a type whose values may only name them, as a path does."""
        return None

    def capture_all(self, cells: Cells) -> list[object]:
        """Raises BadCellError."""
        captured: list[object] = []
        capture = self.capture
        try:
            for value in cells.to_list():
                captured.append(None if value is None else capture(value))
        except SchemaError as error:
            raise BadCellError(str(error), len(captured)) from error.__cause__
        return captured

    def encode(self, captured: Sequence[object]) -> Parts:
        present = [value for value in captured if value is not None]
        if len(present) == len(captured):
            return self._encode(present)
        return _with_nulls(self._encode(present), np.array([value is None for value in captured]))

    def encode_values(self, cells: Cells) -> Parts:
        """The parts may share the cells' memory. Raises BadCellError."""
        nulls = None if isinstance(cells, Objects) else cells.null_rows()
        present = cells if nulls is None else cells.take(np.flatnonzero(~nulls))
        with suppress(SchemaError):  # The slow way finds the row.
            if len(present) and (parts := self._encode_array(present)) is not None:
                return parts if nulls is None else _with_nulls(parts, nulls)
        return self.encode(self.capture_all(cells))

    def decode(self, parts: Parts, form: Form = "value") -> Cells:
        decoded = self._decode(parts, form)
        cells = Fixed(decoded) if type(decoded) is np.ndarray else to_cells(decoded)
        if NULLS in parts and (nulls := flags(parts[NULLS])).any():
            return cells.with_nulls(nulls)
        return cells

    def to_json(self) -> dict[str, object]:
        return {"type": self.tag} | {name: _as_json(getattr(self, name)) for name in self.arguments}

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> ColumnType:
        """The reverse of to_json()."""
        return cls(**arguments)

    @override
    def __eq__(self, other: object) -> bool:
        return isinstance(other, ColumnType) and self.to_json() == other.to_json()

    @override
    def __hash__(self) -> int:
        return hash(repr(self))

    @override
    def __repr__(self) -> str:
        defaults = signature(type(self)).parameters
        shown = {name: getattr(self, name) for name in self.arguments}
        shown = {name: str(value) if isinstance(value, np.dtype) else value for name, value in shown.items()}
        listed = [f"{name}={value!r}" for name, value in shown.items() if value != defaults[name].default]
        return f"{type(self).__name__}({', '.join(listed)})"


def from_json(document: Mapping[str, Any]) -> ColumnType:
    arguments = {name: value for name, value in document.items() if name != "type"}
    return {each.tag: each for each in TYPES}[document["type"]].from_arguments(arguments)


def among(parts: Parts, chosen: np.ndarray) -> Parts:
    """These rows where `chosen` is true, and empty rows elsewhere."""
    spread = {}
    for name, part in parts.items():
        lengths = np.zeros(len(chosen), np.int64)
        lengths[chosen] = part.lengths
        spread[name] = Ragged(part.values, offsets_of(lengths))
    return spread


def _with_nulls(parts: Parts, nulls: np.ndarray) -> Parts:
    return {NULLS: Ragged.from_dense(nulls)} | among(parts, ~nulls)


def _as_json(value: object) -> object:
    return str(value) if isinstance(value, np.dtype) else list(value) if isinstance(value, tuple) else value
