import pandas as pd
import pytest

import hub
from hub.errors import InputError
from tests.hub.ingesting.helpers import jsonl, picture, pixels, rows_of, tarred, write, zipped

ROWS = [{"file_name": "data/1.png", "caption": "one", "n": 1}, {"file_name": "./data/0.png", "caption": "nil", "n": 0}]
PICTURES = {f"data/{n}.png": picture(pixels(n)) for n in range(2)}
EXPECTED = [{"image": pixels(row["n"]).tolist(), "caption": row["caption"], "n": row["n"]} for row in ROWS]


def folder(path, files):
    for name, data in files.items():
        write(path / name, data)
    return path


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_rows_come_from_the_table(tmp_path, ingest, suffix):
    frame = pd.DataFrame(ROWS)
    data = {"jsonl": jsonl(ROWS), "csv": frame.to_csv(index=False).encode(), "parquet": frame.to_parquet()}[suffix]
    table = {f"metadata.{suffix}": data}
    sources = [
        folder(tmp_path / "plain", PICTURES | table),
        write(tmp_path / "all.zip", zipped(PICTURES | table)),
        folder(tmp_path / "beside", {"pictures.zip": zipped(PICTURES)} | table),
    ]
    for source in sources:
        ds = ingest(source)
        assert rows_of(ds) == EXPECTED and "skipped" not in ds.attrs
    assert rows_of(hub.scan(sources[0])) == EXPECTED
    assert ingest(sources[0], columns=["file_name"])["file_name"].compute() == ["data/1.png", "./data/0.png"]
    assert ingest(sources[0] / f"metadata.{suffix}").columns == ["file_name", "caption", "n"]
    with pytest.raises(InputError, match="Unpack it first"):
        ingest(write(tmp_path / "all.tar", tarred(PICTURES | table)))


def test_missing_unnamed_and_outside_files(tmp_path, ingest):
    outside = write(tmp_path / "outside.png", PICTURES["data/0.png"])
    rows = [ROWS[0], *({"file_name": name} for name in ("gone.png", "../outside.png", str(outside)))]
    source = folder(tmp_path / "in", PICTURES | {"metadata.jsonl": jsonl(rows)})
    with pytest.raises(InputError, match=r"metadata.jsonl, line 2: .*gone.png"):
        ingest(source)
    with pytest.warns(match="0.png: no metadata table names it"):
        ds = ingest(source, on_error="skip")
    assert rows_of(ds) == EXPECTED[:1] and ds.attrs["skipped"]["count"] == 4


def test_one_table_for_several_splits_and_classes(tmp_path, ingest):
    names = ["train/cat/0.png", "test/dog/0.png", "train/dog/0.png"]
    table = jsonl({"file_name": name, "n": n} for n, name in enumerate(names))
    source = folder(tmp_path / "in", dict.fromkeys(names, PICTURES["data/0.png"]) | {"metadata.jsonl": table})
    with pytest.raises(InputError, match="split='train'"):
        ingest(source)
    for view in (ingest(source, split="test"), hub.scan(source, split="test")):
        assert rows_of(view[["n", "label"]]) == [{"n": 1, "label": 1}]
    assert ingest(source, split="all")["split"].compute() == ["train", "test", "train"]


def test_a_split_without_a_table(tmp_path, ingest):
    folder(tmp_path / "in/train", PICTURES | {"metadata.jsonl": jsonl(ROWS)})
    write(tmp_path / "in/test/0.png", PICTURES["data/0.png"])
    assert rows_of(ingest(tmp_path / "in", split="train")) == EXPECTED
    assert ingest(tmp_path / "in", split="test").columns == ["image"]


def test_several_files_in_a_row(tmp_path, ingest):
    table = jsonl([{"input_file_name": "data/0.png", "steps_file_names": ["data/1.png", "data/0.png"]}])
    ds = ingest(folder(tmp_path / "in", PICTURES | {"metadata.jsonl": table}))
    assert ds.columns == ["input", "steps"] and (ds["input", 0].compute() == pixels(0)).all()
    assert [each.tolist() for each in ds["steps", 0].compute()] == [pixels(1).tolist(), pixels(0).tolist()]


@pytest.mark.parametrize(
    ("table", "message"), [(b"file_name,c\ndata/0.png,caf\xe9\n", "encoding="), (b"file_name,c\n0.png,x\n", "0.png")]
)
def test_a_table_that_describes_no_file_is_not_passed_over(tmp_path, ingest, table, message):
    source = folder(tmp_path / "in", PICTURES | {"metadata.csv": table})
    with pytest.raises(InputError, match=message):
        ingest(source)
    with pytest.warns(match="metadata.csv"):
        assert len(ingest(source, format="image")) == 2
