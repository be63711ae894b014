"""Scans pictures in the order of their metadata table, whose other columns are held in memory."""

from collections.abc import Sequence
from typing import override

import numpy as np

from hub.arrays.cells import Cells
from hub.columns.inference import kind_of, type_of
from hub.errors import InputError, brief
from hub.ingesting.block import Row, Skip
from hub.ingesting.files.layers import File, plain_suffix
from hub.ingesting.files.listing import Entry
from hub.ingesting.files.names import storable
from hub.ingesting.files.paths import rows_of
from hub.ingesting.flatten import flat_columns
from hub.ingesting.layouts.layout import Layout
from hub.ingesting.layouts.metadata import beside, key_of
from hub.ingesting.readers import registry
from hub.ingesting.readers.csv.parsing import infer_kind, parse
from hub.ingesting.readers.image import TYPES, FolderScan


class DescribedScan(FolderScan):
    def __init__(self, entries: Sequence[Entry], layout: Layout) -> None:
        metadata = layout.metadata
        assert metadata is not None
        one_picture = {"file_name": ("image", TYPES["image"])}
        if any(each != one_picture for each in metadata.tables.values()) or any(
            item.member for item in metadata.files.values()
        ):
            raise InputError(
                f"{entries[0].root}: scan follows only the column file_name of a metadata table, and only to pictures "
                "that are not in an archive. Use hub.ingest()."
            )
        files: list[Entry] = []
        rows: list[Row] = []
        number_format = ""
        for table in (each for each in entries if key_of(each, storable(each.relative)) in metadata.tables):
            with table.open() as stream:
                file = File.of(table, stream)
                for block in registry.read(registry.BY_SUFFIX[plain_suffix(table.url)], file, None, {}):
                    if isinstance(block, Skip):
                        raise InputError(f"{block.place}: {block.problem}")
                    number_format = block.number_format
                    for at, row in enumerate(rows_of(block)):
                        name = row.pop("file_name", None)
                        if (item := metadata.files.get(key_of(table, beside(file.relative, str(name))))) is None:
                            raise InputError(f"{block.place(at)}: there is no picture {brief(name)}. Correct the name.")
                        if layout.keeps(item.path, item.path):
                            files.append(item.entry)
                            rows.append(row)
        super().__init__(files)
        self.columns, types = dict(flat_columns(rows, None, ())), {}
        for name, cells in self.columns.items():
            types[name] = type_of(infer_kind(cells, number_format) if number_format else kind_of(cells))
            self.columns[name] = parse(cells, types[name], number_format) if number_format else cells
        self.types = {**TYPES, **types}

    @override
    def values(self, source: None, name: str, rows: np.ndarray) -> Cells | Sequence[str | bytes | None]:
        return self.columns[name].take(rows) if name in self.columns else super().values(source, name, rows)
