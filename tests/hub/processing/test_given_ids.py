import pytest

import hub
from hub.processing import collapse_whitespace, lowercase, normalize_unicode, strip_html
from hub.schema import Text
from tests.plain import letters


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lowercase, "<b>e\u0301</b>  x"),
        (normalize_unicode, "<b>É</b>  x"),
        (strip_html, "E\u0301  x"),
        (collapse_whitespace, "<b>E\u0301</b> x"),
    ],
)
def test_each_text_function_refuses_ids_and_names_text(function, expected):
    ds = hub.Dataset("ds", schema={"s": Text()}, tokenizer=letters)
    ds.append({"s": "<b>E\u0301</b>  x"})
    with pytest.raises(hub.SchemaError, match=r"\.text\(\)"):
        ds.transform(function, on="s").compute()
    assert ds.text().transform(function, on="s")["s", 0].compute() == expected
