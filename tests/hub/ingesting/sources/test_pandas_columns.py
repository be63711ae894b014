import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather

import hub
from tests.hub.ingesting.helpers import rows_of

MONTHS = pd.PeriodIndex(["2022-03", None], freq="M")
X = {"x": [1, 2]}


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (pd.DataFrame({"month": MONTHS}), {"month": ["2022-03", None]}),
        (pd.DataFrame({"bin": pd.interval_range(0, 2)}), {"bin": ["(0, 1]", "(1, 2]"]}),
        (pd.DataFrame(X, MONTHS), {"index": ["2022-03", None]} | X),
        (pd.DataFrame(X, ["a", "b"]), {"index": ["a", "b"]} | X),
        (pd.DataFrame({"index": [1, 2]}, ["a", "b"]), {"level_0": ["a", "b"], "index": [1, 2]}),
        (pd.DataFrame(X, [7, 3]), X),
        (pd.DataFrame(X, pd.RangeIndex(5, 9, 2, name="id")), {"id": [5, 7]} | X),
        (pd.DataFrame(X, [["a", "b"], [8, 9]]), {"level_0": ["a", "b"], "level_1": [8, 9]} | X),
    ],
)
def test_a_frame_and_its_files_give_the_same(tmp_path, ingest, frame, expected):
    frame.to_parquet(parquet := tmp_path / "a.parquet", row_group_size=1)
    feather.write_feather(pa.Table.from_pandas(frame), arrow := tmp_path / "a.feather")
    for view in (*map(ingest, (frame, parquet, arrow)), hub.scan(parquet), hub.scan(arrow)):
        assert {name: rows_of(view[name]) for name in view.columns} == expected
