"""Reads JSON as a stream: an array of rows, or one object after another."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import IO, Literal

from hub.errors import brief
from hub.ingesting import block
from hub.ingesting.block import MAX_ROW_BYTES, AmbiguousError, Block, Blocks, Skip
from hub.ingesting.files.layers import File
from hub.ingesting.readers import lines
from hub.ingesting.readers.base import Reader
from hub.ingesting.readers.jsonl import not_json

STEP = 1 << 20
_NOT_SPACE = re.compile(r"[^ \t\r\n\ufeff]")
_decoder = json.JSONDecoder()

type Parsed = tuple[object, int, str]  # a value, its line and its text


class _ParseError(ValueError):
    """The text cannot be read past this point."""


class _Scanner:
    """Takes values one at a time from the front of a text that it never holds whole."""

    def __init__(self, stream: IO[str]) -> None:
        self.stream = stream
        self.text = ""
        self.at = 0
        self.line = 1

    def _move(self, to: int) -> None:
        self.line += self.text.count("\n", self.at, to)
        self.at = to

    def _more(self) -> bool:
        if (held := len(self.text) - self.at) > MAX_ROW_BYTES:
            raise _ParseError(f"a value is past the limit of {MAX_ROW_BYTES:,} bytes. For rows under a key, pass key=.")
        if more := self.stream.read(max(STEP, held)):
            self.text, self.at = self.text[self.at :] + more, 0
        return bool(more)

    def peek(self) -> str:
        while True:
            token = _NOT_SPACE.search(self.text, self.at)
            self._move(token.start() if token else len(self.text))
            if self.at < len(self.text) or not self._more():
                return self.text[self.at : self.at + 1]

    def take(self, expected: str) -> str:
        if not (token := self.peek()) or token not in expected:
            wanted = " or ".join(map(repr, expected))
            raise _ParseError(
                f"it is not JSON: expected {wanted}, got {brief(token) if token else 'the end'}. Correct it."
            )
        self.at += 1
        return token

    def value(self) -> Parsed:
        self.peek()
        while True:
            try:
                value, end = _decoder.raw_decode(self.text, self.at)
                if end < len(self.text) - 32 or not self._more():  # A number may go on.
                    break
            except json.JSONDecodeError as error:
                truncated = error.pos > len(self.text) - 32 or error.msg.startswith("Unterminated")
                if not truncated or not self._more():
                    self._move(error.pos)
                    raise
        line, text = self.line, self.text[self.at : end]
        self._move(end)
        return value, line, text

    def array(self) -> Iterator[Parsed]:
        self.take("[")
        if self.peek() == "]":
            self.take("]")
            return
        yield self.value()
        while self.take(",]") == ",":
            yield self.value()

    def array_under(self, key: str) -> Iterator[Parsed]:
        self.take("{")
        keys: list[object] = []
        while not keys or self.take(",}") == ",":
            keys.append(self.value()[0])
            self.take(":")
            if keys[-1] == key:
                yield from self.array()
            else:
                self.value()
        if key not in keys:
            raise _ParseError(f"it has no key {key!r}, only {brief(keys)}.")

    def rows(self, key: str | None) -> Iterator[Parsed]:
        while start := self.peek():
            yield from self.array_under(key) if key else self.array() if start == "[" else [self.value()]


def read(
    file: File, wanted: Sequence[str] | None, *, encoding: str | None = None, key: str | Literal[False] | None = None
) -> Blocks:
    scanner, place = _Scanner(lines.decoded(file, encoding)), lines.line_place(file)
    rows: list[dict[str, object]] = []
    numbers: list[int] = []
    nbytes, failure = 0, None
    single_object = key is None and scanner.peek() == "{"
    try:
        for row, line, text in scanner.rows(key or None):
            if single_object and isinstance(row, dict) and not scanner.peek():
                _refuse_wrapper(file.name, row)
            single_object = False
            if lines.has_bad_bytes(text):
                yield Skip(place(line), lines.wrong_encoding(encoding))
            elif not isinstance(row, dict | str):
                yield Skip(place(line), f"expected an object or a string, got {brief(row)}. Correct it.")
            else:
                rows.append(row if isinstance(row, dict) else {"text": row})
                numbers.append(line)
                if (nbytes := nbytes + len(text)) >= block.BLOCK_BYTES:
                    yield Block(rows, nbytes, lines.row_place(place, numbers))
                    rows, numbers, nbytes = [], [], 0
    except (_ParseError, json.JSONDecodeError, RecursionError) as error:
        head = scanner.text[scanner.at : scanner.at + 2]
        problem = str(error) if isinstance(error, _ParseError) else not_json(error)
        undecoded = lines.has_bad_bytes(head) or "\0" in head
        failure = Skip(
            f"{place(scanner.line)} and all after it", lines.wrong_encoding(encoding) if undecoded else problem
        )
    yield Block(rows, nbytes, lines.row_place(place, numbers))
    if failure:
        yield failure


def _refuse_wrapper(name: str, row: dict[str, object]) -> None:
    one_row = "If it is one row, pass key=False."
    for key, value in row.items():
        if isinstance(value, list) and value and isinstance(value[0], dict) and "role" not in value[0]:
            raise AmbiguousError(
                f"{name}: it is one object. If its rows are those under {brief(key)}, pass key={brief(key)}. {one_row}"
            )
    if len(row) > 1 and all(isinstance(value, dict | list) for value in row.values()):
        raise AmbiguousError(
            f"{name}: it is one object, perhaps of columns. Save it as rows, as orient='records' does in pandas. "
            + one_row
        )


READER = Reader("table", [".json"], read)
