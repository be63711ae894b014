"""Reads stretches of a ragged column's values. From storage, a stretch of many rows is copied as one."""

from dataclasses import dataclass
from typing import override

import numpy as np

from hub.arrays.ragged import Flat, Ragged, gather, inverse, joined, offsets_of
from hub.batches.batch import Batch
from hub.batches.field import Schema
from hub.errors import TransformError
from hub.training.ids import as_ragged
from hub.training.packing.lengths import STEADY, MeasuredLengths
from hub.training.special_tokens import starts_with_bos, without_first
from hub.views.derived import Derived
from hub.views.node import FIRST_EPOCH, Epoch, Node
from hub.views.ops.concat import Concat
from hub.views.ops.select import SwapTokenizer
from hub.views.ops.take import Take
from hub.views.sources.stored import Stored


def is_adjacent(node: Node) -> bool:
    """Whether its rows follow one another in storage."""
    match node:
        case Take(child, range(step=1)) | SwapTokenizer(child):
            return is_adjacent(child)
    return isinstance(node, Stored)


def stretches(node: Node, first: np.ndarray, last: np.ndarray, skip: np.ndarray, count: np.ndarray) -> Flat:
    """Rows first[i] to last[i] end to end, `count[i]` values of them after `skip[i]`.

    Unless the rows are adjacent, each stretch lies in one row.
    """
    match node:
        case Stored(forms=[(column, form)]):
            return node.source.pinned().stretches(
                column, "values" if form == "value" else form, first, last, skip, count
            )
        case SwapTokenizer(child):
            return stretches(child, first, last, skip, count)
        case Take(child):
            return stretches(child, node.inner(first), node.inner(last), skip, count)
        case Concat():
            routes = list(node.route(first, FIRST_EPOCH))
            shares = [
                Ragged(joined(stretches(part, rows, rows, skip[places], count[places])), offsets_of(count[places]))
                for part, rows, places, _ in routes
            ]
            return Ragged.concat(shares).take(inverse(np.concatenate([route.places for route in routes]))).values
    rows, which = np.unique(first, return_inverse=True)
    [(name, cells)] = node.read(rows, FIRST_EPOCH).columns.items()
    read = as_ragged(node.place, name, cells)
    return gather(read.values, read.offsets[which] + skip, count)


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


def require_lengths(place: str, ids: Ragged, lengths: np.ndarray, rows: np.ndarray) -> None:
    if len(wrong := rows[ids.lengths != lengths]):
        raise TransformError(f"{place}: row {wrong[0]} has another length than when it was packed. {STEADY}")
