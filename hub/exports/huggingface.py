"""A view as a Hugging Face dataset."""

import uuid
from typing import TYPE_CHECKING

import pyarrow as pa

from hub.errors import import_extra
from hub.exports.arrow import to_arrow
from hub.exports.arrow_arrays import JSON
from hub.exports.features import described, with_files
from hub.views.node import Node
from hub.views.tree import pinned

if TYPE_CHECKING:
    from datasets import Dataset


def to_huggingface(node: Node) -> Dataset:
    datasets = import_extra("datasets", "datasets")
    node = with_files(pinned(node), every_picture=True)
    table = to_arrow(node)
    schema = described(pa.schema({field.name: _usual(field.type) for field in table.schema}), node)
    columns = [
        pa.chunked_array([_cast(chunk, field.type) for chunk in column.chunks], field.type)
        for column, field in zip(table.columns, schema)
    ]
    # Without a fingerprint it would hash all of the data.
    return datasets.Dataset(pa.Table.from_arrays(columns, schema=schema), fingerprint=uuid.uuid4().hex[:16])


def _usual(kind: pa.DataType) -> pa.DataType:
    """The types that its own loaders give, so that the result can be concatenated with theirs."""
    if pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(_usual(kind.value_type), getattr(kind, "list_size", -1))
    if kind == JSON:
        return pa.json_()
    return {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}.get(kind, kind)


def _cast(array: pa.Array, kind: pa.DataType) -> pa.Array:
    return (array.storage if array.type == JSON else array).cast(kind)
