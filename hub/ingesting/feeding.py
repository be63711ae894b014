"""Shares out a file that can only be read from its start, such as a compressed one: one reader cuts it into tasks."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from hub.ingesting.block import MAX_ROW_BYTES, Blocks
from hub.ingesting.file_tasks import ReadFiles, failure, file_blocks
from hub.ingesting.files import layers
from hub.ingesting.files.layers import READ_ERRORS, File
from hub.ingesting.job.task import Advance
from hub.ingesting.readers import registry

HEAD_BYTES = 1 << 20
CUT_NEAR = 8  # A buffer is cut where the last of this many spans begins, and the rest waits for the next task.


@dataclass(frozen=True)
class ReadLines:
    """A task that reads whole rows from an offset in a file's decompressed bytes."""

    whole: ReadFiles
    size: int
    offset: int
    lines_before: int
    head: bytes
    data: np.ndarray | None  # None: the task reads the file itself, to its end.

    def identity(self) -> object:
        return [self.whole.identity(), self.offset, None if self.data is None else len(self.data)]

    def blocks(self, advance: Advance) -> Blocks:
        [entry], settings = self.whole.entries, self.whole.settings
        try:
            stream: io.BufferedReader = entry.open() if self.data is None else io.BufferedReader(io.BytesIO(self.data))
            with stream:
                file = File.of(entry, stream, settings.max_expansion)
                if self.data is None:
                    for _ in (file := layers.decompressed(file)).chunks(self.offset):
                        pass
                file = replace(file, relative=layers.plain_name(file.relative))
                yield from file_blocks(replace(file, lines_before=self.lines_before, head=self.head), settings)
        except READ_ERRORS as error:
            yield failure(entry.url, error)
        advance(self.size)


def fed(whole: ReadFiles, size: int) -> Iterator[ReadLines]:
    """Tasks that each hold about `size` bytes of the task's one file."""
    [entry], settings = whole.entries, whole.settings
    format = settings.format_of(entry.url, entry.in_folder)
    assert format is not None
    offset = lines = counted = 0
    head = carried = b""
    # What cannot be read or cut is left to a last task, which then says what is wrong as any other would.
    with suppress(*READ_ERRORS), entry.open() as stream:
        file = layers.decompressed(File.of(entry, stream, settings.max_expansion))
        while True:
            data = carried + file.stream.read(size)
            if last := len(data) < len(carried) + size:
                cut, position = len(data), entry.size
            else:
                held = replace(file, stream=io.BufferedReader(io.BytesIO(data)), size=len(data), depth=0)
                spans = registry.split(format, held, CUT_NEAR, settings.options)
                cut, position = data.rfind(b"\n", 0, spans[-1][0] if spans else 0) + 1, stream.tell()
                if not spans or len(carried) > MAX_ROW_BYTES:
                    break
                if not cut:  # One row fills the buffer.
                    carried = data
                    continue
            yield ReadLines(whole, position - counted, offset, lines, head, np.frombuffer(data, np.uint8, cut))
            if last:
                return
            head = head or data[: data.find(b"\n", min(HEAD_BYTES, cut - 1)) + 1]
            offset, lines, counted, carried = offset + cut, lines + data.count(b"\n", 0, cut), position, data[cut:]
    yield ReadLines(whole, entry.size - counted, offset, lines, head, None)
