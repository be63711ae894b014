"""The reprs of views and loaders, and pages of rows. A repr never raises, commits or moves a loader."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, override

import numpy as np

from hub.notebook import layout, summary
from hub.notebook.markup import document, framed
from hub.notebook.plain import clip, counted, printable, table, terminal_width
from hub.notebook.preview import Preview, as_text, preview
from hub.training.order import Shuffle
from hub.view import View
from hub.views.node import Epoch, Node
from hub.views.ops.choose import whole_number
from hub.views.ops.search import searches

if TYPE_CHECKING:
    from hub.training.loader import Loader

FIRST_ROWS = 5
REPORT_ROWS = 10
MEDIA_BYTES = 3 << 20  # for a repr, which nobody asked for
PAGE_MEDIA_BYTES = 16 << 20  # for each row of show()


def view_text(view: View) -> str:
    return _text("View", lambda: summary.of_view(view))


def loader_text(loader: Loader) -> str:
    return _text("Loader", lambda: summary.of_loader(loader))


def _text(kind: str, summarize: Callable[[], summary.Summary]) -> str:
    try:
        return str(summarize())
    except Exception as error:
        return printable(f"{kind} that cannot be read: {error}")


def view_html(view: View, n: int = FIRST_ROWS) -> str:
    def rows() -> str:
        node = view._node
        found = preview(node, np.arange(min(n, len(node))), MEDIA_BYTES)
        return _rows_html(node, found, _position(found, len(node), 20))

    return _html(lambda: summary.of_view(view), rows)


def report_page(view: View, description: Any) -> str:
    """The display and the statistics as one file, which needs nothing else."""
    found = summary.of_view(view)
    return document(found.place, view_html(view, REPORT_ROWS) + description._repr_html_())


def loader_html(loader: Loader) -> str:
    def rows() -> str:
        epoch, position = loader._next_start()
        steps = loader._steps(position)
        if not len(steps):
            return layout.rows_html(Preview([], {}, 0), {}, "No step is left in this epoch.")
        chosen, _ = steps.positions(steps.bounds(0, 1), loader.rank, loader.shuffle)
        chosen = Shuffle(loader._rows, loader.seed, epoch)[chosen] if loader.shuffle else chosen
        found = preview(loader._node, chosen[:FIRST_ROWS], MEDIA_BYTES, Epoch(epoch))
        footer = f"{len(found.numbers)} of the next batch's {counted(len(chosen), 'row')}, before padding."
        return _rows_html(loader._node, found, footer)

    return _html(lambda: summary.of_loader(loader), rows)


def _html(summarize: Callable[[], summary.Summary], rows: Callable[[], str]) -> str:
    found = ""
    try:
        found += layout.summary_html(summarize())
        found += rows()
    except Exception as error:
        found += layout.problem_html(error)
    return framed(found)


def _rows_html(node: Node, found: Preview, footer: str) -> str:
    patterns = {
        name: [each.compiled for each in searches(node) if each.names is None or name in each.names]
        for name in found.columns
    }
    return layout.rows_html(found, patterns, footer)


def _position(found: Preview, total: int, n: int) -> str:
    if not found.numbers:
        return f"No rows here, of {total:,}." if total else "No rows."
    first, stop = found.numbers[0], found.numbers[-1] + 1
    if stop - first == total:
        return f"{counted(total, 'row')}."
    return f"Rows {first:,} to {stop - 1:,} of {total:,}." + f" Next: show({n}, start={stop})." * (stop < total)


class Page:
    """Rows that were read to be looked at: a table in a notebook, and text under print()."""

    def __init__(self, node: Node, n: int, start: int, media_bytes: int = PAGE_MEDIA_BYTES) -> None:
        self._node = node
        self._found = preview(node, np.array(range(len(node))[start:][:n], np.int64), media_bytes * n)
        self._footer = _position(self._found, len(node), n)

    def text(self, ids: bool = False) -> str:
        """The table alone. With `ids`, tokenized columns show those instead of their text."""
        found = self._found
        lines = [
            [str(number), *(clip(as_text(cells[row], ids), 400) for cells in found.columns.values())]
            for row, number in enumerate(found.numbers)
        ]
        text = table([["", *(clip(name, 60) for name in found.columns)], *lines], terminal_width())
        return text + f"\nand {counted(found.hidden, 'more column')}" * bool(found.hidden)

    @override
    def __repr__(self) -> str:
        return f"{self.text()}\n{self._footer}"

    def _repr_html_(self) -> str:
        return framed(_rows_html(self._node, self._found, self._footer))


def page(node: Node, n: int, start: int) -> Page:
    return Page(node, whole_number("n", n, 0), whole_number("start", start, -len(node)))
