"""CSV and TSV, by Python's own parser: it refuses the stray and unclosed quotes that faster ones misread."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress, islice, pairwise
from operator import itemgetter
from typing import Any

from hub.arrays.ragged import Strings
from hub.errors import brief
from hub.exports import formulas
from hub.ingesting import block
from hub.ingesting.block import MAX_ROW_BYTES, Block, Blocks, Skip
from hub.ingesting.files.layers import File
from hub.ingesting.flatten import choose
from hub.ingesting.readers import lines
from hub.ingesting.readers.csv.dialect import DELIMITERS, SETTLE, Layout, find_layout
from hub.ingesting.readers.csv.separators import Marks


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
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    text = lines.text_lines(lines.decoded(replace(file, span=(0, file.span[1])) if file.span else file, encoding))
    layout, text = find_layout(file.suffix, text, delimiter, encoding, skip_rows, names, quote)
    if not layout.names:
        return
    if file.span and file.span[0]:
        text, layout = lines.text_lines(lines.decoded(file, encoding)), layout._replace(above=0)
    indices = {name: index for index, name in enumerate(layout.names) if name}
    chosen = {name: indices[name] for name in choose(list(indices), wanted)}
    place, marks = lines.placer(file), Marks(decimal, layout.dialect["delimiter"])

    def columns_of(rows: list[Any]) -> dict[str, Any]:
        found = {name: Strings.from_list(list(map(itemgetter(at), rows))).to_arrow() for name, at in chosen.items()}
        return {name: formulas.unescape(values) for name, values in found.items()} if layout.escaped else found

    for found in _records(file, text, layout):
        if isinstance(found, Skip):
            yield found
            continue
        rows, numbers, size = found
        try:
            columns = columns_of(rows)
        except UnicodeEncodeError:
            good = [not lines.is_undecoded("".join(row)) for row in rows]
            yield from (Skip(place(line), lines.wrong_encoding(encoding)) for line, ok in zip(numbers, good) if not ok)
            rows, numbers = list(compress(rows, good)), list(compress(numbers, good))
            columns = columns_of(rows)
        row_place = lines.at(place, numbers)
        yield Block(columns, size, row_place, marks.of(rows, chosen, row_place))
    marks.check()


def _records(file: File, text: Iterator[str], layout: Layout) -> Iterator[tuple[list[Any], list[int], int] | Skip]:
    """A block's worth at a time: the rows, the lines on which they begin, and their size."""
    place, width, reader = lines.placer(file), len(layout.names), csv.reader(text, **layout.dialect)
    unnamed = [index for index, name in enumerate(layout.names) if not name]
    # Spreadsheets add rows of empty fields. In hub's own export, such a row is data.
    keeps_empty = width == 1 or layout.escaped
    last, more = 0, True
    while more:
        rows, numbers, size, more = [], [], 0, False
        try:
            for row in reader:
                if len(row) == width and (keeps_empty or any(row)) and not (unnamed and any(row[i] for i in unnamed)):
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
            yield rows, numbers, size
            raise
        yield rows, numbers, size


def _misfit(row: list[str], layout: Layout) -> str:
    if len(row) == len(layout.names):
        return f"it has a value in a column to which the header gives no name. {SETTLE}"
    return (
        f"it has {len(row)} field{'s' * (len(row) != 1)}, and the header {brief(layout.names)} has "
        f"{len(layout.names)}. Quote a value that holds {layout.dialect['delimiter']!r}. {SETTLE}"
    )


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
