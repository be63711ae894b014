"""WebDataset: a tar in which neighbours that share a name are one row, with a column for each suffix."""

import io
import json
import posixpath
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from hub import schema
from hub.errors import InputError
from hub.ingesting.block import Block, Blocks, Skip
from hub.ingesting.files import layers
from hub.ingesting.files.layers import File
from hub.ingesting.flatten import is_wanted
from hub.ingesting.readers import lines
from hub.ingesting.readers.registry import BY_SUFFIX


def key_of(path: str) -> str:
    folder, name = posixpath.split(path)
    return posixpath.join(folder, name.partition(".")[0])


def read(file: File, wanted: Sequence[str] | None, *, encoding: str | None = None) -> Blocks:
    if file.suffix not in layers.ARCHIVES:
        raise InputError("a WebDataset is made of tar files. Leave this one out with a glob.")
    for key, members in groupby(layers.members(file), lambda member: key_of(member.path)):
        row: dict[str, Any] = {"key": key}
        types, nbytes, skip = {}, 0, None
        for member in members:
            inner = layers.decompressed(member.open())
            name = posixpath.basename(inner.relative).partition(".")[2].lower()
            if is_wanted(name, wanted):
                data, format = inner.whole(), BY_SUFFIX.get(inner.suffix)
                nbytes += len(data)
                if format in ("image", "audio", "video"):
                    types[name] = getattr(schema, format.title())()
                try:
                    if name in row:
                        raise ValueError("the row already has this column")
                    row[name] = _value(data, inner.suffix, format, encoding)
                except UnicodeDecodeError:
                    skip = Skip(member.name, lines.wrong_encoding(encoding))
                except (ValueError, EOFError, RecursionError) as error:
                    skip = Skip(member.name, f"cannot read it ({str(error)[:200]!a}). Correct it.")
        place = f"{file.name}/{ascii(key)[1:-1]}"
        yield skip or Block([row], nbytes, lambda _, place=place: place, types=types)  # type: ignore[misc]


def _value(data: bytes, suffix: str, format: str | None, encoding: str | None) -> Any:
    if format == "npy":
        return np.load(io.BytesIO(data), allow_pickle=False)
    if format in ("text", "json") or suffix == ".cls":
        text = data.decode(encoding or "utf-8-sig")
        return text if format == "text" else json.loads(text)
    return data
