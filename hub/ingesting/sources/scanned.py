"""Files that can be read at any row, and the view's node over them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, override

import numpy as np

from hub.arrays.arrow import Tensors
from hub.arrays.cells import Cells, Fixed, Objects
from hub.arrays.convert import to_cells
from hub.arrays.ragged import offsets_of
from hub.batches.batch import Batch
from hub.batches.field import UNKNOWN, Field, Layout, Schema
from hub.batches.results import infer_field
from hub.columns.inference import kind_of, type_of
from hub.columns.snapshot import decode_parts
from hub.errors import HubError, InputError, SchemaError
from hub.ingesting.block import same_length
from hub.ingesting.files.listing import Entry
from hub.ingesting.flatten import flat_columns
from hub.ingesting.pictures import ANY_PICTURE, Layouts, picture_type, require_same_type
from hub.ingesting.sources.arrow import arrow_block
from hub.ingesting.sources.features import classes_for, declared_types
from hub.ingesting.sources.pandas_columns import SavedFrame
from hub.runtime import threads
from hub.schema import ColumnType
from hub.schema.base import BadCellError
from hub.schema.lists import innermost
from hub.views.node import Epoch, Node, Pick, Picks
from hub.views.projection import composed, known_field, picked

if TYPE_CHECKING:
    import pyarrow as pa

HEAD_ROWS = 16  # that tell masks from photos
HELD_BYTES = 256 << 20  # of decoded row groups, beyond the one in use


class Scannable[Source = Any]:
    """A subclass sets `rows` and `types`, and gives values(). Each process opens the file for itself."""

    rows: int
    types: Mapping[str, ColumnType | None]

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self._open: dict[int, tuple[Source, threads.Lock]] = {}

    @override
    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_open": {}}

    def connect(self) -> Any:
        return None

    def opened(self) -> tuple[Source, threads.Lock]:
        return self._open.get(os.getpid()) or self._open.setdefault(os.getpid(), (self.connect(), threads.Lock()))

    def values(self, source: Source, name: str, rows: np.ndarray) -> Cells | np.ndarray | Sequence[object]:
        """Of rows that are sorted and distinct, as the column's type takes them."""
        raise NotImplementedError

    def place(self, row: int) -> str:
        return f"{self.entry.url}, row {row + 1}"


class ArrowFile[Source = Any](Scannable[Source]):
    """Rows in groups, of which one column can be decoded alone."""

    def __init__(self, entry: Entry, wanted: Sequence[str] | None) -> None:
        super().__init__(entry)
        schema, sizes = self.describe(self.opened()[0])
        self._starts, self._declared = offsets_of(sizes), declared_types(schema)
        self._held: dict[tuple[int, str], pa.Table] = {}
        self.rows, self._fields, types = int(self._starts[-1]), {}, {}
        self._frame = SavedFrame(schema, lambda: self.rows)
        for field in self._frame.chosen(wanted):
            empty = self._frame.restored(schema.empty_table().select(self._frame.fields([field])), [field])
            for name, values in flat_columns({field: empty[field]}, None, self._declared):
                self._fields[name] = field
                # Lists of lists may turn out uneven, and what Arrow gives as Python objects may be anything.
                known = None not in values.shape[1:] if isinstance(values, Tensors) else not isinstance(values, Objects)
                types[name] = self._declared.get(name) or (type_of(kind_of(values)) if known else None)
        self.pictures: dict[str, Layouts] = {}
        for name, type in types.items():
            if type and innermost(type) == ANY_PICTURE:
                first = self.head(self.opened()[0], self._fields[name]) if self.rows else schema.empty_table()
                block = arrow_block(first, {name: type}, str, local=False)
                types[name] = block.types[name]
                self.pictures |= block.pictures
        self.types = types

    @override
    def __getstate__(self) -> dict[str, object]:
        return super().__getstate__() | {"_held": {}}

    def describe(self, source: Source) -> tuple[pa.Schema, list[int]]:
        """The Arrow schema, and each group's rows."""
        raise NotImplementedError

    def group(self, source: Source, index: int, field: str) -> pa.Table:
        raise NotImplementedError

    def head(self, source: Source, field: str) -> pa.Table | pa.RecordBatch:
        """The first rows of a file that has some."""
        return self.group(source, int(self._starts.searchsorted(0, "right")) - 1, field).slice(0, HEAD_ROWS)

    @override
    def values(self, source: Source, name: str, rows: np.ndarray) -> Cells | np.ndarray | Sequence[object]:
        import pyarrow as pa

        if numbers := self._frame.range.get(name):
            return numbers.start + numbers.step * rows
        [field] = self._frame.fields([self._fields[name]])
        taken, bounds = [], rows.searchsorted(self._starts)
        for index in np.flatnonzero(np.diff(bounds)).tolist():
            key = index, field
            table = self._held.pop(key, None)
            if table is None:
                while sum(each.nbytes for each in self._held.values()) > HELD_BYTES:
                    del self._held[next(iter(self._held))]
                table = self.group(source, *key).combine_chunks()
            self._held[key] = table
            taken.append(table.take(rows[bounds[index] : bounds[index + 1]] - self._starts[index]))
        block = arrow_block(self._frame.restored(pa.concat_tables(taken)), self._declared, str, local=False)
        if name in self.pictures:
            place = f"{self.place(int(rows[0]))}: column {name!r}"
            require_same_type(place, self.types[name], self.pictures[name], block.pictures[name])
        values = dict(flat_columns(block.values, [name], self._declared))[name]
        return classes_for(values, own, own) if (own := self._declared.get(name)) else values


