import math

import pytest

import hub
from hub.schema import ClassLabel, Text
from tests.hub.ingesting.helpers import jsonl, rows_of, write


@pytest.mark.parametrize("value", ["ash", True, [1, 2], ["a"]])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("repeats", [1, 40])
def test_nan_is_a_null_beside_what_is_no_number(tmp_path, ingest, small_blocks, value, order, repeats):
    values = ([value] + [math.nan] * repeats)[::order]
    ds = ingest(write(tmp_path / "a.jsonl", jsonl({"x": each} for each in values)))
    assert rows_of(ds["x"]) == ([value] + [None] * repeats)[::order]


def test_nan_stays_among_numbers(ingest, small_blocks):
    ds = ingest({"x": math.nan if n else 1, "y": math.nan} for n in range(40))
    assert ds.schema == {"x": "float64", "y": "float64"}
    assert [math.isnan(each) for each in rows_of(ds["x"])] == [False] + [True] * 39


def test_nan_in_a_column_that_is_tokenized_or_a_group(ingest, gpt2):
    ds = ingest([{"text": "ash", "m": {"a": 1}}, {"text": math.nan, "m": math.nan}], tokenizer=gpt2)
    assert ds.schema == {"text": Text(), "m/a": "int64"}
    assert ds["text"].text().compute() == ["ash", None]


def test_nan_is_no_class(ingest):
    ds = ingest([{"x": "ash"}, {"x": math.nan}], schema={"x": ClassLabel()})
    assert (ds.schema["x"].names, rows_of(ds["x"])) == (["ash"], [0, None])


def test_nan_beside_text_inside_a_list(ingest):
    ds = ingest([{"tags": ["a", math.nan], "notes": [{"by": math.nan, "n": 1}, {"by": "me"}]}])
    assert rows_of(ds) == [{"tags": ["a", None], "notes": [{"by": None, "n": 1}, {"by": "me"}]}]
    with pytest.raises(hub.SchemaError, match="nan"):
        ingest([{"notes": [{"x": math.nan}, {"x": 0.5}]}])
