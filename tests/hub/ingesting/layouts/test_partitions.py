import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hub
from hub.schema import Text
from tests.hub.ingesting.helpers import jsonl, picture, pixels, rows_of, write, zipped

ROWS = [
    {"n": 0, "year": 2024, "city": "a/b=c %é", "zip": "02134", "rate": 0.5, "ok": True},
    {"n": 1, "year": None, "city": None, "zip": "10001", "rate": 2.0, "ok": False},
    {"n": 2, "year": -3, "city": "NA", "zip": None, "rate": None, "ok": None},
]


def test_partitions_that_arrow_wrote_come_back_typed(tmp_path, ingest):
    pq.write_to_dataset(pa.Table.from_pylist(ROWS), table := tmp_path / "t", list(ROWS[0])[1:])
    files = sorted(table.rglob("*.parquet"))
    archive = write(tmp_path / "t.zip", zipped({str(each.relative_to(tmp_path)): each.read_bytes() for each in files}))
    for view in (*map(ingest, [table, f"{table}/**/*.parquet", files, archive]), hub.scan(table)):
        assert rows_of(view.sort("n")) == ROWS
    for view in (ingest(table, columns=["zip"]), hub.scan(table, ["zip"])):
        assert rows_of(view) == [{"zip": None}, {"zip": "02134"}, {"zip": "10001"}]
    assert ingest(table, schema={"year": Text()})["year"].compute() == ["-3", "2024", None]


def test_dates_and_times(tmp_path, ingest):
    rows = [{"n": 1, "day": datetime.date(2024, 2, 29), "at": datetime.datetime(2024, 1, 2, 3, 4, 5)}]
    pq.write_to_dataset(pa.Table.from_pylist(rows), tmp_path / "t", ["day", "at"])
    write(tmp_path / "c/day=2024-02-29/at=2024-01-02 03%3A04%3A05/0.csv", "n\n1\n")
    assert rows_of(ingest(tmp_path / "t")) == rows_of(ingest(tmp_path / "c")) == rows


@pytest.mark.parametrize(("name", "data"), [("0.csv", "n;x\n1;0,5\n"), ("0.jsonl", jsonl([{"n": 1, "x": 0.5}]))])
def test_partitions_beside_text_tables(tmp_path, ingest, name, data):
    write(tmp_path / "t/v=1.1/rate=1.5" / name, data)
    write(tmp_path / "t/v=1.10/rate=__HIVE_DEFAULT_PARTITION__" / name, data)
    assert rows_of(ingest(tmp_path / "t")) == [
        {"n": 1, "x": 0.5, "v": "1.1", "rate": 1.5},
        {"n": 1, "x": 0.5, "v": "1.10", "rate": None},
    ]


def test_a_column_in_the_file_counts_for_more(tmp_path, ingest):
    write(tmp_path / "t/id=7/0.parquet", pd.DataFrame({"id": ["7"]}).to_parquet())
    assert rows_of(ingest(tmp_path / "t")) == [{"id": "7"}]


def test_partitions_are_no_classes(tmp_path, ingest):
    write(tmp_path / "p/cat/year=2020/0.png", picture(pixels(0)))
    write(tmp_path / "p/dog/year=2020/0.png", picture(pixels(0)))
    view = ingest(tmp_path / "p").text("label")[["label", "year"]]
    assert rows_of(view) == [{"label": "cat", "year": 2020}, {"label": "dog", "year": 2020}]
