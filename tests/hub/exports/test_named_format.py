import pytest

import hub


@pytest.mark.parametrize("name", ["rows", "rows.csv"])
def test_format_goes_before_the_suffix(tmp_path, name):
    hub.View([{"n": 1}, {"n": 2}]).export(tmp_path / name, format="jsonl")
    assert (tmp_path / name).read_text().replace(" ", "") == '{"n":1}\n{"n":2}\n'
