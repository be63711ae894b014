"""Any number of values of one type."""

from collections.abc import Mapping, Sequence
from itertools import chain, pairwise
from typing import Any, override

import numpy as np

from hub.arrays.cells import Cells, Objects
from hub.arrays.parts import NULLS, Parts, flags
from hub.arrays.ragged import Ragged, offsets_of
from hub.errors import SchemaError, brief
from hub.schema.base import BadCellError, ColumnType, Decoded, Form, from_json
from hub.schema.columns import column_type
from hub.schema.media import Media

# For each depth of nesting, the part that says of each item whether it is null. `<part>_<level>` has their sizes.
LEVELS = ("items", "lists", "sets")


class List(ColumnType):
    """Any number of pictures, recordings, texts, bytes or other values in each row, read as a list.

    Args:
        type: The type of each item, as a schema gives it. Items may be None. Texts are not tokenized.

    Example:
        >>> ds = hub.Dataset("albums", schema={"pages": hub.schema.List(hub.schema.Image())})
        >>> ds.append({"pages": [np.zeros((4, 6, 3), "uint8"), np.zeros((2, 2, 3), "uint8")]})
        >>> [page.shape for page in ds["pages", 0].compute()]
        [(4, 6, 3), (2, 2, 3)]
    """

    tag = "List"
    arguments = ("type",)
    format = 2
    step = 1

    def __init__(self, type: object) -> None:
        if isinstance(type, Mapping):
            raise SchemaError("a List holds one type. For records, give a dict with a List for each key, or Json().")
        self.type = column_type(type)
        if getattr(self.type, "tokenizer", None) not in (None, False):
            raise SchemaError("the texts of a List are not tokenized. Leave tokenizer= out, or give each text a row.")
        self.depth: int = self.type.depth + 1 if isinstance(self.type, List) else 0
        if self.depth == len(LEVELS):
            raise SchemaError(f"Lists nest at most {len(LEVELS)} deep. Use a Tensor, or Json().")
        self.step_part = LEVELS[self.depth]
        self._sizes = {part: f"{part}_{self.step_part}" for part in self.type.parts}
        self.parts = (*self.type.parts, self.step_part, *self._sizes.values())
        self.compressed = (*self.type.compressed, self.step_part, *self._sizes.values())

    @override
    def to_json(self) -> dict[str, object]:
        return {"type": self.tag, "item": self.type.to_json()}

    @classmethod
    @override
    def from_arguments(cls, arguments: Mapping[str, Any]) -> List:
        return cls(from_json(arguments["item"]))

    @override
    def capture(self, value: object) -> tuple[object, ...]:
        if not is_list(value):
            raise SchemaError(f"expected a list, got {brief(value)}. For one item, write [item].")
        try:
            return tuple(self.type.capture_all(Objects(list(value))))  # type: ignore[call-overload]
        except BadCellError as error:
            raise SchemaError(f"item {error.index}: {error}") from error.__cause__

    @override
    def capture_all(self, cells: Cells) -> list[object]:
        rows = cells.to_list()
        if not all(row is None or is_list(row) for row in rows):
            return super().capture_all(cells)
        items, offsets = flattened(rows)
        try:
            captured = self.type.capture_all(Objects(items))  # all at once, so that files are checked on every core
        except BadCellError as error:
            row = int(offsets.searchsorted(error.index, "right")) - 1
            raise BadCellError(f"item {error.index - offsets[row]}: {error}", row) from error.__cause__
        return [None if row is None else tuple(some) for row, some in zip(rows, _grouped(captured, offsets))]

    @override
    def size(self, captured: Any) -> int:
        return 8 + sum(self.type.size(item) for item in captured if item is not None)

    @override
    def input_sizes(self, cells: Cells) -> list[int] | None:
        if not isinstance(innermost(self), Media):
            return None
        items, offsets = flattened([row if is_list(row) else None for row in cells.to_list()])
        return np.diff(offsets_of(self.type.input_sizes(Objects(items)) or [])[offsets]).tolist()

    @override
    def _encode(self, captured: Sequence[tuple[object, ...]]) -> Parts:
        items, offsets = flattened(captured)
        inner = self.type.encode(items) if items else {}
        nulls = flags(inner[NULLS]) if NULLS in inner else np.zeros(len(items), bool)
        parts = {self.step_part: Ragged(nulls, offsets)}
        for name, sizes in self._sizes.items():
            part = inner[name] if name in inner else Ragged.empty(len(items))
            parts[name], parts[sizes] = Ragged(part.values, part.offsets[offsets]), Ragged(part.lengths, offsets)
        return parts

    @override
    def needs(self, form: Form) -> tuple[str, ...] | None:
        return self.parts if form in ("value", "text", "file", "assigned") and self.type.needs(form) else None

    @override
    def _decode(self, parts: Parts, form: Form) -> Decoded:
        nulls = parts[self.step_part]
        inner = {NULLS: Ragged.from_dense(nulls.values.astype(bool))}
        for name, sizes in self._sizes.items():
            inner[name] = Ragged(parts[name].values, offsets_of(parts[sizes].values))
            if len(inner[name]) != len(nulls.values) or inner[name].offsets[-1] != len(inner[name].values):
                raise ValueError("the items' sizes do not add up")
        return _grouped(self.type.decode(inner, form).to_list() if len(nulls.values) else [], nulls.offsets)

    @override
    def __repr__(self) -> str:
        return f"List({self.type!r})"


def innermost(type: ColumnType) -> ColumnType:
    """The type of a List's items, at any depth. Any other type is its own."""
    return innermost(type.type) if isinstance(type, List) else type


def with_innermost(type: ColumnType, item: ColumnType) -> ColumnType:
    return List(with_innermost(type.type, item)) if isinstance(type, List) else item


def is_list(value: object) -> bool:
    return isinstance(value, list | tuple) or (getattr(value, "ndim", 0) > 0 and not isinstance(value, memoryview))


def flattened(rows: Sequence[Any]) -> tuple[list[Any], np.ndarray]:
    """The items of all rows, and where each row's begin. A null has none."""
    rows = [() if row is None else row for row in rows]
    return list(chain.from_iterable(rows)), offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))


def _grouped(items: list[Any], offsets: np.ndarray) -> list[list[Any]]:
    return [items[start:stop] for start, stop in pairwise(offsets.tolist())]
