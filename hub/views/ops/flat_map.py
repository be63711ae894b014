"""A user's function that gives any number of rows for each row."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from hub.batches.batch import Batch, Columns
from hub.batches.field import BARE_NAME, Schema
from hub.batches.forms import carried_to
from hub.batches.present import to_rows
from hub.batches.results import from_rows
from hub.errors import TransformError, brief
from hub.views.derived import kept_key
from hub.views.node import Epoch
from hub.views.ops.map import Transform, blaming
from hub.views.tree import batches


class Results(Batch):
    """What some rows gave. `parents` has, for each result, the row that it came from."""

    __slots__ = ("given_bytes", "parents")

    def __init__(self, columns: Columns, schema: Schema, parents: np.ndarray, given_bytes: int) -> None:
        super().__init__(columns, schema)
        self.parents, self.given_bytes = parents, given_bytes

    @property
    @override
    def nbytes(self) -> int:
        """The next read is sized by this, and must stay small even where few rows give a result."""
        return max(self.given_bytes, super().nbytes)


@dataclass(eq=False)
class FlatMap(Transform):
    """Its length and row numbers are its child's, but a read gives their results. So it is only ever a tree's top."""

    @cached_property
    @override
    def schema(self) -> Schema:
        return next((batch.schema for batch in batches(self) if len(batch)), self.known_schema)

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Results:
        read = self._source.read(rows, epoch)
        given, before = self._inputs_of(read), self._before(read)
        values, parents = self._results(given, rows)
        if not values:
            return Results({}, Schema({}), parents, read.nbytes)
        name = next(iter(given.columns)) if given.schema.bare else BARE_NAME
        with blaming(self.fn, self.child, lambda: rows):
            result = from_rows(values, name, given, bare=self.on is not None)
        carried = {kept_key(pick.name, pick.form): pick for pick in self._carried if pick.form}
        for key, pick in carried.items():
            if pick.name in result.columns and result.schema[pick.name].type is read.schema[pick.name].type:
                after = result.columns[pick.name]
                result.columns[key] = carried_to(before[pick.name], after, read.columns[key], parents)
        # What the function got is not repeated, since a long text may have given thousands of rows.
        others = {
            name: result.columns[name] if name == self.on else cells.take(parents)
            for name, cells in read.columns.items()
            if name == self.on or (name not in given.columns and name not in carried)
        }
        batch = self._finished(Batch(others, read.schema), {}, result, rows[parents])
        return Results(batch.columns, batch.schema, rows[parents], read.nbytes)

    def _results(self, given: Batch, rows: np.ndarray) -> tuple[list[object], np.ndarray]:
        """All results, and for each of them its row of `given`."""
        values: list[object] = []
        ends: list[int] = []
        row = None
        with blaming(self.fn, self.child, lambda: rows[len(ends) :][:1], lambda: row):
            for row in to_rows(given):
                results = self.fn(row)
                if not isinstance(results, Iterable) or isinstance(results, str | bytes | Mapping):
                    raise TransformError(
                        f"it returned {brief(results)}. Return a list of {'values' if self.on else 'rows'}, "
                        "which may be empty, or yield them."
                    )
                # A generator may yield one dict again and again, changed each time.
                values.extend(each.copy() if type(each) is dict else each for each in results)
                ends.append(len(values))
        return values, np.arange(len(ends)).repeat(np.diff(ends, prepend=0))
