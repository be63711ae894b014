import datetime

import numpy as np
import pyarrow as pa
import pytest

import hub
from hub.schema import Tensor, Text
from tests.plain import plain


@pytest.mark.parametrize(
    ("values", "arrow_type", "expected"),
    [
        ([2**53 + 1, None, 3], pa.int64(), "int64"),
        ([True, None, False], pa.bool_(), "bool"),
        (["a", None, "a"], pa.dictionary(pa.int8(), pa.string()), Text()),
        ([[1], None, []], pa.list_(pa.int16()), Tensor((None,), "int16")),
        ([[1, 2], None, [3, 4]], pa.list_(pa.uint8(), 2), Tensor((2,), "uint8")),
        ([[[1, 2]], None, [[3, 4], [5, 6]]], pa.list_(pa.list_(pa.int8(), 2)), Tensor((None, 2), "int8")),
    ],
)
def test_every_way_in_gives_the_same_type_and_values(tmp_path, values, arrow_type, expected):
    table = pa.table({"x": pa.array([None, *values], arrow_type)}).slice(1)
    extended = hub.Dataset(tmp_path / "extended", schema={"x": expected})
    extended.extend(table)
    view = hub.View(table)
    for each in (extended, view, view.store(tmp_path / "stored"), hub.ingest(table, tmp_path / "ingested")):
        assert each.schema == {"x": expected}
        assert plain(list(each["x"])) == values


def test_times_keep_their_unit(tmp_path):
    ds = hub.ingest(pa.table({"day": [datetime.date(2020, 2, 29), None]}), tmp_path / "ds")
    assert ds.schema == {"day": "datetime64[D]"} and list(ds["day"]) == [np.datetime64("2020-02-29"), None]
