"""Reads one sheet of an Excel workbook. Its cells become a CSV's strings, so that both get the same types."""

import datetime
import zipfile
from collections.abc import Sequence
from typing import IO

from python_calamine import CalamineError, CellError, SheetVisibleEnum, load_workbook

from hub.arrays.ragged import Strings
from hub.errors import InputError, brief
from hub.ingesting.block import BLOCK_ROWS, Block, Blocks, Skip
from hub.ingesting.files.layers import File, check_decoded
from hub.ingesting.flatten import choose
from hub.ingesting.readers.base import Reader
from hub.ingesting.sources.pandas_columns import index_names
from hub.schema import ColumnType, Scalar, Text

type Row = tuple[int, Sequence[object]]  # with its number in the sheet

MAX_TITLE_ROWS = 4
NUMBER_FORMAT = "."


def read(
    file: File,
    wanted: Sequence[str] | None,
    *,
    sheet: str | None = None,
    skip_rows: int = 0,
    names: Sequence[str] | None = None,
) -> Blocks:
    with file.seekable() as stream:
        size = stream.seek(0, 2)
        check_decoded(sum(each.file_size for each in zipfile.ZipFile(stream).infolist()), size, file.max_expansion)
        stream.seek(0)
        try:
            title, cells = _sheet(stream, sheet)
        except CalamineError as error:
            raise InputError(f"it is no readable workbook ({error}). Save it again, without a password.") from error
    rows: list[Row] = [row for row in enumerate(cells, 1) if row[0] > skip_rows and _filled(row[1])]
    if not rows:
        return
    used = [index for index in range(len(rows[0][1])) if any(row[index] is not None for _, row in rows)]
    if names is None:
        names, rows = _header(rows, used)
    if len(names) != len(used) or len(set(names)) < len(names):
        raise InputError(
            f"its {len(used)} columns are named {brief(names)}. Pass skip_rows=1 and distinct names=[...]."
        )
    indices = dict(zip(names, used))
    indices = {name: indices[name] for name in choose(list(indices), wanted)}

    def place(number: int) -> str:
        return f"{file.name}, sheet {title!r}, row {number}"

    good = []
    for number, row in rows:
        if failed := [(name, cell.value) for name, at in indices.items() if _is_failure(cell := row[at])]:  # type: ignore[attr-defined]
            yield Skip(place(number), "column {!r} holds the error {}. Correct its formula.".format(*failed[0]))
        else:
            good.append((number, row))
    types = {name: type for name, at in indices.items() if (type := _type([row[at] for _, row in good]))}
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


def _header(rows: list[Row], used: list[int]) -> tuple[list[str], list[Row]]:
    """The columns' names and the rows below them. Lines of one cell above a wider table are its title."""
    first = 0
    while first < min(MAX_TITLE_ROWS, len(rows) - 1) and len(used) > 1 and _filled(rows[first][1]) == 1:
        if rows[first][1][used[0]] is None and len(used) == 2:  # pandas' index has no name
            break
        first += 1
    number, row = rows[first]
    header = [row[index] for index in used]
    names = [_text(cell).strip() for cell in header]
    if not names[0] and all(names[1:]):
        [names[0]] = index_names(1, names)
    counting = [cell for cell in header if cell is not None] == list(range(_filled(header)))  # pandas' default names
    if not all(names) or not (counting or all(isinstance(cell, str | None) for cell in header)):
        raise InputError(
            f"row {number}, {brief(header)}, is not a name for each column. Pass skip_rows= for the lines above the "
            "header, or names=[...] if there is none."
        )
    return names, rows[first + 1 :]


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
