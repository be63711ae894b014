"""Quotes in a CSV file: checks the guess that they enclose values, and reads those that a backslash escapes."""

import re
from collections.abc import Callable, Iterable, Iterator

from hub.ingesting.block import AmbiguousError

QUOTE_HINT = "If quotes are plain text here, pass quote=''."
ESCAPE_HINT = r"""If a quote inside a value is written \", as Spark does, pass escape='\\'."""
SETTLED = 100  # values of several lines that show that quotes enclose them
_LINE_BREAK = re.compile(r"[\r\n]+")
# Between tabs: a quote in the middle of a field, which no writer that quotes leaves alone, and one that opens a field.
_BARE = re.compile(r'"(?<=[^\t"\r\n\\]")(?=[^\t"\r\n])')
_OPENING = re.compile(r'"(?<![^\t\n]")')


class QuoteCheck:
    """Follows one file. Many between tabs have no quoting, and there two stray quotes would join the rows between."""

    def __init__(self) -> None:
        self.delimiter = "\t"  # until the first lines have shown it
        self.enclosing = self.swallowing = 0
        self.lines = 0, 0  # of the first row that may be several
        self.bare = self.opening = False

    def see(self, text: str) -> None:
        """Takes in some whole lines, as they are in the file."""
        if self.delimiter == "\t" and not self.enclosing and '"' in text:
            self.bare = self.bare or bool(_BARE.search(text))
            self.opening = self.opening or bool(_OPENING.search(text))

    def add(self, row: list[str], first: int, last: int) -> bool:
        """Takes in a row that spans these lines. Gives whether more of them could still matter."""
        if self._may_be_rows(row):
            self.swallowing += 1
            self.lines = self.lines if self.swallowing > 1 else (first, last)
        else:
            self.enclosing += 1
        return self.enclosing < self.swallowing + SETTLED

    def _may_be_rows(self, row: list[str]) -> bool:
        lines = _LINE_BREAK.split(self.delimiter.join(row))
        if any(line.count(self.delimiter) != len(row) - 1 for line in lines):
            return False
        if self.delimiter not in ",;" and len(row) > 1:
            return True
        # Prose has commas enough to fit by chance, so here each quote must be a field of its own.
        edges = f"\r\n{self.delimiter}"
        return any(_LINE_BREAK.search(value) and value[0] in edges and value[-1] in edges for value in row)

    def check(self, name: str, place: Callable[[int], str]) -> None:
        way_out = f"""{QUOTE_HINT} If they enclose values, pass quote='"'."""
        if self.swallowing and self.swallowing >= self.enclosing:
            first, last = self.lines
            raise AmbiguousError(
                f"{place(first)}: quotes join {last - first + 1:,} lines into one row, though each could be a row. "
                + way_out
            )
        if self.delimiter == "\t" and self.bare and self.opening and not self.enclosing:
            raise AmbiguousError(f"{name}: some fields are in quotes, and others have a quote as plain text. {way_out}")


def with_escapes_doubled(lines: Iterable[str], escape: str, quote: str, delimiter: str) -> Iterator[str]:
    r"""Python's parser drops every escape character. Spark's escapes only a quote or itself, and keeps C:\data."""
    pair = re.compile(f"{re.escape(escape)}([{re.escape(escape + quote)}])?")

    def doubled(field: str) -> str:
        kept = pair.sub(lambda match: match[0] if match[1] else 2 * escape, field)
        # A field that has one alone, and no quotes, was written as it is: \\host\share.
        return field.replace(escape, 2 * escape) if kept != field and quote not in field else kept

    for line in lines:
        yield delimiter.join(map(doubled, line.split(delimiter))) if escape in line else line
