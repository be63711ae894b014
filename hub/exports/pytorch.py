"""A view as a map-style torch dataset. Its rows are of classes that torch's default collation hands back to hub."""

import sys
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, override

import numpy as np
import torch
from torch.utils.data._utils import collate as torch_collation

from hub.arguments import whole_number
from hub.arrays.convert import as_array
from hub.arrays.ragged import longest
from hub.batches.batch import Batch
from hub.batches.collate import Collator, refuse_nulls
from hub.batches.field import BARE_NAME, INT64
from hub.batches.present import arranged, conformed
from hub.batches.results import from_rows
from hub.exports.epochs import SharedEpoch
from hub.runtime.pickling import Portable
from hub.training.checks import for_training
from hub.training.tensors import nested, to_tensor, to_tensors
from hub.views import indexing
from hub.views.node import Epoch, Node
from hub.views.ops.map import Function, Map
from hub.views.ops.mix import moving_mixes
from hub.views.tree import tokenizer_of, walk

Row = Any  # whatever a view's function returns


class TorchDataset(torch.utils.data.Dataset):
    def __init__(self, node: Node, transform: Function | None) -> None:
        node = for_training(node, allow_nulls=transform is not None)
        self._node = node if transform is None else Map(node, transform, None, {}, {}, None)
        self._random = any(isinstance(each, Map) and each.seed is not None for each in walk(node))
        self._rows = len(node)
        self._epoch = 0
        # Shared memory takes a file descriptor, so only a view that needs it gets it.
        self._shared = SharedEpoch(self._rows, node.place) if moving_mixes(node) else None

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

    def __getitem__(self, index: object) -> Row:
        chosen = indexing.rows(self._node, index)
        if isinstance(chosen, int):
            return self._to_rows(self._read(np.array([chosen])))[0]
        # as a BatchSampler with batch_size=None asks
        return _padded(self._collator, self._read(np.asarray(chosen)))

    def __getitems__(self, indices: Sequence[int]) -> list[Row]:
        rows = np.fromiter(indices, np.int64, len(indices))
        if longest(rows.view(np.uint64)) >= self._rows:  # A negative index is huge this way.
            rows = np.asarray(indexing.rows(self._node, rows))
        batch = self._read(rows)
        if batch.schema.layout == "bare" and self._node.schema.only.shape is None:  # These are for torch to collate.
            return self._to_rows(batch)
        return LazyRows(batch, self)

    @override
    def __getstate__(self) -> Portable:
        return Portable(vars(self))

    @cached_property
    def _collator(self) -> Collator:
        return _collator_of(self._node)

    def _read(self, rows: np.ndarray) -> Batch:
        # A seeded map follows torch's generator, so it varies even if nothing sets the epoch.
        draw = int(torch.randint(1, 2**62, ())) if self._random else 0
        return self._node.read(rows, Epoch(self._shared.read(len(rows)) if self._shared else self._epoch, draw))

    def _to_rows(self, batch: Batch) -> list[Row]:
        collator, schema = self._collator, self._node.schema
        batch = batch if schema.declared else conformed(batch, schema)
        columns = {}
        for name, cells in batch.columns.items():
            refuse_nulls(collator.place, name, cells)
            field = batch.schema[name]
            values = cells.to_list(field.dtype if field.basis == "declared" or field.ids else None)
            if batch.schema.bare and field.basis != "declared" and field.shape:
                values = [as_array(value) if isinstance(value, list) else value for value in values]
            columns[name] = [
                to_tensor(each) if field.basis == "declared" else nested(to_tensor, each) for each in values
            ]
        rows: list[Row]
        if batch.schema.bare:
            [rows] = columns.values()
            rows = [row.as_subclass(TensorRow) if isinstance(row, torch.Tensor) else row for row in rows]
        elif batch.schema.layout == "tuple":
            rows = list(map(TupleRow, zip(*columns.values())))
        else:
            rows = [DictRow(zip(columns, values)) for values in zip(*columns.values())]
        for row in rows:
            if isinstance(row, ROW_CLASSES):
                row.collator = collator
        return rows


class DictRow(dict[str, object]):
    collator: Collator


class TupleRow(tuple[object, ...]):
    collator: Collator


class TensorRow(torch.Tensor):
    collator: Collator
    __torch_function__ = torch._C._disabled_torch_function_impl  # What is computed from it is a plain tensor.


ROW_CLASSES = DictRow, TupleRow, TensorRow


