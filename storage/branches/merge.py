"""A three-way merge of two tables, as edits of ours. It reads no cells. Pure."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np

from hub.storage.branches.ancestry import Comparison
from hub.storage.branches.change import Change, places, unchanged
from hub.storage.format.layout import MAX_ROWS
from hub.storage.format.piece import Piece, Share
from hub.storage.table.rows import Matching, Rows
from hub.storage.table.table import (
    Delete,
    DropAttr,
    DropColumn,
    Edit,
    Grow,
    JsonObject,
    Put,
    SetAttr,
    SetColumn,
    Spans,
    Table,
    same_json,
)  # fmt: skip

SHOWN_ROWS = 10
ABSENT = b""  # which JSON cannot hold

type Description = tuple[str, JsonObject]  # a column's name and meta


@dataclass(frozen=True)
class Merged:
    edits: list[Edit]
    from_theirs: Change
    conflicts: list[str]  # They were settled as asked.
    revives: bool  # It has rows that one side had deleted.


def merge(
    ours: Table,
    theirs: Table,
    bases: Sequence[Table],
    comparison: Comparison,
    theirs_win: bool,
    unwritten_piece: Callable[[int], Piece],
) -> Merged:
    """`comparison` goes from ours to theirs. `unwritten_piece` stores so many cells that were never written."""
    return _Merge(ours, theirs, bases, comparison, theirs_win).result(unwritten_piece)


def _description(table: Table, id: str) -> Description | None:
    return (table.columns[id].name, table.columns[id].meta) if id in table.columns else None


def _listed(rows: Rows) -> str:
    shown = rows.head(SHOWN_ROWS)
    more = f" and {len(rows) - len(shown):,} more" * (len(rows) > len(shown))
    return f"row{'s' * (len(rows) > 1)} {', '.join(map(str, shown))}{more}"


class _Merge:
    def __init__(
        self, ours: Table, theirs: Table, bases: Sequence[Table], comparison: Comparison, theirs_win: bool
    ) -> None:
        self.ours, self.theirs, self.bases, self.theirs_win = ours, theirs, bases, theirs_win
        self.we, self.they, self.matching = comparison.old, comparison.new, comparison.matching
        self.inherited = {id for base in bases for id in base.columns}
        self.conflicts: list[str] = []

    def result(self, unwritten_piece: Callable[[int], Piece]) -> Merged:
        ours, theirs, back = self.ours, self.theirs, self.matching.inverse()
        columns = self._without_clashes(self._columns())
        deleted = self.we.inherited - self.matching.olds
        kept = self._edited(ours, self.we.written, deleted, "here, and deleted there")
        revived = self._edited(
            theirs, self.they.written, self.they.inherited - self.matching.news, "there, and deleted here"
        )
        added = Rows.first(theirs.rows) - self.they.inherited
        deleted, added = (deleted, added | revived) if self.theirs_win else (deleted - kept, added)
        landing = back | Matching.packed(added, ours.rows)

        edits: list[Edit] = [DropColumn(id) for id in ours.columns if id not in columns]
        edits += [SetColumn(id, *each) for id, each in columns.items() if each != _description(ours, id)]
        edits += [Grow(len(added))] * bool(len(added))
        own = {id: landing.news for id in columns if id not in theirs.columns}  # cells that differ from theirs
        for id in (id for id in columns if id in theirs.columns):
            taken, own[id] = self._cells(id) if id in ours.columns else (self.matching.olds, Rows())
            source = landing.inverse().within(taken | Rows.of([ours.rows], [len(added)]))
            edits += self._puts(id, source, unwritten_piece)
        edits += [Delete(Spans.of_rows(deleted))] if len(deleted) else []
        closing = Change(Matching.packed(Rows.first(ours.rows + len(added)) - deleted))
        revives = bool(len(revived if self.theirs_win else kept))
        return Merged([*edits, *self._attrs()], Change(landing, own).then(closing), self.conflicts, revives)

    def _pick[T](self, ours: T, theirs: T, bases: Sequence[T], conflict: str, edited: bool = False) -> T:
        """The side that changed. `edited` says that both did, whatever the values say."""
        if same_json(ours, theirs):
            return ours
        ours_old, theirs_old = (any(same_json(value, base) for base in bases) for value in (ours, theirs))
        if edited or ours_old == theirs_old:  # Where each is as in another base, either may be the newer.
            self.conflicts.append(conflict)
            return theirs if self.theirs_win else ours
        return theirs if ours_old else ours

    def _columns(self) -> dict[str, Description]:
        columns = {}
        for id in {**self.ours.columns, **self.theirs.columns}:
            ours, theirs = _description(self.ours, id), _description(self.theirs, id)
            bases = [_description(base, id) for base in self.bases if id in base.columns or id not in self.inherited]
            name, one_sided = (ours or theirs or ("", {}))[0], not (ours and theirs) and id in self.inherited
            edited = one_sided and len((self.we if ours else self.they).written.get(id, Rows())) > 0
            problem = "was dropped on one side and changed on the other" if one_sided else "was renamed on both sides"
            if one_sided and not edited and self._strands_rows(id):
                edited, problem = True, "was replaced on one side, so the other's new rows would lose their cells"
            if picked := self._pick(ours, theirs, bases, f"column {name!r} {problem}", edited):
                columns[id] = picked
        return columns

    def _strands_rows(self, id: str) -> bool:
        """Whether one side has new rows with cells in this column, for which the other has put in another."""
        table, side, other = (
            (self.ours, self.we, self.theirs) if id in self.ours.columns else (self.theirs, self.they, self.ours)
        )
        column = table.columns[id]
        successors = {each.name for key, each in other.columns.items() if key not in self.inherited}
        replaced = column.name in successors or self.inherited.isdisjoint(other.columns)
        return replaced and len(places(column.ranges, {}).olds - side.inherited) > 0

    def _without_clashes(self, columns: dict[str, Description]) -> dict[str, Description]:
        """A name that both sides gave to different columns goes to the winner's. A column a/b rules out a too."""
        winner = self.theirs if self.theirs_win else self.ours
        while True:
            holders: dict[str, list[str]] = {}
            for id, (name, _) in columns.items():
                holders.setdefault(name, []).append(id)
            clashes = (
                [*holders[name], *holders[name[:end]]] if end < len(name) else holders[name]
                for name in holders
                for end in range(len(name) + 1)
                if name[end : end + 1] in ("", "/") and name[:end] in holders
            )
            if not (clash := next((ids for ids in clashes if len(ids) > 1), None)):
                return columns
            self.conflicts.append(f"both sides made a column {columns[clash[-1]][0]!r}")
            for id in clash:
                if described := _description(winner, id):
                    columns[id] = described
                else:
                    del columns[id]

    def _edited(self, table: Table, written: Mapping[str, Rows], rows: Rows, how: str) -> Rows:
        """Those of the rows that this side changed. Filling a new column is no edit of a row."""
        edits = {id: rows & each for id, each in written.items() if id in table.columns and id in self.inherited}
        for id, each in edits.items():
            if len(each):
                self.conflicts.append(f"{_listed(each)} of column {table.columns[id].name!r}: changed {how}")
        return reduce(or_, edits.values(), Rows())

    def _cells(self, id: str) -> tuple[Rows, Rows]:
        """Our rows that take their cell, and those that keep another one."""
        ours = self.we.written.get(id, Rows()) & self.matching.olds
        theirs = self.matching.inverse().follow(self.they.written.get(id, Rows()))
        if len(theirs):
            same = unchanged(self.ours, self.theirs, id, self.matching)
            ours, theirs = ours - same, theirs - same
        if len(both := ours & theirs):
            self.conflicts.append(f"{_listed(both)} of column {self.ours.columns[id].name!r}: changed on both sides")
        return (theirs, ours - theirs) if self.theirs_win else (theirs - ours, ours)

    def _puts(self, id: str, source: Matching, unwritten_piece: Callable[[int], Piece]) -> list[Put]:
        """Lays their pieces over our rows. `source` goes from those to their rows."""
        if not len(source.old):
            return []
        ranges, numbers, puts = self.theirs.columns[id].ranges, dict[str, int](), []
        runs = source.then(places(ranges, numbers))
        pieces = {numbers[piece.name]: piece for piece in ranges.pieces}
        if len(runs.old):
            spans = zip(*(each.tolist() for each in (*np.divmod(runs.new, MAX_ROWS), runs.lengths)))
            shares: list[Piece] = [
                Share(pieces[number].name, pieces[number].rows, pieces[number].arrays, (first, count))
                for number, first, count in spans
            ]
            puts.append(Put(id, Spans.of(runs.old, runs.lengths), shares))
        # Only a restore makes a cell unwritten again.
        if id in self.ours.columns and len(cleared := (source.olds - runs.olds) & Rows.first(self.ours.rows)):
            puts.append(Put(id, Spans.of_rows(cleared), [unwritten_piece(len(cleared))]))
        return puts

    def _attrs(self) -> list[Edit]:
        edits: list[Edit] = []
        for key in {**self.ours.attrs, **self.theirs.attrs}:
            ours, theirs, *bases = (table.attrs.get(key, ABSENT) for table in (self.ours, self.theirs, *self.bases))
            if (value := self._pick(ours, theirs, bases, f"attrs[{key!r}] was changed on both sides")) is not ours:
                edits.append(DropAttr(key) if value is ABSENT else SetAttr(key, value))
        return edits
