import base64
import csv
import gzip
import json
import os
import struct
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import zarr
from numpy.testing import assert_array_equal

import hub
from hub.exports import parquet
from hub.exports import zarr as zarr_export
from hub.schema import Audio, Image, Tensor, Text
from tests.hub.exports.samples import PIXELS, VALUES, every_type, sentences
from tests.schema.media_samples import column, saved, wav

NAMES = ["a.parquet", "a.jsonl", "a.csv", "a.zarr", "a.bin"]


@pytest.fixture
def out(tmp_path):
    (folder := tmp_path / "out").mkdir()
    return folder


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def csv_rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def numbers(count=300):
    return column(Tensor(dtype="int64"), *[[row] * (row % 3) for row in range(count)])


@pytest.mark.parametrize("rows", [[0, 1, 2], []])
def test_parquet_holds_every_type(out, rows):
    view = every_type()[rows]
    view.export(out / "a.parquet")
    assert pq.read_table(out / "a.parquet").to_pydict() == view.to_arrow().to_pydict()


def test_parquet_has_row_groups_and_types_that_fit_late_rows(out, monkeypatch):
    monkeypatch.setattr(parquet, "GROUP_BYTES", 100)
    values = [None] * 20 + [1] * 300 + [2.5]
    hub.View([{"x": value} for value in values]).export(out / "a.parquet")
    assert pq.read_table(out / "a.parquet")["x"].to_pylist() == values
    assert pq.ParquetFile(out / "a.parquet").num_row_groups > 1


def test_parquet_keeps_files_and_class_names_for_hugging_face(out, bert):
    jpeg = saved(PIXELS, "JPEG")
    ds = column(Image(), jpeg, PIXELS, None).zip(sentences(bert)[0][["label"]][:3])
    ds.export(out / "a.parquet")
    assert pq.read_table(out / "a.parquet")["x"][0]["bytes"].as_py() == jpeg
    found = datasets.Dataset.from_parquet(str(out / "a.parquet"), cache_dir=str(out / "cache"))
    assert found.features["label"].names == ["even", "odd"]
    assert_array_equal(found[1]["x"], PIXELS)
    assert found[2]["x"] is None
    column(Audio(), sound := wav(np.arange(9))).export(out / "b.parquet")
    assert pq.read_table(out / "b.parquet")["x"].to_pylist() == [{"bytes": sound, "path": None}]


AS_TEXT = VALUES | {
    "time": ["2020-01-02T03:04:05.000006", None, "1900-01-01T00:00:00.000000"],
    "day": ["2020-01-02", None, "1900-01-01"],
    "bytes": [base64.b64encode(b"\0\xff\0").decode(), None, ""],
}


def test_jsonl_holds_every_type(out):
    every_type().export(out / "a.jsonl.gz")
    rows = [json.loads(line) for line in gzip.decompress((out / "a.jsonl.gz").read_bytes()).splitlines()]
    assert {name: [row[name] for row in rows] for name in rows[0]} == AS_TEXT


def test_csv_holds_every_type(out):
    every_type().export(out / "a.csv")
    header, *rows = csv_rows(out / "a.csv")
    assert header == list(AS_TEXT)
    for name, texts in zip(header, zip(*rows)):
        if name in ("time", "day", "text", "bytes"):
            assert list(texts) == [value or "" for value in AS_TEXT[name]]
        else:
            assert [json.loads(text or "null") for text in texts] == AS_TEXT[name]


def test_nan_is_kept_in_csv_and_reported_in_jsonl(out):
    view = hub.View([{"x": 1.0, "v": np.array([np.nan])}, {"x": -np.inf, "v": np.array([2.0])}])
    view.export(out / "a.csv")
    assert csv_rows(out / "a.csv")[1:] == [["1.0", "[NaN]"], ["-Infinity", "[2.0]"]]
    with pytest.warns(UserWarning, match=r"\['v', 'x'\] are null"):
        view.export(out / "a.jsonl")


def test_a_lone_null_is_not_an_empty_line(out):
    column("int64", 1, None, 3).export(out / "a.csv")
    assert len(pd.read_csv(out / "a.csv")) == 3


RISKY = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1", "\t=A1", "\r=A1", "'=A1", "''-5", "=a\r\nb", "＝A1"]
HARMLESS = ["two\r\nlines", "-5", "+1.5e3", "'tis", "a=b"]


