"""Media columns that hold paths, as a CSV of pictures and labels does."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hub.errors import StorageError, brief
from hub.ingesting.block import Block, Blocks, Skip
from hub.runtime import threads
from hub.schema.base import to_values

AT_ONCE = 16

Find = Callable[[str], bytes | Path]


def resolve_paths(block: Block | Skip, media: Sequence[str], find: Find) -> Blocks:
    """The block's rows, each as large as the files that it names, which are fetched if they are remote."""
    if not media or isinstance(block, Skip) or not len(block):
        yield block
        return
    for start in range(0, len(block), AT_ONCE):
        some = block.cut(start, start + AT_ONCE)
        for index, found in enumerate(threads.requests.map(lambda row: _found(row, media, find), _rows(some.values))):
            one = some.cut(index, index + 1)
            if isinstance(found, str):
                yield Skip(one.place(0), found)
            else:
                yield replace(one, values=[found[0]], nbytes=one.nbytes + found[1])


def as_path_records(values: Any) -> list[Any]:
    """For a column that only a file calls media, and which must not make hub read other files."""
    return [{"path": each} if isinstance(each, str) else each for each in to_values(values)]


def _rows(values: Any) -> list[Any]:
    if isinstance(values, list):
        return values
    return [dict(zip(values, row)) for row in zip(*map(to_values, values.values()))]


def _found(row: dict[str, Any], media: Sequence[str], find: Find) -> tuple[dict[str, Any], int] | str:
    """The row and the size of its files, or what is wrong with it."""
    row, nbytes = dict(row), 0
    for name in media:
        if isinstance(path := row.get(name), str | os.PathLike):
            try:
                file = row[name] = find(os.fspath(path)) if path else None
                nbytes += file.stat().st_size if isinstance(file, Path) else len(file or b"")
            except StorageError:
                raise
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", error)
                return f"column {name!r}: cannot read the file {brief(os.fspath(path))} ({cause}). Correct the path."
    return row, nbytes
