"""A view as CSV. What is neither text nor a number is written as in JSON Lines."""

import datetime
import json
import warnings
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hub.arrays.cells import Fixed
from hub.arrays.ragged import Strings
from hub.batches.batch import Batch
from hub.exports import formulas, jsonl
from hub.exports.arrow_arrays import arrow_array
from hub.exports.features import with_files
from hub.exports.streaming import uniform_batches
from hub.exports.value_types import JSON, declared_type, widened
from hub.views.node import Node

QUOTED = (bytes, datetime.date, np.datetime64)  # JSON writes these as strings.


def write(node: Node, path: Path) -> None:
    if escaped := _write(node, path, escaping=True):
        warnings.warn(
            f"{path.name}: {escaped:,} texts begin as a spreadsheet's formulas do, so each has an apostrophe in front. "
            "hub.ingest removes them. For other programs, use format='verbatim_csv', or .jsonl.",
            stacklevel=4,
        )


def write_verbatim(node: Node, path: Path) -> None:
    _write(node, path, escaping=False)


def _write(node: Node, path: Path, escaping: bool) -> int:
    """Gives how many texts it escaped."""
    node, escaped = with_files(node), 0

    def guarded(array: pa.Array) -> pa.Array:
        nonlocal escaped
        array, count = formulas.escape(array) if escaping and array.type == pa.large_string() else (array, 0)
        escaped += count
        return array

    batches = uniform_batches(node)
    first = next(batches, None)
    names = list(map(str, node.schema if first is None else first.columns))
    titles = guarded(Strings.from_list(names).to_arrow()).to_pylist()
    header = ",".join('"' + title.replace('"', '""') + '"' for title in titles)
    options = pyarrow.csv.WriteOptions(include_header=False)
    with pa.output_stream(path) as file:
        file.write(header.encode() + (formulas.HEADER_END if escaping else b"\n"))
        for batch in chain([first] if first else [], batches):
            arrays = [guarded(_column(node, batch, name)) for name in names]
            if len(arrays) == 1 and arrays[0].null_count:  # Readers skip an empty line.
                arrays = [arrays[0].cast(pa.large_string()).fill_null("")]
            pyarrow.csv.write_csv(pa.RecordBatch.from_arrays(arrays, names), file, options)
    return escaped


def _column(node: Node, batch: Batch, name: str) -> pa.Array:
    field = batch.schema[name]
    cells = widened(batch.columns[name], field)
    if isinstance(cells, Strings):
        return cells.to_arrow()
    if isinstance(cells, Fixed) and cells.values.ndim == 1 and cells.values.dtype.kind in "biuf":
        if cells.values.dtype.kind != "f":
            return arrow_array(cells)
        # A float keeps its point, so that it is read back as one.
        texts = arrow_array(Fixed(cells.values.astype(np.float64), cells.nulls)).cast(pa.string())
        return pc.replace_substring_regex(texts, r"^(-?\d+)$", r"\1.0")
    bare = declared_type(field) is not JSON  # Strings then go without JSON's quotes.

    def text(value: object) -> object:
        if bare and isinstance(value, QUOTED):
            return msgspec.json.decode(jsonl.encoder.encode(value))
        if value is None or (bare and isinstance(value, str)):
            return value
        return json.dumps(value, default=jsonl.convert) if keep_nan else jsonl.encoder.encode(value)

    with jsonl.blaming_column(node, name):
        keep_nan = jsonl.loses_nan(cells, field)  # Python's json module writes and reads it, though JSON has none.
        return pa.array(list(map(text, jsonl.json_values(cells, field))), pa.large_string())
