"""A diff as text and as HTML: its counts, and old beside new for a page of changed cells."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os.path import commonprefix
from typing import NamedTuple, override

import numpy as np

from hub.notebook import layout
from hub.notebook.cell import Cell
from hub.notebook.display import MEDIA_BYTES
from hub.notebook.formatting import clip, counted, printable, table, terminal_width
from hub.notebook.markup import element, escape, framed, highlighted, note
from hub.notebook.preview import as_text, preview
from hub.views.node import Node
from hub.views.projection import select

MAX_LINES = 20
# Of a long text, what is shown starts this far before the first difference.
BEFORE, CHARACTERS, TERMINAL_BEFORE = 60, 400, 12


class ChangedCell(NamedTuple):
    column: str
    row: int
    old: Cell
    new: Cell


@dataclass(frozen=True)
class ChangedColumn:
    name: str
    old_name: str
    rows: np.ndarray
    old_rows: np.ndarray


def changed_cells(old: Node, new: Node, columns: Sequence[ChangedColumn]) -> Iterator[ChangedCell]:
    for each in columns:
        before, after = (
            preview(select(node, [name]), rows, MEDIA_BYTES // len(columns)).columns[name]
            for node, name, rows in ((old, each.old_name, each.old_rows), (new, each.name, each.rows))
        )
        yield from (ChangedCell(each.name, *cells) for cells in zip(each.rows.tolist(), before, after))


def value(attr: object) -> str:
    return clip(json.dumps(attr, ensure_ascii=False), 80)


def _differing(old: str, new: str) -> tuple[int, int]:
    """How many characters two texts share at their start, and at their end."""
    start = len(commonprefix([old, new]))  # noqa: RUF071
    return start, len(commonprefix([old[start:][::-1], new[start:][::-1]]))  # noqa: RUF071


def _texts(cell: ChangedCell) -> tuple[str, str] | None:
    both = cell.old, cell.new
    return (
        (as_text(cell.old), as_text(cell.new))
        if all(each.kind in ("text", "tokens", "messages") for each in both)
        else None
    )


def _cells_text(cell: ChangedCell) -> list[str]:
    texts = _texts(cell) or (as_text(cell.old), as_text(cell.new))
    start = _differing(*texts)[0] - TERMINAL_BEFORE if texts[0] != texts[1] and _texts(cell) else 0
    return [clip(f"…{text[start:]}" if start > 0 else text, CHARACTERS) for text in texts]


def _cells_html(cell: ChangedCell) -> list[str]:
    if not (texts := _texts(cell)):
        return [layout.cell_html(each, ()) for each in (cell.old, cell.new)]
    same_start, same_end = _differing(*texts)
    start, shown = max(0, same_start - BEFORE) * (texts[0] != texts[1]), []
    for text, each in zip(texts, (cell.old, cell.new)):
        stop = min(len(text), start + CHARACTERS)
        inner = "…" * bool(start) + highlighted(text, start, stop, [(same_start, len(text) - same_end)])
        shown.append(
            layout.block(inner + "…" * (stop < len(text) or not each.complete), "text", len(text)) + note(each.note)
        )
    return shown


@dataclass(frozen=True, repr=False)
class DiffPage:
    """A diff to look at: a table in a notebook, and text under print()."""

    title: str
    counts: Sequence[str]
    others: Mapping[str, Sequence[str]]  # changes of columns and attrs, under their headings
    cells: Sequence[ChangedCell]
    start: int
    total: int

    def _lines(self) -> list[tuple[str, str]]:
        more = {heading: len(items) - MAX_LINES for heading, items in self.others.items()}
        return [
            (heading, ", ".join(items[:MAX_LINES]) + f" and {more[heading]:,} more" * (more[heading] > 0))
            for heading, items in self.others.items()
            if items
        ]

    def footer(self, how: str = "show({n}, start={stop})") -> str:
        stop = self.start + len(self.cells)
        if len(self.cells) == self.total:
            return ""
        if not self.cells:
            return f"No cells here, of {self.total:,}."
        following = f" Next: {how.format(n=len(self.cells), stop=stop)}." * (stop < self.total)
        return f"Cells {self.start:,} to {stop - 1:,} of {self.total:,}.{following}"

    def text(self) -> str:
        """Without the footer."""
        cells = [[clip(cell.column, 60), str(cell.row), *_cells_text(cell)] for cell in self.cells]
        blocks = [printable(self.title), ", ".join(self.counts), table(self._lines())]
        blocks += ["\n" + table([["column", "row", "old", "new"], *cells], terminal_width())] * bool(cells)
        return "\n".join(filter(None, blocks))

    @override
    def __repr__(self) -> str:
        return f"{self.text()}\n{self.footer()}".rstrip()

    def _repr_html_(self) -> str:
        title = element("div", element("b", "Diff", "kind") + element("code", escape(self.title)), "title")
        facts = element("div", "".join(element("span", escape(each)) for each in self.counts), "facts")
        lines = "".join(
            element("div", element("b", name) + element("div", escape(what))) for name, what in self._lines()
        )
        rows = [
            element("th", f"{cell.row:,}")
            + f'<td data-name="column">{element("div", element("b", escape(clip(cell.column, 60))), "name")}</td>'
            + "".join(f'<td data-name="{side}">{html}</td>' for side, html in zip(("old", "new"), _cells_html(cell)))
            for cell in self.cells
        ]
        head = element("thead", element("tr", "".join(element("th", each) for each in ("row", "column", "old", "new"))))
        cells = element("table", head + element("tbody", "".join(element("tr", each) for each in rows)))
        return framed(
            element("div", title + facts + element("div", lines, "schema") * bool(lines), "head")
            + element("div", cells, "rows") * bool(rows)
            + element("div", escape(self.footer()), "foot") * bool(self.footer())
        )


def counts(added: int, removed: int, changed: int) -> list[str]:
    return [f"{counted(added, 'row')} added", f"{removed:,} removed", f"{counted(changed, 'cell')} changed"]
