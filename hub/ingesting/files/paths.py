"""Replaces the paths in media columns with the files that they name, as for a CSV of pictures and labels."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from hub.arrays.convert import is_arrow, to_cells
from hub.errors import StorageError, brief
from hub.ingesting.block import Block, Blocks, Row, Skip
from hub.runtime import threads
from hub.schema import ColumnType, List
from hub.schema.lists import is_list

FETCH_ROWS = 16

type Find = Callable[[str], bytes | Path]


def resolve_paths(block: Block | Skip, media: Sequence[str], find: Find) -> Blocks:
    """The block's rows, each as large as the files that it names, which are fetched if they are remote."""
    if not media or isinstance(block, Skip) or not len(block):
        yield block
        return
    for start in range(0, len(block), FETCH_ROWS):
        batch = block.cut(start, start + FETCH_ROWS)
        for index, resolved in enumerate(threads.requests.map(lambda row: _resolve(row, media, find), rows_of(batch))):
            one = batch.cut(index, index + 1)
            if isinstance(resolved, str):
                yield Skip(one.place(0), resolved)
            else:
                yield replace(one, values=[resolved[0]], nbytes=one.nbytes + resolved[1])


def as_path_records(values: object, type: ColumnType) -> list[object]:
    """Wraps each string, so that it is not opened: a file that declares a media column may not name other files."""
    if isinstance(type, List):
        return [
            as_path_records(list(each), type.type) if is_list(each) else each for each in to_cells(values).to_list()
        ]
    return [{"path": each} if isinstance(each, str) else each for each in to_cells(values).to_list()]


def rows_of(block: Block) -> list[Row]:
    if isinstance(values := block.values, list):
        return values
    return [
        dict(zip(values, row))
        for row in zip(*(each.to_pylist() if is_arrow(each) else to_cells(each).to_list() for each in values.values()))
    ]


def _resolve(row: Row, media: Sequence[str], find: Find) -> tuple[Row, int] | str:
    """The row and the size of its files, or what is wrong with it."""
    row, nbytes, path = dict(row), 0, ""

    def found(value: object) -> object:
        nonlocal nbytes, path
        if isinstance(value, list) and value and not isinstance(value[0], int | float):
            return list(map(found, value))
        if not isinstance(value, str | os.PathLike):
            return value
        file = find(path) if (path := os.fspath(value)) else None
        nbytes += file.stat().st_size if isinstance(file, Path) else len(file or b"")
        return file

    for name in filter(row.__contains__, media):
        try:
            row[name] = found(_listed(row[name]))
        except StorageError:
            raise
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            return f"column {name!r}: cannot read the file {brief(path)} ({cause}). Correct the path."
    return row, nbytes


def _listed(value: object) -> object:
    """A CSV holds several paths as JSON."""
    if isinstance(value, str) and value.startswith("["):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(value, type=list[str | None])
    return value
