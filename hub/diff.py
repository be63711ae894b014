"""Diff: what differs between two versions of a dataset."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, override

import numpy as np

from hub.arguments import whole_number
from hub.columns.column import read_columns
from hub.columns.snapshot import Snapshot
from hub.errors import HubError
from hub.runtime.lazy import LazyModule
from hub.storage.branches.ancestry import Ancestry
from hub.storage.branches.change import unchanged
from hub.storage.branches.registry import name_of
from hub.storage.table.rows import Matching, Rows
from hub.storage.table.table import same_json
from hub.view import View, view_of
from hub.views.ops.take import take
from hub.views.sources.stored import Stored

if TYPE_CHECKING:
    from hub.notebook import changes
else:
    changes = LazyModule("hub.notebook.changes")


class ColumnChanges(NamedTuple):
    added: list[str]
    removed: list[str]
    renamed: dict[str, str]  # from the old name to the new


class AttrChanges(NamedTuple):
    added: dict[str, Any]
    removed: dict[str, Any]
    changed: dict[str, tuple[Any, Any]]  # the old value and the new


class Diff:
    """What differs between two versions, made by Dataset.diff(). It is false where nothing does.

    Rows are matched by identity, not by number. A cell counts as changed once it is written, even with the same value.

    Attributes:
        old, new: The two versions, as views.
        columns: The columns that were added, removed and renamed.
        attrs: The attrs that were added, removed and changed.

    Example:
        >>> ds = hub.ingest({"n": [1, 2, 3]}, "numbers")
        >>> del ds[0]
        >>> ds["n", 1] = 30
        >>> diff = ds.diff(1)
        >>> diff.removed["n"].compute(), diff.changed, diff.old_rows(diff.changed["n"])
        (array([1]), {'n': array([1])}, array([2]))
    """

    def __init__(self, old: Snapshot, new: Snapshot) -> None:
        self._title = f"{new.url}: from {_label(old)} to {_label(new)}"
        self.old, self.new = (
            view_of(Stored.of(each, read_columns(each.reader.store, each.table))) for each in (old, new)
        )
        change = Ancestry(new.reader.store).compare(old.entry, new.entry).change()
        self._matching, before, after = change.matching, old.table.columns, new.table.columns
        self._added, self._removed = (
            Rows.first(new.rows) - change.matching.news,
            Rows.first(old.rows) - change.matching.olds,
        )
        self._changed = {
            column.name: rows
            for id, column in after.items()
            if id in before
            and len(rows := change.written.get(id, Rows()))
            and len(rows := rows - change.matching.follow(unchanged(old.table, new.table, id, change.matching)))
        }
        self.columns = ColumnChanges(
            [column.name for id, column in after.items() if id not in before],
            [column.name for id, column in before.items() if id not in after],
            {each.name: after[id].name for id, each in before.items() if id in after and each.name != after[id].name},
        )
        self.attrs = _attr_changes(old.table.attrs, new.table.attrs)

    @property
    def added(self) -> View:
        """The rows that only the new version has."""
        return _chosen(self.new, self._added)

    @property
    def removed(self) -> View:
        """The rows that only the old version has."""
        return _chosen(self.old, self._removed)

    @cached_property
    def changed(self) -> dict[str, np.ndarray]:
        """For each column with changed cells, their rows. Names and numbers are those of the new version."""
        return {name: rows.array() for name, rows in self._changed.items()}

    def old_rows(self, rows: Any) -> np.ndarray:
        """Returns the numbers that rows of the new version had in the old one, or -1 for those that were added.

        Args:
            rows: Row numbers of the new version.

        Example:
            >>> ds = hub.ingest({"n": [1, 2]}, "numbers")
            >>> del ds[0]
            >>> ds.diff(1).old_rows([0])
            array([1])
        """
        return self._matching.inverse().locate(np.atleast_1d(np.asarray(rows, np.int64)))

    def show(self, n: int = 10, start: int = 0) -> changes.DiffPage:
        """Reads a page of changed cells, old beside new: a table in a notebook, and text under print().

        Args:
            n: How many cells. They come column by column.
            start: The first of them.

        Example:
            >>> ds = hub.ingest({"word": ["teh"]}, "words")
            >>> ds["word", 0] = "the"
            >>> str(ds.diff(1).show()).splitlines()[-1]
            'word    0    teh  the'
        """
        n, start = whole_number("n", n, 0), whole_number("start", start, 0)
        shown, total, old_names = [], 0, {new: old for old, new in self.columns.renamed.items()}
        for name, rows in self._changed.items():
            places = np.arange(max(0, start - total), min(len(rows), start + n - total))
            if len(chosen := Matching.packed(rows).inverse().locate(places)):
                shown.append(changes.ChangedColumn(name, old_names.get(name, name), chosen, self.old_rows(chosen)))
            total += len(rows)
        columns, attrs, value = self.columns, self.attrs, changes.value
        others = {
            "columns added": list(map(value, columns.added)),
            "columns removed": list(map(value, columns.removed)),
            "columns renamed": [f"{value(old)} to {value(new)}" for old, new in columns.renamed.items()],
            "attrs added": [f"{value(key)}: {value(each)}" for key, each in attrs.added.items()],
            "attrs removed": list(map(value, attrs.removed)),
            "attrs changed": [
                f"{value(key)}: {value(old)} to {value(new)}" for key, (old, new) in attrs.changed.items()
            ],
        }
        cells = list(changes.changed_cells(self.old._node, self.new._node, shown))
        counts = changes.counts(len(self._added), len(self._removed), total)
        return changes.DiffPage(self._title, counts, others, cells, start, total)

    def _page(self) -> changes.DiffPage:
        """The counts alone, where the cells cannot be read."""
        try:
            return self.show()
        except HubError:
            return self.show(0)

    @override
    def __repr__(self) -> str:
        return repr(self._page())

    def _repr_html_(self) -> str:
        return self._page()._repr_html_()

    def __bool__(self) -> bool:
        return any([len(self._added), len(self._removed), self._changed, *self.columns, *self.attrs])


def _label(snapshot: Snapshot) -> str:
    branch = name_of(snapshot.reader) if snapshot.reader.forks or snapshot.entry.branches else None
    return f"version {snapshot.entry.version}" + (f" of {branch!r}" if branch else "")


def _chosen(view: View, rows: Rows) -> View:
    return view_of(take(view._node, range(*rows.edges.tolist()) if len(rows.edges) == 2 else rows.array()))


def _attr_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> AttrChanges:
    return AttrChanges(
        {key: value for key, value in new.items() if key not in old},
        {key: value for key, value in old.items() if key not in new},
        {key: (old[key], value) for key, value in new.items() if key in old and not same_json(old[key], value)},
    )
