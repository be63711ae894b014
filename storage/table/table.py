"""The table that describes one version, and the edits that lead from one table to the next. All pure."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import msgspec
import numpy as np

from hub.storage.format.layout import MAX_ROWS, Count, Name
from hub.storage.format.piece import Piece
from hub.storage.table.ranges import Ranges
from hub.storage.table.rows import Rows

JsonObject = dict[str, Any]  # Storage does not look inside these.


@dataclass(frozen=True)
class Column:
    name: str
    meta: JsonObject  # its type and tokenizer
    ranges: Ranges


@dataclass(frozen=True)
class Table:
    rows: int = 0
    columns: Mapping[str, Column] = field(default_factory=dict)  # by id, which a rename keeps
    attrs: Mapping[str, Any] = field(default_factory=dict)

    def pieces(self) -> list[Piece]:
        return list({piece.name: piece for column in self.columns.values() for piece in column.ranges.live}.values())


class Spans(msgspec.Struct, frozen=True, array_like=True):
    """Row ranges that are sorted, apart and not empty."""

    starts: Annotated[list[Count], msgspec.Meta(min_length=1)]
    lengths: list[Count]

    @classmethod
    def of(cls, starts: np.ndarray, lengths: np.ndarray) -> Spans:
        return cls(starts.tolist(), lengths.tolist())

    @classmethod
    def of_rows(cls, rows: Rows) -> Spans:
        return cls.of(rows.starts, rows.lengths)

    def rows(self) -> Rows:
        return Rows.of(*self.arrays())

    def arrays(self, rows: int = MAX_ROWS) -> tuple[np.ndarray, np.ndarray]:
        starts, lengths = np.array(self.starts, np.int64), np.array(self.lengths, np.int64)
        stops = starts + lengths
        if len(starts) != len(lengths) or not lengths.all() or (starts[1:] < stops[:-1]).any() or stops[-1] > rows:
            raise ValueError("row ranges are out of order or past the end")
        return starts, lengths


class _Edit(msgspec.Struct, frozen=True, tag=str.lower, tag_field="edit", omit_defaults=True):
    pass


class Grow(_Edit, frozen=True):
    """Adds unwritten rows at the end."""

    count: Count


class Put(_Edit, frozen=True):
    """Lays pieces over rows. A rewrite holds the values that those rows already have."""

    column: Name
    rows: Spans
    pieces: list[Piece]
    rewrite: bool = False


class Delete(_Edit, frozen=True):
    rows: Spans


class SetColumn(_Edit, frozen=True):
    """Adds an unwritten column, or renames the one with this id."""

    column: Name
    name: str
    meta: JsonObject


class DropColumn(_Edit, frozen=True):
    column: Name


class SetAttr(_Edit, frozen=True):
    key: str
    value: object


class DropAttr(_Edit, frozen=True):
    key: str


Edit = Grow | Put | Delete | SetColumn | DropColumn | SetAttr | DropAttr


def describe(table: Table) -> list[Edit]:
    """The edits that make a table's rows, columns and attrs, with every cell unwritten."""
    columns = [SetColumn(id, column.name, column.meta) for id, column in table.columns.items()]
    return [Grow(table.rows), *columns, *(SetAttr(key, value) for key, value in table.attrs.items())]


def same_json(one: object, other: object) -> bool:
    """Unlike ==, it tells true from 1."""
    return one == other and msgspec.json.encode(one, order="sorted") == msgspec.json.encode(other, order="sorted")


def outdates(edits: Sequence[Edit], after_checkpoint: bool) -> bool:
    """Whether the edits, or a checkpoint before them, may still hold a column's name or an attr that is gone."""
    keys = [
        (type(edit), edit.key if isinstance(edit, SetAttr) else edit.column)
        for edit in edits
        if isinstance(edit, SetAttr | SetColumn)
    ]
    drops = any(isinstance(edit, DropAttr | DropColumn) for edit in edits)
    return drops or len(set(keys)) < len(keys) or (after_checkpoint and bool(keys))


def apply(table: Table, edits: Iterable[Edit]) -> Table:
    """Raises ValueError or KeyError for an edit that does not fit the table."""
    rows, columns, attrs = table.rows, dict(table.columns), dict(table.attrs)
    for edit in edits:
        match edit:
            case Grow():
                rows += edit.count
            case Put():
                starts, lengths = edit.rows.arrays(rows)
                sizes = [piece.span[1] if sum(piece.span) <= piece.rows else 0 for piece in edit.pieces]
                if sum(sizes) != lengths.sum() or not all(sizes):
                    raise ValueError("pieces do not fill their rows")
                column = columns[edit.column]
                columns[edit.column] = replace(column, ranges=column.ranges.put(starts, lengths, edit.pieces))
            case Delete():
                starts, lengths = edit.rows.arrays(rows)
                rows -= int(lengths.sum())
                columns = {
                    id: replace(each, ranges=each.ranges.delete(starts, lengths)) for id, each in columns.items()
                }
            case SetColumn():
                ranges = columns[edit.column].ranges if edit.column in columns else Ranges.unwritten()
                columns[edit.column] = Column(edit.name, edit.meta, ranges)
            case DropColumn():
                del columns[edit.column]
            case SetAttr():
                attrs[edit.key] = edit.value
            case DropAttr():
                attrs.pop(edit.key, None)
    if rows > MAX_ROWS:
        raise ValueError(f"a dataset holds at most {MAX_ROWS:,} rows")
    return Table(rows, columns, attrs)
