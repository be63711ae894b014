import json

import numpy as np
import pytest

import hub
from hub.notebook import describe, sampling
from hub.schema import Bytes, Chat, ClassLabel, Json, Tensor, Text
from tests.hub.notebook.pages import Page

TEXTS = ["word " * (number % 40) + "🙂" * (number % 5 == 0) for number in range(200)]


@pytest.fixture
def ds(tag, bert):
    ds = hub.Dataset(tag, schema={"text": Text(), "label": ClassLabel(["a", "b", "c"]), "x": "float64"}, tokenizer=bert)
    ds.extend({"text": TEXTS, "label": [0, 1, 1, 1] * 50, "x": [*range(198), np.nan, np.inf]})
    ds.extend([{"text": None, "label": None}] * 3)
    ds.resize(210)
    return ds


def test_nulls_and_unwritten_cells_are_counted_exactly(ds, monkeypatch):
    monkeypatch.setattr(describe, "SAMPLE_ROWS", 16)
    monkeypatch.setattr(sampling, "SAMPLE_BLOCKS", 4)
    for _ in ("in the buffer", "stored"):
        found = ds.describe()
        assert [(each["nulls"], each["unwritten"]) for each in found.values()] == [(3, 7), (3, 7), (0, 10)]
        assert ds[202:205].describe()["text"]["unwritten"] == 2
        assert found["text"]["sampled"] == {"unknown_rate": 16}
        assert "from a sample of 16 rows" in repr(found) and "from a sample of 16 rows" in Page(found).text
        ds.commit()


def test_token_figures_agree_with_the_tokenizer(ds, bert):
    ids = bert(TEXTS, add_special_tokens=False)["input_ids"]
    lengths = np.array([len(each) for each in ids])
    kept = np.array([len(each) - 2 for each in bert(TEXTS, truncation=True, max_length=16)["input_ids"]])
    found = ds.describe(max_length=16)["text"]
    assert (found["tokenizer"], found["engine"]) == (
        "bert-base-cased",
        ds._node.schema["text"].tokenizer.profile.engine,
    )
    assert found["lengths"]["total"] == lengths.sum() and found["lengths"]["max"] == lengths.max()
    percentiles = np.percentile(lengths, [50, 90, 99], method="inverted_cdf").tolist()
    assert [found["lengths"][name] for name in ("p50", "p90", "p99")] == percentiles
    histogram = found["lengths"]["histogram"]
    assert histogram["counts"] == np.histogram(lengths, histogram["edges"])[0].tolist()
    assert found["cut"][16] == pytest.approx(
        {"rows": (kept < lengths).mean(), "tokens": 1 - kept.sum() / lengths.sum()}
    )
    assert found["unknown_rate"] == sum(each.count(bert.unk_token_id) for each in ids) / lengths.sum() > 0
    assert not found["sampled"]
    assert ds[:200].model_inputs("text").describe(16)["input_ids"]["cut"][16]["rows"] == found["cut"][16]["rows"]
    assert ds.text().describe()["text"]["lengths"]["total"] == sum(map(len, TEXTS))


def test_classes_and_numbers(ds):
    found = ds.describe()
    assert list(found["label"]["classes"].items()) == [("b", 150), ("a", 50), ("c", 0)]
    assert ds.text("label").describe()["label"]["classes"] == found["label"]["classes"]
    assert found["x"]["not_finite"] == 2
    assert [found["x"]["values"][name] for name in ("min", "mean", "max")] == [0, 98.5, 197]
    assert found["x"]["values"]["std"] == pytest.approx(np.arange(198).std())
    assert json.loads(json.dumps(found, allow_nan=False))["x"] == found["x"]
    assert "b 75%, a 25%, c 0%" in repr(found)
    assert len(Page(found).texts("hub-histogram")) == 2


def test_a_function_runs_on_a_sample_from_all_over_the_view(tmp_path):
    ds = hub.Dataset(tmp_path / "ds", schema={"n": "int64"})
    ds.extend({"n": np.arange(100_000)})
    found = ds.map(lambda row: {"half": None if row["n"] < 50_000 else row["n"] / 2}).describe()["half"]
    assert found["sampled"] == dict.fromkeys(["nulls", "not_finite", "values"], 4096)
    assert found["nulls"] == pytest.approx(50_000, rel=0.02)
    assert found["values"]["mean"] == pytest.approx(37_500, rel=0.02)
    assert ds.describe()["n"]["values"]["mean"] == 49_999.5


@pytest.mark.parametrize(
    ("kind", "values", "figure", "expected"),
    [
        ("bool", [True, True, False], "classes", {"True": 2, "False": 1}),
        ("int8", [-128, 127], "values", {"min": -128, "max": 127}),
        ("uint64", [0, 2**64 - 1, 1], "values", {"max": 2**64 - 1}),
        ("int64", [2**62, 2**62 + 1], "values", {"max": 2**62 + 1}),
        ("float64", [-1.7e308, 1.7e308], "values", {"mean": 0}),
        ("float16", [60000, 60000], "values", {"mean": 60000}),
        ("datetime64[D]", np.array(["2021-01-01", "2020-01-01"], "M8[D]"), "first", "2020-01-01"),
        ("complex64", [1j], "nulls", 0),
        (Text(), ["en", "en", "dé", "en"], "classes", {"en": 3, "dé": 1}),
        (Bytes(), [b"", b"abc"], "lengths", {"total": 3, "unit": "bytes"}),
        (Json(), [{"a": 1}, None], "nulls", 1),
        (Chat(), [[{"role": "user", "content": ""}] * 2], "lengths", {"max": 2, "unit": "messages"}),
        (Tensor(), [[1, 2, 3], []], "lengths", {"max": 3}),
        (Tensor((None, None)), [np.ones((2, 3)), np.ones((4, 1)), np.ones((2, 3))], "shapes", {"2×3": 2, "4×1": 1}),
    ],
)
def test_each_type(tmp_path, kind, values, figure, expected):
    ds = hub.Dataset(tmp_path / "ds", schema={"a": kind})
    assert ds.describe()["a"]["rows"] == 0
    ds.extend({"a": values})
    description = ds.describe()
    found = description["a"][figure]
    assert ({name: found[name] for name in expected} if isinstance(expected, dict) else found) == expected
    assert json.dumps(description, allow_nan=False) and repr(description) and Page(description).text


def test_unwritten_cells_are_counted_behind_a_function(tmp_path):
    ds = hub.Dataset(tmp_path / "ds", shape=(5,), schema={"a": "int64", "b": "int64"})
    ds["a", :3] = [1, 2, 3]
    ds["b", :] = range(5)
    renamed = ds.rename({"a": "c"}).map(abs, on="c")
    for view, name in ((ds.map(abs, on="a"), "a"), (ds.map(lambda row: row), "a"), (renamed, "c")):
        assert {key: each["unwritten"] for key, each in view.describe().items()} == {name: 2, "b": 0}