def type_pictures_alike(files: Sequence[Scannable]) -> None:
    """By the first pictures of all the files, since one may hold only grey masks and the next palettes."""
    tables = [file for file in files if isinstance(file, ArrowFile)]
    for name in {name for file in tables for name in file.pictures}:
        holders = [file for file in tables if name in file.pictures]
        layouts = frozenset().union(*(file.pictures[name] for file in holders))
        for file in holders:
            file.pictures[name] = layouts
            file.types = {**file.types, name: picture_type(file.types[name] or ANY_PICTURE, layouts)}


class ArrayFile(Scannable):
    """connect() gives columns that have a length, and can be indexed by rows."""

    def __init__(self, entry: Entry, wanted: Sequence[str] | None) -> None:
        super().__init__(entry)
        self.wanted = wanted
        columns = self.opened()[0]
        self.rows = same_length({name: len(each) for name, each in columns.items()})
        first = {name: to_cells(self.values(columns, name, np.arange(min(1, self.rows)))) for name in columns}
        self.types = {
            name: type_of(kind) if (kind := kind_of(values)).family == "text" or isinstance(values, Fixed) else None
            for name, values in first.items()
        }

    @override
    def values(self, source: Mapping[str, Any], name: str, rows: np.ndarray) -> Cells | np.ndarray | Sequence[object]:
        return dict(flat_columns({name: source[name][rows]}, None, [name]))[name]


@dataclass(eq=False)
class Scanned(Node):
    source: Scannable
    picks: Picks
    layout: Layout = "dict"

    @override
    def __len__(self) -> int:
        return self.source.rows

    def _field(self, pick: Pick) -> Field:
        type = self.source.types[pick.name]
        return Field(type) if type else UNKNOWN

    @cached_property
    @override
    def known_schema(self) -> Schema:
        return Schema({new: self._field(pick).in_form(pick.form) for new, pick in self.picks.items()}, self.layout)

    @cached_property
    @override
    def place(self) -> str:
        return self.source.entry.url

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        ordered = bool((rows[1:] > rows[:-1]).all())
        distinct, order = (rows, rows) if ordered else np.unique(rows, return_inverse=True)
        columns, fields = {}, {}
        for new, pick in self.picks.items():
            cells, field = self._read(pick, distinct)
            cells = picked(self.place, distinct, pick, cells, field)
            columns[new], fields[new] = cells if ordered else cells.take(order), field.in_form(pick.form)
        return Batch(columns, Schema(fields, self.layout))

    def _read(self, pick: Pick, rows: np.ndarray) -> tuple[Cells, Field]:
        """In the pick's form where the column's type has that, and else as values."""
        name, type, (source, lock) = pick.name, self.source.types[pick.name], self.source.opened()
        try:
            with lock:
                values = to_cells(self.source.values(source, name, rows) if len(rows) else [])
            if type is None:
                return (cells := Objects(values.to_list())), infer_field(cells)
            form = pick.form if pick.form and (pick.form == "parts" or type.needs(pick.form)) else "value"
            return decode_parts(type, form, type.encode_values(values), len(rows)), Field(type, form=form)
        except BadCellError as error:
            raise SchemaError(f"{self.source.place(int(rows[error.index]))}: column {name!r}: {error}") from None
        except HubError:
            raise
        except (OSError, ValueError) as error:
            raise InputError(f"{self.place}: cannot read column {name!r} ({error}). Check that it is whole.") from error

    @override
    def project(self, picks: Picks, layout: Layout) -> Node:
        for pick in picks.values():
            known_field(self, pick.name)
        return Scanned(self.source, composed(self.picks, picks), layout)

    @override
    def fingerprint(self, v1: bool) -> object:
        return [os.path.basename(self.source.entry.url), self.source.entry.size, len(self)]
