"""Detects a CSV file's dialect from its first lines: the delimiter, the header, and any lines above the header."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, tee
from typing import TYPE_CHECKING, NamedTuple

from hub.arrays.ragged import Strings
from hub.errors import InputError, UsageError, brief
from hub.exports import formulas
from hub.ingesting.readers import lines
from hub.ingesting.readers.csv.parsing import FLOAT

if TYPE_CHECKING:
    from _csv import Reader

DELIMITERS = ",\t;|"
DEFAULT_DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
SAMPLE_LINES = 64
DIALECT_HINT = "For a title above the header pass skip_rows=, and for another separator delimiter=."


class Dialect(NamedTuple):
    delimiter: str
    quote: str  # "" where quotes are plain text
    padded: bool = False  # A space follows each delimiter.
    names: Sequence[str] = ()  # "" for a column that has to stay empty
    header_lines: int = 0  # the lines before the first row
    escaped: bool = False  # hub exported it, and guarded text that looks like a formula

    def parser(self, text: Iterable[str], strict: bool = False) -> Reader:
        return csv.reader(
            text,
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
    delimiter = delimiter or _delimiter(head, quote, DEFAULT_DELIMITERS.get(suffix, ""))
    text, ahead = tee(chain(head, text))
    escaped = formulas.is_escaped(ahead)
    if names is not None:
        return Dialect(delimiter, quote, False, _column_names(list(names)), skipped, escaped), text
    header = next(Dialect(delimiter, quote).parser(head))
    # A space after every delimiter of the header is part of the delimiter.
    padded = len(header) > 1 and all(name.startswith(" ") for name in header[1:] if name)
    reader = Dialect(delimiter, quote, padded).parser(text)
    header = next(reader)
    header = formulas.unescape(Strings.from_list(header).to_arrow()).to_pylist() if escaped else header
    header = [name.strip() for name in header]
    counting = [name for name in header if name] == [str(number) for number in range(sum(map(bool, header)))]
    if all(re.match(FLOAT, name) for name in header if name) and not counting:
        raise InputError(f"its first row, {brief(header)}, is numbers and not a header. Pass names=[...].")
    return Dialect(delimiter, quote, padded, _column_names(header), skipped + reader.line_num, escaped), text


def _column_names(header: list[str]) -> list[str]:
    if len(header) > 1 and not header[0] and all(header[1:]):  # pandas leaves its index without a name
        header = ["index", *header[1:]]
    if len(set(named := [name for name in header if name])) < len(named):
        raise InputError(f"its header, {brief(header)}, repeats a name. Pass skip_rows=1 and names=[...].")
    return header


def _delimiter(head: list[str], quote: str, default: str) -> str:
    """The delimiter that divides the header, and most of the first rows alike."""
    all_widths = {each: [len(row) for row in Dialect(each, quote).parser(head) if row] for each in DELIMITERS}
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
