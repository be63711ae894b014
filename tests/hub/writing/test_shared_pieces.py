"""The small columns of a wide table share pieces."""

import json
from datetime import timedelta

import msgspec
import numpy as np
import pytest
import zarr

import hub
from hub.ingesting.job.task import Run
from hub.storage.format.piece import Share
from hub.writing import pipeline
from tests.plain import plain


def wide(rows=5):
    table = {f"n{column}": [100 * column + row for row in range(rows)] for column in range(40)}
    table |= {f"s{column}": [f"{column}" * row for row in range(rows)] for column in range(20)}
    return table | {"gaps": [None, *range(1, rows)], "lone": [0.5] * rows}


def pieces(ds):
    return ds._handle.snapshot.table.pieces()


def test_they_read_back_here_and_in_stock_zarr(tmp_path):
    ds = hub.ingest(wide(), tmp_path)
    assert len(pieces(ds)) == 4
    assert plain(hub.load_dataset(tmp_path).compute()) == wide()
    [checkpoint] = (json.loads(path.read_bytes()) for path in (tmp_path / "checkpoints").iterdir())
    assert checkpoint["format"] == 1
    for column in checkpoint["body"]["columns"][:40]:
        [(name, _, _)], first = column["pieces"], column["first"][0]
        values = zarr.open_group(tmp_path / "pieces" / name, mode="r")["values"]
        assert values[first : first + 5].tolist() == wide()[column["name"]]


def test_the_first_release_reads_and_keeps_them(tmp_path, run_old):
    hub.ingest(wide(), tmp_path / "ds")
    script = """
        import datetime, sys, hub
        with hub.Dataset(sys.argv[1]) as ds:
            ds["n1", 0] = 100
            ds.vacuum(datetime.timedelta(0))
            assert ds.verify() == []
            print(ds[["n1", "n39", "s7"]].to_arrow().to_pydict())
    """
    assert run_old(script, tmp_path / "ds").stdout == f"{ {name: wide()[name] for name in ('n1', 'n39', 's7')} }\n"


def test_they_survive_a_wider_type_and_a_jobs_notes(tmp_path):
    for name, value in (("a", 1), ("b", 2.5)):
        row = {f"n{column}": column for column in range(40)} | {"n7": value}
        (tmp_path / f"{name}.jsonl").write_text(json.dumps(row) + "\n")
    ds = hub.ingest(tmp_path / "*.jsonl", tmp_path / "ds")
    assert plain(ds.compute()) == {f"n{column}": [column] * 2 for column in range(40)} | {"n7": [1, 2.5]}
    assert ds.verify() == []
    run = Run(2, pieces=[Share("0" * 32, 80, (), (14, 2))])
    assert msgspec.json.decode(msgspec.json.encode(run), type=Run) == run


def test_they_are_bounded_and_follow_earlier_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "SHARED_PIECE_BYTES", 1000)
    hub.ingest(wide(), tmp_path)
    ds = hub.ingest(wide(7), tmp_path, mode="a")
    assert max(piece.raw_bytes for piece in pieces(ds)) <= 1000
    assert plain(hub.load_dataset(tmp_path).compute()) == {name: wide()[name] + wide(7)[name] for name in wide()}


def test_a_rivals_rows_land_before_them(tmp_path):
    ds = hub.ingest(wide(), tmp_path)
    ds.extend(iter([{name: values[2] for name, values in wide().items()}]))
    ds.extend(hub.View(wide()))
    with hub.Dataset(tmp_path) as rival:
        rival["n3", 0] = -1
    ds.commit()
    assert plain(hub.load_dataset(tmp_path)["n3"].compute()) == [-1, *wide()["n3"][1:], 302, *wide()["n3"]]


def test_upkeep_keeps_them_until_a_column_is_dropped(tmp_path):
    ds = hub.ingest(wide(), tmp_path / "ds")
    shared = pieces(ds)
    ds.compact()
    ds.vacuum(timedelta(0))
    assert (pieces(ds), ds.verify()) == (shared, [])
    assert plain(ds.copy(tmp_path / "copy").compute()) == wide()
    ds.drop_column("n0")
    ds.vacuum(timedelta(0))
    assert ds["n1"].compute().tolist() == wide()["n1"]
    ds.compact()
    ds.vacuum(timedelta(0))
    assert not (tmp_path / "ds" / "pieces" / shared[0].name).exists()
    assert plain(ds.compute()) == {name: values for name, values in wide().items() if name != "n0"}


def test_damage_is_named_for_each_column(tmp_path):
    ds = hub.ingest(wide(), tmp_path)
    (tmp_path / "pieces" / pieces(ds)[0].name / "values" / "c.0").unlink()
    assert [(each.column, each.rows) for each in ds.verify()] == [(f"n{column}", [range(5)]) for column in range(40)]
    with pytest.raises(hub.CorruptDataError, match="column 'n7'"):
        hub.load_dataset(tmp_path)["n7"].compute()


def test_a_wide_table_takes_few_requests(bucket, relay):
    table = {f"n{column}": np.arange(50) + column for column in range(200)}
    relay.reset()
    assert plain(hub.ingest(table, f"{bucket}/ds").compute()) == plain(table)
    assert sum("/pieces/" in request.path for request in relay.log) <= 6
