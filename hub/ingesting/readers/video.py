"""Videos: a row for each file when ingested, and for each frame when scanned."""

from collections.abc import Sequence
from typing import Any, override

import numpy as np

from hub.ingesting.block import Blocks
from hub.ingesting.files.layers import File
from hub.ingesting.files.listing import Entry
from hub.ingesting.readers.one_row import file_block, recording
from hub.ingesting.sources.scanned import Scannable
from hub.schema import Image, Video
from hub.schema.video_files import Frames

TYPES = {"video": Video()}


def read(file: File, wanted: Sequence[str] | None) -> Blocks:
    value, nbytes = recording(file)
    yield file_block(file, wanted, {"video": value}, nbytes, TYPES)


class Pictures(Scannable):
    def __init__(self, entry: Entry, wanted: Sequence[str] | None) -> None:
        super().__init__(entry)
        self.index: bytes | None = None
        frames = self.opened()[0]
        self.index, self.rows = frames.index, len(frames)
        self.types = {"image": Image((int(frames.height), int(frames.width), 3))}

    @override
    def connect(self) -> Frames:
        return Frames(self.entry.open() if self.entry.bucket else self.entry.url, self.index)

    @override
    def values(self, source: Any, name: str, rows: np.ndarray) -> Any:
        return source.read(rows)


scan = Pictures
