"""HTML from users' text. Everything of theirs passes through escape()."""

import re
from collections.abc import Sequence
from functools import cache
from html import escape as escape_markup
from itertools import islice
from pathlib import Path

from hub.notebook.formatting import printable

Match = tuple[int, int]


def escape(text: object) -> str:
    return escape_markup(printable(str(text)))


def element(tag: str, inner: str, kind: str = "", title: str = "") -> str:
    """`inner` is HTML already."""
    attributes = f' class="hub-{kind}"' * bool(kind) + f' title="{escape(title)}"' * bool(title)
    return f"<{tag}{attributes}>{inner}</{tag}>"


def note(text: str) -> str:
    return element("div", escape(text), "note") if text else ""


def find(text: str, patterns: Sequence[re.Pattern[str]], most: int = 64) -> list[Match]:
    spans = (match.span() for pattern in patterns for match in islice(pattern.finditer(text), most))
    return sorted(span for span in spans if span[0] < span[1])


def highlighted(text: str, start: int, stop: int, matches: Sequence[Match], breaks: bool = False) -> str:
    """text[start:stop] with its matches highlighted, and a sign for each newline."""

    def shown(low: int, high: int) -> str:
        return escape(text[low:high].replace("\n", "↵").replace("\t", "→")).replace("↵", "↵<br>" if breaks else "↵")

    pieces = []
    for low, high in matches:
        low, high = max(low, start), min(high, stop)
        if low < high:
            pieces += [shown(start, low), element("mark", shown(low, high))]
            start = high
    return "".join([*pieces, shown(start, stop)])


@cache
def _style() -> str:
    return re.sub(r"/\*.*?\*/|\n\s*", "", Path(__file__).with_name("style.css").read_text(), flags=re.DOTALL)


def framed(inner: str) -> str:
    # The last two classes keep Jupyter from typesetting whatever stands between two dollar signs.
    return f'<style>{_style()}</style><div class="hub tex2jax_ignore mathjax_ignore">{inner}</div>'


def document(title: str, inner: str) -> str:
    """A page of its own, which follows the system's theme and is forbidden to run or fetch anything."""
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; media-src data:"
    return (
        '<!doctype html><html><head><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><title>{escape(title)}</title></head>'
        f'<body style="max-width:1100px;margin:0 auto;padding:12px">{inner}</body></html>\n'
    )
