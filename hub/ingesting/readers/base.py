"""What a file format's module provides."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from hub.ingesting.block import Blocks
from hub.ingesting.files.listing import Entry
from hub.ingesting.sources.scanned import Scannable


class Reader(NamedTuple):
    """The keyword-only parameters of `read` and `split` are the options that `ingest` passes on."""

    family: str  # Files of one family can be ingested together.
    suffixes: Sequence[str]
    read: Callable[..., Blocks]  # (file, wanted)
    split: Callable[..., list[tuple[int, int]]] | None = None  # (file, count): spans that tasks can read apart
    scan: Callable[[Entry, Sequence[str] | None], Scannable] | None = None  # for hub.scan
    by_lines: bool = False  # Its spans are in bytes, and a later part of a file can be read without the rest.
