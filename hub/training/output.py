"""A batch as the training loop gets it: padded, or made by the user's function, as arrays or tensors."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hub.arrays.cells import Cells, Fixed
from hub.arrays.ragged import Ragged
from hub.batches.batch import Batch, Columns
from hub.batches.collate import Collator, refuse_nulls
from hub.batches.field import Field, Schema
from hub.batches.present import arranged, to_rows
from hub.batches.results import infer_field
from hub.views.node import Node
from hub.views.ops.map import blaming
from hub.views.tree import tokenizer_of

if TYPE_CHECKING:
    import torch

type Collate = Callable[[list[Any]], object]


class Output:
    def __init__(
        self, node: Node, schema: Schema, collate: Collate | None, for_torch: bool, device: torch.device | None
    ) -> None:
        self._node, self._schema, self._collate, self._for_torch, self._device = (
            node,
            schema,
            collate,
            for_torch,
            device,
        )
        self._collator = Collator(schema, node.place, tokenizer_of(node), for_torch=for_torch)

    def __call__(self, columns: Columns, rows: np.ndarray) -> Any:
        return self._padded(columns) if self._collate is None else self._collated(self._collate, columns, rows)

    def _padded(self, columns: Columns) -> Any:
        arrays = self._collator.pad(columns)
        if self._for_torch:
            from hub.training.tensors import to_device, to_tensors

            arrays = to_tensors(arrays, self._collator)
            if self._device is not None:
                arrays = {name: to_device(name, value, self._device) for name, value in arrays.items()}
        return arranged(self._collator.layout, arrays)

    def _collated(self, collate: Collate, columns: Columns, rows: np.ndarray) -> object:
        for name, cells in columns.items():
            refuse_nulls(self._node.place, name, cells)
        fields = {name: _field(self._schema.get(name), cells) for name, cells in columns.items()}
        given = to_rows(Batch(columns, Schema(fields, self._schema.layout)))
        with blaming(collate, self._node, lambda: rows):
            batch = collate(given)
        return self._in_torch("", batch) if self._for_torch else batch

    def _in_torch(self, name: str, value: object) -> object:
        from hub.training.tensors import nested, to_device, to_tensor

        if isinstance(value, Mapping):  # transformers' collators give a BatchEncoding, which is no dict
            return {key: self._in_torch(key, each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return nested(partial(self._in_torch, name), value)
        value = to_tensor(value)
        return value if self._device is None else to_device(name, value, self._device)


def _field(field: Field | None, cells: Cells) -> Field:
    """The view's field, unless a function has given these rows values that its dtype would change."""
    if field is None:
        return infer_field(cells)
    if field.basis == "declared" or field.dtype is None or not isinstance(cells, Fixed | Ragged):
        return field
    return field if np.can_cast(cells.values.dtype, field.dtype) else infer_field(cells)
