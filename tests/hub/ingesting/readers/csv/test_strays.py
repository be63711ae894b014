import pytest

import hub
from hub.schema import Text
from tests.hub.ingesting.helpers import rows_of, write


def column(tmp_path, values):
    return write(tmp_path / "a.csv", "n,x\n" + "".join(f"{n},{value}\n" for n, value in enumerate(values)))


def test_marks_are_nulls_among_numbers_and_words_among_text(tmp_path, ingest, small_blocks):
    marks = ["NA", "n/a", "#N/A", "Null", "NONE", "NaN"]
    assert rows_of(ingest(column(tmp_path, [*marks, 3]))["x"]) == [None] * 6 + [3]
    assert rows_of(ingest(column(tmp_path, [*marks, 3, "EU"]))["x"]) == [*marks, "3", "EU"]
    assert rows_of(ingest(column(tmp_path, ["None", "NA"]))["x"]) == ["None", "NA"]


@pytest.mark.parametrize("stray", ["Total", '"1,200"', "5%"])
def test_a_few_other_fields_among_numbers_are_shown(tmp_path, ingest, stray):
    path = column(tmp_path, [*range(200), stray])
    with pytest.raises(hub.InputError, match=rf"'x'.*{stray.strip('"')}.*line 202.*schema="):
        ingest(path)
    assert ingest(path, schema={"x": "str"})["x", 200].compute() == stray.strip('"')
    with pytest.warns(UserWarning):
        assert len(ingest(path, schema={"x": "float64"}, on_error="skip")) == 200


@pytest.mark.parametrize("others", [["007"], ["x", "y", "z"]])
def test_leading_zeros_or_more_words_make_text(tmp_path, ingest, others):
    assert ingest(column(tmp_path, [*range(200), *others])).schema["x"] == Text()


@pytest.mark.parametrize("stray", ["Grand Total", "#DIV/0!", "$"])
def test_what_a_spreadsheet_adds_is_shown_in_a_short_file_too(tmp_path, ingest, stray):
    with pytest.raises(hub.InputError, match=r"'x'.*line 4.*schema="):
        ingest(column(tmp_path, [1, 2, stray]))


def test_infinity_as_r_and_java_write_it(tmp_path, ingest):
    assert rows_of(ingest(column(tmp_path, ["Inf", "-Infinity", 1]))["x"]) == [float("inf"), float("-inf"), 1]
