import datetime

import openpyxl
import pandas as pd
import pytest

import hub
from tests.plain import plain

HEADER = ["text", "zip", "n", "price", "ok", "day"]
ROWS = [
    ["Zoë\nAnn", "12345", 1, 2, True, datetime.datetime(2024, 1, 2)],
    ["=no formula", "99", "#N/A", 1e-7, False, datetime.datetime(1999, 12, 31, 23, 59)],
]
EXPECTED = [
    {"text": "Zoë\nAnn", "zip": "12345", "n": 1, "price": 2.0, "ok": True, "day": ROWS[0][-1]},
    {"text": "=no formula", "zip": "99", "n": None, "price": 1e-7, "ok": False, "day": ROWS[1][-1]},
]


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
            for cell in (cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f"):
                cell.data_type = "s"
        book.save(path := tmp_path / "Book.XLSX")
        return path

    return save


@pytest.mark.parametrize(
    "rows",
    [
        [HEADER, *ROWS],
        [["Sales"], [], [None, None, "in euros"], HEADER, ROWS[0], [], ROWS[1], [None] * 9],
        [[], *([None, *row] for row in (HEADER, *ROWS))],
    ],
)
def test_titles_and_empty_rows_and_columns_change_nothing(ingest, workbook, rows):
    ds = ingest(workbook(data=rows))
    assert ds.to_arrow().to_pylist() == EXPECTED
    assert ds["n"].dtype == "int64"


def test_what_pandas_writes(ingest, tmp_path, gpt2):
    pd.DataFrame({"text": ["a b", "c"]}, index=["x", "y"]).to_excel(tmp_path / "a.xlsx")
    ds = ingest(tmp_path / "a.xlsx", tokenizer=gpt2)
    assert plain(ds.compute()) == {"index": ["x", "y"], "text": gpt2(["a b", "c"])["input_ids"]}


def test_doubts_are_asked_about(ingest, workbook):
    path = workbook(train=[["a"], [1]], test=[["a"], [2]])
    with pytest.raises(hub.InputError, match=r"\['train', 'test'\].*sheet="):
        ingest(path)
    assert plain(ingest(path, sheet="test").compute()) == {"a": [2]}
    path = workbook(data=[["x", 1], ["y", 2]])
    with pytest.raises(hub.InputError, match=r"row 1.*names="):
        ingest(path)
    assert plain(ingest(path, names=["a", "b"], columns="b").compute()) == {"b": [1, 2]}


def test_broken_cells_and_files_are_named(ingest, workbook):
    path = workbook(data=[["a", "b"], [1, 2], [3, "#DIV/0!"]])
    with pytest.raises(hub.InputError, match=r"sheet 'data', row 3: column 'b' holds the error #DIV/0!"):
        ingest(path)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(hub.InputError, match=r"Book\.XLSX"):
        ingest(path)


def test_the_header_is_checked_as_a_csvs_is(ingest, workbook):
    assert ingest(workbook(data=[["land", 2019, 2020], ["Peru", 1.5, 7]])).columns == ["land", "2019", "2020"]
    path = workbook(data=[["img/1.png", "cat"], ["img/2.png", "dog"]])
    with pytest.raises(hub.InputError, match=r"row 1.*header=False"):
        ingest(path)
    assert ingest(path, header=False)["1"].compute() == ["cat", "dog"]
    assert ingest(path, header=True)["cat"].compute() == ["dog"]


def test_a_number_typed_as_text_needs_its_decimal_mark(ingest, workbook):
    path = workbook(data=[["n"], [0.125], ["1.200"]])
    with pytest.raises(hub.InputError, match=r"row 3: column 'n'.*decimal="):
        ingest(path)
    assert [plain(ingest(path, decimal=mark)["n"].compute()) for mark in ",."] == [[0.125, 1200], [0.125, 1.2]]
