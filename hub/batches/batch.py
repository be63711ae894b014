"""The batch that nodes pass around."""

import numpy as np

from hub.arrays.cells import Cells, Fixed, Objects
from hub.batches.field import Field, Schema

Columns = dict[str, Cells]


class Batch:
    """Cells by column name, with the fields of these very rows. After a function, others' may differ."""

    __slots__ = ("columns", "schema")

    def __init__(self, columns: Columns, schema: Schema) -> None:
        self.columns = columns
        self.schema = schema

    @classmethod
    def empty(cls, schema: Schema) -> Batch:
        return cls({name: _no_cells(field) for name, field in schema.items()}, schema)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    @property
    def nbytes(self) -> int:
        return sum(cells.nbytes for cells in self.columns.values())

    @property
    def only(self) -> Cells:
        [cells] = self.columns.values()
        return cells

    @property
    def array(self) -> np.ndarray:
        """The values of its one column, which is of a fixed shape."""
        cells = self.only
        assert isinstance(cells, Fixed)
        return cells.values

    def slice(self, start: int, stop: int) -> Batch:
        return Batch({name: cells.slice(start, stop) for name, cells in self.columns.items()}, self.schema)


def _no_cells(field: Field) -> Cells:
    if field.dtype is None or field.shape is None or None in field.shape:
        return Objects([])
    return Fixed(np.zeros((0, *(axis or 0 for axis in field.shape)), field.dtype))