class LazyRows(list[Row]):
    """A list of rows that are made only if someone looks at them. Default collation does not, and pads the batch."""

    def __init__(self, batch: Batch, dataset: TorchDataset) -> None:
        self.batch: Batch | None = batch
        self.dataset = dataset

    def fill(self) -> None:
        if self.batch is not None:
            list.extend(self, self.dataset._to_rows(self.batch))
            self.batch = None

    @override
    def __getitem__(self, index: Any) -> Row:
        # torch looks at the first row only for its class, which must lead to hub's collation.
        if self.batch is not None and (caller := sys._getframe(1)).f_code is torch_collation.collate.__code__:  # noqa: SIM102
            if caller.f_locals["collate_fn_map"] == STOCK_COLLATION:
                return DictRow()
        self.fill()
        return list.__getitem__(self, index)

    def __radd__(self, other: list[Row]) -> list[Row]:
        return [*other, *self]

    @override
    def __reduce__(self) -> tuple[type, tuple[list[Row]]]:
        return list, (list(self),)


def _filling(name: str) -> Callable[..., object]:
    def method(self: LazyRows, *args: object, **kwargs: object) -> object:
        self.fill()
        return getattr(list, name)(self, *args, **kwargs)

    return method


for _name in set(vars(list)) - set(vars(LazyRows)) - {"__new__", "__getattribute__", "__class_getitem__", "__hash__"}:
    setattr(LazyRows, _name, _filling(_name))


def collate(node: Node, rows: Sequence[Row]) -> Row:
    """Rows of this view as one padded batch of tensors."""
    return _collated(_collator_of(node), rows)


def _collator_of(node: Node) -> Collator:
    return Collator(node.schema, node.place, tokenizer_of(node), for_torch=True)


def _padded(collator: Collator, batch: Batch) -> Row:
    return arranged(batch.schema.layout, to_tensors(collator.pad(batch.columns), collator))


def _collated(collator: Collator, rows: Sequence[Row], done: Mapping[str, object] = {}) -> Row:
    """`done` has the columns that a user's own functions collated."""
    if isinstance(rows, LazyRows) and rows.batch is not None:
        return _padded(collator, rows.batch)
    batch = from_rows(list(rows), next(iter(collator.paddings)) if len(collator.paddings) == 1 else BARE_NAME)
    # The user may have changed these rows, so their arrays keep their dtypes, and nothing is cast unchecked.
    collator, paddings = copy(collator), dict(collator.paddings)
    for name, value in _by_name(rows[0], batch).items() if len(rows) else ():
        if (padding := paddings.get(name)) is None:
            continue
        paddings[name] = padding._replace(declared=False, all_ones=False)
        if isinstance(value, np.ndarray | np.generic | torch.Tensor) and (dtype := batch.schema[name].dtype):
            if padding.shape is None:
                del paddings[name]
            elif padding.dtype != INT64 or dtype.kind not in "iu":
                paddings[name] = paddings[name]._replace(dtype=dtype)
    collator.paddings = paddings
    padded = to_tensors(
        collator.pad({name: each for name, each in batch.columns.items() if name not in done}), collator
    )
    in_order = dict.fromkeys(name for name in batch.columns if name in padded or name in done)
    return arranged(batch.schema.layout, in_order | padded | dict(done))


def _by_name(row: Row, batch: Batch) -> Mapping[str, object]:
    return row if isinstance(row, Mapping) else dict(zip(batch.columns, row if isinstance(row, tuple) else [row]))


def _collate_hook(rows: Sequence[Row], *, collate_fn_map: Any = None) -> Row:
    """Pads the rows, but leaves to a user's own entries in the map the rows and columns of their types."""
    if isinstance(rows, LazyRows) and rows.batch is not None:
        return _padded(rows.dataset._collator, rows.batch)
    own = {kind: fn for kind, fn in (collate_fn_map or {}).items() if STOCK_COLLATION.get(kind) is not fn}
    kinds, first = tuple(own), rows[0]
    if isinstance(first, kinds):
        return next(fn for kind, fn in own.items() if isinstance(first, kind))(rows, collate_fn_map=collate_fn_map)
    cells = first.items() if isinstance(first, dict) else enumerate(first) if isinstance(first, tuple) else ()
    done = {
        str(key): torch_collation.collate([row[key] for row in rows], collate_fn_map=collate_fn_map)
        for key, value in cells
        if isinstance(value, kinds)
    }
    return _collated(first.collator, rows, done)


for _kind in ROW_CLASSES:
    torch_collation.default_collate_fn_map[_kind] = _collate_hook
# That map, less what users have put in it.
STOCK_COLLATION = {
    kind: fn
    for kind, fn in torch_collation.default_collate_fn_map.items()
    if getattr(fn, "__module__", None) in (torch_collation.__name__, __name__)
}
