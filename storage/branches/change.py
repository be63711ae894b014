"""How the rows and cells of one version became those of another. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched, groupby

import numpy as np

from hub.storage.commits.documents import Merge, Ref, StoredChange
from hub.storage.commits.rebase import Footprint
from hub.storage.format.layout import MAX_ROWS
from hub.storage.table.ranges import GAP, Ranges
from hub.storage.table.rows import Matching, Rows
from hub.storage.table.table import Spans, Table


@dataclass(frozen=True)
class Change:
    """Old rows with no match were removed, and new ones with none were added."""

    matching: Matching
    written: Mapping[str, Rows] = field(default_factory=dict)  # by column id, in the new numbers
    origins: frozenset[Ref] = frozenset()  # earlier versions whose rows may be among the added ones

    @classmethod
    def of_commit(cls, touched: Footprint) -> Change:
        kept = Matching.packed(Rows.first(touched.rows) - (touched.deleted.rows() if touched.deleted else Rows()))
        return cls(kept, {column: kept.follow(spans.rows()) for column, spans in touched.written.items()})

    @classmethod
    def of_writes(cls, commits: Sequence[Footprint]) -> Change:
        """Of consecutive commits that deleted nothing, so that every row kept its number."""
        kept = Rows.first(commits[0].rows)
        runs: dict[str, tuple[list[int], list[int]]] = {}
        for touched in commits:
            for column, spans in touched.written.items():
                starts, lengths = runs.setdefault(column, ([], []))
                starts += spans.starts
                lengths += spans.lengths
        return cls(Matching.same(kept), {column: Rows.of(*each) & kept for column, each in runs.items()})

    @classmethod
    def of_tables(cls, old: Table, new: Table) -> Change:
        """Where the log does not say: a row is the same if one of its cells still lies in the same place."""
        shared = {
            id: same_places(old.columns[id].ranges, new.columns[id].ranges) for id in old.columns.keys() & new.columns
        }
        matching = Matching()
        for id in sorted(shared):
            matching |= shared[id]
        return cls(matching, dict.fromkeys(shared, matching.news))

    @classmethod
    def of_merge(cls, merge: Merge) -> Change:
        """From the version that was merged to the result."""
        written = {column: spans.rows() for column, spans in merge.change.written.items()}
        return cls(Matching(*merge.change.matching), written, frozenset(merge.origins))

    def stored(self) -> StoredChange:
        runs = self.matching
        written = {column: Spans.of_rows(rows) for column, rows in self.written.items() if len(rows)}
        return StoredChange((runs.old.tolist(), runs.new.tolist(), runs.lengths.tolist()), written)

    def then(self, later: Change) -> Change:
        written = {column: later.matching.follow(rows) for column, rows in self.written.items()}
        written |= {column: rows | written.get(column, Rows()) for column, rows in later.written.items()}
        return Change(self.matching.then(later.matching), written, self.origins | later.origins)

    def __or__(self, other: Change) -> Change:
        """With the rows that only another way between the same two versions can follow."""
        matching = self.matching | other.matching
        written = joined(self.written, other.written, matching.news - self.matching.news)
        return Change(matching, written, self.origins | other.origins)


def joined(written: Mapping[str, Rows], more: Mapping[str, Rows], within: Rows) -> dict[str, Rows]:
    return {**written, **{column: written.get(column, Rows()) | (rows & within) for column, rows in more.items()}}


type Step = Change | Footprint


def in_turn(steps: Sequence[Step]) -> Change:
    """In pairs, since adding many small ones to a growing one would take quadratic time."""
    changes: list[Change] = []
    for only_writes, group in groupby(steps, lambda step: isinstance(step, Footprint) and not step.deleted):
        if only_writes:
            changes.append(Change.of_writes([step for step in group if isinstance(step, Footprint)]))
        else:
            changes += [Change.of_commit(step) if isinstance(step, Footprint) else step for step in group]
    while len(changes) > 1:
        changes = [pair[0].then(pair[1]) if pair[1:] else pair[0] for pair in batched(changes, 2, strict=False)]
    return changes[0]


def places(ranges: Ranges, numbers: dict[str, int]) -> Matching:
    """From a column's rows to their places: MAX_ROWS times the piece's number, which it adds, plus the row in it."""
    own = np.array([numbers.setdefault(piece.name, len(numbers)) for piece in ranges.pieces], np.int64)
    held = np.flatnonzero(ranges.piece != GAP)
    return Matching(
        ranges.starts[held], own[ranges.piece[held]] * MAX_ROWS + ranges.first[held], np.diff(ranges.starts)[held]
    )


def same_places(old: Ranges, new: Ranges) -> Matching:
    numbers: dict[str, int] = {}
    return places(old, numbers).then(places(new, numbers).inverse())


def unchanged(old: Table, new: Table, column: str, matching: Matching) -> Rows:
    """The old rows whose cell is surely the same in both tables: in the same place, or unwritten."""
    before, after = old.columns[column].ranges, new.columns[column].ranges
    unwritten = matching.olds - places(before, {}).olds - matching.inverse().follow(places(after, {}).olds)
    return matching.agreeing(same_places(before, after)) | unwritten
