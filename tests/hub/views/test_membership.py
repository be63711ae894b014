import hub


def test_in_asks_for_a_column_of_rows_and_for_a_value_of_one_column():
    ds = hub.Dataset("ds", schema={"name": hub.schema.Text(), "box": {"x": int}})
    ds.append({"name": "box", "box": {"x": 3}})
    assert [each in ds for each in ("name", "box", "box/x", "bo", "x")] == [True, True, True, False, False]
    assert ["box" in ds["name"], "name" in ds["name"], 3 in ds["box/x"], 4 in ds["box/x"]] == [True, False] * 2
    assert ["name" in ds[0], "ox" in ds["name", 0], "name" in ds["name", 0]] == [True, True, False]


def test_a_missing_value_in_a_pandas_mask_is_false():
    import pandas as pd

    assert list(hub.View(range(3))[pd.Series([1, None, 5], dtype="Int64") > 0]) == [0, 2]
