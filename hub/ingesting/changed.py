"""A stored column after a function, with what its unchanged rows need not work out again."""

from typing import override

import numpy as np
from msgspec.structs import replace

from hub.arrays.cells import Cells, Objects
from hub.arrays.combine import merge
from hub.arrays.ragged import Ragged, Strings
from hub.columns.column import Column
from hub.columns.fitting import fits
from hub.columns.inference import NULL, Kind, join, kind_of
from hub.columns.snapshot import decode_parts
from hub.schema import Chat
from hub.schema.base import BadCellError
from hub.schema.messages import resembles_chat
from hub.writing.pipeline import encode

IDS = Kind("array", "int64", (None,))


class Changed(Cells):
    """`stored` has the parts of the unchanged rows, and nulls elsewhere.

    With `ids`, the view shows token ids, and `values` has a row's own text in their place where it has one.
    """

    def __init__(self, values: Cells, stored: Cells, ids: bool) -> None:
        self.values, self.stored, self.ids = values, stored, ids

    @override
    def __len__(self) -> int:
        return len(self.values)

    @override
    def slice(self, start: int, stop: int) -> Changed:
        return Changed(self.values.slice(start, stop), self.stored.slice(start, stop), self.ids)

    @override
    def take(self, rows: np.ndarray) -> Changed:
        return Changed(self.values.take(rows), self.stored.take(rows), self.ids)

    def _has_text(self) -> np.ndarray:
        if self.ids and isinstance(self.values, Objects):
            if set(map(type, self.values.values)) == {str}:
                return np.ones(len(self), bool)
            return np.array([_is_text(value) for value in self.values.values], bool)
        return np.full(len(self), self.ids and isinstance(self.values, Strings))

    def kind(self, former: Column) -> Kind:
        if not self.ids:
            kind = suited(former, self.values)
            return replace(kind, fits=kind.fits or self.stored.null_rows() is None)
        ids = self.values.take(np.flatnonzero(~self._has_text()))
        kind = NULL if ids.null_flags().all() else suited(former, ids)
        return join(IDS, kind)

    def shown(self, former: Column) -> Cells:
        """The values as the view shows them, for a column of another type."""
        if not (has_text := self._has_text()).any():
            return self.values
        texts = self.values.take(np.flatnonzero(has_text))
        ids = decode_parts(former.codec, "value", former.codec.encode_values(texts), len(texts))
        ids = Ragged(ids.values.astype(np.int64), ids.offsets, ids.nulls) if isinstance(ids, Ragged) else ids
        return merge(has_text, ids, self.values.take(np.flatnonzero(~has_text)))

    def encode(self, column: Column) -> Cells:
        if (changed := self.stored.null_rows()) is None:
            return self.stored
        rows = np.flatnonzero(changed)
        try:
            encoded = encode(column, self.values if changed.all() else self.values.take(rows))
        except BadCellError as error:
            raise BadCellError(str(error), int(rows[error.index])) from error.__cause__
        return merge(changed, encoded, self.stored.take(np.flatnonzero(~changed)))


def _is_text(value: object) -> bool:
    return isinstance(value, str) or resembles_chat(value)


def suited(former: Column, cells: Cells) -> Kind:
    """The cells' kind, which says whether they can be stored as the column was. A chat is stored from its messages."""
    kind = kind_of(cells)
    ids_of_chat = isinstance(former.type, Chat) and kind.family == "array"
    return replace(kind, fits=kind.family == "null" or (not ids_of_chat and fits(former, kind, cells)))
