"""Reads an image, kept byte for byte. An animation or a TIFF of several pages gives a row for each frame."""

from collections.abc import Sequence
from dataclasses import replace
from typing import override

import numpy as np

from hub.arrays.cells import Cells
from hub.errors import InputError, SchemaError
from hub.ingesting.block import Blocks
from hub.ingesting.files.layers import File
from hub.ingesting.files.listing import Entry
from hub.ingesting.readers.base import Reader
from hub.ingesting.readers.one_row import file_block
from hub.ingesting.sources.scanned import Scannable
from hub.runtime import threads
from hub.schema import Image
from hub.schema.image_files import JPEG, frames

TYPES = {"image": Image()}


def read(file: File, wanted: Sequence[str] | None) -> Blocks:
    data = file.read_all()
    try:
        pictures = [data] if data.startswith(JPEG) else frames(data)
    except SchemaError as error:
        raise InputError(str(error)) from error.__cause__
    for number, frame in enumerate(pictures):
        yield file_block(file, wanted, {"image": frame, "frame": number}, len(frame), TYPES)


class FolderScan(Scannable):
    """Scans image files, a row for each, so an animation gives only its first frame."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        first = entries[0]
        super().__init__(replace(first, url=first.url.removesuffix(first.relative).rstrip("/")))
        self.entries, self.rows = entries, len(entries)
        self.types = TYPES

    @override
    def values(self, source: None, name: str, rows: np.ndarray) -> Cells | Sequence[str | bytes | None]:
        entries = [self.entries[row] for row in rows.tolist()]
        return threads.requests.map(lambda entry: entry.bucket.get(entry.key) if entry.bucket else entry.url, entries)

    @override
    def place(self, row: int) -> str:
        return self.entries[row].url


READER = Reader(
    "image", [".jpg", ".jpeg", ".png", ".gif", ".tif", ".tiff", ".webp", ".bmp", ".ppm", ".pgm", ".avif"], read
)
