"""Reads WebDataset: a tar in which neighbours that share a name are one row, with a column for each suffix."""

import io
import json
import posixpath
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby, takewhile

import numpy as np

from hub.errors import InputError, brief
from hub.ingesting.block import AmbiguousError, Block, Blocks, Skip
from hub.ingesting.files import layers
from hub.ingesting.files.layers import File
from hub.ingesting.files.listing import Entry
from hub.ingesting.files.names import HOUSEKEEPING
from hub.ingesting.flatten import is_wanted
from hub.ingesting.readers import audio, image, lines, text, video
from hub.ingesting.readers.base import Reader
from hub.ingesting.readers.one_row import fixed_place
from hub.schema import Audio, Image, Video

MEDIA = {
    suffix: type
    for module, type in [(image, Image()), (audio, Audio()), (video, Video())]
    for suffix in module.READER.suffixes
}


def key_of(path: str) -> str:
    folder, name = posixpath.split(path)
    return posixpath.join(folder, name.partition(".")[0])


def read(file: File, wanted: Sequence[str] | None, *, encoding: str | None = None) -> Blocks:
    if file.suffix not in layers.ARCHIVES:
        raise InputError("a WebDataset is made of tar files. Leave this one out with a glob.")
    seen: dict[str, tuple[str, ...]] = {}
    for key, members in groupby(layers.members(file, documents=True), lambda member: key_of(member.path)):
        row: dict[str, object] = {"key": key}
        types, nbytes, skip = {}, 0, None
        paths = []
        for member in members:
            paths.append(member.path)
            inner = layers.decompressed(member.open())
            name = posixpath.basename(inner.relative).partition(".")[2].lower()
            if is_wanted(name, wanted):
                data = inner.read_all()
                nbytes += len(data)
                if inner.suffix in MEDIA:
                    types[name] = MEDIA[inner.suffix]
                try:
                    if name in row:
                        raise ValueError("the row already has this column")
                    row[name] = _value(data, inner.suffix, encoding)
                except UnicodeDecodeError:
                    skip = Skip(member.name, lines.wrong_encoding(encoding))
                except (ValueError, EOFError, RecursionError) as error:
                    skip = Skip(member.name, f"cannot read it ({str(error)[:200]!a}). Correct it.")
        if all(map(HOUSEKEEPING.search, paths)):  # A license.txt is a caption only beside a license.jpg.
            continue
        # A key may come again for another sample, which repeats a suffix.
        if key in seen and set(seen[key]).isdisjoint(paths):
            raise AmbiguousError(
                f"{file.name}: {brief(seen[key][0])} and {brief(paths[0])} are one sample, but other files lie between "
                "them. Make the archive with tar --sort=name, or pass format= to read one kind of file."
            )
        seen.pop(key, None)  # so that the last sample comes last
        seen[key] = tuple(paths)
        yield skip or Block([row], nbytes, fixed_place(f"{file.name}/{ascii(key)[1:-1]}"), types=types)
    if seen and file.entry.following:
        _require_whole(file, seen, file.entry.following)


def _require_whole(file: File, seen: dict[str, tuple[str, ...]], following: Entry) -> None:
    """Refuses a last sample that goes on in the next shard. That is opened only if the sample may lack a file."""
    key, paths = next(reversed(seen.items()))
    suffixes = {path.removeprefix(each) for each, sample in seen.items() for path in sample}
    if len(seen) > 1 and len(paths) == len(suffixes):
        return
    rest: list[str] = []
    with suppress(*layers.READ_ERRORS), following.open() as stream:  # The task that reads it will say what is wrong.
        if (shard := layers.decompressed(File.of(following, stream))).suffix in layers.ARCHIVES:
            members = (member.path for member in layers.members(shard))
            rest = list(takewhile(lambda path: key_of(path) == key, members))
    if rest and set(paths).isdisjoint(rest):
        raise AmbiguousError(
            f"{file.name} ends with {brief(paths[-1])} and {shard.name} starts with {brief(rest[0])}, which are one "
            "sample. Make the shards again, with each sample's files in one."
        )


def _value(data: bytes, suffix: str, encoding: str | None) -> object:
    if suffix == ".npy":
        return np.load(io.BytesIO(data), allow_pickle=False)
    if suffix in (".json", ".cls"):
        return json.loads(data.decode(encoding or "utf-8-sig"))
    return data.decode(encoding or "utf-8-sig") if suffix in text.READER.suffixes else data


READER = Reader("webdataset", [], read)
