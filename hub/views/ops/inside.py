"""An index that goes inside each cell."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, override

import numpy as np

from hub.batches.batch import Bare, Batch, stack
from hub.errors import CorruptDataError, RowIndexError, UsageError
from hub.schema.base import to_values
from hub.views.node import Epoch, Info, RowWise


@dataclass(eq=False)
class Inside(RowWise):
    """Its child is one bare column."""

    key: tuple[Any, ...]

    @cached_property
    @override
    def columns(self) -> Mapping[str, Info]:
        return {name: replace(info, changed=True) for name, info in self.child.columns.items()}

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        [name] = self.child.columns
        found = [self._partly(name, row) for row in rows[:1].tolist()]
        if found and found[0] is not None:
            found += [self._partly(name, row) for row in rows[1:].tolist()]
            if all(each is not None for each in found):
                return Bare({name: found})
        [cells] = self.child.read(rows, epoch).values()
        found = [
            None if cell is None else self._index(cell, name, row) for cell, row in zip(to_values(cells), rows.tolist())
        ]
        return Bare({name: np.stack(found) if type(cells) is np.ndarray and found else stack(found)})

    def _partly(self, name: str, row: int) -> Any:
        try:
            return self.child.inside(row, self.key)
        except (RowIndexError, UsageError, CorruptDataError) as error:
            raise type(error)(f"{self.place}: column {name!r}, row {row}: {error}") from error.__cause__

    def _index(self, cell: Any, name: str, row: int) -> Any:
        try:
            if isinstance(cell, np.ndarray):
                return cell[self.key]
            for each in self.key:
                cell = cell[each]
            return cell
        except (LookupError, TypeError) as error:
            raise RowIndexError(
                f"{self.place}: column {name!r}, row {row}: cannot index inside it ({error!r})."
            ) from None
