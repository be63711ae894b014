"""When a dataset becomes format 2, what that holds, and what the real 0.1.0 does with it before and after."""

import json
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

import hub
from hub.locations import resolve
from hub.storage.commits import log, transaction
from hub.storage.commits.transaction import Draft, Transaction
from hub.storage.read.reader import Reader
from hub.storage.table.table import describe
from tests.plain import plain

STORED = Path(__file__).parent / "v2"


@pytest.fixture
def folder(tmp_path):
    with hub.Dataset(tmp_path / "ds", schema={"n": int, "m": int}) as ds:
        ds.extend({"n": [1, 2], "m": [3, 4]})
    return tmp_path / "ds"


def require_format_2(folder):
    store = resolve(folder)
    head = log.open_version(store)
    column = describe(head.table)[2]
    Transaction(Reader(store), Draft.of(head).edited(replace(column, meta=column.meta | {"format": 2}))).commit()


def formats(folder, pattern="log/*.json"):
    return [json.loads(path.read_bytes())["format"] for path in sorted(folder.glob(pattern), reverse=True)]


def test_a_dataset_stays_in_format_2(folder, tmp_path):
    require_format_2(folder)
    with hub.Dataset(folder) as ds:
        assert ds["m"].compute().tolist() == [3, 4]
        ds.restore(1)
    with hub.Dataset(folder, schema={"k": int}, mode="w") as ds:
        ds.append({"k": 1})
    assert formats(folder) == [1, 2, 2, 2]


def test_a_writer_that_opened_format_1_keeps_a_rivals_format_2(folder, monkeypatch):
    with hub.Dataset(folder) as ds:
        ds["n", 0] = 7
        require_format_2(folder)
        monkeypatch.setattr(transaction, "MAX_ENTRY_EDITS", 0)
    assert formats(folder) == [1, 2, 2]
    assert 2 in formats(folder, "checkpoints/*.json")


def test_the_first_release_reads_and_writes_format_1(folder, run_old):
    script = """
        import sys, hub, hub.ragged, hub.storage.documents  # Only 0.1.0 has these.
        with hub.Dataset(sys.argv[1]) as ds:
            ds.append({"n": ds["n"].compute().sum(), "m": 0})
    """
    run_old(script, folder)
    assert hub.load_dataset(folder)["n"].compute().tolist() == [1, 2, 3]


def test_the_first_release_refuses_format_2(folder, tmp_path, run_old):
    require_format_2(folder)
    entry = min(folder.glob("log/*.json")).rename(tmp_path / "entry")
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    script = """
        import datetime, os, sys, hub
        tag, entry = sys.argv[1:]
        writer, cleaner = hub.Dataset(tag), hub.Dataset(tag)
        writer["n", 0] = 9
        os.rename(entry, f"{tag}/log/999999999997.json")  # The commit lands while these two are open.
        for attempt in (
            lambda: hub.load_dataset(tag),
            lambda: hub.Dataset(tag),
            lambda: hub.Dataset(tag, schema={"k": int}, mode="w"),
            writer.commit,
            lambda: cleaner.vacuum(older_than=datetime.timedelta(0)),
            cleaner.delete,
        ):
            try:
                attempt()
            except hub.CorruptDataError as error:
                print(error)
        writer.discard()
    """
    errors = run_old(script, folder, entry).stdout.splitlines()
    assert len(errors) == 6
    assert all("format version 2" in error and "Upgrade" in error for error in errors)
    assert formats(folder) == [1, 2]
    assert all(path.read_bytes() == data for path, data in before.items())
    assert hub.load_dataset(folder)["n"].compute().tolist() == [1, 2]


@pytest.mark.parametrize(
    ("options", "made_from", "numbers"),
    [
        ({"version": "first"}, [0, 1, 2, 3], [0, 1, 2, 3]),
        ({}, [2, 3, 4], [2, 3, 4]),
        ({"branch": "open"}, [0, 1, 2, 3], [0, 1, 20, 3]),
        ({"branch": "nested"}, [0, 1, 2, 3], [0, 1, 20, 3]),
    ],
)
def test_what_format_2_stored_opens_whole(options, made_from, numbers):
    """These expectations never change."""
    ds = hub.load_dataset(STORED, **options)
    assert {name: plain(ds[name].compute()) for name in ds.columns} == {
        "number" if options.get("branch") == "nested" else "n": numbers,
        "classes": [[2, 0][: n % 3] for n in made_from],
        "mask": [[[n, 1]] for n in made_from],
        "files": [[b"\xff"] * (n % 3) for n in made_from],
        "chat": [[2, 4, 1, 3, 5, 1] * 2] * len(numbers),
    }
    assert plain(ds.model_inputs("chat")[0].compute()["labels"]) == [-100] * 10 + [5, 1]
    assert ds.branches() == ["main", "open", "nested"] and ds.verify() == [] and not ds.attrs


def test_the_branches_that_format_2_stored_still_merge(tmp_path):
    ds = hub.Dataset(shutil.copytree(STORED, tmp_path / "ds"))
    assert plain(ds.diff("first").removed["n"].compute()) == [0, 1]
    ds.merge("nested")
    assert plain(ds["number"].compute()) == [20, 3, 4]
