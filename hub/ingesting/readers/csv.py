"""CSV and TSV, by Python's own parser: it refuses the stray and unclosed quotes that faster ones misread."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, pairwise, tee
from operator import itemgetter
from typing import Any, NamedTuple

from hub.errors import InputError, UsageError
from hub.exports import formulas
from hub.ingesting import block, lines
from hub.ingesting.block import MAX_ROW_BYTES, Block, Blocks, Skip
from hub.ingesting.flatten import is_wanted
from hub.ingesting.layers import File
from hub.ingesting.spelled import FLOAT
from hub.ragged import Strings
from hub.schema.base import brief

DELIMITERS = ",\t;|"
SAMPLE_LINES = 64
SETTLE = "For a title above the header pass skip_rows=, and for another separator delimiter=."


class Layout(NamedTuple):
    dialect: dict[str, Any]
    names: list[str]  # "" for a column that has to stay empty
    above: int  # the lines before the first row
    escaped: bool = False  # hub exported it, and guarded text that looks like a formula


def read(
    file: File,
    wanted: Sequence[str] | None,
    *,
    delimiter: str | None = None,
    encoding: str | None = None,
    skip_rows: int = 0,
    names: Sequence[str] | None = None,
    quote: str = '"',
    decimal: str | None = None,
) -> Blocks:
    if decimal not in (None, ".", ","):
        raise UsageError(f"decimal is {brief(decimal)}. Use '.' or ','.")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    stream = lines.decoded(replace(file, span=(0, file.span[1])) if file.span else file, encoding)
    layout, text = _layout(file, lines.text_lines(stream), delimiter, encoding, skip_rows, names, quote)
    if file.span and file.span[0]:
        text, layout = lines.text_lines(lines.decoded(file, encoding)), layout._replace(above=0)
    place, width, reader = lines.placer(file), len(layout.names), csv.reader(text, **layout.dialect)
    chosen = {name: index for index, name in enumerate(layout.names) if name and is_wanted(name, wanted)}
    if layout.names and not chosen:
        raise InputError(f"it has none of the columns {brief(wanted)}, only {brief(layout.names)}. Check columns=.")
    unnamed = [index for index, name in enumerate(layout.names) if not name]
    last, more = 0, bool(layout.names)
    while more:
        rows, numbers, size, more = [], [], 0, False
        try:
            for row in reader:
                if len(row) == width and (width == 1 or any(row)) and not (unnamed and any(row[at] for at in unnamed)):
                    rows.append(tuple(row))  # which the garbage collector need not track
                    numbers.append(layout.above + last + 1)
                    size += sum(map(len, row)) + 4 * width
                elif "".join(row).strip():
                    yield Skip(place(layout.above + last + 1), _misfit(row, layout))
                last = reader.line_num
                if more := size >= block.BLOCK_BYTES:
                    break
        except csv.Error as error:
            span = f" to {layout.above + reader.line_num}" * (reader.line_num > last + 1 and not file.span)
            problem = f"its quotes are broken ({error}). If quotes are plain text here, pass quote=''."
            yield Skip(place(layout.above + last + 1) + span, problem)
            last, more = reader.line_num, True
        except Exception:  # What came whole before a cut is still good.
            yield from _blocks(rows, numbers, size, chosen, place, encoding, decimal or ".", layout.escaped)
            raise
        if decimal is None and layout.dialect["delimiter"] == ";" and not (file.span and file.span[0]):
            _check_marks(rows[:SAMPLE_LINES], chosen)
        decimal = decimal or "."
        yield from _blocks(rows, numbers, size, chosen, place, encoding, decimal, layout.escaped)


def _check_marks(rows: list[Any], chosen: dict[str, int]) -> None:
    """Spreadsheets separate with semicolons where 1,5 is a number and 1.500 is a whole one."""
    for name, index in chosen.items():
        marked = [row[index].strip() for row in rows if not re.fullmatch(r"-?\d*", row[index].strip())]
        if marked and all(re.fullmatch(r"-?(\d+,\d+|[1-9]\d?\d?(\.\d{3})+(,\d+)?)", each) for each in marked):
            raise InputError(f"column {name!r} has {brief(marked[0])}, which is ambiguous. Pass decimal=',' or '.'.")


def _blocks(
    rows: list[Any],
    numbers: list[int],
    size: int,
    chosen: dict[str, int],
    place: Any,
    encoding: str | None,
    decimal: str,
    escaped: bool,
) -> Blocks:
    try:
        values = {name: Strings.from_list(list(map(itemgetter(index), rows))) for name, index in chosen.items()}
    except UnicodeEncodeError:
        good = [not lines.is_undecoded("".join(row)) for row in rows]
        yield from (Skip(place(number), lines.wrong_encoding(encoding)) for number, ok in zip(numbers, good) if not ok)
        rows, numbers = ([each for each, ok in zip(both, good) if ok] for both in (rows, numbers))
        yield from _blocks(rows, numbers, size, chosen, place, encoding, decimal, escaped)
        return
    arrays = {name: formulas.unescape(each.to_arrow()) if escaped else each.to_arrow() for name, each in values.items()}
    yield Block(arrays, size, lines.at(place, numbers), decimal)


def _misfit(row: list[str], layout: Layout) -> str:
    if len(row) == len(layout.names):
        return f"it has a value in a column to which the header gives no name. {SETTLE}"
    return (
        f"it has {len(row)} field{'s' * (len(row) != 1)}, and the header {brief(layout.names)} has "
        f"{len(layout.names)}. Quote a value that holds {layout.dialect['delimiter']!r}. {SETTLE}"
    )


def _layout(
    file: File,
    text: Iterator[str],
    delimiter: str | None,
    encoding: str | None,
    skip_rows: int,
    names: Sequence[str] | None,
    quote: str,
) -> tuple[Layout, Iterator[str]]:
    """Reads up to the first row, and gives back the lines from there on."""
    delimiter = {"\\t": "\t", "tab": "\t"}.get(delimiter or "", delimiter)
    if (
        (delimiter is not None and len(delimiter) != 1)
        or len(quote) > 1
        or not isinstance(skip_rows, int)
        or skip_rows < 0
    ):
        raise UsageError("delimiter is one character, quote is one or none, and skip_rows is a number of lines.")
    above = sum(1 for _ in islice(text, skip_rows))
    for first in text:
        if hint := re.fullmatch(r'"?sep=(.)"?\s*', first):  # Excel's way to name the delimiter
            delimiter = delimiter or hint[1]
        elif first.strip(f" \r\n{DELIMITERS}"):
            break
        above += 1
    else:
        return Layout({}, [], above), text
    if lines.is_undecoded(first) or "\0" in first:
        raise InputError(lines.wrong_encoding(encoding))
    head = [first, *islice(text, SAMPLE_LINES)]
    dialect: dict[str, Any] = {"quotechar": quote} if quote else {"quoting": csv.QUOTE_NONE}
    dialect["delimiter"] = delimiter or _delimiter(
        head, dialect, "," if file.suffix == ".csv" else "\t" if file.suffix in (".tsv", ".tab") else ""
    )
    text, ahead = tee(chain(head, text))
    escaped = formulas.is_escaped(ahead)
    if names is not None:
        return Layout(dialect | {"strict": True}, _named(list(names)), above, escaped), text
    header = next(csv.reader(head, **dialect))
    # A space after every delimiter of the header is part of the delimiter.
    dialect["skipinitialspace"] = len(header) > 1 and all(name.startswith(" ") for name in header[1:] if name)
    reader = csv.reader(text, **dialect)
    header = next(reader)
    header = formulas.unescape(Strings.from_list(header).to_arrow()).to_pylist() if escaped else header
    header = [name.strip() for name in header]
    counting = [name for name in header if name] == [str(number) for number in range(sum(map(bool, header)))]
    if all(re.match(FLOAT, name) for name in header if name) and not counting:
        raise InputError(f"its first row, {brief(header)}, is numbers and not a header. Pass names=[...].")
    return Layout(dialect | {"strict": True}, _named(header), above + reader.line_num, escaped), text


def _named(header: list[str]) -> list[str]:
    if len(header) > 1 and not header[0] and all(header[1:]):  # pandas leaves its index without a name
        header = ["index", *header[1:]]
    if len(set(named := [name for name in header if name])) < len(named):
        raise InputError(f"its header, {brief(header)}, repeats a name. Pass skip_rows=1 and names=[...].")
    return header


def _delimiter(head: list[str], dialect: dict[str, Any], usual: str) -> str:
    """The one that divides the header, and most of the first rows alike."""
    scores = {}
    for each in DELIMITERS:
        widths = [len(row) for row in csv.reader(head, delimiter=each, **dialect) if row]
        if widths[0] > 1:
            scores[each] = widths.count(widths[0]) / len(widths)
    best = [each for each, score in scores.items() if score == max(scores.values())]
    if len(best) > 1 and usual not in best:
        raise InputError(f"its fields could be separated by {' or '.join(map(repr, best))}. Pass delimiter=.")
    if best:
        return usual if usual in best else best[0]
    # A header of one field may be a title, above rows that are divided alike.
    for each in DELIMITERS.replace(usual or ",", ""):
        widths = [len(row) for row in csv.reader(head, delimiter=each, **dialect) if row][1:]
        table = [width for width in widths[:4] if width > 1][:1] + widths[4:]
        if len(widths) > 1 and widths[-1] > 1 and set(table) == {widths[-1]} and widths[:4].count(widths[-1]) > 1:
            raise InputError(
                f"its first line has one field, and {each!r} divides those below into {widths[-1]}. {SETTLE}"
            )
    return usual or ","


def split(file: File, count: int, *, quote: str = '"', skip_rows: int = 0) -> list[tuple[int, int]]:
    """Cuts at line breaks that have an even number of quotes before them, which takes one quick pass."""
    cuts, quotes, position, mark = [0], 0, 0, quote.encode() or b"\0\0"
    for _, target in lines.even_spans(file.size, count)[:-1] if not skip_rows else ():
        for chunk in file.chunks(target - position):
            quotes += chunk.count(mark)
        quotes += file.stream.readline(MAX_ROW_BYTES).count(mark)
        for line in islice(file.stream, 1 << 16) if quotes % 2 else ():
            if not (quotes := quotes + line.count(mark)) % 2:
                break
        position = file.stream.tell()
        if quotes % 2 or not _starts_rows(file, quote):  # A quote inside a value has upset the count.
            break
        cuts.append(position)
    return [span for span in pairwise([*cuts, file.size]) if span[0] < span[1]] if len(cuts) > 1 else []


def _starts_rows(file: File, quote: str) -> bool:
    """From inside a quoted value, the next quote that stands alone has text before it and a delimiter after."""
    position = file.stream.tell()
    text = file.stream.read(1 << 20).replace(quote.encode() * 2, b"")
    file.stream.seek(position)
    at = text.find(quote.encode()) if quote else -1
    return at <= 0 or chr(text[at - 1]) in f"\r\n {DELIMITERS}"
