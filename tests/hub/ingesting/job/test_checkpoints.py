"""Resuming. The work that is done again is counted where blocks are encoded."""

import os
from datetime import timedelta

import pytest

import hub
from hub.ingesting.job import checkpoints, engine, task, workload
from tests.hub.ingesting.helpers import jsonl, rows_of, write

ROWS = [{"text": f"row {number}", "n": number if number < 9 else number + 0.5} for number in range(12)]


@pytest.fixture
def encoded(monkeypatch, small_blocks):
    """The rows that were encoded. Row 10 is interrupted the first time."""
    seen, encode, once = [], task.encode_block, []

    def watched(plan, block, columns):
        if "text" in columns:
            if columns["text"][1].to_list() == ["row 10"] and not once:
                once.append(True)
                raise KeyboardInterrupt
            seen.extend(columns["text"][1].to_list())
        return encode(plan, block, columns)

    monkeypatch.setattr(task, "encode_block", watched)
    monkeypatch.setattr(task, "CHECKPOINT_BYTES", 0)
    monkeypatch.setattr(engine.Engine, "spread", lambda *_: 3)
    monkeypatch.setattr(workload, "MOST_TASK_BYTES", 1)
    return seen


@pytest.fixture
def source(tmp_path):
    write(tmp_path / "in/a.jsonl", jsonl(ROWS[:4]))
    write(tmp_path / "in/b.jsonl", jsonl(ROWS[4:]))
    return tmp_path / "in"


def interrupt(source, tag, encoded, **options):
    with pytest.raises(KeyboardInterrupt):
        hub.ingest(source, tag, **options)
    encoded.clear()


def test_the_same_call_goes_on_from_the_finished_work(source, tag, encoded, bert):
    hub.ingest([{"old": 1}], tag)
    interrupt(source, tag, encoded, mode="w", tokenizer=bert)
    assert rows_of(hub.load_dataset(tag)) == [{"old": 1}]
    ds = hub.ingest(source, tag, mode="w", tokenizer=bert)
    assert sorted(encoded) == ["row 10", "row 11"]
    assert rows_of(ds.text()) == ROWS and ds.verify() == []
    assert list(ds._handle.store.list("work/")) == []


def test_a_changed_file_is_read_again(source, tmp_path, encoded):
    interrupt(source, tmp_path / "ds", encoded)
    changed = [{**row, "text": row["text"].upper()} for row in ROWS[:4]]
    os.utime(write(source / "a.jsonl", jsonl(changed)), (1, 1))
    assert rows_of(hub.ingest(source, tmp_path / "ds")) == changed + ROWS[4:]
    assert len(encoded) == 6


def test_another_tokenizer_starts_afresh(source, tmp_path, encoded, bert, gpt2):
    interrupt(source, tmp_path / "ds", encoded, tokenizer=bert)
    ds = hub.ingest(source, tmp_path / "ds", tokenizer=gpt2)
    assert rows_of(ds["text"]) == gpt2([row["text"] for row in ROWS])["input_ids"]


@pytest.mark.parametrize("cause", ["old", "damaged"])
def test_work_that_cannot_be_trusted_is_done_again(source, tmp_path, encoded, monkeypatch, cause):
    interrupt(source, tmp_path / "ds", encoded)
    if cause == "old":
        monkeypatch.setattr(checkpoints, "TRUSTED_FOR", timedelta(0))
    else:
        for checkpoint in (tmp_path / "ds/work").iterdir():
            checkpoint.write_bytes(checkpoint.read_bytes().replace(b'"rows":', b'"rows":1'))
    assert rows_of(hub.ingest(source, tmp_path / "ds")) == ROWS and len(encoded) == 12
