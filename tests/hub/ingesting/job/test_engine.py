"""Jobs in worker processes."""

import gzip
import os
import signal
import subprocess
import time
from contextlib import contextmanager

import boto3
import psutil
import pytest

import hub
from hub.ingesting.job import engine, job
from hub.runtime import limits
from tests.hub.ingesting.helpers import jsonl, rows_of, write

ROWS = [{"n": n, "text": f"This is row {n}, of many."} for n in range(500)]


@pytest.fixture(autouse=True)
def pools(monkeypatch):
    """The size of each pool that was started, on a machine with two cores."""
    counts, processes = [], engine.Processes
    monkeypatch.setattr(limits, "cores", lambda: 2)
    monkeypatch.setattr(limits, "memory_bytes", lambda: 8 << 30)
    monkeypatch.setattr(engine, "Processes", lambda count, *rest: counts.append(count) or processes(count, *rest))
    return counts


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "a.jsonl", jsonl(ROWS))


def test_a_large_job_takes_every_core(source, tag, small_tasks, pools, gpt2):
    ds = hub.ingest(source, tag, tokenizer=gpt2)
    assert [list(ids) for ids in ds["text"]] == gpt2([row["text"] for row in ROWS])["input_ids"]
    assert rows_of(ds[::-1].store("reversed").text()) == ROWS[::-1]
    assert pools == [2, 2] and not list(ds._handle.store.list("work/"))


def test_a_small_job_starts_no_worker(source, ingest, pools):
    assert rows_of(ingest(source, workers=8).store("again")) == ROWS
    assert not pools


def test_little_memory_means_fewer_workers(source, ingest, small_tasks, pools, monkeypatch):
    monkeypatch.setattr(limits, "memory_bytes", lambda: 1 << 30)
    assert rows_of(ingest(source)) == ROWS and not pools


def test_a_users_code_goes_to_workers_only_when_they_are_asked_for(source, ingest, small_tasks, pools):
    view = ingest(source, workers=1).map(lambda row: {"n": row["n"], "pid": os.getpid()})
    assert set(view.store("here")["pid"]) == {os.getpid()}
    assert {ids[0] for ids in ingest(source, tokenizer=lambda text: [os.getpid()])["text"]} == {os.getpid()}
    assert not pools
    there = view.store("there", workers=3)
    assert os.getpid() not in set(there["pid"]) and list(there["n"]) == list(range(500)) and pools == [3]


def test_uncommitted_rows_are_stored_and_stay_uncommitted(small_tasks):
    ds = hub.Dataset("ds", schema={"n": int, "text": str})
    ds.extend(ROWS)
    versions = len(ds.log())
    assert rows_of(ds.store("copy")) == ROWS and len(hub.load_dataset("copy").log()) == 1
    assert ds._handle.dirty and versions <= 1


def test_keys_in_a_session_stay_in_this_process(source, bucket, small_tasks, pools):
    options = {"session": boto3.Session()}
    assert rows_of(hub.ingest(source, f"{bucket}/ds", storage_options=options)) == ROWS and not pools
    with pytest.raises(hub.UsageError, match="workers=1"):
        hub.ingest(source, f"{bucket}/other", storage_options=options, workers=2)


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz"])
def test_the_progress_adds_up(tmp_path, ingest, small_tasks, monkeypatch, name):
    path, amounts = write(tmp_path / name, gzip.compress(jsonl(ROWS)) if "gz" in name else jsonl(ROWS)), []

    @contextmanager
    def progress(label, total, unit):
        assert total == path.stat().st_size
        yield amounts.append

    monkeypatch.setattr(job, "progress", progress)
    ingest(path)
    assert sum(amounts) == path.stat().st_size and len(amounts) > 3


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz"])
def test_a_job_resumes_with_other_workers(tmp_path, small_tasks, monkeypatch, name):
    path = write(tmp_path / name, gzip.compress(jsonl(ROWS)) if "gz" in name else jsonl(ROWS))
    with monkeypatch.context() as patch:
        patch.setattr(job.Job, "finish", lambda *_: signal.default_int_handler(signal.SIGINT, None))
        with pytest.raises(KeyboardInterrupt):
            hub.ingest(path, tmp_path / "ds", workers=2)
    pieces = set(os.listdir(tmp_path / "ds/pieces"))
    assert rows_of(hub.ingest(path, tmp_path / "ds", workers=1)) == ROWS
    assert set(os.listdir(tmp_path / "ds/pieces")) == pieces


def test_a_killed_worker_raises_and_nothing_is_committed():
    view = hub.View(ROWS).map(lambda row: os.kill(os.getpid(), signal.SIGKILL) if row["n"] == 400 else row)
    with pytest.raises(hub.HubError, match="worker died"):
        view.store("ds", workers=2)
    assert not hub.list_datasets()


def test_ctrl_c_leaves_no_process(tmp_path, python):
    (tmp_path / "script.py").write_text(
        "import hub, os, signal, time\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # A background job inherits it ignored.
        "def slow(n):\n"
        "    if os.getpid() != driver:\n"
        "        print(flush=True)\n"
        "        time.sleep(100)\n"
        "    return {'n': n}\n"
        "driver = os.getpid()\n"
        "hub.View(range(100)).map(slow).store('ds', workers=2)\n"
    )
    with subprocess.Popen([*python, tmp_path / "script.py"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as driver:
        driver.stdout.readline()
        workers = psutil.Process(driver.pid).children()
        driver.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in driver.communicate(timeout=30)[1]
    time.sleep(0.1)
    assert len(workers) == 2 and not any(each.is_running() for each in workers)


def test_workers_import_neither_transformers_nor_torch(source, ingest, small_tasks, gpt2, monkeypatch, tmp_path):
    for name in ("transformers", "torch"):
        write(tmp_path / f"broken/{name}.py", "raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path / "broken")
    assert rows_of(ingest(source, tokenizer=gpt2).text()) == ROWS