def test_a_spreadsheet_gets_no_formula_and_ingest_gets_the_text_back(out):
    view = column(Text(), *HARMLESS, *RISKY).rename({"x": "=name"})
    with pytest.warns(UserWarning, match=f"{len(RISKY) + 1} texts.*verbatim_csv"):
        view.export(out / "a.csv")
    assert csv_rows(out / "a.csv") == [[text] for text in ["'=name", *HARMLESS, *(f"'{each}" for each in RISKY)]]
    view.export(out / "b.csv", "verbatim_csv")
    assert pd.read_csv(out / "b.csv")["=name"].tolist() == HARMLESS + RISKY
    pd.DataFrame({"=name": HARMLESS + RISKY}).to_csv(out / "c.csv", index=False, quoting=1, lineterminator="\r\n")
    for name in "abc":
        assert hub.ingest(out / f"{name}.csv", name).compute() == {"=name": HARMLESS + RISKY}


def zarr_values(group, name):
    about, values = group.attrs["hub"]["columns"][name], group[name][:]
    if f"{name}_offsets" in group:
        values = np.split(values, group[f"{name}_offsets"][1:-1])
        if f"{name}_shapes" in group:
            values = [each.reshape(shape) for each, shape in zip(values, group[f"{name}_shapes"][:])]
    convert = {"text": str, "json": json.loads, "bytes": bytes, "numbers": lambda each: each.tolist()}[about["kind"]]
    nulls = group[f"{name}_nulls"][:] if f"{name}_nulls" in group else [False] * len(values)
    return [None if null else convert(each) for each, null in zip(values, nulls, strict=True)]


@pytest.mark.parametrize("change", [None, lambda batch: batch])
def test_zarr_holds_every_type(out, change):
    every_type().transform(change).export(out / "a.zarr")
    group = zarr.open_group(out / "a.zarr", mode="r")
    assert {name: zarr_values(group, name) for name in VALUES} == VALUES
    assert group["fixed"].shape == (3, 2, 2)


def test_zarr_across_chunks_with_late_changes(out, monkeypatch):
    monkeypatch.setattr(zarr_export, "CHUNK_BYTES", 256)
    values = [[row, 1] for row in range(300)] + [None, [0.5]]
    hub.View([{"x": value} for value in values]).export(out / "a.zarr")
    assert zarr_values(zarr.open_group(out / "a.zarr", mode="r"), "x") == values


@pytest.mark.parametrize("names", [["../up"], ["/root"], ["zarr.json"], ["a", "A"], ["a", "a_nulls"], ["a\\b"]])
def test_zarr_refuses_names_that_are_no_safe_paths(out, names):
    with pytest.raises(hub.SchemaError, match="rename"):
        hub.View([dict.fromkeys(names, 1)]).export(out / "a.zarr")
    assert not contents(out)


def test_bin_is_flat_ids_with_a_description(out, gpt2):
    ds, texts = sentences(gpt2)
    ds.export(out / "ids.bin")
    about = json.loads((out / "ids.bin.json").read_text())
    assert (about["dtype"], about["tokenizer"]["name"], about["tokenizer"]["end_id"]) == ("uint16", "gpt2", 50256)
    assert np.fromfile(out / "ids.bin", about["dtype"]).tolist() == [id for ids in gpt2(texts).input_ids for id in ids]
    ds.pack(8).export(out / "packed.bin")
    assert_array_equal(np.fromfile(out / "packed.bin", "u2").reshape(-1, 8), ds.pack(8)["input_ids"].compute())
    for view, problem in [
        (ds.text(), "not token ids"),
        (ds.map(lambda ids: ids + 70000, on="text"), "does not fit uint16"),
        (ds.map(lambda ids: None, on="text"), "drop_nulls"),
    ]:
        with pytest.raises(hub.SchemaError, match=f"column 'text'.*{problem}"):
            view.export(out / "bad.bin")


@pytest.mark.parametrize("name", ["ids", "ids.bin"])
def test_megatron_index(out, bert, name):
    for view, code, dtype in [(sentences(bert)[0]["text"], 8, "<u2"), (numbers(40)["x"], 4, "<i4")]:
        view.export(out / name, "megatron", overwrite=True)
        index, data = (out / "ids.idx").read_bytes(), (out / "ids.bin").read_bytes()
        assert index[:18] == b"MMIDIDX\0\0" + struct.pack("<Q", 1) + bytes([code])
        assert struct.unpack("<QQ", index[18:34]) == (40, 41)
        lengths, pointers = np.frombuffer(index, "<i4", 40, 34), np.frombuffer(index, "<i8", 40, 194)
        assert np.frombuffer(index, "<i8", offset=514).tolist() == list(range(41))
        found = [np.frombuffer(data, dtype, length, pointer).tolist() for length, pointer in zip(lengths, pointers)]
        assert found == [ids.tolist() for ids in view]


