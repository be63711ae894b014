"""Works out a column in another form (its text, ids, lengths and so on), for cells that storage cannot give so."""

import numpy as np

from hub.arrays.cells import Cells, Fixed, Objects
from hub.arrays.combine import merge
from hub.arrays.parts import StoredParts
from hub.arrays.ragged import Ragged, Strings
from hub.batches.field import Field
from hub.columns.snapshot import decode_parts
from hub.columns.tokenized import TokenizedText
from hub.errors import TransformError, UsageError
from hub.schema import Chat, ColumnType, Text
from hub.schema.base import BadCellError, Form


def is_at_hand(field: Field, form: Form) -> bool:
    """Whether its cells are in this form as they are."""
    return form == field.form or (form, field.form) == ("assigned", "text")


def convert(cells: Cells, field: Field, form: Form) -> Cells:
    """Raises BadCellError."""
    if is_at_hand(field, form) or form in ("assigned", "undecoded"):
        return cells
    if form in ("nulls", "unwritten"):
        return Fixed(cells.null_flags() if form == "nulls" else np.zeros(len(cells), bool))
    if form == "lengths":
        return Fixed(_lengths(cells))
    codec = _codec(field, form)
    if form == "parts":
        return StoredParts(codec.encode_values(cells), len(cells))
    if codec.needs(form) is None or (form == "mask" and field.ids):
        if form == "mask" and not cells.null_flags().all():
            raise TransformError(
                "a function changed a chat's ids, so the assistant's tokens are not known. "
                "Change the messages instead: .text().map(fn, on=...).tokens()."
            )
        return cells
    return decode_parts(codec, form, codec.encode_values(cells), len(cells))


def _codec(field: Field, form: Form) -> ColumnType:
    """Only a store holds a column to its limits. A view just follows its truncation."""
    kind = field.type
    if (
        field.tokenizer is None
        or (isinstance(kind, Chat) and not field.ids)
        or (form == "parts" and isinstance(kind, Text))
    ):
        return field.column.codec
    if form == "parts":
        raise BadCellError("a chat is stored from its messages. Use .text().map(fn, on=...).tokens().")
    cuts = isinstance(kind, Text) and kind.overflow == "truncate" and not field.ids
    limit = kind.limit if isinstance(kind, Text) and cuts else None
    return TokenizedText(Text(max_shape=(limit,), overflow="truncate", keep_text=form == "text"), field.tokenizer)


def _lengths(cells: Cells) -> np.ndarray:
    """Ragged, characters or the first axis. A null is 0 long."""
    if isinstance(cells, Strings):
        # Every character has exactly one byte that does not continue another.
        continuing = np.flatnonzero(cells.values.view(np.int8) < -64)
        return cells.lengths - np.diff(continuing.searchsorted(cells.offsets))
    if isinstance(cells, Ragged):
        return cells.lengths
    try:
        return np.array([0 if cell is None else len(cell) for cell in cells.to_list()], np.int64)
    except TypeError:
        raise UsageError("it holds single values, which have no length.") from None


def carried(before: Cells, after: Cells, other: Cells, form: Form) -> Cells:
    """A function turned `before` into `after`. Gives `other`, another form of `before`, with nulls for changed rows.

    A chat's mask also holds for ids that only lost their end.
    """
    old, new = before.to_list(), after.to_list()
    if form == "mask" and isinstance(other, Ragged):
        keep = np.array([len(each) if isinstance(each, np.ndarray | list) else 0 for each in new], np.int64)
        old = [None if each is None else each[:count] for each, count in zip(old, keep.tolist())]
        other = other.cut(np.minimum(keep, other.lengths))
    return other.with_nulls(~np.array(list(map(_same, old, new, strict=True)), bool))


def carried_to(before: Cells, after: Cells, other: Cells, parents: np.ndarray) -> Cells:
    """As carried(), where row i of `after` was made of row parents[i] of `before`."""
    old = before.to_list()
    same = np.array([_same(old[row], new) for row, new in zip(parents.tolist(), after.to_list())], bool)
    count = len(same) - int(same.sum())
    nulls = StoredParts.of_nulls(count) if isinstance(other, StoredParts) else Objects([None] * count)
    return merge(same, other.take(parents[same]), nulls) if same.any() else nulls


def _same(old: object, new: object) -> bool:
    if isinstance(old, np.ndarray):
        return isinstance(new, np.ndarray | list) and np.array_equal(old, new)
    if type(old) is list and type(new) is list:
        return len(old) == len(new) and all(a is b is None or _same(a, b) for a, b in zip(old, new))
    return old is not None and type(old) is type(new) and old == new
