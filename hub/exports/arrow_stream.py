"""A view as an Arrow stream, which DuckDB, Polars and pandas read."""

import pyarrow as pa

from hub.exports.arrow import arrow_schema, fitted_batches
from hub.exports.features import with_files
from hub.schema import Chat
from hub.views.node import Node
from hub.views.text import as_text
from hub.views.tree import unwritten_as_null


def stream(node: Node) -> pa.RecordBatchReader:
    """It reads each batch when that is asked for, on the thread that asks."""
    node = _for_queries(unwritten_as_null(node))
    schema = arrow_schema(node)
    return pa.RecordBatchReader.from_batches(schema, fitted_batches(node, schema, "query"))


def _for_queries(node: Node) -> Node:
    """With text, class names and undecoded media. A model's inputs stay ids, since they were never one text's."""
    names = [
        name
        for name, field in node.schema.items()
        if field.class_names
        or (field.ids and not field.multiple and (isinstance(field.type, Chat) or not field.has_special_tokens))
    ]
    return with_files(as_text(node, names) if names else node)
