import numpy as np
import pandas as pd
import pytest

import hub
from tests.hub.exports.samples import VALUES, every_type, sentences


def plain(value):
    if isinstance(value, np.ndarray):
        return value.tolist()
    return None if not isinstance(value, list) and pd.isna(value) else value


@pytest.mark.parametrize("change", [None, lambda batch: batch])
def test_every_type_keeps_its_values(change):
    frame = every_type().transform(change).to_pandas()
    expected = VALUES | {"day": [day and pd.Timestamp(day) for day in VALUES["day"]]}
    assert {name: list(map(plain, frame[name].tolist())) for name in frame} == expected
    assert frame.dtypes[["int", "unsigned", "flag"]].tolist() == ["Int64", "UInt64", "boolean"]


def test_ids_and_text(bert):
    ds, texts = sentences(bert)
    assert [ids.tolist() for ids in ds.to_pandas()["text"]] == bert(texts, add_special_tokens=False).input_ids
    pd.testing.assert_frame_equal(ds.text().to_pandas(), pd.DataFrame({"text": texts, "label": [0, 1] * 20}))


def test_an_empty_view_keeps_its_columns():
    frame = every_type()[:0].to_pandas()
    assert (list(frame), len(frame), frame["int"].dtype) == (list(VALUES), 0, np.int64)


def test_a_functions_large_integers_with_nulls():
    assert hub.View([{"x": 2**60 + 1}, {"x": None}]).to_pandas()["x"].tolist() == [2**60 + 1, pd.NA]


def test_late_rows_change_no_earlier_value():
    assert int(hub.View([{"x": 2**60 + 1}] * 16 + [{"x": 0.5}]).to_pandas()["x"][0]) == 2**60 + 1
    with pytest.raises(hub.SchemaError, match="same columns"):
        hub.View([{"x": 1}] * 16 + [{"y": 2}]).to_pandas()
    assert hub.View([]).to_pandas().empty


def test_dtypes_do_not_depend_on_the_rows():
    ds = every_type()[["text", "time", "json", "ragged", "bytes"]]
    for rows in ([0], [1], [2], []):
        assert ds[rows].to_pandas().dtypes.equals(ds.to_pandas().dtypes)
        assert ds.map(dict)[rows].to_pandas().dtypes.equals(ds.to_pandas().dtypes)
