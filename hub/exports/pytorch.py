"""A view as a map-style torch dataset. Its rows are of classes that torch's default collation hands back to hub."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, override

import numpy as np
import torch
from torch.utils.data._utils import collate as torch_collation

from hub.arrays.ragged import longest
from hub.batches.batch import BARE_NAME, Batch, from_rows, shaped, to_rows
from hub.batches.collate import Padding, refuse_nulls
from hub.exports.epochs import SharedEpoch
from hub.runtime.pickling import Portable
from hub.training.checks import for_training
from hub.training.tensors import to_tensor
from hub.views import indexing
from hub.views.node import Epoch, Node
from hub.views.ops.choose import whole_number
from hub.views.ops.map import Map


class TorchDataset(torch.utils.data.Dataset):
    def __init__(self, node: Node, transform: Callable[[Any], Any] | None) -> None:
        node = for_training(node, allow_nulls=transform is not None)
        self._node = node if transform is None else Map(node, transform, None, {}, None)
        self._padding = Padding(self._node, for_torch=True)
        self._random = any(isinstance(each, Map) and each.seed is not None for each in node.walk())
        self._rows = len(node)
        self._epoch = 0
        # Shared memory takes a file descriptor, so only a view that needs it gets it.
        self._shared = SharedEpoch(self._rows, node.place) if any(each.moves for each in node.walk()) else None

    def __len__(self) -> int:
        if self._shared:
            self._shared.follow(sys._getframe(1))
        return self._rows

    @property
    def epoch(self) -> int:
        return self._shared.number if self._shared else self._epoch

    def set_epoch(self, epoch: int) -> None:
        """Moves a mix on to the rows that earlier epochs left out, in a DataLoader's workers too."""
        self._epoch = whole_number("epoch", epoch, 0)
        if self._shared:
            self._shared.set(self._epoch)

    def __getitem__(self, index: Any) -> Any:
        chosen = indexing.rows(self._node, index)
        if isinstance(chosen, int):
            return _rows(self._read(np.array([chosen])), self._padding)[0]
        return padded(self._padding, self._read(np.asarray(chosen)))  # as a BatchSampler with batch_size=None asks

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        rows = np.fromiter(indices, np.int64, len(indices))
        if longest(rows.view(np.uint64)) >= self._rows:  # A negative index is huge this way.
            rows = np.asarray(indexing.rows(self._node, rows))
        batch = self._read(rows)
        return Fetched(batch, self._padding) if type(batch) is dict else _rows(batch, self._padding)

    @override
    def __getstate__(self) -> Portable:
        return Portable(vars(self))

    def _read(self, rows: np.ndarray) -> Batch:
        # A seeded map follows torch's generator, so it varies even if nothing sets the epoch.
        draw = int(torch.randint(1, 2**62, ())) if self._random else 0
        return self._node.read(rows, Epoch(self._shared.read(len(rows)) if self._shared else self._epoch, draw))


class DictRow(dict[str, Any]):
    padding: Padding


class TupleRow(tuple[Any, ...]):
    padding: Padding


class TensorRow(torch.Tensor):
    padding: Padding
    __torch_function__ = torch._C._disabled_torch_function_impl  # What is computed from it is a plain tensor.


def _rows(batch: Batch, padding: Padding) -> list[Any]:
    for name, cells in batch.items():
        refuse_nulls(padding.place, name, cells)
    rows = []
    for row in to_rows(batch):
        if isinstance(row, dict) and type(batch) is dict:
            row = DictRow({name: to_tensor(value) for name, value in row.items()})
        elif isinstance(row, tuple):
            row = TupleRow(map(to_tensor, row))
        elif isinstance(row := to_tensor(np.array(row) if _is_numbers(row) else row), torch.Tensor):
            row = row.as_subclass(TensorRow)
        if isinstance(row, DictRow | TupleRow | TensorRow):
            row.padding = padding
        rows.append(row)
    return rows


def _is_numbers(row: Any) -> bool:
    return isinstance(row, list) and all(isinstance(each, int | float) for each in row)


class Fetched(list[Any]):
    """A list of rows that are made only if someone looks at them. Default collation does not, and pads the batch."""

    def __init__(self, batch: Batch, padding: Padding) -> None:
        self.batch: Batch | None = batch
        self.padding = padding

    def fill(self) -> None:
        if self.batch is not None:
            list.extend(self, _rows(self.batch, self.padding))
            self.batch = None

    @override
    def __getitem__(self, index: Any) -> Any:
        # torch looks at the first row only for its class.
        if self.batch is not None and sys._getframe(1).f_code is torch_collation.collate.__code__:
            return DictRow()
        self.fill()
        return list.__getitem__(self, index)

    def __radd__(self, other: list[Any]) -> list[Any]:
        return [*other, *self]

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def _filling(name: str) -> Callable[..., Any]:
    def method(self: Fetched, *args: Any, **kwargs: Any) -> Any:
        self.fill()
        return getattr(list, name)(self, *args, **kwargs)

    return method


for _name in set(vars(list)) - set(vars(Fetched)) - {"__new__", "__getattribute__", "__class_getitem__", "__hash__"}:
    setattr(Fetched, _name, _filling(_name))


def padded(padding: Padding, batch: Batch) -> Any:
    return shaped(type(batch), {name: to_tensor(cells) for name, cells in padding.pad(batch).items()})


def collate(padding: Padding, rows: Sequence[Any]) -> Any:
    if isinstance(rows, Fetched) and rows.batch is not None:
        return padded(padding, rows.batch)
    batch = from_rows(list(rows), next(iter(padding.names)) if len(padding.names) == 1 else BARE_NAME)
    return padded(padding, batch)


def _collate_hook(rows: Sequence[Any], *, collate_fn_map: Mapping[Any, Any] | None = None) -> Any:
    return collate(rows.padding if isinstance(rows, Fetched) else rows[0].padding, rows)


for _kind in (DictRow, TupleRow, TensorRow):
    torch_collation.default_collate_fn_map[_kind] = _collate_hook
