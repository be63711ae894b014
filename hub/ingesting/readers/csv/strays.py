"""Finds a column that a few stray fields, such as a total, keep from being numbers."""

import json
from collections.abc import Callable, Iterable, Mapping

import msgspec
import numpy as np

from hub.arrays.arrow import as_numpy
from hub.arrays.cells import Cells
from hub.columns.inference import Kind
from hub.errors import brief
from hub.ingesting.block import AmbiguousError
from hub.ingesting.readers.csv.parsing import EXACT, FLOAT, as_strings, missing, trimmed

SHARE = 0.01
SHOWN = 3
SAMPLE = 64
CODE = r"^(-?0|\+)[0-9]+$"  # a postcode or a phone number, which makes its column text
# What a spreadsheet puts among numbers: a total's label, a unit below the header, or a formula's error.
TELLTALE = r"^((?i:(grand |sub-? ?)?(totals?|sum):?)|[$€£¥%]|#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!))$"


class Tally(msgspec.Struct, frozen=True):
    """A column's fields so far, without the missing ones."""

    numbers: int = 0
    strays: int = 0
    codes: bool = False
    shown: tuple[str, ...] = ()
    telltales: int = 0  # among the strays

    def __add__(self, other: Tally) -> Tally:
        shown = (self.shown + other.shown)[:SHOWN]
        codes, telltales = self.codes or other.codes, self.telltales + other.telltales
        return Tally(self.numbers + other.numbers, self.strays + other.strays, codes, shown, telltales)

    @property
    def meant_as_numbers(self) -> bool:
        few = self.strays < SHARE * (self.numbers + self.strays) or self.telltales == self.strays < self.numbers
        return few and not self.codes


def tally(cells: Cells, kind: Kind, number_format: str, place: Callable[[int], str]) -> Tally:
    """Of a block's unparsed column, whose kind is known."""
    import pyarrow.compute as pc

    if number_format == EXACT or kind.family not in ("array", "text"):
        return Tally()
    if kind.family == "array" and kind.dtype != "bool":
        return Tally(numbers=len(cells) - int(missing(as_strings(cells)).sum()))
    # Where a sample has no number, the rest need not be looked at.
    step = max(1, len(cells) // SAMPLE)
    values = trimmed(cells.take(np.arange(0, len(cells), step)), number_format)
    if step > 1 and (values.null_count > SAMPLE // 2 or pc.match_substring_regex(values, FLOAT).true_count):
        step, values = 1, trimmed(cells, number_format)
    present = np.flatnonzero(as_numpy(values.is_valid()))
    values = values.drop_null()
    strays = present[~as_numpy(pc.match_substring_regex(values, FLOAT))] * step
    first = strays[:SHOWN]
    shown = tuple(f"{brief(text)} ({place(row)})" for row, text in zip(first.tolist(), cells.take(first).to_list()))
    codes = bool(pc.match_substring_regex(values, CODE).true_count)
    telltales = pc.match_substring_regex(values, TELLTALE).true_count
    return Tally(len(present) - len(strays), len(strays) * step, codes, shown, telltales)


def refuse_strays(parts: Iterable[Mapping[str, Tally]]) -> None:
    """Takes the tallies of all of the input, in order."""
    totals: dict[str, Tally] = {}
    for part in parts:
        for name, each in part.items():
            totals[name] = totals.get(name, Tally()) + each
    for name, total in totals.items():
        if total.strays and total.meant_as_numbers:
            # JSON suits both Python and the command line.
            as_text, as_numbers = (json.dumps({name: type}, ensure_ascii=False) for type in ("str", "float64"))
            raise AmbiguousError(
                f"column {name!r} has {total.numbers:,} numbers, and {total.strays:,} of something else: "
                f"{', '.join(total.shown)}. To keep it as text, pass schema={as_text}. To leave out those "
                f"rows, pass schema={as_numbers} and on_error='skip'. To read 1,200, pass decimal='.'."
            )
