"""An index that goes inside each cell."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, override

import numpy as np

from hub.arrays.cells import Fixed
from hub.batches.batch import Batch
from hub.batches.results import from_columns, from_rows
from hub.errors import CorruptDataError, RowIndexError, UsageError
from hub.views.derived import Derived
from hub.views.node import Epoch
from hub.views.tree import stored_cell


@dataclass(eq=False)
class Inside(Derived):
    """Its child is one bare column."""

    name: str
    key: tuple[Any, ...]

    @property
    @override
    def _inputs(self) -> Collection[str]:
        return (self.name,)

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        if self.picks is None and len(rows) and (first := self._partly(int(rows[0]))) is not None:
            parts = [first, *map(self._partly, rows[1:].tolist())]
            if all(each is not None for each in parts):
                return from_columns(parts, self.name, Batch({}, self.child.known_schema))
        return super().read(rows, epoch)

    def _partly(self, row: int) -> object:
        """The cell's part, where its type can decode that alone. Else None."""
        if (cell := stored_cell(self.child, row)) is None:
            return None
        leaf, stored_row = cell
        [(column, form)] = leaf.forms
        try:
            return leaf.reading([stored_row]).inside(column, stored_row, self.key) if form == "value" else None
        except (RowIndexError, UsageError, CorruptDataError) as error:
            raise type(error)(f"{self.place}: column {self.name!r}, row {row}: {error}") from error.__cause__

    @override
    def _derive(self, batch: Batch, rows: np.ndarray, epoch: Epoch) -> Batch:
        cells = batch.only
        values = zip(cells.to_list(batch.schema.only.dtype), rows.tolist())
        parts = [None if value is None else self._index(value, row) for value, row in values]
        if isinstance(cells, Fixed) and cells.null_rows() is None:
            return from_columns(np.stack(parts), self.name, batch)  # type: ignore[arg-type]
        return from_rows(parts, self.name, batch, bare=True)

    def _index(self, cell: Any, row: int) -> Any:
        try:
            if isinstance(cell, np.ndarray):
                return cell[self.key]
            for each in self.key:
                cell = cell if each is Ellipsis else cell[each]
            return cell
        except (LookupError, TypeError) as error:
            raise RowIndexError(
                f"{self.place}: column {self.name!r}, row {row}: cannot index inside it ({error!r})."
            ) from None
