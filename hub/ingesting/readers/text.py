"""Reads plain text as a row for each file, line or paragraph."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import IO

import numpy as np

from hub.errors import InputError, UsageError, brief
from hub.ingesting import block
from hub.ingesting.block import MAX_ROW_BYTES, Block, Blocks, Skip
from hub.ingesting.files.layers import File
from hub.ingesting.readers import lines
from hub.ingesting.readers.base import Reader
from hub.ingesting.readers.one_row import file_block

ROW_BYTES = 16  # what a row counts for, besides its text

type Place = Callable[[int], str]


def _per(file: File, per: str | None) -> str:
    if per not in (None, "file", "line", "paragraph"):
        raise UsageError(f"per is {brief(per)}. Use 'file', 'line' or 'paragraph'.")
    return per or ("file" if file.in_folder else "line")


def split(file: File, count: int, *, per: str | None = None) -> list[tuple[int, int]]:
    return lines.even_spans(file.size, count) if _per(file, per) == "line" else []


def read(file: File, wanted: Sequence[str] | None, *, per: str | None = None, encoding: str | None = None) -> Blocks:
    if (per := _per(file, per)) == "file":
        try:
            text = file.read_all().decode(encoding or "utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(lines.wrong_encoding(encoding)) from None
        if "\0" in text[:2]:
            raise InputError(lines.wrong_encoding(encoding))
        yield file_block(file, wanted, {"text": text}, len(text), path=True)
        return
    stream = lines.decoded(file, encoding, None)
    for each in (_by_line if per == "line" else _by_paragraph)(stream, lines.line_place(file), encoding):
        if isinstance(each, Block) and "path" in (wanted or ()):
            assert not isinstance(each.values, list)
            each.values = {**each.values, "path": [file.relative] * len(each)}
        yield each


def _by_line(stream: IO[str], place: Place, encoding: str | None) -> Blocks:
    """Makes no Python object for each line."""
    first = 1
    for chunks in _batched(lines.text_chunks(stream), len):
        if first == 1:
            _check_start(chunks[0].partition("\n")[0], encoding)
        try:
            data = b"".join([chunk.encode() for chunk in chunks])
        except UnicodeEncodeError:
            texts = "".join(chunks).split("\n")
            for index, text in enumerate(texts):
                if lines.has_bad_bytes(text):
                    texts[index] = ""
                    yield Skip(place(first + index), lines.wrong_encoding(encoding))
            data = "\n".join(texts).encode()
        yield _lines_block(data, first, place)
        first += len(lines.line_ends(data))


def _lines_block(data: bytes, first: int, place: Place) -> Block:
    import pyarrow as pa
    import pyarrow.compute as pc

    texts = pc.split_pattern(pa.array([data], pa.large_binary()), "\n").values.view(pa.large_string())
    kept = pc.invert(pc.or_(pc.equal(texts, ""), pc.utf8_is_space(texts)))
    numbers = first + np.flatnonzero(kept.to_numpy(zero_copy_only=False))
    return Block({"text": texts.filter(kept)}, len(data) + ROW_BYTES * len(numbers), lines.row_place(place, numbers))


def _by_paragraph(stream: IO[str], place: Place, encoding: str | None) -> Blocks:
    for batch in _batched(_paragraphs(enumerate(lines.text_lines(stream), 1)), lambda each: len(each[1]) + ROW_BYTES):
        texts, numbers = [], []
        for number, text in batch:
            if number == 1:
                _check_start(text, encoding)
            if not text.isascii() and lines.has_bad_bytes(text):
                yield Skip(place(number), lines.wrong_encoding(encoding))
            else:
                texts.append(text.removesuffix("\n"))
                numbers.append(number)
        yield Block({"text": texts}, sum(map(len, texts)) + ROW_BYTES * len(texts), lines.row_place(place, numbers))


def _check_start(text: str, encoding: str | None) -> None:
    if "\0" in text[:2] or lines.has_bad_bytes(text[:2]):
        raise InputError(lines.wrong_encoding(encoding))


def _batched[T](items: Iterator[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """About a block's worth at a time."""
    batch: list[T] = []
    size = 0
    try:
        for item in items:
            batch.append(item)
            if (size := size + size_of(item)) >= block.BLOCK_BYTES:
                yield batch
                batch, size = [], 0
    except Exception:  # The complete rows of a truncated file are still good.
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def _paragraphs(numbered: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    for blank, group in groupby(numbered, lambda each: each[1].isspace()):
        if not blank:
            first, line = next(group)
            held, size = [line], len(line)
            for _, line in group:
                held.append(line)
                if (size := size + len(line)) > MAX_ROW_BYTES:
                    raise InputError(f"a paragraph is past the limit of {MAX_ROW_BYTES:,} bytes. Pass per='line'.")
            yield first, "".join(held)


READER = Reader("text", [".txt", ".text", ".md", ".rst"], read, split, by_lines=True)
