"""Reads plain text as a row for each file, line or paragraph."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from hub.errors import InputError, UsageError, brief
from hub.ingesting import block
from hub.ingesting.block import MAX_ROW_BYTES, Block, Blocks, Skip
from hub.ingesting.files.layers import File
from hub.ingesting.readers import lines
from hub.ingesting.readers.base import Reader
from hub.ingesting.readers.one_row import file_block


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
    numbered = enumerate(lines.text_lines(lines.decoded(file, encoding, None)), 1)
    place = lines.line_place(file)
    texts: list[str] = []
    numbers: list[int] = []
    size = 0
    try:
        for number, text in numbered if per == "line" else _paragraphs(numbered):
            if number == 1 and ("\0" in text[:2] or lines.has_bad_bytes(text[:2])):
                raise InputError(lines.wrong_encoding(encoding))
            if not text.isascii() and lines.has_bad_bytes(text):
                yield Skip(place(number), lines.wrong_encoding(encoding))
            elif not text.isspace():
                texts.append(text.removesuffix("\n"))
                numbers.append(number)
                if (size := size + len(text) + 16) >= block.BLOCK_BYTES:
                    yield _block(file, wanted, texts, size, numbers)
                    texts, numbers, size = [], [], 0
    except Exception:  # The complete rows of a truncated file are still good.
        yield _block(file, wanted, texts, size, numbers)
        raise
    yield _block(file, wanted, texts, size, numbers)


def _block(file: File, wanted: Sequence[str] | None, texts: list[str], size: int, numbers: list[int]) -> Block:
    paths = {"path": [file.relative] * len(texts)} if "path" in (wanted or ()) else {}
    return Block({"text": texts, **paths}, size, lines.row_place(lines.line_place(file), numbers))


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
