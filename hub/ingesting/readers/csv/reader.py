"""Reads CSV and TSV with Python's own parser, which refuses the stray and unclosed quotes that faster ones misread."""

import csv
from collections.abc import Iterator, Sequence
from itertools import compress, islice, pairwise
from operator import itemgetter

import pyarrow as pa

from hub.arrays.ragged import Strings
from hub.errors import brief
from hub.exports import formulas
from hub.ingesting import block
from hub.ingesting.block import MAX_ROW_BYTES, Block, Blocks, Skip
from hub.ingesting.files.layers import File
from hub.ingesting.flatten import choose
from hub.ingesting.readers import lines
from hub.ingesting.readers.base import Reader
from hub.ingesting.readers.csv.dialect import DELIMITERS, DIALECT_HINT, Dialect, detect_dialect
from hub.ingesting.readers.csv.header import HeaderCheck
from hub.ingesting.readers.csv.parsing import EXACT
from hub.ingesting.readers.csv.quoting import ESCAPE_HINT, QUOTE_HINT, QuoteCheck
from hub.ingesting.readers.csv.separators import SeparatorDetector

NAMES_HINT = "To name every column, pass names=[...] and header=True."


def read(
    file: File,
    wanted: Sequence[str] | None,
    *,
    delimiter: str | None = None,
    encoding: str | None = None,
    skip_rows: int = 0,
    names: Sequence[str] | None = None,
    header: bool | None = None,
    quote: str | None = None,
    escape: str = "",
    decimal: str | None = None,
) -> Blocks:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    quotes = QuoteCheck()
    text = lines.text_lines(lines.decoded(lines.from_start(file), encoding), quotes.see)
    dialect, text = detect_dialect(
        file.suffix, text, delimiter, encoding, skip_rows, names, '"' if quote is None else quote, escape, header
    )
    if not dialect.names:
        return
    quotes.delimiter = dialect.delimiter
    heading = HeaderCheck(dialect.header if header is None and not dialect.exported else ())
    if lines.is_later_part(file):
        text, dialect = lines.text_lines(lines.decoded(file, encoding), quotes.see), dialect._replace(header_lines=0)
        heading = HeaderCheck(())
    indices = {name: index for index, name in enumerate(dialect.names) if name}
    chosen = {name: indices[name] for name in choose(list(indices), wanted)}
    place, separators = lines.line_place(file), SeparatorDetector(decimal, dialect.delimiter)
    # Files that were joined with cat have the header again. A header of one word, or of numbers, may well be a row too.
    words = [name for name in dialect.header if name and not name.isdecimal()]
    again = tuple(dialect.header) if len(words) > 1 and not dialect.exported else ()

    def columns_of(rows: list[tuple[str, ...]]) -> dict[str, pa.Array]:
        arrays = {name: Strings.from_list(list(map(itemgetter(at), rows))).to_arrow() for name, at in chosen.items()}
        return {name: formulas.unescape(values) for name, values in arrays.items()} if dialect.exported else arrays

    for records in _records(file, text, dialect, quotes):
        if isinstance(records, Skip):
            yield records
            continue
        rows, numbers, size = records
        if again in rows:
            good = [row != again for row in rows]
            repeats = (line for line, ok in zip(numbers, good) if not ok)
            yield from (Skip(place(line), "it repeats the header.", fault=False) for line in repeats)
            rows, numbers = list(compress(rows, good)), list(compress(numbers, good))
        try:
            columns = columns_of(rows)
        except UnicodeEncodeError:
            good = [not lines.has_bad_bytes("".join(row)) for row in rows]
            yield from (Skip(place(line), lines.wrong_encoding(encoding)) for line, ok in zip(numbers, good) if not ok)
            rows, numbers = list(compress(rows, good)), list(compress(numbers, good))
            columns = columns_of(rows)
        row_place = lines.row_place(place, numbers)
        heading.add(rows)
        exact = dialect.exported and decimal is None
        yield Block(columns, size, row_place, EXACT if exact else separators.number_format(rows, chosen, row_place))
    if quote is None and not (escape or dialect.exported):
        quotes.check(file.name, place)
    heading.check(place(dialect.header_lines))
    separators.check()


