import pandas as pd
import pytest

import hub
from tests.hub.ingesting.helpers import rows_of, write


@pytest.mark.parametrize(
    "text",
    [
        "4.2,1.7,rye\n3.9,1.5,oat\n4.4,1.8,rye\n",
        "img/1.png,cat\nimg/2.png,dog\nimg/30.png,eel\n",
        "2024-01-02,calm\n2024-01-03,windy\n",
        "spam,win now\nham,see you\nspam,free\nspam,act now\n",
        "Go.\tVa !\nRun!\tCours !\nWho?\tQui ?\n",
        "NA,1,ash\n2,2,elm\n3,,oak\n",
    ],
)
def test_a_first_line_like_the_rows_is_asked_about(tmp_path, ingest, small_blocks, text):
    path, count = write(tmp_path / "a.csv", text), text.count("\n")
    with pytest.raises(hub.InputError, match=r"line 1.*header=False.*header=True"):
        ingest(path, on_error="skip")
    assert (len(ingest(path, header=False)), len(ingest(path, header=True))) == (count, count - 1)


@pytest.mark.parametrize(
    "text",
    ["country,2019,2020\nPeru,1.5,7\n", "x1,x2\n1,2\n", "0,1,2\n5,6,7\n", "q1,text\nwhy,because\n", "n,7\n1,2\n"],
)
def test_a_header_with_digits_is_still_one(tmp_path, ingest, text):
    assert ingest(write(tmp_path / "a.csv", text)).columns == text.split("\n")[0].split(",")


def test_names_replace_a_header(tmp_path, ingest):
    path = write(tmp_path / "a.csv", "a,a\n1,2\n")
    assert rows_of(ingest(path, names=["x", "y"], header=True)) == [{"x": 1, "y": 2}]


def test_a_header_that_comes_again_is_no_row(tmp_path, ingest):
    with pytest.warns(UserWarning, match="line 3: it repeats the header"):
        ds = ingest(write(tmp_path / "a.csv", "a,b\n1,x\na,b\n2,y\n"))
    assert rows_of(ds) == [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]


def test_an_index_without_a_name_gets_a_free_one(tmp_path, ingest):
    frame = pd.DataFrame({"text": ["ash"]})
    frame.reset_index().to_csv(path := tmp_path / "a.csv")
    assert rows_of(ingest(path)) == [{"level_0": 0, "index": 0, "text": "ash"}]
    frame.set_axis(pd.MultiIndex.from_tuples([("a", 7)])).to_csv(path)
    assert rows_of(ingest(path)) == [{"level_0": "a", "level_1": 7, "text": "ash"}]


@pytest.mark.parametrize("text", ["No.,text\nA,It is.\n", "who,How was it?\nme,It was good.\n"])
def test_a_question_or_an_abbreviation_is_a_name(tmp_path, ingest, text):
    assert len(ingest(write(tmp_path / "a.csv", text))) == 1


def test_a_header_that_lacks_a_name_can_be_given_one(tmp_path, ingest):
    for text in ("x\ty\nr1\t5\t6\n", "r\t\ty\nr1\t5\t6\n"):
        with pytest.raises(hub.InputError, match=r"names=.*header=True"):
            ingest(path := write(tmp_path / "a.tsv", text))
        assert rows_of(ingest(path, names=["r", "x", "y"], header=True)) == [{"r": "r1", "x": 5, "y": 6}]


def test_any_names(tmp_path, ingest):
    ds = ingest(write(tmp_path / "a.csv", 'a/_value,a,..,*,"b\nc",/d,e/\n1,2,3,4,5,6,7\n'))
    assert rows_of(ds) == [{"a/_value": 1, "a/_value_": 2, "..": 3, "*": 4, "b\nc": 5, "/d": 6, "e/": 7}]
