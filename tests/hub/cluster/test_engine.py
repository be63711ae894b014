import csv
import gzip
import io
import json
import os
import signal
import subprocess
import sys
import time
from datetime import timedelta

import pyarrow as pa
import pytest
from pyarrow import parquet

import hub
from hub.cluster import engine
from hub.schema import ClassLabel
from hub.storage.format.layout import name_in
from hub.storage.maintenance import vacuum
from hub.storage.stores.local import LocalStore
from tests.conftest import installed
from tests.hub.ingesting.helpers import jsonl, rows_of, write

ROWS = [
    {"text": f'Row {n} says "hé",\nand {"more " * (n % 7)}', "n": n if n < 190 else n + 0.5, "kind": "zyx"[n // 70]}
    for n in range(200)
]


def pieces(ds):
    return {piece.name for piece in ds._handle.snapshot.table.pieces()}


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "a.jsonl", jsonl(ROWS))


def test_the_result_equals_the_local_engines(ray, tmp_path, bucket, gpt2):
    writer = csv.DictWriter(text := io.StringIO(), ROWS[0])
    writer.writeheader()
    writer.writerows(ROWS)
    write(tmp_path / "in/a.csv", text.getvalue())
    write(tmp_path / "in/b.jsonl", jsonl(ROWS))
    parquet.write_table(pa.Table.from_pylist(ROWS), tmp_path / "in/c.parquet", 50, compression=None)
    write(tmp_path / "in/d.jsonl.gz", gzip.compress(jsonl([{"text": "late", "key": [1]}]) + b"broken\n"))
    options = {"tokenizer": gpt2, "schema": {"kind": ClassLabel()}, "on_error": "skip"}
    with pytest.warns(UserWarning):
        here = hub.ingest(tmp_path / "in", tmp_path / "here", **options)
        there = hub.ingest(tmp_path / "in", f"{bucket}/ds", engine="ray", **options)
    assert len(ray.nodes()) == 2 and there.version == 1 and len(there) == 601
    assert list(there.schema.items()) == list(here.schema.items()) and dict(there.attrs) == dict(here.attrs)
    assert rows_of(there) == rows_of(here) and rows_of(there.text()) == rows_of(here.text())
    assert rows_of(there["text", :200]) == gpt2([row["text"] for row in ROWS])["input_ids"]
    starts = next(each for each in there._handle.snapshot.table.columns.values() if each.name == "text").ranges.starts
    assert all(((starts > first) & (starts < first + 200)).any() for first in (0, 200, 400))  # Each file was split.


def test_an_error_names_its_line_in_the_whole_file(ray, tmp_path, bucket):
    with pytest.raises(hub.InputError, match=r"^\S+a\.jsonl, line 201: "):
        hub.ingest(write(tmp_path / "a.jsonl", jsonl(ROWS) + b"{\n"), f"{bucket}/ds", engine="ray")
    assert hub.list_datasets(bucket) == []


def test_a_worker_that_dies_and_a_task_that_runs_twice(ray, source, bucket, tmp_path, monkeypatch):
    work, folder = engine._in_worker, str(tmp_path)

    def unreliable(job, named):
        from hub.storage.stores.s3 import S3Store

        task, checkpoint = named
        first = checkpoint and task.span[0] == 0
        if (
            checkpoint
            and (first or task.span[1] == task.entries[0].size)
            and not os.path.exists(marker := f"{folder}/{first}")
        ):
            open(marker, "w").close()
            put = S3Store.put

            def put_half(store, objects):
                put(store, dict(list(objects.items())[:1]))
                os.kill(os.getpid(), signal.SIGKILL)

            S3Store.put = put_half if first else put
            work(job, (task, None))
            os.kill(os.getpid(), signal.SIGKILL)
        return work(job, named)

    monkeypatch.setattr(engine, "_in_worker", unreliable)
    ds = hub.ingest(source, f"{bucket}/ds", engine="ray")
    assert (tmp_path / "True").exists() and (tmp_path / "False").exists()
    assert rows_of(ds) == ROWS and ds.verify() == []


DRIVER = """
import pathlib, sys, time, hub
from hub.cluster import engine
source, tag, stuck = sys.argv[1:]
from hub.ingesting.job import workload
workload.MOST_TASK_BYTES, work = 4000, engine._in_worker
def stalling(job, named):
    task = named[0]
    if task.span[0] > 7000:
        work(job, (task, None))
        pathlib.Path(stuck).touch()
        time.sleep(600)
    return work(job, named)
engine._in_worker = stalling
hub.ingest(source, tag, engine="ray", mode="w", workers=1)
"""


def test_after_the_driver_is_killed_the_same_call_finishes(ray, source, bucket, tmp_path, monkeypatch):
    store = hub.ingest([{"old": 1}], tag := f"{bucket}/ds")._handle.store
    with subprocess.Popen([sys.executable, "-c", DRIVER, source, tag, tmp_path / "stuck"]) as driver:
        while not (tmp_path / "stuck").exists():
            assert driver.poll() is None
            time.sleep(0.05)
        driver.kill()
    assert rows_of(hub.load_dataset(tag)) == [{"old": 1}]
    checkpoints = [json.loads(store.get(listed.key))["body"]["work"] for listed in store.list("work/")]
    finished = {piece[0] for checkpoint in checkpoints for run in checkpoint["runs"]["text"] for piece in run[-1]}
    ds = hub.ingest(source, tag, engine="ray", mode="w")
    assert rows_of(ds) == ROWS and len(finished) == 3 and finished < pieces(ds)
    monkeypatch.setattr(vacuum, "UNCOMMITTED_STAY", timedelta(seconds=-5))
    assert ds.vacuum(timedelta(0)).objects
    assert {name_in(listed.key) for listed in store.list("pieces/")} == pieces(ds) and ds.verify() == []


def test_store(ray, source, bucket, gpt2):
    view = hub.ingest(source, f"{bucket}/ds", tokenizer=gpt2).shuffle().map(lambda row: {**row, "twice": 2 * row["n"]})
    there = view.store(f"{bucket}/there", engine="ray")
    assert there.schema == view.store(f"{bucket}/here").schema and len(pieces(there)) > 4
    assert rows_of(there) == rows_of(view) and rows_of(there.text()) == rows_of(view.text())


def test_overlapping(ray, bucket):
    rows = [{"text": f"Is {n} the number of this row?"} for n in range(200)]
    questions = [row["text"].upper() for row in rows[::9]]
    leaks = hub.ingest(rows, f"{bucket}/ds").overlapping(questions, engine="ray")
    assert leaks.indices().tolist() == list(range(0, 200, 9))


def test_a_folder_that_the_workers_cannot_see_is_refused(ray, source, tmp_path, monkeypatch):
    ds = hub.ingest(source, tmp_path / "shared", engine="ray")
    # To a worker, the same name is now a folder on a disk of its own.
    monkeypatch.setattr(LocalStore, "__reduce__", lambda store: (LocalStore, (store.url + "-elsewhere",)), False)
    with pytest.raises(hub.UsageError, match=r"cannot see .*private.*Use s3://"):
        hub.ingest(source, tmp_path / "private", engine="ray")
    assert not [path for path in (tmp_path / "private").rglob("*") if path.is_file()]
    with pytest.raises(hub.UsageError, match="cannot see"):
        ds.to_ray()


def test_without_an_address_it_starts_a_cluster_on_loopback(source, tmp_path, run, monkeypatch):
    installed("ray")
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    script = """
        import os, sys, hub
        home = os.environ["HOME"]
        ds = hub.ingest(sys.argv[1], sys.argv[2], engine="ray")
        import ray
        assert os.environ["HOME"] == home == ray.get(ray.remote(lambda: os.environ["HOME"]).remote())
        print(len(ds), *[node["NodeManagerAddress"] for node in ray.nodes()])
    """
    assert run(script, source, tmp_path / "ds").stdout.split()[-2:] == ["200", "127.0.0.1"]


def test_filter_and_flat_map(ray, source, bucket):
    ds, here = hub.ingest(source, f"{bucket}/ds"), os.getpid()
    kept = ds.filter(lambda n: n % 3 == 0 and os.getpid() != here, on="n", engine="ray")
    assert kept.indices().tolist() == list(range(0, 190, 3))
    with pytest.raises(hub.TransformError, match="failed on row 150: ZeroDivisionError"):
        ds.filter(lambda n: 1 / (int(n) - 150), on="n", engine="ray", workers=1)
    words = ds.flat_map(str.split, on="text").store(f"{bucket}/words", engine="ray")
    assert rows_of(words) == [row | {"text": word} for row in ROWS for word in row["text"].split()]
