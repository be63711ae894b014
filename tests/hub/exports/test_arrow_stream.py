import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hub
from hub.schema import ClassLabel, Image, Json, Tensor
from tests.conftest import library
from tests.hub.view_trees import make_tokenizer

ROWS = [{"text": f"A Zoë {n}" if n % 5 else None, "kind": "xy"[n % 2], "n": n} for n in range(400)]
READERS = {
    "duckdb": lambda view: library("duckdb").sql("select * from view").to_arrow_table().to_pylist(),
    "polars": lambda view: library("polars").DataFrame(view).to_dicts(),
    "polars-scan": lambda view: library("polars").scan_arrow_c_stream(view).collect().to_dicts(),
    "pandas": lambda view: pa.Table.from_pandas(pd.DataFrame.from_arrow(view)).to_pylist(),
}
each_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)


@pytest.fixture
def ds(tmp_path):
    return hub.ingest(ROWS, tmp_path / "ds", tokenizer=make_tokenizer(), schema={"kind": ClassLabel(["x", "y"])})


@each_reader
def test_ids_and_classes_come_as_strings(ds, read):
    assert read(ds) == read(ds.map(lambda row: row)) == ROWS
    assert read(ds["kind", 1:3]) == [{"kind": "y"}, {"kind": "x"}] and read(ds[:0]) == []
    ds.resize(401)
    ds[400, "kind"] = "y"
    assert read(ds[400:]) == [{"text": None, "kind": "y", "n": None}] and ds.version == 1


@each_reader
def test_other_types(tmp_path, read):
    schema = {"json": Json(), "wave": Tensor((None,), "float32"), "picture": Image()}
    row = {"json": {"a": [1]}, "wave": [0.5], "picture": np.zeros((1, 2, 3), np.uint8)}
    [found] = read(hub.ingest([row], tmp_path / "ds", schema=schema))
    assert json.loads(found["json"]) == {"a": [1]} and found["wave"] == [0.5]
    assert found["picture"] == [[[0, 0, 0]] * 2]


def test_a_models_inputs_stay_ids(ds):
    for view in (ds[1:3].pack(4), ds[1:3].model_inputs("text")):
        assert pa.table(view)["input_ids"][0].as_py()[:2] == [2, 4]


@each_reader
def test_an_error_inside_the_stream_keeps_its_message(ds, read):
    with pytest.raises(BaseException, match="failed on row 300: ZeroDivisionError"):
        read(ds.map(lambda n: 1 // int(n != 300), on="n"))
    with pytest.raises(BaseException, match="declare the type with schema="):
        read(ds[["n"]].map(lambda row: {"new": "late" if row["n"] >= 272 else 1}))


def test_a_querys_answer_indexes_the_dataset(ds):
    duckdb = library("duckdb")
    view = ds.shuffle().with_indices()  # noqa: F841
    sql = "select a.row from view a join view b on a.n = 100 * b.n where a.text is null order by 1"
    assert list(ds["n"][duckdb.sql(sql).fetchnumpy()["row"]]) == [0, 100, 200, 300]


class Endless:
    read_rows = 0

    def __len__(self):
        return 10**12

    def read(self, rows):
        self.read_rows += len(rows)
        return {"n": rows}


def test_a_limit_stops_the_reading():
    duckdb, polars, view = library("duckdb"), library("polars"), hub.View(source := Endless())
    pa.RecordBatchReader.from_stream(view)
    assert source.read_rows <= 32
    assert duckdb.sql("select n from view limit 2").fetchall() == [(0,), (1,)]
    assert polars.scan_arrow_c_stream(view).head(2).collect()["n"].to_list() == [0, 1]


def test_a_program_ends_with_streams_half_read(ds):
    library("duckdb"), library("polars")
    program = """
import sys, duckdb, hub, polars, pyarrow
view = hub.concat([hub.load_dataset(sys.argv[1])] * 500)
result, reader = duckdb.sql("select n from view limit 1"), pyarrow.RecordBatchReader.from_stream(view)
print(result.fetchall()[0][0], len(next(reader)), len(polars.scan_arrow_c_stream(view).head(3).collect()))
"""
    done = subprocess.run([sys.executable, "-c", program, ds.url], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, "0 16 3\n", "")


def test_hubs_own_calls_take_a_view_with_its_ids_and_classes(ds, tmp_path):
    copy = hub.ingest(ds[:3], tmp_path / "copy")
    copy.extend(ds[3:6])
    assert copy.schema == hub.View(ds).schema == ds.schema and copy.tokenizer is not None
    assert copy.to_arrow() == ds[:6].to_arrow() and copy.to_arrow()["kind"].to_pylist() == [0, 1] * 3
