"""Nodes that hold a user's function to what an earlier step assumed of it."""

from dataclasses import dataclass
from typing import override

import numpy as np

from hub.batches.batch import Bare, Batch
from hub.errors import TransformError
from hub.schema.base import to_values
from hub.views.node import Epoch, Node, RowWise


@dataclass(eq=False)
class Measured(RowWise):
    """A bare column whose rows must still have the lengths that pack() found."""

    lengths: np.ndarray

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        batch = self.child.read(rows, epoch)
        [cells] = batch.values()
        found = cells.lengths if hasattr(cells, "lengths") else np.array([len(cell) for cell in cells])
        if len(wrong := rows[found != self.lengths[rows]]):
            raise TransformError(
                f"{self.place}: row {wrong[0]} has another length than when it was packed. "
                "Make the functions before pack() give the same each time, or store() the view first."
            )
        return batch


@dataclass(eq=False)
class KeptMask(RowWise):
    """A chat's stored mask, for ids that have been through a function. That may cut their end, and nothing else."""

    stored_ids: Node
    stored_mask: Node

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        batches = [each.read(rows, epoch) for each in self.children]
        masks = []
        for row, (ids, stored, mask) in zip(rows, zip(*(to_values(*batch.values()) for batch in batches))):
            if ids is not None and (stored is None or not np.array_equal(ids, stored[: len(ids)])):
                raise TransformError(
                    f"{self.place}: a function changed the ids of row {row}, so the assistant's tokens are not known. "
                    "Change the messages instead: .text().map(fn, on=...).tokens()."
                )
            masks.append(None if ids is None else mask[: len(ids)])
        return Bare(dict.fromkeys(batches[0], masks))
