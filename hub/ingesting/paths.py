"""Media columns that hold paths, as a CSV of pictures and labels does. The files are read a few at a time."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from hub import threads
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
        values = some.values
        rows = (
            values
            if isinstance(values, list)
            else [dict(zip(values, row)) for row in zip(*map(to_values, values.values()))]
        )
        for index, row in enumerate(threads.requests.map(lambda row: _loaded(row, media, load), rows)):
            place = some.place(index) if isinstance(row, str) else None
            if place is not None:
                yield Skip(place, row)  # type: ignore[arg-type]
                continue
            nbytes = some.nbytes // len(rows) + sum(len(each) for each in row.values() if isinstance(each, bytes))  # type: ignore[union-attr]
            yield replace(some, values=[row], nbytes=nbytes, place=lambda _, some=some, index=index: some.place(index))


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
