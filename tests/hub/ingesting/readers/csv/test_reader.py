import csv
import io

import numpy as np
import pytest

import hub
from hub.schema import ClassLabel, Image, Tensor, Text
from hub.writing import pipeline
from tests.hub.ingesting.helpers import picture, pixels, rows_of, write

ROWS = [
    {"zip": "007", "text": 'two\nlines, a "quote"; é', "n": 2**53 + 1, "x": 1.5, "ok": True},
    {"zip": "123", "text": "NA", "n": None, "x": 2, "ok": False},
    {"zip": "", "text": "null", "n": -3, "x": None, "ok": None},
]


def table(**dialect):
    writer = csv.DictWriter(text := io.StringIO(), ROWS[0], **{"lineterminator": "\n", **dialect})
    writer.writeheader()
    writer.writerows(ROWS)
    return text.getvalue()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (table(), {}),
        (table(delimiter=";"), {}),
        (table(delimiter="\t"), {}),
        (table(quoting=csv.QUOTE_ALL), {}),
        ("\ufeff" + table(lineterminator="\r\n"), {}),
        ("\n" + table(lineterminator="\n\n") + ",,,,\n", {}),
        (table(lineterminator="\a").replace("\a", ",\n"), {}),
        ("sep=|\n" + table(delimiter="|"), {}),
        ("A title\n\n" + table(), {"skip_rows": 1}),
        (table().partition("\n")[2], {"names": list(ROWS[0])}),
        (table(delimiter=";").replace("1.5", "1,5"), {}),
        (table(delimiter="\t").replace("1.5", "1,5"), {"decimal": ","}),
        (table().encode("utf-16"), {"encoding": "utf-16"}),
        (table().encode("cp1252"), {"encoding": "cp1252"}),
    ],
)
def test_the_same_table_however_it_was_saved(tmp_path, ingest, text, options):
    ds = ingest(write(tmp_path / "a.CSV", text), **options)
    assert ds.schema == {"zip": Text(), "text": Text(), "n": "int64", "x": "float64", "ok": "bool"}
    assert rows_of(ds) == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A title\n" + table(), "skip_rows"),
        ("A title\n" + table(delimiter=";"), "skip_rows"),
        ("A title,,,,\n" + table(), "skip_rows"),
        ("Sales, by region\n" + table(), "skip_rows"),
        (table().encode("cp1252"), "line 2.*encoding"),
        (table().encode("utf-16"), "encoding"),
        (table().encode("utf-16-le"), "encoding"),
        ("a;b|c\n1;2|3\n", "delimiter"),
        ("", "no rows"),
        ("1.5,2\n3,4\n", "names="),
        ("a,a\n1,2\n", "repeats"),
        ('a,b\n"x\ny",1\n2\n', "line 4: it has 1 field"),
        ('a,b\n1,"never closed\n2,x\n', "line 2 to 3.*quote="),
        ('a\tb\n1\t"Hello" she said\n', "line 2.*quote="),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(tmp_path, ingest, text, message):
    with pytest.raises(hub.InputError, match=rf"a\.csv.*{message}"):
        ingest(write(tmp_path / "a.csv", text))


@pytest.mark.parametrize(
    "values",
    [
        ["1", "-2", "x", "3"],
        ["1", "2.50", "3", "x"],
        ["0", "-0", "0x1F"],
        ["1.50", "NA", "2.0", "x"],
        ["1", "01"],
        ["+49", "1"],
        ["9007199254740993", "0.5"],
        ["1e999"],
        ["9" * 30],
    ],
)
def test_a_column_that_is_text_in_the_end_keeps_every_spelling(tmp_path, ingest, small_blocks, values):
    assert ingest(write(tmp_path / "a.csv", "\n".join(["x", *values])))["x"].compute() == values


