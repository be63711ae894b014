"""The reprs of views and loaders, and pages of rows. A repr never raises, commits or moves a loader."""

from collections.abc import Callable
from typing import override

import numpy as np

from hub.arguments import whole_number
from hub.notebook import layout
from hub.notebook.formatting import clip, counted, printable, table, terminal_width
from hub.notebook.markup import framed
from hub.notebook.preview import Preview, as_text, preview
from hub.notebook.summary import Summary
from hub.views.node import Epoch, Node
from hub.views.ops.search import searches

FIRST_ROWS = 5
MEDIA_BYTES = 3 << 20  # for a repr, which nobody asked for
PAGE_MEDIA_BYTES = 16 << 20  # for each row of show()


def repr_text(kind: str, summary: Callable[[], Summary]) -> str:
    try:
        return str(summary())
    except Exception as error:
        return printable(f"{kind} that cannot be read: {error}")


def repr_html(summary: Callable[[], Summary], rows: Callable[[], str]) -> str:
    """The summary above the rows, as far as they can be read, and then the error."""
    html = ""
    try:
        html += layout.summary_html(summary())
        html += rows()
    except Exception as error:
        html += layout.problem_html(error)
    return framed(html)


def first_rows_html(node: Node, n: int = FIRST_ROWS) -> str:
    shown = preview(node, np.arange(min(n, len(node))), MEDIA_BYTES)
    return _rows_html(node, shown, _position(shown, len(node), 20))


def next_batch_html(node: Node, rows: np.ndarray, epoch: int) -> str:
    """The first of the rows that a loader gives next."""
    if not len(rows):
        return layout.rows_html(Preview([], {}, 0), {}, "No step is left in this epoch.")
    shown = preview(node, rows[:FIRST_ROWS], MEDIA_BYTES, Epoch(epoch))
    footer = f"{len(shown.numbers)} of the next batch's {counted(len(rows), 'row')}, before padding."
    return _rows_html(node, shown, footer)


def _rows_html(node: Node, shown: Preview, footer: str) -> str:
    patterns = {
        name: [each.compiled for each in searches(node) if each.names is None or name in each.names]
        for name in shown.columns
    }
    return layout.rows_html(shown, patterns, footer)


def _position(shown: Preview, total: int, n: int) -> str:
    if not shown.numbers:
        return f"No rows here, of {total:,}." if total else "No rows."
    first, stop = shown.numbers[0], shown.numbers[-1] + 1
    if stop - first == total:
        return f"{counted(total, 'row')}."
    return f"Rows {first:,} to {stop - 1:,} of {total:,}." + f" Next: show({n}, start={stop})." * (stop < total)


class Page:
    """Rows that were read to be looked at: a table in a notebook, and text under print()."""

    def __init__(self, node: Node, n: int, start: int, media_bytes: int = PAGE_MEDIA_BYTES) -> None:
        self._node = node
        self._shown = preview(node, np.array(range(len(node))[start:][:n], np.int64), media_bytes * n)
        self._footer = _position(self._shown, len(node), n)

    def text(self, ids: bool = False) -> str:
        """The table alone. With `ids`, tokenized columns show those instead of their text."""
        shown = self._shown
        lines = [
            [str(number), *(clip(as_text(cells[row], ids), 400) for cells in shown.columns.values())]
            for row, number in enumerate(shown.numbers)
        ]
        text = table([["", *(clip(name, 60) for name in shown.columns)], *lines], terminal_width())
        return text + f"\nand {counted(shown.hidden, 'more column')}" * bool(shown.hidden)

    @override
    def __repr__(self) -> str:
        return f"{self.text()}\n{self._footer}"

    def _repr_html_(self) -> str:
        return framed(_rows_html(self._node, self._shown, self._footer))


def page(node: Node, n: int, start: int) -> Page:
    return Page(node, whole_number("n", n, 0), whole_number("start", start, -len(node)))
