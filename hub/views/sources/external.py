"""The leaves of views over a user's own source."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, override

import numpy as np

from hub.arrays.cells import Cells, Objects
from hub.arrays.convert import is_from, stack, to_cells, to_columns
from hub.batches.batch import Batch
from hub.batches.field import BARE_NAME, Field, Layout, Schema
from hub.batches.present import conformed
from hub.batches.results import from_columns, from_rows
from hub.columns.inference import kind_of, type_of
from hub.errors import SchemaError, TransformError, UsageError, brief
from hub.schema import Scalar
from hub.views.node import Epoch, Node, Picks
from hub.views.ops.map import blaming
from hub.views.ops.select import Select, finished


def source_node(source: Any) -> Node:
    if (columns := to_columns(source)) is not None:
        return InMemory.of(type(source).__name__, columns)
    readable = hasattr(source, "read") or hasattr(source, "__getitem__")
    if not readable or not hasattr(source, "__len__") or isinstance(source, str | bytes):
        raise UsageError(
            f"{brief(source)} is not a source. Give a list of rows, a table, a dict of columns, a map-style dataset, "
            "or an object with __len__ and read(indices)."
        )
    return External(source)


@dataclass(eq=False)
class External(Node):
    """An object with __len__ and read(indices), or one that gives a row for each index."""

    source: Any

    @override
    def __len__(self) -> int:
        return len(self.source)

    known_schema = Schema({}, open=True)

    @property
    @override
    def mergeable(self) -> bool:
        return isinstance(self.source, list | np.ndarray)

    @cached_property
    @override
    def place(self) -> str:
        return f"the view of a {type(self.source).__name__}"

    @cached_property
    def _floats(self) -> Schema:
        """A list's columns that start with an integer and hold a float later, as JSON's numbers often do."""
        rows = self.source if isinstance(self.source, list) and self.source else [None]
        if type(rows[0]) is dict:
            starting = [name for name, value in rows[0].items() if type(value) is int]
            names = [
                name for name in starting if any(type(row) is dict and type(row.get(name)) is float for row in rows)
            ]
        else:
            names = [BARE_NAME] * (type(rows[0]) is int and float in map(type, rows))
        return Schema(dict.fromkeys(names, Field(Scalar("float64"), basis="inferred")))

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        source = self.source
        if not len(rows):
            return Batch.empty(self.schema)
        with blaming(getattr(source, "read", None) or source.__getitem__, self, lambda: rows):
            if not hasattr(source, "read"):
                source = getattr(source, "iloc", source)
                batch = from_rows([owned(source[row]) for row in rows.tolist()], BARE_NAME)
                return conformed(batch, self._floats) if self._floats else batch
            batch = from_columns(owned(source.read(rows)), BARE_NAME)
            if any(len(cells) != len(rows) for cells in batch.columns.values()):
                raise TransformError(f"it was asked for {len(rows)} rows, and returned another number.")
            return batch

    @override
    def project(self, picks: Picks, layout: Layout) -> Node:
        return Select(self, picks=picks, layout=layout)

    @override
    def fingerprint(self, v1: bool) -> object:
        # Only plain rows are sure to read the same twice.
        sample = self.source[:: max(1, len(self) // 8)] if isinstance(self.source, list) else ()
        return _fingerprint(type(self.source).__name__, len(self), [_plain(row) for row in sample])


@dataclass(eq=False)
class InMemory(Node):
    """A DataFrame, an Arrow table or a dict of columns. Each column's type comes from all its values."""

    kind: str
    batch: Batch
    source: object = field(default_factory=object)  # the same in each projection, and holds no column

    @classmethod
    def of(cls, kind: str, table: Mapping[str, object]) -> InMemory:
        columns: dict[str, Cells] = {}
        for name, column in table.items():
            try:
                cells = to_cells(column)
            except SchemaError as error:
                raise UsageError(f"Column {brief(name)}: {error} For one row, pass [row].") from None
            columns[str(name)] = stack(cells.values) if isinstance(cells, Objects) else cells
        if len(lengths := {len(cells) for cells in columns.values()}) > 1:
            raise UsageError(f"The columns differ in length: {brief(sorted(lengths))}. Give each a value for each row.")
        fields = {name: Field(type_of(kind_of(cells)), basis="inherited") for name, cells in columns.items()}
        return cls(kind, Batch(columns, Schema(fields)))

    @override
    def __len__(self) -> int:
        return len(self.batch)

    @property
    @override
    def known_schema(self) -> Schema:
        return self.batch.schema

    @cached_property
    @override
    def place(self) -> str:
        return f"the view of a {self.kind}"

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        columns = {name: cells.take(rows) for name, cells in self.batch.columns.items()}
        copies = {name: Objects(owned(cells.values)) for name, cells in columns.items() if isinstance(cells, Objects)}
        return Batch(columns | copies, self.batch.schema)

    @override
    def project(self, picks: Picks, layout: Layout) -> Node:
        names = [name for name in dict.fromkeys(pick.name for pick in picks.values()) if name in self.batch.columns]
        schema = Schema(
            {name: self.batch.schema[name] for name in names}, layout if len(names) == len(picks) else "dict"
        )
        kept = Batch({name: self.batch.columns[name] for name in names}, schema)
        return finished(InMemory(self.kind, kept, self.source), picks, layout)

    @override
    def fingerprint(self, v1: bool) -> object:
        return _fingerprint(self.kind, len(self), [])


def _fingerprint(kind: str, rows: int, sample: list[object]) -> object:
    return [kind, rows, hashlib.sha256(ascii(sample).encode()).hexdigest()]


def owned(value: Any) -> Any:
    """A copy, so that changing a result or transforming in place leaves the source alone."""
    if type(value) in (int, str, float):
        return value
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, Mapping) or hasattr(value, "to_dict"):
        return {name: owned(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(owned, value))
    return value.clone() if is_from(value, "torch", "Tensor") else value


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return [_plain(each) for each in value.values()]
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value[:64]]
    if isinstance(value, np.ndarray):
        return _plain(value.flat[:64].tolist())
    return value if isinstance(value, int | float | str | bytes) else None
