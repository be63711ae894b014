"""A view as JSON Lines. Bytes are written as base64, and timestamps as ISO 8601."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from hub.arrays.cells import Cells, Fixed, blanked
from hub.arrays.ragged import Ragged
from hub.batches.field import Field
from hub.errors import SchemaError
from hub.exports.features import with_files
from hub.exports.streaming import write_behind
from hub.exports.value_types import JSON, declared_type, widened
from hub.views.node import Node
from hub.views.tree import scan

UNWRITABLE = (TypeError, UnicodeError, RecursionError)


def write(node: Node, path: Path) -> None:
    node, lost, row_type = with_files(node), set[str](), cache(_row_type)

    def blocks() -> Iterator[bytes]:
        for _, batch in scan(node, "export"):
            columns = {name: json_values(cells, batch.schema[name]) for name, cells in batch.columns.items()}
            try:
                lost.update(name for name, cells in batch.columns.items() if loses_nan(cells, batch.schema[name]))
                yield encoder.encode_lines(map(row_type(*columns), *columns.values(), strict=False))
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


def _row_type(*names: str) -> Callable[..., object]:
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


def loses_nan(cells: Cells, field: Field) -> bool:
    """Whether they hold NaN or infinity, which a declared JSON column cannot."""
    if isinstance(cells, Fixed):
        return _has_nan(cells.to_array())
    return declared_type(field) is not JSON and _has_nan(cells.values if isinstance(cells, Ragged) else cells.to_list())


def _has_nan(value: object) -> bool:
    if isinstance(value, list | tuple | dict):
        inner = value.values() if isinstance(value, dict) else value
        return any(_has_nan(each) for each in inner if type(each) not in (str, int, bytes))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "fc" and not np.isfinite(np.ma.filled(value, 0)).all()
    return isinstance(value, float) and not math.isfinite(value)


def json_values(cells: Cells, field: Field) -> list[object]:
    """A Python value for each row. Arrays inside are converted as they are written."""
    cells = widened(cells, field)
    if isinstance(cells, Fixed) and cells.values.ndim == 1 and cells.values.dtype.kind != "M":
        return blanked(cells.values.tolist(), cells.nulls)
    return cells.to_list()


def convert(value: object) -> object:
    """One step toward what JSON has."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind != "M":
            return value.tolist()
        return list(value) if isinstance(value, np.ndarray) and value.ndim else None if np.isnat(value) else str(value)
    if isinstance(value, complex):
        return {"real": value.real, "imag": value.imag}
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds a {type(value).__name__}")


encoder = msgspec.json.Encoder(enc_hook=convert)
