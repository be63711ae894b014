"""Which of the point and the comma is a CSV file's decimal mark. 1.200 is 1.2 to some writers, and 1200 to others."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from hub.errors import UsageError, brief
from hub.ingesting.block import AmbiguousError
from hub.ingesting.readers.csv.parsing import grouped

NUMBERS = {
    ".": rf"(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?|{grouped('.')}",
    ",": rf"\d+(,\d+)?([eE][-+]?\d+)?|{grouped(',')}",
}
# These search a column that has a line for each value.
NO_NUMBER = {mark: re.compile(rf"(?m)^(?! *-?({number}|inf|nan|NaN)? *$)") for mark, number in NUMBERS.items()}
MARKED, WHOLE, PADDED = re.compile(r"(?m)^.*[.,].*"), re.compile(r"(?m)^ *-?\d+ *$"), re.compile(r"\.\d\d0")
# As Block.number_format has them: the decimal mark, then the one that groups thousands.
KNOWN = {".": ".,", ",": ",."}


@dataclass
class Seen:
    """What one column has shown so far."""

    possible: set[str] = field(default_factory=lambda: set(NO_NUMBER))  # the marks under which it is all numbers
    first: tuple[str, str] | None = None  # its first value that has a mark, and where that is
    whole: bool = False  # Some values have no mark.
    padded: bool = False  # Some that have one end in a zero.

    def add(self, values: list[str], place: Callable[[int], str]) -> None:
        text = "\n".join(values)
        if not text.strip("-0123456789\n"):  # far quicker than a pattern
            self.whole = self.whole or bool(text.strip())
            return
        self.possible = {mark for mark in self.possible if not NO_NUMBER[mark].search(text)}
        if len(self.possible) > 1:
            self.whole = self.whole or bool(WHOLE.search(text))
            self.padded = self.padded or bool(PADDED.search(text))
        if self.possible and not self.first and (found := MARKED.search(text)):
            self.first = found[0], place(next(row for row, value in enumerate(values) if found[0] in value))


class Marks:
    """Follows one file. The mark is a point, unless it is given, or semicolons and the numbers both say a comma."""

    def __init__(self, decimal: str | None, delimiter: str) -> None:
        if decimal not in (None, *KNOWN):
            raise UsageError(f"decimal is {brief(decimal)}. Use '.' or ','.")
        self.decimal = decimal
        self.delimiter = delimiter
        self.seen: dict[str, Seen] = {}

    def of(self, rows: list[Any], columns: Mapping[str, int], place: Callable[[int], str]) -> str:
        """The marks with which to read the next block."""
        if self.decimal is None:
            committed = self._showing({"."}) or self._showing({".", ","})  # An earlier block was read with a point.
            for name, index in columns.items():
                if "," in (seen := self.seen.setdefault(name, Seen())).possible:
                    seen.add(list(map(itemgetter(index), rows)), place)
            if self.delimiter == ";" and self._showing({","}) and not committed and not self._showing({"."}):
                self.decimal = ","
        return KNOWN.get(self.decimal or "", ".")

    def check(self) -> None:
        """At the file's end, refuses it if a column may have been meant otherwise than it was read."""
        if self.decimal is not None:
            return
        points, commas = self._showing({"."}), self._showing({","})
        # In a file that commas divide, a quoted 1,5 is more often a list than a number, and stays text.
        doubtful = [] if self.delimiter == "," else commas.copy()
        for name in self._showing({".", ","}):
            seen = self.seen[name]
            # A writer that pads 1.2 to 1.200 would also pad 950.
            mixed = seen.whole and (seen.padded or self.delimiter != ",")
            if self.delimiter == ";" or (seen.first and "." in seen.first[0] and not points and (commas or mixed)):
                doubtful.append(name)
        if doubtful and (first := self.seen[doubtful[0]].first):
            raise AmbiguousError(
                f"{first[1]}: column {doubtful[0]!r} has {brief(first[0])}, which depends on the decimal mark. "
                "Pass decimal=',' if 1,5 is one and a half, or decimal='.' if 1.5 is."
            )

    def _showing(self, marks: set[str]) -> list[str]:
        return [name for name, seen in self.seen.items() if seen.first and seen.possible == marks]
