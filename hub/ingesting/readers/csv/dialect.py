"""Detects a CSV file's dialect from its first lines: the delimiter, the header, and any lines above the header."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile, tee
from typing import TYPE_CHECKING, NamedTuple

from hub.arrays.ragged import Strings
from hub.errors import InputError, UsageError, brief
from hub.exports import formulas
from hub.ingesting.readers import lines
from hub.ingesting.readers.csv.header import HEADER_HINT, check_header, is_count
from hub.ingesting.readers.csv.parsing import FLOAT
from hub.ingesting.readers.csv.quoting import with_escapes_doubled
from hub.ingesting.sources.pandas_columns import index_names

if TYPE_CHECKING:
    from _csv import Reader

DELIMITERS = ",\t;|"
DEFAULT_DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
SAMPLE_LINES = 64
DIALECT_HINT = "For a title above the header pass skip_rows=, and for another separator delimiter=."


class Dialect(NamedTuple):
    delimiter: str
    quote: str  # "" where quotes are plain text
    escape: str = ""  # what comes before a quote inside a value, if not another quote
    padded: bool = False  # A space follows each delimiter.
    names: Sequence[str] = ()  # "" for a column that has to stay empty
    header_lines: int = 0  # the lines before the first row
    exported: bool = False  # hub wrote it, and guarded text that looks like a formula
    header: Sequence[str] = ()  # as the file has it

    def parser(self, text: Iterable[str], strict: bool = False) -> Reader:
        return csv.reader(
            with_escapes_doubled(text, self.escape, self.quote, self.delimiter) if self.escape else text,
            escapechar=self.escape or None,
            delimiter=self.delimiter,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.padded,
            strict=strict,
        )


def detect_dialect(
    suffix: str,
    text: Iterator[str],
    delimiter: str | None,
    encoding: str | None,
    skip_rows: int,
    names: Sequence[str] | None,
    quote: str,
    escape: str,
    has_header: bool | None,
) -> tuple[Dialect, Iterator[str]]:
    """Reads up to the first row, and gives back the lines from there on."""
    delimiter = {"\\t": "\t", "tab": "\t"}.get(delimiter or "", delimiter)
    if (
        (delimiter is not None and len(delimiter) != 1)
        or len(quote) > 1
        or not isinstance(skip_rows, int)
        or skip_rows < 0
    ):
        raise UsageError("delimiter is one character, quote is one or none, and skip_rows is a number of lines.")
    escape = {quote: "", r"\\": "\\"}.get(escape, escape)  # A shell keeps both backslashes of '\\'.
    if len(escape) > 1 or escape == delimiter or (escape and not quote):
        raise UsageError("escape is the one character that comes before a quote inside a quoted value.")
    check_header(has_header)
    skipped = sum(1 for _ in islice(text, skip_rows))
    for first in text:
        if hint := re.fullmatch(r'"?sep=(.)"?\s*', first):  # Excel's way to name the delimiter
            delimiter = delimiter or hint[1]
        elif first.strip(f" \r\n{DELIMITERS}"):
            break
        skipped += 1
    else:
        return Dialect(",", quote), text
    if lines.has_bad_bytes(first) or "\0" in first:
        raise InputError(lines.wrong_encoding(encoding))
    head = [first, *islice(text, SAMPLE_LINES)]
    delimiter = delimiter or _delimiter(head, Dialect("", quote, escape), DEFAULT_DELIMITERS.get(suffix, ""))
    text, ahead = tee(chain(head, text))
    dialect = Dialect(delimiter, quote, escape, header_lines=skipped, exported=formulas.is_escaped(ahead))
    header = next(dialect.parser(head))
    if has_header is False or (names is not None and not has_header):
        return dialect._replace(names=_distinct(list(names or map(str, range(len(header)))))), text
    # A space after every delimiter of the header is part of the delimiter.
    dialect = dialect._replace(padded=len(header) > 1 and all(name.startswith(" ") for name in header[1:] if name))
    reader = dialect.parser(text)
    header = next(reader)
    if dialect.exported:
        header = formulas.unescape(Strings.from_list(header).to_arrow()).to_pylist()
    elif len({name.strip() for name in header}) == len(set(header)):
        header = [name.strip() for name in header]
    named = [name for name in header if name]
    if not (has_header or dialect.exported or is_count(named)) and all(re.match(FLOAT, name) for name in named):
        raise InputError(f"its first row, {brief(header)}, is all numbers. {HEADER_HINT}")
    names = list(names or _with_index(header, list(dialect.parser(head))[1:]))
    return dialect._replace(names=_distinct(names), header_lines=skipped + reader.line_num, header=header), text


def _with_index(header: list[str], rows: list[list[str]]) -> list[str]:
    """pandas and R leave an index without a name. A spreadsheet's margin has no values either."""
    levels = len(list(takewhile(lambda name: not name, header)))
    if levels < len(header) and any(any(row[:levels]) for row in rows):
        return [*index_names(levels, header), *header[levels:]]
    return header


def _distinct(names: list[str]) -> list[str]:
    if len(set(named := [name for name in names if name])) < len(named):
        raise InputError(
            f"its header, {brief(names)}, repeats a name. Pass names=[...], and header=True unless that line is a row."
        )
    return names


def _delimiter(head: list[str], quoting: Dialect, default: str) -> str:
    """The delimiter that divides the header, and most of the first rows alike."""
    all_widths = {
        each: [len(row) for row in quoting._replace(delimiter=each).parser(head) if row] for each in DELIMITERS
    }
    scores = {each: widths.count(widths[0]) / len(widths) for each, widths in all_widths.items() if widths[0] > 1}
    best = [each for each, score in scores.items() if score == max(scores.values())]
    if len(best) > 1 and default not in best:
        raise InputError(f"its fields could be separated by {' or '.join(map(repr, best))}. Pass delimiter=.")
    if best:
        return default if default in best else best[0]
    # A header of one field may be a title, above rows that are divided alike.
    for each in DELIMITERS.replace(default or ",", ""):
        widths = all_widths[each][1:]
        table = [width for width in widths[:4] if width > 1][:1] + widths[4:]
        if len(widths) > 1 and widths[-1] > 1 and set(table) == {widths[-1]} and widths[:4].count(widths[-1]) > 1:
            raise InputError(
                f"its first line has one field, and {each!r} divides those below into {widths[-1]}. {DIALECT_HINT}"
            )
    return default or ","