def test_floats_of_a_small_file_are_written_once(tmp_path, ingest, monkeypatch, small_blocks):
    written, write_piece = [], pipeline.write_piece
    monkeypatch.setattr(pipeline, "write_piece", lambda *given: written.append(write_piece(*given)) or written[-1])
    ds = ingest(write(tmp_path / "a.csv", "x,y\n1.50,0.5\n2,\n,1e-05\n"))
    assert rows_of(ds) == [{"x": 1.5, "y": 0.5}, {"x": 2, "y": None}, {"x": None, "y": 1e-5}]
    assert len(written) == 2


def test_floats_of_a_large_file(tmp_path, ingest, monkeypatch, small_blocks):
    monkeypatch.setattr("hub.ingesting.ingest.HELD_BYTES", 0)
    ds = ingest(write(tmp_path / "a.csv", "x,y\n1,1.50\n2.50,2\n,x\n"))
    assert rows_of(ds) == [{"x": 1, "y": "1.50"}, {"x": 2.5, "y": "2"}, {"x": None, "y": "x"}]


@pytest.mark.parametrize("schema", [{}, {"a": "float32"}])
def test_a_column_beside_a_group_of_its_name_is_kept(tmp_path, ingest, schema):
    assert rows_of(ingest(write(tmp_path / "a.csv", "a,a/b\n0.5,1\n"), schema=schema)) == [{"a/_value": 0.5, "a/b": 1}]


def test_a_row_of_nulls_comes_back_from_an_export(tmp_path, ingest):
    rows = [{"a": 1, "b": 0.5}, {"a": None, "b": None}, {"a": 3, "b": 1.5}]
    ingest(rows).export(tmp_path / "a.csv")
    assert rows_of(ingest(tmp_path / "a.csv")) == rows


def test_declared_types_are_parsed(tmp_path, ingest, bert):
    path = write(tmp_path / "a.csv", 'text,t,v,c,k\n12,2024-01-01T02:00+02:00,"[1, 2]",10,3.0\n')
    schema = {"t": "datetime64[s]", "v": Tensor((2,), "int8"), "c": ClassLabel(), "k": "uint8"}
    row = ingest(path, schema=schema, tokenizer=bert).text("text", "c")[0].compute()
    assert (row["text"], row["t"], row["v"].tolist(), row["c"], row["k"]) == (
        "12",
        np.datetime64("2024-01-01"),
        [1, 2],
        "10",
        3,
    )
    with pytest.raises(hub.SchemaError, match=r"line 3: column 'k': 'x'"):
        ingest(write(path, "k\n1\nx\n"), schema={"k": "uint8"})


def test_broken_rows_are_skipped_by_their_lines(tmp_path, ingest):
    path = write(tmp_path / "a.csv", b'a,b\n1,x\n2\n3,"y"z\n4,\xe9\n5,w\n')
    with pytest.warns(UserWarning):
        ds = ingest(path, on_error="skip")
    assert rows_of(ds) == [{"a": 1, "b": "x"}, {"a": 5, "b": "w"}]
    assert [each["place"] for each in ds.attrs["skipped"]["first"]] == [f"{path}, line {n}" for n in (3, 4, 5)]


def test_paths_of_pictures_are_relative_to_the_table(tmp_path, ingest):
    write(tmp_path / "in/pictures/a.png", picture(pixels(0)))
    path = write(tmp_path / "in/labels.csv", "file,label,n\npictures/a.png,cat,1\nmissing.png,dog,2\n")
    schema = {"file": Image(), "label": ClassLabel()}
    with pytest.raises(hub.InputError, match=r"line 3.*missing\.png"):
        ingest(path, schema=schema)
    with pytest.warns(UserWarning):
        assert rows_of(ingest(path, schema=schema, on_error="skip")) == [
            {"file": pixels(0).tolist(), "label": 0, "n": 1}
        ]


def test_paths_beside_a_column_that_is_tokenized(ingest, tmp_path, gpt2):
    write(tmp_path / "one.png", picture(pixels(1)))
    ds = ingest(
        write(tmp_path / "a.csv", "file,text\none.png,a square\n"), schema={"file": hub.schema.Image()}, tokenizer=gpt2
    )
    assert ds["text"].text().compute() == ["a square"] and ds["file", 0].compute().ndim == 3
