"""One block's values as parts. A value that does not fit is reported at its place in the input."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from hub.arrays.cells import Cells
from hub.arrays.combine import concat
from hub.arrays.parts import StoredParts
from hub.columns.column import Column
from hub.errors import SchemaError
from hub.ingesting.block import Block, Skip, Skipped
from hub.ingesting.changed import Changed
from hub.ingesting.job.plan import Plan
from hub.ingesting.nans import holds_nan, inner_nans_as_nulls, nans_as_nulls
from hub.ingesting.readers.csv.parsing import parse
from hub.schema import Json
from hub.schema.base import BadCellError
from hub.writing.pipeline import encode


class Encoded(NamedTuple):
    """All that is kept of a block while it waits to be stored."""

    rows: int
    columns: dict[str, Cells]
    skipped: Skipped
    input_bytes: int


def encode_block(plan: Plan, block: Block, columns: Mapping[str, tuple[Column, Cells, str]]) -> Encoded:
    encoded: dict[str, Cells] = {}
    skips: dict[int, Skip] = {}
    kept = np.arange(len(block))
    for name, (column, cells, number_format) in columns.items():
        if isinstance(cells, Changed) and column not in (plan.former.get(name), plan.declared.get(name)):
            cells = cells.shown(plan.former[name])
        cells = cells.take(kept) if skips else cells
        try:
            encoded[name] = _encode(column, cells, number_format)
        except BadCellError as error:
            if plan.on_error == "raise":
                raise SchemaError(f"{block.place(error.index)}: column {name!r}: {error}") from error.__cause__
            good, problems = _encode_good_rows(column, cells, number_format)
            for row, problem in problems.items():
                skips[int(kept[row])] = Skip(block.place(int(kept[row])), f"column {name!r}: {problem}")
            rest = np.delete(np.arange(len(kept)), list(problems))
            encoded = {each: earlier.take(rest) for each, earlier in encoded.items()} | {name: good}
            kept = kept[rest]
    skipped = Skipped(block.skipped.count, list(block.skipped.first))
    skipped.add([skips[row] for row in sorted(skips)])
    return Encoded(len(kept), encoded, skipped, block.nbytes)


def _encode(column: Column, cells: Cells, number_format: str) -> Cells:
    if isinstance(cells, Changed):
        return cells.encode(column)
    if number_format:
        return encode(column, parse(cells, column.type, number_format))
    cells = cells if holds_nan(column.type) else nans_as_nulls(cells)
    if isinstance(column.type, Json):
        with suppress(BadCellError):  # Looking inside every value would be slow, and few have a NaN.
            return encode(column, cells)
        cells = inner_nans_as_nulls(cells)
    return encode(column, cells)


def _encode_good_rows(column: Column, cells: Cells, number_format: str) -> tuple[Cells, dict[int, str]]:
    """Encodes around the bad rows. The step shrinks at each, so that many of them do not cost a pass each."""
    good: list[Cells] = [StoredParts({}, 0)]
    problems: dict[int, str] = {}
    start, step = 0, 64
    while start < len(cells):
        try:
            good.append(_encode(column, cells.slice(start, min(start + step, len(cells))), number_format))
            start, step = start + step, step * 2
        except BadCellError as error:
            if not error.index:
                problems[start] = str(error)
                start += 1
            step = max(1, error.index)
    return concat(good), problems
