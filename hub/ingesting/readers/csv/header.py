"""Checks the guess that a CSV file's first line is its header against the rows below it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

from hub.errors import UsageError, brief
from hub.ingesting.block import AmbiguousError
from hub.ingesting.readers.csv.parsing import MARKS, MISSING

HEADER_HINT = "If it is a row, pass names=[...] or header=False. If it is the header, pass header=True."
NUMBER = r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?"
YEAR = r"(19|20)\d\d"
BOOL = r"(?i:true|false)"
SENTENCE_WORDS = 7


@dataclass
class _Column:
    """What lies below one field of the first line."""

    first: str
    form: str  # a pattern for values like that field
    uniform: bool = True  # Every value has that form, or is missing.
    filled: bool = False
    repeats: int = 0
    sentences: int = 0

    @classmethod
    def below(cls, first: str) -> _Column:
        for form in (NUMBER, BOOL):
            if re.fullmatch(form, first):
                return cls(first, form)
        if re.search(r"\d", first):  # a date, or a name like img/17.png
            return cls(first, r"\d+".join(map(re.escape, re.split(r"\d+", first))))
        return cls(first, "", uniform=False)

    def add(self, values: list[str]) -> None:
        self.repeats += values.count(self.first)
        if _is_sentence(self.first) and not self.first.endswith(("?", ":")):  # A survey's header has questions.
            self.sentences += sum(map(_is_sentence, values))
        if self.uniform:
            text = "\n".join(values)
            self.uniform = not re.search(rf"(?m)^(?! *({self.form}|{MISSING})? *$)", text)
            self.filled = self.filled or bool(self.uniform and re.search(rf"(?m)^ *{self.form} *$", text))


class HeaderCheck:
    """Follows one file. A word above a column of numbers settles it, so most files cost one look."""

    def __init__(self, first: Sequence[str]) -> None:
        self.first = first
        self.columns = {at: _Column.below(name) for at, name in enumerate(first) if name}
        self.numbers = {at: name for at, name in enumerate(first) if re.fullmatch(NUMBER, name)}
        self.rows = 0
        self.fractions = self.years = False  # whether such values lie below the first line's numbers

    def add(self, rows: list[tuple[str, ...]]) -> None:
        if not self.rows and any(self._heads_numbers(at, rows[:256]) for at in self.columns):
            self.columns = {}
        self.rows += len(rows)
        for at, column in self.columns.items():
            column.add(values := list(map(itemgetter(at), rows)))
            if at in self.numbers:
                text = "\n".join(values)
                self.fractions = self.fractions or "." in text or "," in text
                self.years = self.years or bool(re.search(rf"(?m)^ *{YEAR} *$", text))

    def check(self, place: str) -> None:
        for at, column in self.columns.items():
            if at in self.numbers and self._numbers_are_names():
                continue
            if (column.uniform and column.filled) or column.sentences > self.rows / 2:
                reason = "is like the values below it"
            elif self.rows > column.repeats >= max(2, self.rows / 50):
                reason = f"comes {column.repeats:,} more times below it"
            else:
                continue
            raise AmbiguousError(
                f"{place}: {brief(list(self.first))} may be a row and not the header, since {brief(column.first)} "
                f"{reason}. {HEADER_HINT}"
            )

    def _heads_numbers(self, at: int, rows: list[tuple[str, ...]]) -> bool:
        name, column = self.first[at], _Column("", NUMBER)
        if not re.search(r"[^\W\d]", name) or at in self.numbers or name.lower() in MARKS:
            return False
        column.add([row[at] for row in rows])
        return column.uniform and column.filled

    def _numbers_are_names(self) -> bool:
        """Years name the columns of a wide table, and pandas counts those that have no name."""
        names = list(self.numbers.values())
        if all(re.fullmatch(YEAR, name) for name in names):
            return not self.years or (len(names) > 2 and names == sorted(set(names)))
        return is_count(names) and (len(names) > 2 or self.fractions or not self.first[0])


def _is_sentence(value: str) -> bool:
    return value.endswith((".", "!", "?", "。")) or value.count(" ") >= SENTENCE_WORDS - 1


def is_count(names: Sequence[str]) -> bool:
    return list(names) == [str(number) for number in range(len(names))]


def check_header(header: object) -> None:
    if not isinstance(header, bool | None):
        raise UsageError(f"header is {brief(header)}. Use True or False, and skip_rows= for lines above it.")
