import pytest

from hub.notebook.formatting import table, width

FAMILY = "👩\u200d👩\u200d👧"


@pytest.mark.parametrize(("text", "columns"), [("abc", 3), ("日本", 4), ("e\u0301", 1), (FAMILY, 2), ("❤\ufe0f", 2)])
def test_columns_line_up_in_a_terminal(text, columns):
    assert width(text) == columns
    assert table([[text, "x"], ["1234", "y"]]) == f"{text}{' ' * (4 - columns)}  x\n1234  y"


def test_a_long_cell_is_cut_between_characters():
    lines = table([[FAMILY * 20, "x"], ["a" + "日" * 20, "y"], ["a" * 40, "z"]], 16).split("\n")
    assert lines == [FAMILY * 6 + "…  x", "a" + "日" * 5 + " …  y", "a" * 12 + "…  z"]
