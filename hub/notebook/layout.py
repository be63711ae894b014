"""The HTML of a summary, and of a page of rows."""

import re
from collections.abc import Mapping, Sequence

from hub.notebook.cell import Cell
from hub.notebook.formatting import clip, counted
from hub.notebook.markup import element, escape, find, note
from hub.notebook.preview import Preview
from hub.notebook.summary import Summary
from hub.notebook.tokens import MORE, text_html, tokens_html

OPEN_COLUMNS = 8
SHOWN_MESSAGES = 6

Patterns = Sequence[re.Pattern[str]]


def summary_html(summary: Summary) -> str:
    title = element("b", summary.kind, "kind") + element("code", escape(summary.place))
    facts = "".join(element("span", escape(fact)) for fact in summary.facts)
    message = note(f"“{clip(summary.message, 200)}”") if summary.message else ""
    lines = "".join(
        element("div", element("b", escape(name)) + element("div", element("code", escape(type)) + _how(how)))
        for name, type, how in summary.columns
    )
    schema = element("div", lines, "schema") + "".join(map(note, summary.notes))
    if len(summary.columns) > OPEN_COLUMNS:
        schema = element("details", element("summary", "Schema") + schema)
    return element("div", element("div", title, "title") + element("div", facts, "facts") + message + schema, "head")


def _how(words: str) -> str:
    return " " + element("span", escape(words)) if words else ""


def problem_html(error: Exception) -> str:
    return element("div", escape(clip(f"{type(error).__name__}: {error}", 1000)), "problem")


def rows_html(shown: Preview, patterns: Mapping[str, Patterns], footer: str) -> str:
    names = {name: escape(clip(name, 60)) for name in shown.columns}
    head = element("tr", "".join(element("th", name) for name in ["", *names.values()]))
    body = [
        element("th", f"{number:,}")
        + "".join(
            f'<td data-name="{names[name]}">{cell_html(cells[row], patterns.get(name, ()))}</td>'
            for name, cells in shown.columns.items()
        )
        for row, number in enumerate(shown.numbers)
    ]
    table = element("table", element("thead", head) + element("tbody", "".join(element("tr", each) for each in body)))
    cells = [cell for column in shown.columns.values() for cell in column]
    hints = [footer, *[f"{counted(shown.hidden, 'more column')}: select them by name."] * bool(shown.hidden)]
    hints += ["Hover over a token for its id."] * any(cell.kind == "tokens" for cell in cells)
    hints += ["Grey tokens carry no loss."] * any(cell.trained is not None for cell in cells)
    return element("div", table, "rows") * bool(body) + element("div", escape(" ".join(hints)), "foot")


def cell_html(cell: Cell, patterns: Patterns) -> str:
    match cell.kind:
        case "missing":
            return element("em", cell.text, "missing")
        case "label":
            return element("span", escape(clip(cell.text, 80)), "label", cell.note)
        case "tokens":
            inner = block(tokens_html(cell, patterns), "tokens")
        case "text":
            inner = block(text_html(cell.text, cell.complete, patterns), "text", len(cell.text))
        case "messages":
            said = [
                element("div", element("b", escape(clip(role, 20)), "role") + text_html(content, True, patterns))
                for role, content in cell.messages[:SHOWN_MESSAGES]
            ]
            inner = block("".join(said) + MORE * (len(cell.messages) > SHOWN_MESSAGES), "text")
        case "image":
            inner = f'<img src="{cell.url}" alt="">' if cell.url else ""
        case "audio":
            inner = f'<audio controls preload="metadata" src="{cell.url}"></audio>' if cell.url else ""
        case _:
            inner = element("code", text_html(cell.text, cell.complete, patterns), "long" * (len(cell.text) > 30))
    unseen = patterns and not cell.complete and not find(cell.text, patterns)
    return inner + note(cell.note + ", any match is further on" * bool(unseen))


def block(inner: str, kind: str, length: int = 100) -> str:
    return f'<div dir="auto" class="hub-{kind}{" hub-long" * (length > 30)}">{inner}</div>'
