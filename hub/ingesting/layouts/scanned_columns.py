"""Gives scanned files the columns that their paths hold: label, partitions and split."""

from collections.abc import Mapping, Sequence
from typing import Any, override

import numpy as np

from hub.arrays.cells import Cells
from hub.columns.inference import class_order
from hub.ingesting.block import Row
from hub.ingesting.files.listing import Entry
from hub.ingesting.files.names import storable
from hub.ingesting.layouts.layout import Layout
from hub.ingesting.sources.scanned import Scannable
from hub.runtime import threads
from hub.schema import ClassLabel, ColumnType


def path_columns(entries: Sequence[Entry], layout: Layout, labelled: bool) -> tuple[list[Row], dict[str, ColumnType]]:
    """Each file's values, and their types."""
    paths = [storable(entry.relative) for entry in entries]
    rows = [layout.columns(path, path) for path in paths]
    types = {name: layout.type_of(name) for name in rows[0]} if rows else {}
    if labelled and any(labels := [layout.label(path) for path in paths]):
        rows = [{**row, "label": label} for row, label in zip(rows, labels, strict=True)]
        types = {"label": ClassLabel(layout.classes.names or class_order(set(filter(None, labels))))} | types
    return rows, types


class WithPathColumns(Scannable):
    def __init__(self, inner: Scannable, columns: Sequence[Row], types: Mapping[str, ColumnType]) -> None:
        """`columns` has values for each row, or one set for all."""
        super().__init__(inner.entry)
        self.inner, self.columns, self.rows = inner, columns, inner.rows
        self.types = {**inner.types, **types, **inner.types}

    @override
    def opened(self) -> tuple[Any, threads.Lock]:
        return self.inner.opened()

    @override
    def values(self, source: Any, name: str, rows: np.ndarray) -> Cells | np.ndarray | Sequence[object]:
        if name in self.inner.types:
            return self.inner.values(source, name, rows)
        if len(self.columns) == 1:
            return [self.columns[0][name]] * len(rows)
        return [self.columns[row][name] for row in rows.tolist()]

    @override
    def place(self, row: int) -> str:
        return self.inner.place(row)
