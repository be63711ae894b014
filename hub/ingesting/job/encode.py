"""One block's values as parts. A value that does not fit is reported at its place in the input."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from hub.arrays import untyped as cells
from hub.arrays.parts import StoredParts
from hub.arrays.ragged import Strings
from hub.columns.column import Column
from hub.errors import SchemaError
from hub.ingesting.block import Block, Skip, Skipped
from hub.ingesting.changed import Changed
from hub.ingesting.job.plan import Plan
from hub.ingesting.readers.csv.parsing import parse
from hub.schema import Text
from hub.schema.base import BadCellError, Parts, is_arrow


class Encoded(NamedTuple):
    """All that is kept of a block while it waits to be stored."""

    rows: int
    parts: dict[str, Parts]
    skipped: Skipped
    input_bytes: int


def encode_block(plan: Plan, block: Block, columns: Mapping[str, tuple[Column, Any, str]]) -> Encoded:
    parts: dict[str, Parts] = {}
    skips: dict[int, Skip] = {}
    kept = np.arange(len(block))
    for name, (column, values, number_format) in columns.items():
        if isinstance(values, Changed) and column not in (plan.former.get(name), plan.declared.get(name)):
            values = values.shown(plan.former[name])
        values = cells.take(values, kept) if skips else values
        try:
            parts[name] = _encode(column, values, number_format)
        except BadCellError as error:
            if plan.on_error == "raise":
                raise SchemaError(f"{block.place(error.index)}: column {name!r}: {error}") from error.__cause__
            good, problems = _sifted(column, values, number_format)
            for row, problem in problems.items():
                skips[int(kept[row])] = Skip(block.place(int(kept[row])), f"column {name!r}: {problem}")
            rest = np.delete(np.arange(len(kept)), list(problems))
            parts = {each: cells.take(earlier, rest) for each, earlier in parts.items()} | {name: good}
            kept = kept[rest]
    skipped = Skipped(block.skipped.count, list(block.skipped.first))
    skipped.add([skips[row] for row in sorted(skips)])
    return Encoded(len(kept), parts, skipped, block.nbytes)


def _encode(column: Column, values: Any, number_format: str) -> Parts:
    if isinstance(values, dict):
        return values
    if isinstance(values, StoredParts):
        return values.parts
    if isinstance(values, Changed):
        return values.encode(column)
    if number_format:
        values = parse(values, column.type, number_format)
    if isinstance(column.type, Text) and isinstance(values, list) and values and type(values[0]) is str:
        with suppress(AttributeError, UnicodeEncodeError):  # The column's own way finds the row, or the nulls.
            values = Strings.from_list(values)
    elif is_arrow(values) and str(values.type).startswith("struct<"):
        values = values.to_pylist()
    return column.codec.encode_values(values)


def _sifted(column: Column, values: Any, number_format: str) -> tuple[Parts, dict[int, str]]:
    """Encodes around the bad rows. The step shrinks at each, so that many of them do not cost a pass each."""
    good: list[Parts] = []
    problems: dict[int, str] = {}
    start, step = 0, 64
    while start < len(values):
        try:
            good.append(_encode(column, cells.cut(values, start, start + step), number_format))
            start, step = start + step, step * 2
        except BadCellError as error:
            if not error.index:
                problems[start] = str(error)
                start += 1
            step = max(1, error.index)
    return cells.concat(good) if good else column.codec.encode([]), problems
