"""Reads JSON Lines, which has an object on each line."""

import codecs
import json
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import msgspec

from hub.errors import brief
from hub.ingesting import block
from hub.ingesting.block import MAX_ROW_BYTES, Block, Blocks, Skip
from hub.ingesting.files.layers import File
from hub.ingesting.readers import lines
from hub.ingesting.readers.base import Reader
from hub.ingesting.readers.jsonl_strings import string_columns

# Less than this is read as rows, so that small files can share a block whatever their keys.
COLUMNS_FROM_BYTES = 1 << 20

_decoder = msgspec.json.Decoder(dict)


def split(file: File, count: int) -> list[tuple[int, int]]:
    return lines.even_spans(file.size, count)


def read(file: File, wanted: Sequence[str] | None, *, encoding: str | None = None) -> Blocks:
    place, first = lines.line_place(file), 1
    chunks = lines.within_span(file).chunks()
    if encoding:
        chunks = codecs.iterencode(codecs.iterdecode(chunks, encoding, "surrogateescape"), "utf-8", "surrogateescape")
    only_strings = True
    for data in _line_chunks(chunks):
        data = data.removeprefix(codecs.BOM_UTF8)
        line_ends = lines.line_ends(data)
        numbers = range(first, first + len(line_ends))
        first = numbers.stop
        if only_strings and len(data) >= COLUMNS_FROM_BYTES:
            if columns := string_columns(data, line_ends):
                yield Block(columns, len(data), lines.row_place(place, numbers))
                continue
            only_strings = False  # The rest is likely the same, and would be parsed twice.
        yield from _rows(data, numbers, place, encoding)


def _rows(data: bytes, numbers: range, place: Callable[[int], str], encoding: str | None) -> Blocks:
    try:
        rows = _decoder.decode_lines(data)
    except ValueError, RecursionError, msgspec.DecodeError:
        yield from _line_by_line(data, numbers.start, place, encoding)
        return
    # With a row on every line, the block need not keep its bytes to name one.
    if len(rows) == len(numbers) and data.endswith(b"\n"):
        yield Block(rows, len(data), lines.row_place(place, numbers))
    else:
        yield Block(rows, len(data), _place_among_blank_lines(data, numbers.start, place))


def _line_chunks(chunks: Iterator[bytes]) -> Iterator[bytes]:
    pending: list[bytes] = []
    size = 0
    try:
        for chunk in chunks:
            size += len(chunk)
            if size >= block.BLOCK_BYTES and (end := chunk.rfind(b"\n") + 1):
                data, pending, size = b"".join([*pending, memoryview(chunk)[:end]]), [chunk[end:]], len(chunk) - end
                yield data
            elif size > MAX_ROW_BYTES:
                raise lines.too_long()
            else:
                pending.append(chunk)
    except Exception:  # The complete rows of a truncated file are still good.
        ends = [index for index, chunk in enumerate(pending) if b"\n" in chunk]
        yield b"".join(pending[: ends[-1] + 1] if ends else ()).rpartition(b"\n")[0]
        raise
    yield b"".join(pending)


def _place_among_blank_lines(data: bytes, first: int, place: Callable[[int], str]) -> Callable[[int], str]:
    @cache
    def numbers() -> list[int]:
        return [number for number, line in enumerate(data.split(b"\n"), first) if line.strip()]

    return lambda row: place(numbers()[min(row, len(numbers()) - 1)])


def _line_by_line(data: bytes, first: int, place: Callable[[int], str], encoding: str | None) -> Blocks:
    """Python's own parser also takes the NaN that Python writes."""
    rows: list[dict[str, object]] = []
    numbers = []
    for number, line in enumerate(data.split(b"\n"), first):
        if not line.strip():
            continue
        try:
            row = json.loads(line.decode("utf-8-sig"))
            if isinstance(row, dict):
                rows.append(row)
                numbers.append(number)
                continue
            problem = f"expected an object, got {brief(row)}. For a JSON array, pass format='json'."
        except (ValueError, RecursionError) as error:
            undecoded = isinstance(error, UnicodeDecodeError) or b"\0" in line[:2]
            problem = lines.wrong_encoding(encoding) if undecoded else not_json(error)
            if line.strip() in (b"[", b"{") or line.startswith(b"[{"):
                problem += " For an array, or objects that span lines, pass format='json'."
        yield Skip(place(number), problem)
    yield Block(rows, len(data), lines.row_place(place, numbers))


def not_json(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"it is not JSON: {error.msg.removesuffix(' at')} at character {error.colno}. Correct it."
    return "it is nested too deeply. Flatten it." if isinstance(error, RecursionError) else f"{error}."


READER = Reader("table", [".jsonl", ".ndjson", ".jsonlines"], read, split, by_lines=True)
