"""What the readers of text files share: decoding, spans of a file that end at line breaks, and line numbers."""

import io
from collections.abc import Buffer, Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, pairwise
from typing import IO, override

import numpy as np

from hub.errors import InputError
from hub.ingesting.block import MAX_ROW_BYTES
from hub.ingesting.files.layers import STEP_BYTES, File
from hub.ingesting.files.listing import Entry


def wrong_encoding(encoding: str | None) -> str:
    return f"it is not {encoding or 'UTF-8'} text. Pass the file's own encoding, such as encoding='cp1252' or 'utf-16'."


def too_long() -> InputError:
    return InputError(f"a line is past the limit of {MAX_ROW_BYTES:,} bytes. Divide it.")


def decoded(file: File, encoding: str | None, newline: str | None = "") -> IO[str]:
    """Bytes that are not of the encoding become lone surrogates, so that the row which has them can be named."""
    encoding = encoding or ("utf-8" if is_later_part(file) else "utf-8-sig")
    return io.TextIOWrapper(within_span(file).stream, encoding, "surrogateescape", newline)


def is_later_part(file: File) -> bool:
    return bool(file.lines_before or (file.span and file.span[0]))


def from_start(file: File) -> File:
    """The file from its first line, for a reader that needs its header."""
    if file.lines_before:
        return replace(file, stream=io.BufferedReader(io.BytesIO(file.head)), lines_before=0)
    return replace(file, span=(0, file.span[1])) if file.span else file


def has_bad_bytes(text: str) -> bool:
    """Whether decoded() met bytes in this text that are not of the encoding."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return True
    return False


def text_lines(stream: IO[str], see: Callable[[str], object] = len) -> Iterator[str]:
    """As iterating over the stream, and nearly as quickly, but a line has a limit. `see` gets the lines in bulk."""

    def seen(text: str) -> IO[str]:
        see(text)
        return io.StringIO(text, newline="")

    return chain.from_iterable(map(seen, text_chunks(stream)))


def text_chunks(stream: IO[str]) -> Iterator[str]:
    """The stream's text, some whole lines at a time."""
    while text := stream.read(STEP_BYTES):
        if len(rest := stream.readline(MAX_ROW_BYTES)) == MAX_ROW_BYTES:
            raise too_long()
        yield text + rest


def line_ends(data: bytes) -> np.ndarray:
    """The positions of the line feeds. Several times quicker than bytes.count()."""
    return np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))


class _Span(io.RawIOBase):
    """A range of a stream's bytes."""

    def __init__(self, stream: io.BufferedReader, start: int, stop: int) -> None:
        self.stream, self.left = stream, stop - start
        stream.seek(start)

    @override
    def readable(self) -> bool:
        return True

    @override
    def readinto(self, buffer: Buffer) -> int:
        count = self.stream.readinto(memoryview(buffer)[: self.left])
        self.left -= count
        return count


def within_span(file: File) -> File:
    """The file, reading just the lines that begin in its span of bytes."""
    if file.span is None:
        return file
    start, stop = (_line_start(file.stream, offset) for offset in file.span)
    return replace(file, stream=io.BufferedReader(_Span(file.stream, start, stop)), span=None)


def _line_start(stream: IO[bytes], offset: int) -> int:
    if not offset:
        return 0
    stream.seek(offset - 1)
    if len(stream.readline(MAX_ROW_BYTES)) == MAX_ROW_BYTES:
        raise too_long()
    return stream.tell()


def even_spans(size: int, count: int) -> list[tuple[int, int]]:
    return list(pairwise(size * index // count for index in range(count + 1)))


def line_place(file: File) -> Callable[[int], str]:
    """Names a line, numbered from 1 in the file's span. Those before the span are counted only when one is named."""
    name, entry, start = file.name, file.entry, file.span[0] if file.span else 0
    before = file.lines_before
    return lambda line: f"{name}, line {line + (_lines_before(entry, start) if start else before)}"


def row_place(place: Callable[[int], str], numbers: Sequence[int] | np.ndarray) -> Callable[[int], str]:
    """Names a block's rows, which begin on these lines."""
    return lambda row: place(int(numbers[row]))


@lru_cache(16)
def _lines_before(entry: Entry, offset: int) -> int:
    with entry.open() as stream:
        file = within_span(replace(File.of(entry, stream), span=(0, offset)))
        return sum(chunk.count(b"\n") for chunk in file.chunks(entry.size))
