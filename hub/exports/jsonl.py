"""A view as JSON Lines. Bytes are written as base64, and timestamps as ISO 8601."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from hub.arrays.ragged import Ragged
from hub.errors import SchemaError
from hub.exports.features import with_files
from hub.exports.layouts import JSON, declared_layout
from hub.exports.streaming import write_behind
from hub.schema.base import to_values
from hub.views.node import UNKNOWN, Node
from hub.views.ops.choose import scan

NUMPY: Any = (np.ndarray, np.generic)
UNWRITABLE = (TypeError, UnicodeError, RecursionError)


def write(node: Node, path: Path) -> None:
    node, lost, row_type = with_files(node), set[str](), cache(_row_type)

    def blocks() -> Iterator[bytes]:
        for _, batch in scan(node, "export"):
            columns = {name: json_values(cells) for name, cells in batch.items()}
            try:
                lost.update(name for name, cells in batch.items() if not is_json(node, name) and has_nan(cells))
                yield encoder.encode_lines(map(row_type(*batch), *columns.values(), strict=False))
            except UNWRITABLE:
                for name, values in columns.items():
                    with blaming_column(node, name):
                        encoder.encode(values)
                raise

    with pa.output_stream(path) as file:
        write_behind(file.write, blocks())
    if lost:
        warnings.warn(
            f"JSON has no NaN or infinity, so those in {sorted(lost)} are null. Parquet keeps them.", stacklevel=4
        )


def _row_type(*names: str) -> Callable[..., Any]:
    """A struct is several times quicker to make than a dict, but its keys cannot be those that need escaping."""
    fields = {f"field{number}": name for number, name in enumerate(map(str, names))}
    try:
        return msgspec.defstruct("Row", list(fields), rename=fields, gc=False)
    except ValueError:
        return lambda *values: dict(zip(names, values))


@contextmanager
def blaming_column(node: Node, name: str) -> Iterator[None]:
    try:
        yield
    except UNWRITABLE as error:
        raise SchemaError(f"{node.place}: column {name!r} cannot be written as text ({error}). Convert it.") from error


def is_json(node: Node, name: str) -> bool:
    return declared_layout(node.columns.get(name, UNKNOWN)) is JSON


def has_nan(cells: Any) -> bool:
    """Or infinity."""
    if isinstance(cells, list | tuple | dict):
        inner = cells.values() if isinstance(cells, dict) else cells
        return any(has_nan(each) for each in inner if type(each) not in (str, int, bytes))
    values = cells.values if isinstance(cells, Ragged) else cells
    if isinstance(values, NUMPY):
        return values.dtype.kind in "fc" and not np.isfinite(np.ma.filled(values, 0)).all()
    return isinstance(values, float) and not math.isfinite(values)


def json_values(cells: Any) -> list[Any]:
    """A Python value for each row. Arrays inside are converted as they are written."""
    if isinstance(cells, np.ndarray) and cells.ndim == 1 and cells.dtype.kind != "M":
        return cells.tolist()
    return to_values(cells)


def convert(value: Any) -> Any:
    """One step toward what JSON has."""
    if isinstance(value, NUMPY):
        if value.dtype.kind != "M":
            return value.tolist()
        return list(value) if value.ndim else None if np.isnat(value) else str(value)
    if isinstance(value, complex):
        return {"real": value.real, "imag": value.imag}
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds a {type(value).__name__}")


encoder = msgspec.json.Encoder(enc_hook=convert)
