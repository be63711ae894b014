"""Sources in Python: rows, dicts of columns, DataFrames, Arrow tables, and other datasets."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hub.arrays.cells import size_of
from hub.arrays.convert import is_arrow, is_from, to_cells
from hub.batches.field import BARE_NAME
from hub.errors import InputError, UsageError, brief
from hub.ingesting.block import (
    BLOCK_BYTES,
    BLOCK_ROWS,
    Block,
    Blocks,
    Row,
    SourceColumn,
    numbered,
    rows_for,
    same_length,
)
from hub.ingesting.files.paths import resolve_paths
from hub.ingesting.job.task import Advance
from hub.ingesting.pictures import ANY_PICTURE, layouts_of, picture_type
from hub.ingesting.sources.arrow import arrow_block
from hub.ingesting.sources.features import declared_types
from hub.ingesting.sources.pandas_columns import SavedFrame, frame_columns, series_cells
from hub.schema import ColumnType, Mask
from hub.schema.image_files import is_picture
from hub.views.sources.external import owned

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

IMMUTABLE = frozenset((str, int, float, bool, bytes, type(None)))


@dataclass(frozen=True)
class ReadObject:
    source: Any
    media: Sequence[str]

    @property
    def size(self) -> int | None:
        return len(self.source) if hasattr(self.source, "__len__") and not isinstance(self.source, Mapping) else None

    def blocks(self, advance: Advance) -> Blocks:
        for block in _blocks(self.source):
            yield from resolve_paths(block, self.media, lambda path: Path(path).expanduser())
            advance(len(block) if isinstance(block, Block) else 1)


def _blocks(source: Any) -> Blocks:
    if is_from(source, "datasets", "DatasetDict", "IterableDatasetDict"):
        raise UsageError(
            f"This holds the splits {brief(list(source))}. Ingest one, such as source[{next(iter(source))!r}]."
        )
    if is_from(source, "datasets", "Dataset", "IterableDataset"):
        # Features do not describe what a transform gives.
        if not source.features or getattr(source, "format", {}).get("type") == "custom":
            return map(_with_masks, _rows(iter(source)))
        schema = source.features.arrow_schema
        return _tables(source.with_format("arrow").iter(_hugging_face_rows(source)), declared_types(schema))
    if is_from(source, "pyarrow", "Table", "RecordBatch", "RecordBatchReader"):
        tables = [source] if hasattr(source, "num_rows") else source
        return _tables(tables, declared_types(source.schema))
    if is_from(source, "pandas", "DataFrame"):
        return _frame(source)
    if isinstance(source, Mapping):
        return _columns(source)
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns"):
        import pyarrow as pa

        return _blocks(pa.RecordBatchReader.from_stream(source))
    if isinstance(source, np.ndarray) and source.ndim:
        return _columns({name: source[name] for name in source.dtype.names or ()} or {BARE_NAME: source})
    if isinstance(source, Iterable) and not isinstance(source, bytes | set):
        return _rows(iter(source))
    if hasattr(source, "__getitem__") and hasattr(source, "__len__") and not isinstance(source, bytes):
        return _rows(source[index] for index in range(len(source)))
    raise UsageError(f"hub cannot ingest {brief(source)}. Give files, a table, a dataset or an iterable of rows.")


def _hugging_face_rows(source: Any) -> int:
    data = getattr(source, "data", None)
    return 64 if data is None else rows_for(data.nbytes, data.num_rows)


def _with_masks(block: Block) -> Block:
    """Declares the columns of PIL images that are masks or depth maps."""
    rows: Any = block.values
    names = {name for row in rows for name, value in row.items() if is_picture(value)}
    pictures = {name: layouts_of(row.get(name) for row in rows) for name in names}
    masks = {name: type for name in names if isinstance(type := picture_type(ANY_PICTURE, pictures[name]), Mask)}
    return replace(block, types=masks, pictures=pictures)


def _tables(tables: Iterable[pa.Table], types: Mapping[str, ColumnType]) -> Blocks:
    first = 0
    for table in tables:
        yield arrow_block(SavedFrame(table.schema).restored(table), types, numbered("row", first))
        first += table.num_rows


def _frame(frame: pd.DataFrame) -> Blocks:
    for start in range(0, len(frame), BLOCK_ROWS):
        columns = frame_columns(frame.iloc[start : start + BLOCK_ROWS])
        values: dict[str, SourceColumn] = {name: series_cells(series) for name, series in columns.items()}
        yield Block(values, size_of(values), numbered("row", start))


def _columns(given: Mapping[str, object]) -> Blocks:
    def flat(given: Mapping[str, object], prefix: str) -> Iterator[tuple[str, SourceColumn]]:
        for name, values in given.items():
            if isinstance(values, Mapping):
                yield from flat(values, f"{prefix}{name}/")
            elif isinstance(values, str | bytes) or not isinstance(values, Iterable):
                raise InputError(
                    f"column {name!r} is {brief(values)}, not a value for each row. For one row, pass [row]."
                )
            else:
                yield (
                    f"{prefix}{name}",
                    values if isinstance(values, np.ndarray) or is_arrow(values) else to_cells(values),
                )

    values = dict(flat(given, ""))
    same_length({name: len(each) for name, each in values.items()})
    yield Block(values, size_of(values), numbered("row", 0))


def _rows(source: Iterator[Any]) -> Iterator[Block]:
    """Each row is copied as it arrives, since a generator may reuse its dicts and arrays."""
    rows: list[Row] = []
    first = nbytes = 0
    for row in source:
        if type(row) is not dict:
            row = _as_row(row)
        copy = dict(row)
        for name, value in row.items():
            if type(value) is str:
                nbytes += len(value)
            elif type(value) not in IMMUTABLE or type(value) is bytes:
                copy[name] = value = owned(value)
                nbytes += _size(value)
        rows.append(copy)
        nbytes += 16 * len(copy)
        if nbytes >= BLOCK_BYTES or len(rows) == BLOCK_ROWS:
            yield Block(rows, nbytes, numbered("row", first))
            rows, first, nbytes = [], first + len(rows), 0
    yield Block(rows, nbytes, numbered("row", first))


def _size(value: Any) -> int:
    return 4 * value.width * value.height if hasattr(value, "getbands") else size_of(value)


def _as_row(row: Any) -> Mapping[str, object]:
    if isinstance(row, Mapping):
        return row
    if hasattr(row, "_asdict") or hasattr(row, "__dataclass_fields__"):
        return {name: getattr(row, name) for name in getattr(row, "_fields", None) or row.__dataclass_fields__}
    if isinstance(row, tuple):
        return {str(index): value for index, value in enumerate(row)}
    return {"text" if isinstance(row, str) else BARE_NAME: row}
