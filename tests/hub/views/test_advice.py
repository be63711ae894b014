import pytest

import hub
from tests.plain import letters

CALLS = [
    lambda view, fn: view.filter(fn),
    lambda view, fn: list(view.map(fn)),
    lambda view, fn: list(view.flat_map(fn)),
]


@pytest.fixture
def ds():
    return hub.ingest([{"text": "ab", "note": None, "meta": {"site": "a"}}], "ds", tokenizer=letters)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("fn", "way_out"),
    [
        (lambda row: len(row["note"]), "drop_nulls()"),
        (lambda row: row["meta"]["site"], "'meta/site'"),
        (lambda row: row["text"].split(), "text()"),
        (lambda row: row["text"][0]["role"], "text()"),
        (lambda row: row["text"]["messages"], "text()"),
    ],
)
def test_a_row_taken_for_something_else(ds, call, fn, way_out):
    with pytest.raises(hub.TransformError) as caught:
        call(ds, fn)
    assert way_out in str(caught.value)


@pytest.mark.parametrize("fn", [lambda row: {}.get(1).real, lambda row: {}["other"], lambda row: row["text"][9]])
def test_other_errors_get_no_advice(ds, fn):
    with pytest.raises(hub.TransformError) as caught:
        ds[["text", "meta/site"]].filter(fn)
    assert str(caught.value).endswith(str(caught.value.__cause__))
