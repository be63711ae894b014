"""Detects a CSV file's decimal and thousands separators: 1.200 is 1.2 to some writers, and 1200 to others."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from operator import itemgetter

from hub.errors import UsageError, brief
from hub.ingesting.block import AmbiguousError
from hub.ingesting.readers.csv.parsing import INFINITY, MISSING, grouped
from hub.ingesting.readers.csv.strays import SHARE

NUMBERS = {
    ".": rf"(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?|{grouped('.')}",
    ",": rf"\d+(,\d+)?([eE][-+]?\d+)?|{grouped(',')}",
}
# These search a column that has a line for each value.
NO_NUMBER = {
    separator: re.compile(rf"(?m)^(?! *-?({number}|{INFINITY}|{MISSING})? *$)") for separator, number in NUMBERS.items()
}
STRAY = re.compile(rf"(?m)^(?! *-?({'|'.join(NUMBERS.values())}|{INFINITY}|{MISSING})? *$).+")
SEPARATED, INTEGER, PADDED = re.compile(r"(?m)^.*[.,].*"), re.compile(r"(?m)^ *-?\d+ *$"), re.compile(r"\.\d\d0")
# Values of Block.number_format: the decimal separator, then the thousands separator.
NUMBER_FORMATS = {".": ".,", ",": ",."}
DECIMAL_HINT = "Pass decimal=',' if 1,5 is one and a half, or decimal='.' if 1.5 is."


def check_decimal(decimal: str | None) -> None:
    if decimal not in (None, *NUMBER_FORMATS):
        raise UsageError(f"decimal is {brief(decimal)}. Use '.' or ','.")


@dataclass
class _Evidence:
    """What one column has shown so far."""

    possible: set[str] = field(default_factory=lambda: set(NO_NUMBER))  # decimal separators under which it is numeric
    first: tuple[str, str] | None = None  # its first value that has a separator, and where that is
    has_integers: bool = False
    padded: bool = False  # Some values end in a zero, as 1.200 does.
    rows: int = 0
    strays: int = 0  # values that are no number under either

    def add(self, values: list[str], place: Callable[[int], str]) -> None:
        text = "\n".join(values)
        self.rows += len(values)
        if not text.strip("-0123456789\n"):  # far quicker than a pattern
            self.has_integers = self.has_integers or bool(text.strip())
            return
        possible = self._possible_in(text)
        if not possible:  # A total at the foot says nothing of the separators above it.
            self.strays += len(list(islice(STRAY.finditer(text), int(SHARE * self.rows) + 1)))
            if 0 < self.strays < SHARE * self.rows:
                possible = self._possible_in(text := STRAY.sub("", text))
        self.possible = possible
        if len(self.possible) > 1:
            self.has_integers = self.has_integers or bool(INTEGER.search(text))
            self.padded = self.padded or bool(PADDED.search(text))
        if self.possible and not self.first and (match := SEPARATED.search(text)):
            self.first = match[0], place(next(row for row, value in enumerate(values) if match[0] in value))

    def _possible_in(self, text: str) -> set[str]:
        return {separator for separator in self.possible if not NO_NUMBER[separator].search(text)}


class SeparatorDetector:
    """Follows one file. A point is the decimal separator, unless one is given or `;` and the numbers say a comma."""

    def __init__(self, decimal: str | None, delimiter: str) -> None:
        check_decimal(decimal)
        self.decimal = decimal
        self.delimiter = delimiter
        self.evidence: dict[str, _Evidence] = {}

    def number_format(
        self, rows: list[tuple[str, ...]], columns: Mapping[str, int], place: Callable[[int], str]
    ) -> str:
        """Takes in the next block's rows, and gives the separators to read them with."""
        if self.decimal is None:
            committed = self._columns_with({"."}) or self._columns_with(
                {".", ","}
            )  # An earlier block was read with a point.
            for name, index in columns.items():
                if "," in (evidence := self.evidence.setdefault(name, _Evidence())).possible:
                    evidence.add(list(map(itemgetter(index), rows)), place)
            if self.delimiter == ";" and self._columns_with({","}) and not committed and not self._columns_with({"."}):
                self.decimal = ","
        return NUMBER_FORMATS.get(self.decimal or "", ".")

    def check(self) -> None:
        """At the file's end, refuses it if a column may have been meant otherwise than it was read."""
        if self.decimal is not None:
            return
        points, commas = self._columns_with({"."}), self._columns_with({","})
        # In a file that commas divide, a quoted 1,5 is more often a list than a number, and stays text.
        doubtful = [] if self.delimiter == "," else commas.copy()
        for name in self._columns_with({".", ","}):
            evidence = self.evidence[name]
            # A writer that pads 1.2 to 1.200 would also pad 950.
            mixed = evidence.has_integers and (evidence.padded or self.delimiter != ",")
            if self.delimiter == ";" or (
                evidence.first and "." in evidence.first[0] and not points and (commas or mixed)
            ):
                doubtful.append(name)
        if doubtful and (first := self.evidence[doubtful[0]].first):
            raise AmbiguousError(
                f"{first[1]}: column {doubtful[0]!r} has {brief(first[0])}, which depends on the decimal mark. "
                + DECIMAL_HINT
            )

    def _columns_with(self, separators: set[str]) -> list[str]:
        """The columns that have a separator, and are numeric under just these decimal separators."""
        return [name for name, evidence in self.evidence.items() if evidence.first and evidence.possible == separators]
