import math

import pytest

from hub.schema import Text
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
