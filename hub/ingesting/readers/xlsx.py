"""Reads one sheet of an Excel workbook. Its cells become a CSV's strings, so that both get the same types."""

import datetime
import re
import zipfile
from collections.abc import Callable, Sequence
from itertools import batched
from typing import IO

from python_calamine import CalamineError, CellError, SheetVisibleEnum, load_workbook

from hub.arrays.ragged import Strings
from hub.errors import InputError, brief
from hub.ingesting.block import BLOCK_ROWS, AmbiguousError, Block, Blocks, Skip
from hub.ingesting.files.layers import File, check_decoded
from hub.ingesting.flatten import choose
from hub.ingesting.readers.base import Reader
from hub.ingesting.readers.csv.header import HeaderCheck, check_header
from hub.ingesting.readers.csv.parsing import THOUSANDS
from hub.ingesting.readers.csv.separators import DECIMAL_HINT, NUMBERS, check_decimal
from hub.ingesting.sources.pandas_columns import index_names
from hub.schema import ColumnType, Scalar, Text

type Row = tuple[int, list[object]]  # with its number in the sheet

MAX_TITLE_ROWS = 4
NUMBER_FORMAT = "."


def read(
    file: File,
    wanted: Sequence[str] | None,
    *,
    sheet: str | None = None,
    skip_rows: int = 0,
    names: Sequence[str] | None = None,
    header: bool | None = None,
    decimal: str | None = None,
) -> Blocks:
    check_header(header)
    check_decimal(decimal)
    with file.seekable() as stream:
        size = stream.seek(0, 2)
        check_decoded(sum(each.file_size for each in zipfile.ZipFile(stream).infolist()), size, file.max_expansion)
        stream.seek(0)
        try:
            title, cells = _sheet(stream, sheet)
        except CalamineError as error:
            raise InputError(f"it is no readable workbook ({error}). Save it again, without a password.") from error
    rows: list[Row] = [(at, list(row)) for at, row in enumerate(cells, 1) if at > skip_rows and _filled(row)]
    if not rows:
        return
    used = [index for index in range(len(rows[0][1])) if any(row[index] is not None for _, row in rows)]

    def place(number: int) -> str:
        return f"{file.name}, sheet {title!r}, row {number}"

    if header:
        names, rows = names or _names([rows[0][1][at] for at in used]), rows[1:]
    elif header is False:
        names = names or [str(at) for at in range(len(used))]
    elif names is None:
        names, rows = _header(rows, used, place)
    if len(names) != len(used) or len(set(names) - {""}) < len(names):
        raise InputError(f"its {len(used)} columns are named {brief(names)}. Pass header= and distinct names=[...].")
    indices = dict(zip(names, used))
    indices = {name: indices[name] for name in choose(list(indices), wanted)}
    good = []
    for number, row in rows:
        if failed := [(name, cell.value) for name, at in indices.items() if _is_failure(cell := row[at])]:  # type: ignore[attr-defined]
            yield Skip(place(number), "column {!r} holds the error {}. Correct its formula.".format(*failed[0]))
        else:
            good.append((number, row))
    types = {name: type for name, at in indices.items() if (type := _type([row[at] for _, row in good]))}
    for name, at in indices.items():
        if name not in types:
            _read_typed_numbers(good, at, decimal, lambda number, name=name: f"{place(number)}: column {name!r}")  # type: ignore[misc]
    for start in range(0, len(good), BLOCK_ROWS):
        numbers, some = zip(*good[start : start + BLOCK_ROWS])
        texts = {name: Strings.from_list([_text(row[at]) for row in some]) for name, at in indices.items()}
        columns = {name: each.to_arrow() for name, each in texts.items()}
        nbytes = sum(each.nbytes for each in texts.values())
        yield Block(columns, nbytes, lambda row, numbers=numbers: place(numbers[row]), NUMBER_FORMAT, types)  # type: ignore[misc]


def _sheet(stream: IO[bytes], chosen: str | None) -> tuple[str, Sequence[Sequence[object]]]:
    workbook = load_workbook(stream)
    if chosen is None:
        visible = [each.name for each in workbook.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        if len(visible) > 1:
            visible = [
                name for name in visible if workbook.get_sheet_by_name(name, load_merged_cells=False).height
            ] or visible[:1]
        if len(visible) != 1:
            raise InputError(f"it has the sheets {brief(visible or workbook.sheet_names)}. Pick one with sheet=.")
        [chosen] = visible
    if (chosen := str(chosen)) not in workbook.sheet_names:
        raise InputError(f"it has no sheet {chosen!r}. Pass sheet=, one of {brief(workbook.sheet_names)}.")
    sheet = workbook.get_sheet_by_name(chosen, load_merged_cells=False)
    return chosen, sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)


def _filled(row: Sequence[object]) -> int:
    return sum(cell is not None and cell != "" for cell in row)


def _names(header: list[object]) -> list[str]:
    names = [_text(cell).strip() for cell in header]
    if not names[0] and all(names[1:]):
        [names[0]] = index_names(1, names)
    return names


def _header(rows: list[Row], used: list[int], place: Callable[[int], str]) -> tuple[list[str], list[Row]]:
    """The columns' names and the rows below them. Lines of one cell above a wider table are its title."""
    first = 0
    while first < min(MAX_TITLE_ROWS, len(rows) - 1) and len(used) > 1 and _filled(rows[first][1]) == 1:
        if rows[first][1][used[0]] is None and len(used) == 2:  # pandas' index has no name
            break
        first += 1
    number, row = rows[first]
    names, rows = _names(header := [row[index] for index in used]), rows[first + 1 :]
    if not all(names):
        raise InputError(
            f"row {number}, {brief(header)}, is not a name for each column. Pass skip_rows= for the lines above the "
            "header, or names=[...] if there is none."
        )
    check = HeaderCheck([_text(cell).strip() for cell in header])
    for some in batched(rows, 1024, strict=False):
        if check.columns:
            check.add([tuple(_text(row[index]) for index in used) for _, row in some])
    check.check(place(number))
    return names, rows


def _read_typed_numbers(rows: list[Row], at: int, decimal: str | None, place: Callable[[int], str]) -> None:
    """Text cells among numbers were typed with someone's own separators, so 1.200 may be 1200."""
    for number, row in rows:
        if not isinstance(cell := row[at], str):
            continue
        if decimal and re.fullmatch(rf" *-?({NUMBERS[decimal]}) *", cell):
            row[at] = re.sub(THOUSANDS[decimal], "", cell).replace(",", ".")
        elif not decimal and re.fullmatch(r" *-?[1-9]\d?\d?\.\d\d\d *", cell):
            raise AmbiguousError(f"{place(number)} has the text {cell!r} among numbers. {DECIMAL_HINT}")


def _is_failure(cell: object) -> bool:
    return isinstance(cell, CellError) and cell.value != "#N/A"


def _type(cells: list[object]) -> ColumnType | None:
    """What the workbook knows of a column, and its strings would not show."""
    kinds = {type(cell) for cell in cells} - {type(None), CellError}
    if kinds and kinds <= {datetime.date, datetime.datetime}:
        return Scalar("datetime64[us]" if datetime.datetime in kinds else "datetime64[D]")
    return Text() if kinds == {str} else None


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= 2**53:  # Excel has no other integers.
        return str(int(cell))
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    return "" if cell is None or isinstance(cell, CellError) else str(cell)


READER = Reader("table", [".xlsx", ".xlsm"], read)
