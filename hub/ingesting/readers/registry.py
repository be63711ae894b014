"""The file formats. A new one is a module here and a line in FORMATS.

A module has read(file, wanted, *, options...), which yields blocks and skips. It may have split(file, count, *,
options...), which gives the spans that tasks can read apart, and scan(entry, wanted), a Scannable for hub.scan.
"""

import codecs
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from hub.errors import UsageError, brief
from hub.ingesting.block import Blocks
from hub.ingesting.files.layers import File


class Format(NamedTuple):
    family: str  # Files of one family can be ingested together.
    suffixes: str


FORMATS = {
    "jsonl": Format("table", ".jsonl .ndjson .jsonlines"),
    "json": Format("table", ".json"),
    "csv": Format("table", ".csv .tsv .tab"),
    "parquet": Format("table", ".parquet .pq"),
    "feather": Format("table", ".feather .arrow .ipc"),
    "hdf5": Format("table", ".h5 .hdf5"),
    "npy": Format("table", ".npy"),
    "text": Format("text", ".txt .text .md .rst"),
    "image": Format("image", ".jpg .jpeg .png .gif .tif .tiff .webp .bmp .ppm .pgm .avif"),
    "audio": Format("audio", ".wav .flac .mp3 .ogg .opus .m4a .aac"),
    "video": Format("video", ".mp4 .mkv .webm .mov .avi .m4v"),
    "webdataset": Format("webdataset", ""),
    "bytes": Format("bytes", ""),
}
BY_SUFFIX = {suffix: name for name, format in FORMATS.items() for suffix in format.suffixes.split()}


@cache
def function(format: str, name: str) -> Callable[..., Any] | None:
    return getattr(import_module(f"{__package__}.{format}"), name, None)


def _options_of(fn: Any) -> Mapping[str, Any]:
    return fn.__kwdefaults__ or {}


def _call(fn: Any, options: Mapping[str, Any], *arguments: Any) -> Any:
    return fn(*arguments, **{name: value for name, value in options.items() if name in _options_of(fn)})


def read(format: str, file: File, wanted: Sequence[str] | None, options: Mapping[str, Any]) -> Blocks:
    return _call(function(format, "read"), options, file, wanted)


def split(format: str, file: File, count: int, options: Mapping[str, Any]) -> list[tuple[int, int]]:
    fn = function(format, "split")
    # In another encoding, the byte of a line break may be half of something else.
    return _call(fn, options, file, count) if fn and "encoding" not in options else []


def check_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set. A misspelled one is refused."""
    given = {name: value for name, value in options.items() if value is not None}
    if given.keys() - {"format"}:
        known = {"format", "max_expansion"}.union(*(_options_of(function(format, "read")) for format in FORMATS))
        if unknown := sorted(given.keys() - known):
            raise UsageError(f"ingest has no option {unknown[0]!r}. Its readers take: {', '.join(sorted(known))}.")
    if "encoding" in given:
        try:
            name = codecs.lookup(given["encoding"]).name
            "".encode(name)
        except LookupError, TypeError:
            raise UsageError(
                f"encoding is {brief(given['encoding'])}. Use a name such as 'cp1252' or 'utf-16'."
            ) from None
        if name in ("utf-8", "utf-8-sig"):
            del given["encoding"]
    return given
