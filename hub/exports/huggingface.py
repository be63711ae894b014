"""A view as a Hugging Face dataset."""

import uuid

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from hub.exports.arrow import to_arrow
from hub.exports.arrow_arrays import JSON
from hub.exports.features import described, with_files
from hub.views.node import Node
from hub.views.tree import pinned

POSITIONS, SEQ_LENGTHS = "position_ids", "seq_lengths"


def to_huggingface(node: Node) -> Dataset:
    node = exported(node)
    return as_dataset(to_arrow(node), node)


def exported(node: Node) -> Node:
    return with_files(pinned(node), every_picture=True)


def as_dataset(table: pa.Table, node: Node) -> Dataset:
    """`table` has rows of the view."""
    return Dataset(converted(table, usual_schema(table.schema, node), node), fingerprint=new_fingerprint())


def usual_schema(schema: pa.Schema, node: Node) -> pa.Schema:
    return described(pa.schema({field.name: _usual(field.type) for field in schema}), node)


def converted(table: pa.Table, schema: pa.Schema, node: Node) -> pa.Table:
    """`schema` is the table's usual_schema()."""
    columns = [
        pa.chunked_array([_cast(chunk, field.type) for chunk in column.chunks], field.type)
        for column, field in zip(table.columns, schema)
    ]
    table = pa.Table.from_arrays(columns, schema=schema)
    positions = node.schema.get(POSITIONS)
    if positions and positions.role == "position" and SEQ_LENGTHS not in node.schema:
        lengths = pa.chunked_array(map(_seq_lengths, table[POSITIONS].chunks), pa.list_(pa.int64()))
        table = table.append_column(SEQ_LENGTHS, lengths)
    return table


def new_fingerprint() -> str:
    """Without one, a dataset hashes all of its data."""
    return uuid.uuid4().hex[:16]


def _seq_lengths(positions: pa.Array) -> pa.Array:
    """The lengths of each row's documents. TRL drops `position_ids`, and keeps documents apart only by these."""
    flat = positions.flatten().to_numpy(zero_copy_only=False).astype(np.int64)
    rows = np.append(0, pc.list_value_length(positions).fill_null(0).to_numpy().cumsum())
    edges = np.union1d(rows, np.flatnonzero(np.diff(flat) != 1) + 1)
    return pa.ListArray.from_arrays(edges.searchsorted(rows).astype(np.int32), np.diff(edges))


def _usual(kind: pa.DataType) -> pa.DataType:
    """The types that its own loaders give, so that the result can be concatenated with theirs."""
    if pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(_usual(kind.value_type), getattr(kind, "list_size", -1))
    if kind == JSON:
        return pa.json_()
    return {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}.get(kind, kind)


def _cast(array: pa.Array, kind: pa.DataType) -> pa.Array:
    return (array.storage if array.type == JSON else array).cast(kind)
