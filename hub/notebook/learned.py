"""Which of a row's tokens a model learns, and which are padding."""

from typing import NamedTuple, Self

import numpy as np

from hub.arrays.cells import Cells, Fixed
from hub.arrays.ragged import Ragged
from hub.batches.batch import Batch
from hub.batches.field import Schema
from hub.columns.column import Role
from hub.schema.class_label import IGNORED_LABEL


class Learned(NamedTuple):
    """A number for each row."""

    lengths: np.ndarray
    counts: np.ndarray  # of learned tokens
    before: np.ndarray  # tokens before the first learned one, or all if there is none
    after: np.ndarray  # likewise, after the last

    @classmethod
    def of(cls, mask: Ragged) -> Self:
        places = np.flatnonzero(mask.values)
        bounds = places.searchsorted(mask.offsets)
        counts, places = np.diff(bounds), np.append(places, 0)
        before, after = places[bounds[:-1]] - mask.offsets[:-1], mask.offsets[1:] - 1 - places[bounds[1:] - 1]
        return cls(mask.lengths, counts, *(np.where(counts > 0, each, mask.lengths) for each in (before, after)))

    @classmethod
    def concat(cls, many: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*many)))


def with_role(schema: Schema, role: Role) -> str | None:
    """The column that has this role, if just one does."""
    names = [name for name, field in schema.items() if field.role == role]
    return names[0] if len(names) == 1 else None


def per_token(cells: Cells) -> Ragged | None:
    """None unless every row is a list of whole numbers."""
    if cells.null_rows() is not None:
        return None
    if type(cells) is Ragged:
        return cells if cells.values.dtype.kind in "biu" else None
    if isinstance(cells, Fixed):
        values = cells.values
        return Ragged.from_dense(values) if values.ndim == 2 and values.dtype.kind in "biu" else None
    rows = cells.to_list()
    if all(map(_is_whole_numbers, rows)):
        return Ragged.from_rows([np.asarray(row, np.int64) for row in rows], np.int64)
    return None


def _is_whole_numbers(row: object) -> bool:
    if isinstance(row, np.ndarray):
        return row.ndim == 1 and row.dtype.kind in "biu"
    return isinstance(row, list) and all(type(each) is int for each in row)


def _beside(batch: Batch, role: Role, ids: Ragged) -> Ragged | None:
    name = with_role(batch.schema, role)
    values = None if name is None else per_token(batch.columns[name])
    return values if values is not None and np.array_equal(values.lengths, ids.lengths) else None


def loss_mask(batch: Batch, ids: Ragged) -> Ragged | None:
    """From the batch's labels, if it has one for each of these ids."""
    labels = _beside(batch, "labels", ids)
    return None if labels is None else Ragged(labels.values != IGNORED_LABEL, labels.offsets)


def documents(batch: Batch, ids: Ragged, pad_id: int | None) -> list[np.ndarray] | None:
    """For each packed row, where its documents begin, and then where its padding does."""
    if (positions := _beside(batch, "position", ids)) is None:
        return None
    found = []
    for row, places in zip(ids.to_list(), positions.to_list()):
        starts = np.flatnonzero(places == 0)
        # pack() numbers its padding as it would one more document.
        padded = len(starts) > 1 and (row[starts[-1] :] == pad_id).all()
        found.append(starts if padded else np.append(starts, len(row)))
    return found
