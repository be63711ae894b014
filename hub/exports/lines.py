"""A view as JSON Lines or CSV. Bytes are written as base64, timestamps as ISO 8601, and in CSV, lists as JSON."""

import datetime
import json
import math
import warnings
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hub.errors import SchemaError
from hub.exports import formulas
from hub.exports.arrow import arrow_array, require_columns
from hub.exports.features import with_files
from hub.ragged import Ragged, Strings
from hub.schema import Json
from hub.schema.base import to_values
from hub.views.batch import Batch
from hub.views.choose import scan
from hub.views.node import Node


def write_jsonl(node: Node, path: Path) -> None:
    node, lost = with_files(node), set()
    with pa.output_stream(path) as file:
        for _, batch in scan(node, "export"):
            lost |= {name for name, cells in batch.items() if not _is_json(node, name) and _has_nan(cells)}
            rows = [dict(zip(batch, row)) for row in zip(*map(_plain, batch.values()))]
            try:
                file.write(_encoder.encode_lines(rows))
            except (TypeError, UnicodeError, RecursionError):
                for name, cells in batch.items():
                    _json_texts(node, name, cells)  # raises, and names the column
                raise
    if lost:
        warnings.warn(
            f"JSON has no NaN or infinity, so those in {sorted(lost)} are null. Parquet keeps them.", stacklevel=4
        )


def write_csv(node: Node, path: Path) -> None:
    if escaped := _write_csv(node, path, True):
        warnings.warn(
            f"{path.name}: {escaped:,} texts begin as a spreadsheet's formulas do, so each has an apostrophe in front. "
            "hub.ingest removes them. For other programs, use format='verbatim_csv', or .jsonl.",
            stacklevel=4,
        )


def write_verbatim_csv(node: Node, path: Path) -> None:
    _write_csv(node, path, False)


def _write_csv(node: Node, path: Path, escaping: bool) -> int:
    node, escaped = with_files(node), 0

    def guarded(array: pa.Array) -> pa.Array:
        nonlocal escaped
        array, count = formulas.escape(array) if escaping and array.type == pa.large_string() else (array, 0)
        escaped += count
        return array

    options = pyarrow.csv.WriteOptions(include_header=False)
    names, batches = _columns(node)
    with pa.output_stream(path) as file:
        quoted = [
            name.replace('"', '""') for name in guarded(Strings.from_list(list(map(str, names))).to_arrow()).to_pylist()
        ]
        file.write(",".join(f'"{name}"' for name in quoted).encode() + (formulas.HEADER_END if escaping else b"\n"))
        for batch in batches:
            require_columns(node, batch, names)
            arrays = [guarded(_csv_column(node, name, batch[name])) for name in names]
            if len(arrays) == 1 and arrays[0].null_count:  # Readers skip an empty line.
                arrays = [arrays[0].cast(pa.large_string()).fill_null("")]
            pyarrow.csv.write_csv(pa.RecordBatch.from_arrays(arrays, quoted), file, options)
    return escaped


def _columns(node: Node) -> tuple[list[str], Iterator[Batch]]:
    batches = (batch for _, batch in scan(node, "export"))
    first = next(batches, None)
    return (list(node.columns), batches) if first is None else (list(first), chain([first], batches))


def _csv_column(node: Node, name: str, cells: Any) -> pa.Array:
    if isinstance(cells, Strings):
        return cells.to_arrow()
    if isinstance(cells, np.ndarray) and cells.ndim == 1 and cells.dtype.kind in "biuf":
        array = arrow_array(cells.astype(np.float64) if cells.dtype.kind == "f" else cells)
        # A float keeps its point, so that it is read back as one.
        return (
            array
            if cells.dtype.kind != "f"
            else pc.replace_substring_regex(array.cast(pa.string()), r"^(-?\d+)$", r"\1.0")
        )
    return _json_texts(node, name, cells, bare=not _is_json(node, name))


def _json_texts(node: Node, name: str, cells: Any, bare: bool = False) -> pa.Array:
    """With `bare`, what JSON would write as a string goes without its quotes."""

    def text(value: Any) -> Any:
        if bare and isinstance(value, bytes | datetime.date | np.datetime64):
            return msgspec.json.decode(_encoder.encode(value))
        if value is None or (bare and isinstance(value, str)):
            return value
        return json.dumps(value, default=_convert) if keep_nan else _encoder.encode(value)

    try:
        keep_nan = bare and _has_nan(cells)  # Python's json module writes and reads it, though JSON has none.
        return pa.array(list(map(text, _plain(cells))), pa.large_string())
    except (TypeError, UnicodeError, RecursionError) as error:
        raise SchemaError(f"{node.place}: column {name!r} cannot be written as text ({error}). Convert it.") from error


def _is_json(node: Node, name: str) -> bool:
    info = node.columns.get(name)
    return info is not None and isinstance(info.type, Json) and not info.changed and not info.ids


def _has_nan(cells: Any) -> bool:
    if isinstance(cells, list | tuple | dict):
        inner = cells.values() if isinstance(cells, dict) else cells
        return any(_has_nan(each) for each in inner if type(each) not in (str, int, bytes))
    values = cells.values if isinstance(cells, Ragged) else cells
    if isinstance(values, np.ndarray | np.generic):
        return values.dtype.kind in "fc" and not np.isfinite(np.ma.filled(values, 0)).all()
    return isinstance(values, float) and not math.isfinite(values)


def _plain(cells: Any) -> list[Any]:
    """A Python value for each row. Arrays inside are converted as they are written."""
    if isinstance(cells, np.ndarray) and cells.ndim == 1 and cells.dtype.kind != "M":
        return cells.tolist()
    return to_values(cells)


def _convert(value: Any) -> Any:
    if isinstance(value, complex):
        return {"real": value.real, "imag": value.imag}
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "M":
            return (
                list(value)
                if isinstance(value, np.ndarray) and value.ndim
                else None
                if np.isnat(np.asarray(value))
                else str(value)
            )
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds a {type(value).__name__}")


_encoder = msgspec.json.Encoder(enc_hook=_convert)
