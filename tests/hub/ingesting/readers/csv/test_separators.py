import pytest

import hub
from tests.hub.ingesting.helpers import rows_of, write


def table(path, delimiter, *columns):
    rows = [["x", "y"][: len(columns)], *zip(*columns)]
    return write(path / "a.csv", "".join(delimiter.join([*(f'"{each}"' for each in row), "z"]) + "\n" for row in rows))


@pytest.fixture(params=["one block", "many blocks"], autouse=True)
def blocks(request):
    if request.param == "many blocks":
        request.getfixturevalue("small_blocks")


@pytest.mark.parametrize("on_error", ["raise", "skip"])
@pytest.mark.parametrize(
    ("delimiter", "columns", "place", "with_comma", "with_point"),
    [
        ("\t", [["950", "1.200"]], "line 3: column 'x' has '1.200'", [950, 1200], [950, 1.2]),
        ("|", [["1.234", "950"]], "line 2: column 'x'", [1234, 950], [1.234, 950]),
        (",", [["950", "1.200"]], "line 3: column 'x'", [950, 1200], [950, 1.2]),
        (";", [["1.200", "3.400"]], "line 2: column 'x'", [1200, 3400], [1.2, 3.4]),
        (";", [["1,200", ""]], "line 2: column 'x'", [1.2, None], [1200, None]),
        (";", [["1.200"], ["1."]], "line 2: column 'x'", [1200], [1.2]),
        (";", [["7"] * 100 + ["1.200"]], "line 102: column 'x'", [7] * 100 + [1200], [7] * 100 + [1.2]),
        (",", [["1.200", "3.400"], ["1", "2,5"]], "line 2: column 'x'", [1200, 3400], [1.2, 3.4]),
        ("\t", [["1,5", "1.200,5"]], "line 2: column 'x'", [1.5, 1200.5], ["1,5", "1.200,5"]),
    ],
)
def test_a_doubtful_mark_is_asked_for(tmp_path, ingest, on_error, delimiter, columns, place, with_comma, with_point):
    path = table(tmp_path, delimiter, *columns)
    with pytest.raises(hub.InputError, match=rf"a\.csv, {place}.*decimal=','"):
        ingest(path, on_error=on_error)
    assert rows_of(ingest(path, decimal=",")["x"]) == with_comma
    assert rows_of(ingest(path, decimal=".")["x"]) == with_point


@pytest.mark.parametrize(
    ("delimiter", "columns", "expected"),
    [
        ("\t", [["5.000", "3.800"]], [5, 3.8]),
        ("\t", [["950", "1.200", "0.125"]], [950, 1.2, 0.125]),
        ("\t", [["950", "1.234"], ["1", "0.5"]], [950, 1.234]),
        ("\t", [["8,20", "1,4,7"]], ["8,20", "1,4,7"]),
        (",", [["2", "1.234"]], [2, 1.234]),
        (",", [["950", "1,200"]], ["950", "1,200"]),
        (",", [["1,5", "3"]], ["1,5", "3"]),
        (";", [["1.200", "0.5"]], [1.2, 0.5]),
        (";", [["7", "1,5", "1.200,25"]], [7, 1.5, 1200.25]),
        (";", [["1.200", "950"], ["0,5", "1"]], [1200, 950]),
        (";", [["1 200,5", "15\xa0300", "7"]], [1200.5, 15300, 7]),
        (";", [["030 123 456"], ["0,5"]], ["030 123 456"]),
        (";", [["301 123 456"]], ["301 123 456"]),
        (";", [["1.200.000", "1.200"]], [1200000, 1200]),
        (";", [["01.02.2024"], ["0,5"]], ["01.02.2024"]),
    ],
)
def test_a_mark_that_the_file_shows_needs_no_option(tmp_path, ingest, delimiter, columns, expected):
    assert rows_of(ingest(table(tmp_path, delimiter, *columns))["x"]) == expected


def test_a_declared_type_does_not_settle_the_mark(tmp_path, ingest):
    path = table(tmp_path, "\t", ["950", "1.000"])
    with pytest.raises(hub.InputError, match="decimal="):
        ingest(path, schema={"x": "int32"})
    assert rows_of(ingest(path, schema={"x": "int32"}, decimal=",")["x"]) == [950, 1000]
