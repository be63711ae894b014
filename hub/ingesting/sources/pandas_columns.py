"""What pandas means by its columns, in a DataFrame and in the files that it writes."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from hub.arrays.arrow import Arrow
from hub.arrays.cells import Cells, Objects
from hub.arrays.convert import to_cells
from hub.errors import InputError, brief
from hub.ingesting.flatten import choose

if TYPE_CHECKING:
    import pandas as pd


def index_names(levels: int, taken: Collection[str]) -> list[str]:
    """For an index without names, those that reset_index() gives, where no column has them."""
    if levels == 1 and "index" not in taken:
        return ["index"]
    return [name for at in range(levels + len(taken)) if (name := f"level_{at}") not in taken][:levels]


def frame_columns(frame: pd.DataFrame) -> dict[str, pd.Series | pd.Index]:
    """With its index, unless that only numbers the rows."""
    columns = {str(name): series for name, series in frame.items()}
    if len(columns) < len(frame.columns):
        raise InputError(f"The DataFrame repeats a name among {brief(list(frame.columns))}. Rename its columns.")
    index = frame.index
    levels: dict[str, pd.Series | pd.Index] = {}
    spare = iter(index_names(index.nlevels, [*columns, *map(str, index.names)]))
    for at, name in enumerate(index.names):
        level = index.get_level_values(at)
        if name is not None and str(name) not in columns | levels:
            levels[str(name)] = level
        elif index.nlevels > 1 or level.dtype.kind not in "iu":
            levels[next(spare)] = level
    return levels | columns


def series_cells(series: pd.Series | pd.Index) -> Cells:
    """Periods and intervals are text, as pandas prints them, and not the numbers that it keeps them as."""
    import pandas as pd

    values = series.dtype.categories if isinstance(series.dtype, pd.CategoricalDtype) else series
    if pd.api.types.infer_dtype(values) in ("period", "interval"):
        return Objects(list(map(str, series))).with_nulls(np.asarray(series.isna()))
    return to_cells(series)


class SavedFrame:
    """An Arrow schema that pandas may have written. Any other is left as it is."""

    def __init__(self, schema: pa.Schema, count_rows: Callable[[], int] | None = None) -> None:
        levels = [field for field in schema if re.fullmatch(r"__index_level_\d+__", field.name)]
        self._fields = {name: name for name in schema.names}  # by the name of the column
        self._unasked: list[str] = []
        self.range: dict[str, range] = {}  # A named index of even steps is only in the metadata.
        index = []
        with suppress(ValueError, KeyError, TypeError):  # It is only a hint.
            index = list((schema.pandas_metadata or {})["index_columns"])
            for each in index:
                if isinstance(each, dict) and each["name"] is not None and str(each["name"]) not in self._fields:
                    numbers = range(each["start"], each["stop"], each["step"])
                    if count_rows and count_rows() == len(numbers):  # or the file is only a part of that frame
                        self.range[str(each["name"])] = numbers
        if len(levels) == 1 >= len(index) and pa.types.is_integer(levels[0].type) and not _extension(levels[0]):
            self._unasked = [levels[0].name]
        elif levels:
            names = dict(zip((field.name for field in levels), index_names(len(levels), schema.names)))
            self._fields = {names.get(name, name): name for name in schema.names}
        self._names = {field: name for name, field in self._fields.items()}

    def chosen(self, wanted: Sequence[str] | None) -> list[str]:
        """The columns to read. An index that only numbers the rows is left out, unless it is asked for."""
        return choose([name for name in (*self.range, *self._fields) if wanted or name not in self._unasked], wanted)

    def fields(self, names: Sequence[str]) -> list[str]:
        """The schema's own names for these columns."""
        return [self._fields[name] for name in names if name not in self.range]

    def restored[T: (pa.Table, pa.RecordBatch)](self, table: T, names: Collection[str] = (), start: int = 0) -> T:
        """Some of the file's fields as columns, for the rows from `start`."""
        for at, field in enumerate(table.schema):
            if _extension(field):
                table = table.set_column(at, field.name, _as_text(field, table.column(at)))
        table = table.rename_columns([self._names[name] for name in table.schema.names]) if table.num_columns else table
        for name, numbers in self.range.items():
            if name in names:
                values = numbers.start + numbers.step * np.arange(start, start + table.num_rows)
                table = table.add_column(0, name, pa.array(values))
        return table


def _extension(field: pa.Field) -> bool:
    """Until pandas has registered its types with Arrow, only a field's metadata names them."""
    type = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    name = getattr(type, "extension_name", None) or (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return name in ("pandas.period", "pandas.interval")


def _as_text(field: pa.Field, values: Arrow) -> pa.Array:
    try:
        import pandas.core.arrays.arrow.extension_types  # noqa: F401
    except ImportError:
        raise InputError(
            f"column {field.name!r} has pandas' periods or intervals. Install pandas to read it."
        ) from None

    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    values = values.dictionary_decode() if isinstance(values, pa.DictionaryArray) else values
    if not isinstance(values, pa.ExtensionArray):
        values = pa.ipc.read_schema(pa.schema([field]).serialize())[0].type.wrap_array(values)
    return pa.array(series_cells(values.to_pandas()).to_list(), pa.string())
