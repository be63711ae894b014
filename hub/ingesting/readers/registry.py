"""The readers by format name and by suffix, and their options. A new format is a module and a line in READERS."""

import codecs
from collections.abc import Callable, Mapping, Sequence

from hub.errors import UsageError, brief
from hub.ingesting.block import Blocks
from hub.ingesting.files.layers import File
from hub.ingesting.readers import (
    audio,
    binary,
    feather,
    hdf5,
    image,
    json,
    jsonl,
    megatron,
    npy,
    parquet,
    text,
    video,
    webdataset,
    xlsx,
)
from hub.ingesting.readers.csv import reader as csv

READERS = {
    "jsonl": jsonl.READER,
    "json": json.READER,
    "csv": csv.READER,
    "xlsx": xlsx.READER,
    "parquet": parquet.READER,
    "feather": feather.READER,
    "hdf5": hdf5.READER,
    "npy": npy.READER,
    "megatron": megatron.READER,
    "text": text.READER,
    "image": image.READER,
    "audio": audio.READER,
    "video": video.READER,
    "webdataset": webdataset.READER,
    "bytes": binary.READER,
}
BY_SUFFIX = {suffix: format for format, reader in READERS.items() for suffix in reader.suffixes}
OPTIONS = {"format", "label", "max_expansion"}.union(*(reader.read.__kwdefaults__ or () for reader in READERS.values()))


def _call[T](fn: Callable[..., T], options: Mapping[str, object], *arguments: object) -> T:
    """Passes only the options that `fn` takes."""
    return fn(*arguments, **{name: options[name] for name in fn.__kwdefaults__ or () if name in options})


def read(format: str, file: File, wanted: Sequence[str] | None, options: Mapping[str, object]) -> Blocks:
    return _call(READERS[format].read, options, file, wanted)


def split(format: str, file: File, count: int, options: Mapping[str, object]) -> list[tuple[int, int]]:
    fn = READERS[format].split
    # In another encoding, the byte of a line break may be half of something else.
    return _call(fn, options, file, count) if fn and "encoding" not in options else []


def check_options[T](options: Mapping[str, T]) -> dict[str, T]:
    """The options that are set. A misspelled one is refused."""
    given = {name: value for name, value in options.items() if value is not None}
    if unknown := sorted(given.keys() - OPTIONS):
        raise UsageError(f"ingest has no option {unknown[0]!r}. Its readers take: {', '.join(sorted(OPTIONS))}.")
    if (encoding := given.get("encoding")) is not None:
        try:
            name = codecs.lookup(encoding if isinstance(encoding, str) else "").name
            "".encode(name)
        except LookupError:
            raise UsageError(f"encoding is {brief(encoding)}. Use a name such as 'cp1252' or 'utf-16'.") from None
        if name in ("utf-8", "utf-8-sig"):
            del given["encoding"]
    return given
