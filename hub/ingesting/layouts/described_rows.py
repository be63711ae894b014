"""Turns the rows of a metadata table into rows that hold the files which they name."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from hub.errors import StorageError, brief
from hub.ingesting.block import Block, Blocks, Row, Skip
from hub.ingesting.files.layers import File
from hub.ingesting.files.paths import FETCH_ROWS, rows_of
from hub.ingesting.layouts.layout import Layout
from hub.ingesting.layouts.metadata import Key, beside, key_of, names_in
from hub.ingesting.pictures import layouts_of, picture_type
from hub.runtime import threads
from hub.schema import Image
from hub.schema.lists import innermost


def described_rows(table: File, blocks: Blocks, layout: Layout, wanted: Sequence[str] | None) -> Blocks:
    """Each row is in the split, partition and class folder of its first file."""
    metadata = layout.metadata
    assert metadata is not None
    columns = metadata.tables[key_of(table.entry, table.relative)]
    types = dict(columns.values())
    # The main picture is a photo, as in a folder of pictures. Those beside it may be masks or depth maps.
    guessed = {new for new, type in types.items() if innermost(type) == Image() and new not in ("image", "images")}

    def described(block: Block, index: int, row: Row, find: Callable[[Key], bytes | Path]) -> Block | Skip | None:
        place = block.place(index)
        names = [name for column in columns for name in names_in(row.get(column))]
        path = beside(table.relative, names[0]) if names else table.relative
        item = metadata.files.get(key_of(table.entry, path))
        outer = item.entry.relative if item and item.member else path
        if not layout.keeps(path, outer):
            return None
        files: Row = {}
        pictures = {}
        nbytes = block.nbytes // len(block)
        for column, (new, _) in columns.items():
            found = []
            for name in names_in(cell := row.get(column)):
                try:
                    found.append(file := find(key_of(table.entry, beside(table.relative, name))))
                    nbytes += file.stat().st_size if isinstance(file, Path) else len(file)
                except StorageError:
                    raise
                except (OSError, ValueError) as error:
                    cause = getattr(error, "strerror", error)
                    return Skip(place, f"column {column!r}: cannot read {brief(name)} ({cause}). Correct the name.")
            files[new] = found if isinstance(cell, list) else next(iter(found), None)
            if new in guessed:
                pictures[new] = layouts_of(found)
        rest = {name: each for name, each in row.items() if name not in columns or name in (wanted or ())}
        own = {**block.types, **types} | {name: picture_type(types[name], each) for name, each in pictures.items()}
        if layout.classes.names and "label" not in row:
            rest["label"], own["label"] = layout.label(path), layout.label_type
        if "path" in (wanted or ()):
            rest.setdefault("path", path)
        one = replace(
            block, values=[files | rest | files], nbytes=nbytes, place=lambda _: place, types=own, pictures=pictures
        )
        return layout.with_columns(one, extra) if (extra := layout.columns(path, outer)) else one

    with metadata.opened() as find:
        for block in blocks:
            if isinstance(block, Skip):
                yield block
                continue
            for start in range(0, len(block), FETCH_ROWS):
                batch = block.cut(start, start + FETCH_ROWS)
                rows = [(batch, index, row, find) for index, row in enumerate(rows_of(batch))]
                yield from (
                    each for each in threads.requests.map(lambda row: described(*row), rows) if each is not None
                )
