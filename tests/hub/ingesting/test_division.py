"""A divided file gives what it gives whole."""

import csv
import gzip
import io
import json
import random
import warnings
from compression import zstd

import pytest

import hub
from hub.ingesting.job import engine
from tests.hub.ingesting.helpers import rows_of, write

PACK = {"": bytes, ".gz": gzip.compress, ".zst": zstd.compress}


def content(format, seed):
    """Rows with quotes and line breaks, a key that comes late, numbers that widen, blank lines and broken ones."""
    rng = random.Random(seed)
    words = ["plain", "é", '"quoted"', "a,b", "two\nlines", "\ufeff", "long" * 300]
    lines = [b"n,text,x\n"] * (format == "csv")
    for n in range(400):
        row = {"n": n, "text": "w " + " ".join(rng.choices(words, [9, 3, 2, 2, 2, 1, 0.1], k=4)), "x": n + n // 390 / 2}
        row["x"] = row["x"] if n >= 390 else n
        if format == "csv":
            csv.writer(line := io.StringIO()).writerow(row.values())
            lines.append(line.getvalue().encode())
        elif format == "jsonl":
            lines.append(json.dumps(row | ({"late": True} if n > 300 else {})).encode() + b"\n")
        else:
            lines.append(row["text"].removeprefix("w ").encode() + b"\n")
        if n > 100 and rng.random() < 0.02:
            lines.append(rng.choice([b"\n", b"1,\xff\xfe\xfd,2,3\n"]))
    return b"".join([*lines, b"1,\xff,2,3\n"])


def outcome(ingest, path, **options):
    with pytest.raises(hub.InputError) as error:
        ingest(path, **options)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        ds = ingest(path, on_error="skip", **options)
    return rows_of(ds), ds.schema, ds.attrs["skipped"], str(error.value)


@pytest.fixture
def tasks(monkeypatch):
    """The tasks that ran in this process."""
    seen, run_task = [], engine.run_task
    monkeypatch.setattr(engine, "run_task", lambda plan, task, *rest: seen.append(task) or run_task(plan, task, *rest))
    return seen


@pytest.mark.parametrize("packed", PACK)
@pytest.mark.parametrize("format", ["jsonl", "csv", "txt"])
def test_rows_schema_and_errors_are_the_same(tmp_path, ingest, request, tasks, format, packed):
    path = write(tmp_path / f"a.{format}{packed}", PACK[packed](content(format, len(packed))))
    whole = outcome(ingest, path)
    request.getfixturevalue("small_tasks")
    assert outcome(ingest, path, workers=1) == whole
    assert len(tasks) > 6
    if (format, packed) in (("jsonl", ""), ("csv", ".gz")):
        tasks.clear()
        assert outcome(ingest, path, workers=3) == whole and not tasks


def test_a_truncated_file_keeps_its_complete_rows(tmp_path, ingest, request):
    data = gzip.compress(content("jsonl", 0), 0)
    path = write(tmp_path / "a.jsonl.gz", data[: len(data) * 3 // 4])
    rows, _, skipped, _ = outcome(ingest, path)
    request.getfixturevalue("small_tasks")
    divided, _, also_skipped, _ = outcome(ingest, path, workers=1)
    assert divided == rows and len(rows) > 250 and also_skipped["count"] == skipped["count"]


@pytest.mark.parametrize("options", [{"per": "paragraph"}, {"encoding": "utf-16"}])
def test_a_file_that_cannot_be_cut_is_read_whole(tmp_path, ingest, small_tasks, options):
    texts = [f"line {n}\nand more" if "per" in options else f"line {n}" for n in range(1000)]
    path = write(tmp_path / "a.txt.gz", gzip.compress("\n\n".join(texts).encode(options.get("encoding", "utf-8"))))
    assert ingest(path, workers=1, **options)["text"].compute() == texts
