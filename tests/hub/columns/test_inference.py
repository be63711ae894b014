import datetime
import math
import sys
import types

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import hub
from hub.arrays.cells import Objects
from hub.columns.inference import kind_of
from hub.ingesting import block
from hub.schema import Bytes, Json, List, Tensor, Text
from tests.hub.ingesting.helpers import jsonl, rows_of, write

CASES = [
    ([1, 2, 2.5], "float64"),
    ([None, None, "late"], Text()),
    ([None, 1, None], "int64"),
    ([2**53 + 1, -1], "int64"),
    ([1, 2**64 - 1], "uint64"),
    ([2**53 + 1, 0.5], Json()),
    ([-1, 2**63], Json()),
    ([10**30], Json()),
    ([True, 1], Json()),
    ([1, "1"], Json()),
    (["007", "NA", "null", "", "2024-01-01"], Text()),
    ([[], [1], [2.5, 3]], Tensor((None,), "float64")),
    ([[[1, 2]], [[3], [4]]], Tensor((None, None), "int64")),
    ([[], [[1, 2.5]], []], Tensor((None, None), "float64")),
    ([[[[1]], []]], Json()),
    ([[], [[1, 2]], "late"], Json()),
    ([[[1, 2], [3]]], Json()),
    ([[1], [None]], Json()),
    ([["a"], []], Json()),
    ([[{"a": 1}], [{"b": 2}]], Json()),
    ([{}, {}], Json()),
    ([None, None], Text()),
]


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize(("values", "expected"), CASES)
def test_a_column_gets_a_type_that_loses_nothing(tmp_path, ingest, request, values, expected, late):
    if late:
        request.getfixturevalue("small_blocks")
    ds = ingest(
        write(tmp_path / "a.jsonl", jsonl({"x": value} for value in values)) if not late else [{"x": v} for v in values]
    )
    assert ds.schema == {"x": expected}
    assert rows_of(ds["x"]) == values
    assert [isinstance(each, bool) for each in rows_of(ds["x"])] == [isinstance(each, bool) for each in values]


def test_python_values(ingest, small_blocks):
    noon = datetime.datetime(2024, 1, 1, 12, 0, 0, 5)
    rows = [
        {"t": datetime.date(2024, 1, 1), "b": b"\0", "v": np.ones((2, 3), np.uint8), "f": math.inf},
        {"t": noon, "b": b"", "v": np.full((1, 3), -1, np.int8), "f": 1},
    ]
    ds = ingest(rows)
    assert ds.schema == {"t": "datetime64[us]", "b": Bytes(), "v": Tensor((None, 3), "int16"), "f": "float64"}
    assert rows_of(ds)[1] == {"t": noon, "b": b"", "v": [[-1] * 3], "f": 1}


@pytest.mark.parametrize(
    ("values", "expected"),
    [([[b"a", None], [], None], List(Bytes())), ([[[None, b"\xff"], None], [[b""]]], List(List(Bytes())))],
)
def test_lists_of_bytes_may_hold_nulls(tmp_path, ingest, values, expected):
    parquet.write_table(pa.table({"x": values}), tmp_path / "a.parquet")
    for source in (tmp_path / "a.parquet", [{"x": value} for value in values]):
        ds = ingest(source)
        assert ds.schema == {"x": expected} and ds["x"].compute() == values


def test_keys_that_come_and_go(tmp_path, ingest):
    write(tmp_path / "in/1.jsonl", jsonl([{"a": 1, "meta": None}]))
    write(tmp_path / "in/2.jsonl", jsonl([{"meta": {"x": {"y": "z"}}}, {"meta": "plain"}]))
    assert rows_of(ingest(tmp_path / "in")) == [
        {"a": 1, "meta/_value": None, "meta/x/y": None},
        {"a": None, "meta/_value": None, "meta/x/y": "z"},
        {"a": None, "meta/_value": "plain", "meta/x/y": None},
    ]


def test_converted_pieces_are_not_left_behind(tmp_path, small_blocks):
    ds = hub.ingest([{"x": 1}, {"x": 2}, {"x": 0.5}], tmp_path / "ds")
    assert {path.name for path in (tmp_path / "ds/pieces").iterdir()} == {
        p.name for p in ds._handle.snapshot.table.pieces()
    }


def test_an_object_of_endless_keys_is_refused_with_the_way_out(ingest):
    rows = [{"counts": {f"word{number}": 1}} for number in range(1500)]
    with pytest.raises(hub.SchemaError, match=r"'counts' has more than 1,000.*Json"):
        ingest(rows)
    assert rows_of(ingest(rows, schema={"counts": Json()})) == rows


def test_sparse_rows(ingest):
    rows = [{f"k{number % 260}": number} for number in range(4400)]
    ds = ingest(rows)
    assert len(ds.columns) == 260 and rows_of(ds["k7"]) == [row.get("k7") for row in rows]
    with pytest.raises(hub.SchemaError, match="more than 10,000 columns"):
        ingest({str(number): 1} for number in range(30_000))


def test_deep_nesting_is_refused_at_its_line(tmp_path, ingest):
    for depth in (500, 100_000):
        with pytest.raises(hub.HubError, match=r"line 2.*nested"):
            ingest(write(tmp_path / "a.jsonl", '{"a": 1}\n{"a": ' + "[" * depth + "]" * depth + "}"))


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text("aé0 ")
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3), max_leaves=4)


@settings(max_examples=40)
@given(st.lists(st.dictionaries(st.sampled_from("ab"), values, min_size=1), min_size=1, max_size=5))
def test_values_survive_and_the_schema_does_not_depend_on_blocks(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("kinds")
    whole = hub.ingest(rows, folder / "whole")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(block, "BLOCK_BYTES", 8)
        apart = hub.ingest(rows, folder / "apart")
    assert whole.schema == apart.schema
    assert rows_of(whole) == rows_of(apart) == [{name: row.get(name) for name in whole.columns} for row in rows]


@pytest.mark.parametrize("module", ["PIL.Image", "datasets", "ray.data"])
def test_a_library_that_another_thread_is_still_importing(ingest, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, types.ModuleType(module))
    assert rows_of(ingest([{"n": 1}])) == [{"n": 1}]
    assert kind_of(Objects([object()])).family == "json"
