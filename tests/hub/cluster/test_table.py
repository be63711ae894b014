"""The commit of a very large job, from the records of pieces alone."""

import pytest
from msgspec.structs import replace

import hub
from hub.ingesting.job.engine import Engine
from hub.ingesting.job.job import Job
from hub.ingesting.job.plan import Plan
from hub.ingesting.job.task import Done, Run
from hub.storage.commits import documents
from hub.storage.format.layout import new_name
from hub.storage.format.piece import zarr_metadata


def commit(tmp_path, tasks):
    real = hub.ingest([{"text": "one"}, {"text": "three"}], tmp_path / "real")
    [piece] = real._handle.snapshot.table.pieces()
    rows = 60_000
    work = [
        Done(
            50 * rows,
            runs={"text": [Run(50 * rows, pieces=[replace(piece, name=new_name(), rows=rows) for _ in range(50)])]},
        )
        for _ in range(tasks)
    ]
    job = Job("ingest", tmp_path / "ds", "x", Engine(), None)
    job.store.put(zarr_metadata(work[0].runs["text"][0].pieces[0]))  # A first commit checks that its work is there.
    job.finish(Plan(job.store, real._handle.columns), work)
    return [piece for done in work for piece in done.runs["text"][0].pieces]


def test_a_hundred_thousand_pieces_land_as_one_version(tmp_path):
    pieces = commit(tmp_path, 2000)
    ds = hub.Dataset(tmp_path / "ds")
    assert (ds.version, len(ds)) == (1, 6_000_000_000) and ds._handle.snapshot.table.pieces() == pieces
    ds.append({"text": "last"})
    ds.commit()
    assert hub.load_dataset(tmp_path / "ds")["text", -1].compute() == "last"
    assert len(list((tmp_path / "ds/checkpoints").iterdir())) == 1  # A later commit does not write the table again.


def test_a_table_too_large_to_read_is_never_committed(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_DOCUMENT_BYTES", 20_000)
    with pytest.raises(hub.UsageError, match="several datasets"):
        commit(tmp_path, 10)
    assert hub.list_datasets(tmp_path) == ["real"]