def _records(
    file: File, text: Iterator[str], dialect: Dialect, quotes: QuoteCheck
) -> Iterator[tuple[list[tuple[str, ...]], list[int], int] | Skip]:
    """A block's worth at a time: the rows, the lines on which they begin, and their size."""
    place, width, reader = lines.line_place(file), len(dialect.names), dialect.parser(text, strict=True)
    unnamed = [index for index, name in enumerate(dialect.names) if not name]
    # Spreadsheets add rows of empty fields. In hub's own export, such a row is data.
    keeps_empty = width == 1 or dialect.exported
    last, more, in_doubt = 0, True, True
    while more:
        rows, numbers, size, more = [], [], 0, False
        try:
            for row in reader:
                if len(row) == width and (keeps_empty or any(row)) and not (unnamed and any(row[i] for i in unnamed)):
                    rows.append(tuple(row))  # which the garbage collector need not track
                    numbers.append(dialect.header_lines + last + 1)
                    size += sum(map(len, row)) + 4 * width
                elif "".join(row).strip():
                    yield Skip(place(dialect.header_lines + last + 1), _mismatch(row, dialect))
                last += 1
                if last != reader.line_num:
                    first, last = dialect.header_lines + last, reader.line_num
                    in_doubt = in_doubt and quotes.add(row, first, dialect.header_lines + last)
                if more := size >= block.BLOCK_BYTES:
                    break
        except csv.Error as error:
            span = f" to {dialect.header_lines + reader.line_num}" * (
                reader.line_num > last + 1 and not file.span and not file.lines_before
            )
            problem = f"its quotes are broken ({error}). {QUOTE_HINT}" + f" {ESCAPE_HINT}" * (not dialect.escape)
            yield Skip(place(dialect.header_lines + last + 1) + span, problem)
            last, more = reader.line_num, True
        except Exception:  # The complete rows of a truncated file are still good.
            yield rows, numbers, size
            raise
        yield rows, numbers, size


def _mismatch(row: list[str], dialect: Dialect) -> str:
    if len(row) == len(dialect.names):
        return f"it has a value in a column to which the header gives no name. {NAMES_HINT} {DIALECT_HINT}"
    # R's write.table leaves the rows' names out of the header.
    hints = [NAMES_HINT] * (len(row) == len(dialect.names) + 1 and bool(dialect.header)) + [DIALECT_HINT]
    hints += [ESCAPE_HINT] * (not dialect.escape and any("\\" in value for value in row))
    return (
        f"it has {len(row)} field{'s' * (len(row) != 1)}, and the header {brief(dialect.names)} has "
        f"{len(dialect.names)}. Quote a value that holds {dialect.delimiter!r}. {' '.join(hints)}"
    )


def split(file: File, count: int, *, quote: str = '"', escape: str = "", skip_rows: int = 0) -> list[tuple[int, int]]:
    """Cuts at line breaks that have an even number of quotes before them, which takes one quick pass."""
    cuts, quotes, position, quote_bytes = [0], 0, 0, quote.encode() or b"\0\0"
    for _, target in lines.even_spans(file.size, count)[:-1] if not (skip_rows or escape) else ():
        for chunk in file.chunks(target - position):
            quotes += chunk.count(quote_bytes)
        quotes += file.stream.readline(MAX_ROW_BYTES).count(quote_bytes)
        for line in islice(file.stream, 1 << 16) if quotes % 2 else ():
            if not (quotes := quotes + line.count(quote_bytes)) % 2:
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


READER = Reader("table", [".csv", ".tsv", ".tab"], read, split, by_lines=True)
