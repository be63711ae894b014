"""The leaf of a view over a user's own source."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, override

import numpy as np

from hub.batches.batch import BARE_NAME, Batch, from_rows, from_user
from hub.errors import TransformError, UsageError, brief
from hub.views.node import Epoch, Info, Node
from hub.views.ops.map import blaming


@dataclass(eq=False)
class External(Node):
    """An object with __len__ and read(indices), or one that gives a row for each index."""

    source: Any

    def __post_init__(self) -> None:
        readable = hasattr(self.source, "read") or hasattr(self.source, "__getitem__")
        if not readable or not hasattr(self.source, "__len__") or isinstance(self.source, str | bytes | Mapping):
            raise UsageError(
                f"{brief(self.source)} is not a source. Give a list of rows, a map-style dataset, "
                "or an object with __len__ and read(indices)."
            )

    @override
    def __len__(self) -> int:
        return len(self.source)

    known = False

    @property
    @override
    def mergeable(self) -> bool:
        return isinstance(self.source, list | np.ndarray)

    @property
    @override
    def columns(self) -> Mapping[str, Info]:
        return getattr(self.source, "hub_columns", {})

    @property
    @override
    def place(self) -> str:
        return f"the view of a {type(self.source).__name__}"

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        source = self.source
        if not len(rows):
            return {}
        with blaming(getattr(source, "read", None) or source.__getitem__, self, lambda: rows):
            if not hasattr(source, "read"):
                source = getattr(source, "iloc", source)
                return from_rows([owned(source[row]) for row in rows.tolist()], BARE_NAME)
            batch = from_user(owned(source.read(rows)), BARE_NAME)
            if any(len(cells) != len(rows) for cells in batch.values()):
                raise TransformError(f"it was asked for {len(rows)} rows, and returned another number.")
            return batch

    @override
    def identity(self) -> Any:
        count = len(self)
        # Only plain rows are sure to read the same twice.
        some = self.source[:: max(1, count // 8)] if isinstance(self.source, list) else ()
        plain = [_plain(row) for row in some]
        return [type(self.source).__name__, count, hashlib.sha256(ascii(plain).encode()).hexdigest()]

    @override
    def origin(self, rows: np.ndarray) -> np.ndarray:
        return rows


def owned(value: Any) -> Any:
    """A copy, so that changing a result or transforming in place leaves the source alone."""
    if type(value) in (int, str, float):
        return value
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, Mapping) or hasattr(value, "to_dict"):
        return {name: owned(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(owned, value))
    return value.clone() if hasattr(value, "detach") else value


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return [_plain(each) for each in value.values()]
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value[:64]]
    if isinstance(value, np.ndarray):
        return _plain(value.flat[:64].tolist())
    return value if isinstance(value, int | float | str | bytes) else None
