"""Reads a video as one row when it is ingested, and as a row for each frame when it is scanned."""

from collections.abc import Sequence
from typing import override

import numpy as np

from hub.ingesting.block import Blocks
from hub.ingesting.files.layers import File
from hub.ingesting.files.listing import Entry
from hub.ingesting.readers.base import Reader
from hub.ingesting.readers.one_row import bytes_or_path, file_block
from hub.ingesting.sources.scanned import Scannable
from hub.schema import Image, Video
from hub.schema.video_files import Frames


def read(file: File, wanted: Sequence[str] | None) -> Blocks:
    value, nbytes = bytes_or_path(file)
    yield file_block(file, wanted, {"video": value}, nbytes, {"video": Video()})


class VideoScan(Scannable):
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
    def values(self, source: Frames, name: str, rows: np.ndarray) -> np.ndarray:
        return source.read(rows)


READER = Reader("video", [".mp4", ".mkv", ".webm", ".mov", ".avi", ".m4v"], read, scan=VideoScan)
