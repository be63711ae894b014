"""The steps that pack() may put over a column of ids that has no labels."""

from dataclasses import dataclass
from typing import override

import numpy as np

from hub.batches.batch import Batch
from hub.batches.field import Schema
from hub.training.ids import as_ragged
from hub.training.packing.lengths import MeasuredLengths, require_lengths
from hub.training.special_tokens import starts_with_bos, without_first
from hub.views.derived import Derived
from hub.views.node import Epoch


@dataclass(eq=False)
class Measured(Derived):
    """A bare column from a function, whose rows must still have the lengths that pack() found."""

    lengths: MeasuredLengths

    @override
    def _expected(self, schema: Schema) -> Schema:
        return schema

    @override
    def _derive(self, batch: Batch, rows: np.ndarray, epoch: Epoch) -> Batch:
        [name] = batch.columns
        ids = as_ragged(self.place, name, batch.only)
        require_lengths(self.place, ids, self.lengths.of(rows)[0], rows)
        return Batch({name: ids}, batch.schema)


@dataclass(eq=False)
class WithoutBos(Derived):
    """A bare column of ids, less the BOS that pack() would put before them a second time."""

    @override
    def _expected(self, schema: Schema) -> Schema:
        return schema

    @override
    def _derive(self, batch: Batch, rows: np.ndarray, epoch: Epoch) -> Batch:
        [name] = batch.columns
        ids = as_ragged(self.place, name, batch.only)
        return Batch({name: without_first(ids, starts_with_bos(self.child.schema.only, ids))}, batch.schema)
