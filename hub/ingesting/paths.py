"""Media columns that hold paths, as a CSV of pictures and labels does. The files are read a few at a time."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from hub import cells, threads
from hub.errors import StorageError
from hub.ingesting.block import Block, Blocks, Skip
from hub.schema.base import brief, to_values

AT_ONCE = 16


def with_files(block: Block | Skip, media: Sequence[str], load: Callable[[str], bytes]) -> Blocks:
    """The block with bytes in place of those paths."""
    if not media or isinstance(block, Skip) or not len(block):
        yield block
        return
    for start in range(0, len(block), AT_ONCE):
        some = block.cut(start, start + AT_ONCE)
        for index, row in enumerate(threads.requests.map(lambda row: _loaded(row, media, load), _rows(some.values))):
            one = some.cut(index, index + 1)
            if isinstance(row, str):
                yield Skip(one.place(0), row)
            else:
                yield replace(one, values=[row], nbytes=one.nbytes + sum(cells.nbytes(row.get(name)) for name in media))


def _rows(values: Any) -> list[Any]:
    if isinstance(values, list):
        return values
    return [dict(zip(values, row)) for row in zip(*map(to_values, values.values()))]


def _loaded(row: dict[str, Any], media: Sequence[str], load: Callable[[str], bytes]) -> dict[str, Any] | str:
    """The row, or what is wrong with it."""
    row = dict(row)
    for name in media:
        if isinstance(path := row.get(name), str | os.PathLike):
            try:
                row[name] = load(os.fspath(path)) if path else None
            except StorageError:
                raise
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", error)
                return f"column {name!r}: cannot read the file {brief(os.fspath(path))} ({cause}). Correct the path."
    return row
