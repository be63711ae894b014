"""What every source yields: blocks of rows that know where they came from."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate, islice
from typing import Any

import msgspec
import numpy as np

from hub.arrays.arrow import Arrow
from hub.arrays.cells import Cells, Objects
from hub.arrays.combine import concat
from hub.arrays.convert import is_arrow, to_cells
from hub.errors import InputError, brief
from hub.ingesting.pictures import Layouts, picture_type
from hub.schema import ColumnType
from hub.schema.lists import innermost

BLOCK_BYTES = 4 << 20
BLOCK_ROWS = 1 << 15
MAX_ROW_BYTES = 256 << 20
MAX_LISTED = 1000
NAMES_AN_OPTION = re.compile(r"\. Pass [^.]*\w=")

type Row = dict[str, object]
# As its source has it. It becomes Cells only once its block is small, since that may copy or expand it.
type SourceColumn = Cells | np.ndarray | Arrow | list[Any]


class AmbiguousError(InputError):
    """Rows that were already read depend on the answer, so it cannot be skipped."""


class Skip(msgspec.Struct, frozen=True):
    """A row or a file that does not go in. One that is no fault is passed over whatever on_error says."""

    place: str
    problem: str
    fault: bool = True


class Skipped(msgspec.Struct):
    count: int = 0
    first: list[Skip] = []

    def add(self, skips: list[Skip], count: int | None = None) -> None:
        self.count += len(skips) if count is None else count
        self.first += skips[: MAX_LISTED - len(self.first)]


@dataclass
class Block:
    values: list[Row] | Mapping[str, SourceColumn]  # rows, or columns of one length
    nbytes: int
    place: Callable[[int], str]
    number_format: str = ""  # set where the values are unparsed text: the decimal, then any thousands separator
    types: Mapping[str, ColumnType] = field(default_factory=dict)  # those that the source itself declares
    skipped: Skipped = field(default_factory=Skipped)
    local: bool = False  # whether the media that it declares may be paths of other files
    pictures: Mapping[str, Layouts] = field(default_factory=dict)  # of the columns whose pictures decide their type

    def __len__(self) -> int:
        return len(self.values if isinstance(self.values, list) else next(iter(self.values.values()), ()))

    def cut(self, start: int, stop: int) -> Block:
        place, nbytes = self.place, self.nbytes * (min(stop, len(self)) - start) // len(self)
        values = self.values
        if isinstance(values, list):
            values = values[start:stop]
        else:
            values = {name: _slice(column, start, stop) for name, column in values.items()}
        return replace(self, values=values, nbytes=nbytes, place=lambda row: place(start + row))


Blocks = Iterator[Block | Skip]


def _slice(column: SourceColumn, start: int, stop: int) -> SourceColumn:
    return column.slice(start, min(stop, len(column))) if isinstance(column, Cells) else column[start:stop]


def numbered(prefix: str, first: int) -> Callable[[int], str]:
    return lambda row: f"{prefix} {first + row}"


def rows_for(nbytes: float, rows: int) -> int:
    """How many rows make a block, where `rows` of them take `nbytes`."""
    return max(1, min(BLOCK_ROWS, int(BLOCK_BYTES * rows / max(1, nbytes))))


def same_length(lengths: Mapping[str, int]) -> int:
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{brief(name)} has {length:,}" for name, length in islice(lengths.items(), 20))
        raise InputError(f"the columns differ in length: {listed}. Choose some of one length with columns=.")
    return next(iter(lengths.values()), 0)


def gathered(read: Iterable[Block | Skip], on_error: str) -> Iterator[Block]:
    """Blocks of a size worth encoding, however small or large they came. Skips are raised, or ride along."""
    waiting: list[Block] = []
    nbytes = rows = 0
    skipped = Skipped()
    for each in read:
        if isinstance(each, Skip):
            if each.fault and on_error == "raise":
                # Where an option would read it, skipping is the wrong way out.
                advice = "" if NAMES_AN_OPTION.search(each.problem) else " To go on without it, pass on_error='skip'."
                raise InputError(f"{each.place}: {each.problem}{advice}")
            skipped.add([each])
            continue
        for block in _divided(each):
            if waiting and (
                nbytes + block.nbytes > BLOCK_BYTES or rows + len(block) > BLOCK_ROWS or not _alike(waiting[0], block)
            ):
                yield _joined(waiting, skipped)
                waiting, nbytes, rows, skipped = [], 0, 0, Skipped()
            waiting.append(block)
            nbytes, rows = nbytes + block.nbytes, rows + len(block)
            if nbytes >= BLOCK_BYTES // 2:  # at once, so that it is encoded while the next is read
                yield _joined(waiting, skipped)
                waiting, nbytes, rows, skipped = [], 0, 0, Skipped()
    if waiting or skipped.count:
        yield _joined(waiting or [Block([], 0, str)], skipped)


def _divided(block: Block) -> Iterable[Block]:
    count = len(block)
    if count <= 4 * BLOCK_ROWS and (block.nbytes <= 4 * BLOCK_BYTES or count < 2):
        return (block,) if block.values else ()
    step = rows_for(block.nbytes, count)
    return (block.cut(start, start + step) for start in range(0, count, step))


def _alike(a: Block, b: Block) -> bool:
    if a.number_format != b.number_format or type(a.values) is not type(b.values):
        return False
    if isinstance(a.values, list) or isinstance(b.values, list):
        return a.types is b.types or _classes(a) == _classes(b)
    forms = [[(name, _form(each)) for name, each in values.items()] for values in (a.values, b.values)]
    return forms[0] == forms[1] and a.types == b.types


def _classes(block: Block) -> dict[str, object]:
    """What its class numbers stand for."""
    return {name: names for name, type in block.types.items() if (names := getattr(innermost(type), "names", None))}


def _form(values: SourceColumn) -> object:
    if isinstance(values, np.ndarray):
        return str(values.dtype), values.shape[1:]
    return str(values.type) if is_arrow(values) else list if isinstance(values, list | Objects) else object()


def _joined(blocks: list[Block], skipped: Skipped) -> Block:
    first = blocks[0]
    if len(blocks) == 1:
        return replace(first, skipped=skipped)
    starts, places = [0, *accumulate(map(len, blocks))], [block.place for block in blocks]

    def place(row: int) -> str:
        which = bisect_right(starts, row) - 1
        return places[which](row - starts[which])

    many: list[Any] = [block.values for block in blocks]
    values: list[Row] | dict[str, SourceColumn]
    if isinstance(first.values, list):
        values = [row for rows in many for row in rows]
    else:
        values = {name: _concat([columns[name] for columns in many]) for name in first.values}
    pictures: dict[str, Layouts] = {}
    types = dict(first.types)
    for block in blocks:
        for name, layouts in block.pictures.items():
            pictures[name] = pictures.get(name, layouts) | layouts
            if name in block.types:
                types.setdefault(name, block.types[name])
    types |= {name: picture_type(types[name], layouts) for name, layouts in pictures.items() if name in types}
    nbytes = sum(block.nbytes for block in blocks)
    return replace(first, values=values, nbytes=nbytes, place=place, types=types, skipped=skipped, pictures=pictures)


def _concat(many: list[SourceColumn]) -> SourceColumn:
    if is_arrow(first := many[0]):
        import pyarrow as pa

        return pa.chunked_array([chunk for each in many for chunk in getattr(each, "chunks", [each])], first.type)
    return concat(list(map(to_cells, many)))