@pytest.mark.parametrize("name", NAMES)
def test_an_existing_export_survives_a_refusal_and_a_failure(out, name):
    ds = numbers()
    failing = ds.map(lambda ids: ids if 299 not in ids else 1 / 0, on="x")
    with pytest.raises(hub.TransformError):
        failing.export(out / name)
    assert not contents(out)
    ds[:5].export(out / name)
    before = contents(out)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        ds.export(out / name)
    with pytest.raises(hub.TransformError):
        failing.export(out / name, overwrite=True)
    assert contents(out) == before
    ds[:0].export(out / name, overwrite=True)
    assert contents(out) != before
    assert all(each.startswith(name) for each in os.listdir(out))


def test_a_pair_of_files_is_replaced_together_or_not_at_all(out, monkeypatch):
    ds = numbers()
    ds[:5].export(out / "a", "megatron")
    before, rename, calls = contents(out), Path.rename, []

    def failing(self, target):
        calls.append(target)
        if len(calls) == 4:
            raise OSError("the disk failed")
        return rename(self, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(hub.StorageError, match="changed nothing"):
        ds.export(out / "a", "megatron", overwrite=True)
    assert contents(out) == before


def test_a_file_that_appears_meanwhile_is_kept(out):
    with pytest.raises(FileExistsError):
        numbers(1).map(lambda row: (out / "a.jsonl").write_text("mine")).export(out / "a.jsonl")
    assert contents(out) == {out / "a.jsonl": b"mine"}


def test_overwrite_never_removes_another_folder(out):
    zarr.create_group(out / "theirs.zarr")
    hub.Dataset(out / "ds.zarr", schema={"x": "int8"}).close()
    before = contents(out)
    for name in ("theirs.zarr", "ds.zarr"):
        with pytest.raises(FileExistsError, match="Remove it yourself"):
            numbers().export(out / name, overwrite=True)
    assert contents(out) == before


@pytest.mark.parametrize(("name", "problem"), [("a.xlsx", "not a format"), ("a.bin.gz", "compressed")])
def test_unknown_formats(out, name, problem):
    with pytest.raises(hub.UsageError, match=problem):
        numbers().export(out / name)


@pytest.mark.parametrize("path", ["s3://bucket/a.jsonl", Path("s3://bucket/a.jsonl"), Path("gs://bucket/a.zarr")])
def test_a_url_is_refused_and_makes_no_folder(out, monkeypatch, path):
    monkeypatch.chdir(out)
    with pytest.raises(hub.UsageError, match="local files"):
        numbers().export(path)
    assert not contents(out)


@pytest.mark.parametrize("name", ["plain", "naïve name", 'a "quoted" name', "two\nlines", "back\\slash"])
def test_jsonl_and_csv_keep_any_name(out, name):
    view = column("int64", 1, 2).rename({"x": name})
    view.export(out / "a.jsonl")
    assert list(map(json.loads, (out / "a.jsonl").read_bytes().splitlines())) == [{name: 1}, {name: 2}]
    view.export(out / "a.csv")
    assert csv_rows(out / "a.csv") == [[name], ["1"], ["2"]]


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_what_cannot_be_text_is_named(out, name):
    with pytest.raises(hub.SchemaError, match="column 'y' cannot be written as text"):
        hub.View([{"x": 1, "y": object()}]).export(out / name)


def test_unwritten_cells_are_nulls_but_refused_as_ids(tmp_path, gpt2):
    ds = hub.Dataset("ds", schema={"n": "int64", "text": str}, shape=(2,), tokenizer=gpt2)
    ds[0] = {"n": 7, "text": "a"}
    for number, view in enumerate([ds, ds.map(dict)]):
        for suffix in ("parquet", "jsonl", "csv", "zarr"):
            view.export(tmp_path / f"{number}.{suffix}")
        rows = [{"n": 7, "text": [64]}, {"n": None, "text": None}]
        assert pq.read_table(tmp_path / f"{number}.parquet").to_pylist() == rows
        assert list(map(json.loads, (tmp_path / f"{number}.jsonl").read_text().splitlines())) == rows
        assert (tmp_path / f"{number}.csv").read_text().splitlines()[1:] == ['7,"[64]"', ","]
        assert zarr.open_group(tmp_path / f"{number}.zarr")["n_nulls"][:].tolist() == [False, True]
        assert view.to_pandas().isna().to_numpy().tolist() == [[False, False], [True, True]]
        for format in ("bin", "megatron"):
            with pytest.raises(hub.SchemaError, match="never written"):
                view.export(tmp_path / "ids", format=format)
