"""Branches, diff and merge, case by case. test_branches_model.py mixes them at random."""

import pickle
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

import hub
from hub.storage.commits.transaction import Transaction
from hub.storage.stores.local import LocalStore
from tests.plain import plain
from tests.web_hosts import Host, files_in

NOW = timedelta(0)


def cells(ds):
    return {name: plain(ds[name].compute()) for name in ds.columns}


@pytest.fixture
def main(tmp_path):
    ds = hub.ingest({"n": [0, 1, 2, 3], "word": list("abcd")}, tmp_path / "ds")
    ds.attrs["note"] = 1
    ds.commit()
    return ds


@pytest.mark.parametrize("scheme", ["local", "s3", "gs", "az"])
def test_a_cleaning_is_tried_seen_and_merged(scheme, tmp_path, new_bucket):
    tag = str(tmp_path / "ds") if scheme == "local" else f"{new_bucket(scheme)}/ds"
    ds = hub.ingest({"n": [0, 1, 2, 3]}, tag)
    pieces = {each.key for each in ds._handle.store.list("pieces/")}
    with ds.branch("clean/1") as clean:
        assert {each.key for each in ds._handle.store.list("pieces/")} == pieces
        del clean[0]
        clean["n", 0] = 10
    del ds[3]
    ds.append({"n": 4})
    diff = hub.load_dataset(tag, branch="clean/1").diff(1)
    assert (cells(diff.removed), len(diff.added), plain(diff.changed)) == ({"n": [0]}, 0, {"n": [0]})
    assert ds.merge("clean/1") == ds.version == ds.merge("clean/1") and cells(ds) == {"n": [10, 2, 4]}
    assert cells(pickle.loads(pickle.dumps(clean))) == {"n": [10, 2, 3]}
    ds.drop_branch("clean/1")
    ds.vacuum(NOW)
    assert ds.branches() == ["main"] and cells(hub.load_dataset(tag)) == {"n": [10, 2, 4]} and ds.verify() == []
    ds.branch("last")
    ds.delete()
    assert not list(ds._handle.store.list())


def test_diff_and_merge_read_no_cells(main, monkeypatch):
    other = main.branch("other")
    other["n", 1] = 9
    other.commit()
    for path in Path(main.url).glob("pieces/*/*/c.*"):
        path.write_bytes(b"")
    assert plain(main.diff("main", "other").changed) == {"n": [1]}
    main.merge("other")
    assert not main.diff("other")


def test_a_diff_sees_through_renames_and_compact_and_tells_of_columns_and_attrs(main):
    before = main.version
    for row in (3, 1):
        main["n", row] = -row
        main.commit()
    del main[0]
    main.rename_column("n", "count")
    main.drop_column("word")
    main.add_column("word", int, [1, 2, 3])
    main.attrs.update(note=True, more=2)
    compacted = main.commit(), main.compact()
    diff = main.diff(before)
    assert plain(diff.changed) == {"count": [0, 2]} and plain(diff.old_rows([0, 2])) == [1, 3]
    assert diff.columns == (["word"], ["word"], {"n": "count"}) and diff.attrs == ({"more": 2}, {}, {"note": (1, True)})
    assert cells(main.diff(main.version, before).added) == {"n": [0], "word": ["a"]}
    assert compacted[0] < compacted[1] and not main.diff(*compacted)


def test_restored_rows_are_the_same_rows(main):
    other, before = main.branch("other"), main.version
    del other[1]
    other["n", 0] = 7
    other.compact()
    other.restore(before - 1)
    other["n", 3] = 30
    main["n", :2] = [10, 11]
    assert plain(other.diff(before - 1).changed) == {"n": [3]} and not len(other.diff(before - 1).added)
    main.merge("other")
    assert cells(main)["n"] == [10, 11, 2, 30]


def test_a_restore_that_makes_cells_unwritten_merges(tmp_path):
    ds = hub.Dataset(tmp_path, shape=2, schema={"n": int})
    ds.commit()
    ds["n", :] = [1, 2]
    ds.branch("other").restore(1)
    ds.merge("other")
    assert len(ds.drop_nulls()) == 0 and len(ds) == 2


def rename(name):
    return lambda ds: ds.rename_column("word", name)


def write(value):
    return lambda ds: ds.__setitem__(("word", 2), value)


CONFLICTS = {
    "cell": (write("x"), write("y"), "row 2 of column 'word'"),
    "row": (write("x"), lambda ds: ds.__delitem__(2), "row 2 of column 'word'"),
    "dropped": (write("x"), lambda ds: ds.drop_column("word"), "column 'word'"),
    "renamed": (rename("x"), rename("y"), "was renamed"),
    "renamed and dropped": (rename("x"), lambda ds: ds.drop_column("word"), "was dropped"),
    "added": (lambda ds: ds.add_column("x", int, [1] * 4), lambda ds: ds.add_column("x", str, ["y"] * 4), "'x'"),
    "group": (lambda ds: ds.add_column("x", int, [1] * 4), rename("x/y"), "'x'"),
    "attr": (lambda ds: ds.attrs.update(note=True), lambda ds: ds.attrs.pop("note"), r"attrs\['note'\]"),
}


@pytest.mark.parametrize("policy", ["ours", "theirs"])
@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("kind", CONFLICTS)
def test_a_conflict_changes_nothing_until_it_is_settled(main, kind, swapped, policy):
    def contents(ds):
        return sorted(map(dict, plain(list(ds))), key=lambda row: row["n"]), dict(ds.attrs)

    *edits, message = CONFLICTS[kind]
    other = main.branch("other")
    for ds, edit in zip([main, other], edits[:: -1 if swapped else 1]):
        edit(ds)
    version, expected = main.commit(), contents(main if policy == "ours" else other)
    with pytest.raises(hub.ConflictError, match=message):
        main.merge("other")
    assert hub.load_dataset(main.url).version == version
    main.merge("other", policy)
    assert contents(main) == expected
    other["n", 0] = -1
    main.merge("other")
    other.merge("main")
    assert contents(main) == contents(other) and contents(main)[0][1:] == expected[0][1:]


def test_a_merge_that_is_overtaken_starts_again(main, monkeypatch):
    other, rival, prepare = main.branch("other"), hub.Dataset(main.url), Transaction._prepare
    other["n", 3] = 30
    other.commit()

    def late(*arguments):
        monkeypatch.undo()
        del rival[0]
        rival.commit()
        return prepare(*arguments)

    monkeypatch.setattr(Transaction, "_prepare", late)
    main.merge("other")
    assert cells(main)["n"] == [1, 2, 30]


def test_a_merge_keeps_the_table_small(tmp_path):
    ds = hub.ingest({"n": np.zeros(10**6, int)}, tmp_path)
    with ds.branch("other") as other:
        other["n", ::50_000] = np.arange(20) + 1
    ds.merge("other")
    assert ds["n"].compute().sum() == 210 and len(ds._handle.snapshot.table.pieces()) == 2


@pytest.mark.parametrize("step", ["put", "create", "list", "delete"])
@pytest.mark.parametrize("source", ["main", "other"])
def test_a_branch_that_is_made_during_a_vacuum_is_whole_or_refused(main, monkeypatch, step, source):
    main.branch("other")
    behind, ahead = (hub.Dataset(main.url, branch=source) for _ in range(2))
    expected, made, real = cells(behind), [], getattr(LocalStore, step)
    for ds in (ahead, main) if source == "other" else (ahead,):
        ds["n", :] = [9] * 4
        ds.commit()

    def meanwhile(store, *arguments, **options):
        if step != "list" or arguments[:1] == ("pieces/",):
            monkeypatch.undo()
            try:
                made.append(behind.branch("late"))
            except hub.ConflictError:
                made.append(None)
        return real(store, *arguments, **options)

    monkeypatch.setattr(LocalStore, step, meanwhile)
    main.vacuum(NOW)
    assert made and (made[0] is None) == (step in ("put", "delete"))
    assert made[0] is None or cells(hub.load_dataset(main.url, branch="late")) == expected
    assert main.verify() == []


def test_a_writer_on_a_dropped_branch_is_refused(main, run):
    other = main.branch("other")
    other.append({"n": 9})
    run(f"import hub; hub.Dataset({main.url!r}).drop_branch('other')")
    with pytest.raises(hub.ConflictError, match="dropped"):
        other.commit()
    other.discard()
    assert cells(main.branch("other")) == cells(main)


def test_verify_names_the_branch_with_damage(main):
    before = set(Path(main.url).glob("pieces/*"))
    with main.branch("other") as other:
        other["n", 2] = 9
    [piece] = set(Path(main.url).glob("pieces/*")) - before
    (piece / "values/c.0").unlink()
    [damage] = main.verify()
    assert (damage.branch, damage.column, damage.rows) == ("other", "n", [range(2, 3)])


def test_branches_open_and_copy_from_a_web_host(main):
    for name in ("merged", "other"):
        with main.branch(name) as branch:
            branch.append({"n": len(name), "word": name})
    main.merge("merged")
    main.drop_branch("merged")
    with Host() as host:
        host.files = files_in(main.url, "ds/")
        published = hub.load_dataset(f"{host.url}/ds", branch="other")
        copied = published.copy("copied")
    assert cells(copied) == cells(branch)
    copied.merge("main")
    assert cells(copied)["n"] == [0, 1, 2, 3, 5, 6]


def test_bad_arguments(main):
    other = main.branch("other")
    main.name_version("other")
    for error, call in [
        (hub.DatasetExistsError, lambda: main.branch("other")),
        (hub.DatasetExistsError, lambda: other.branch("main")),
        (hub.UsageError, lambda: main.branch("12")),
        (hub.UsageError, lambda: main.drop_branch("main")),
        (hub.UsageError, lambda: main.merge("main")),
        (hub.UsageError, lambda: main.merge("other", "mine")),
        (hub.UsageError, lambda: main.diff("other")),
        (hub.UsageError, lambda: main.diff(1.5)),
        (hub.UsageError, other.delete),
        (hub.ReadOnlyError, lambda: hub.load_dataset(main.url).merge("other")),
        (hub.ReadOnlyError, lambda: hub.load_dataset(main.url).branch("new")),
        (hub.DatasetNotFoundError, lambda: main.merge("nope")),
        (hub.DatasetNotFoundError, lambda: main.diff("nope")),
        (hub.DatasetNotFoundError, lambda: hub.Dataset(main.url, "w", schema={"n": int}, branch="nope")),
    ]:
        with pytest.raises(error):
            call()


def test_the_first_release_refuses_a_dataset_with_branches(main, run_old):
    with main.branch("other") as other:
        other["n", :] = [9] * 4
    before = files_in(main.url)
    script = f"import datetime, hub; hub.Dataset({main.url!r}).vacuum(datetime.timedelta(0))"
    assert "format version 2" in run_old(script, check=False).stderr and files_in(main.url) == before


def test_the_first_releases_deletes_and_restores_are_followed(tmp_path, run_old):
    run_old(
        f"""
        import hub
        ds = hub.ingest({{"n": list(range(1000))}}, {str(tmp_path / "ds")!r})
        del ds[[1, 3]]
        ds["n", 5] = -1
        ds.commit()
        for row in range(200):  # so many edits that the entry has a checkpoint in their place
            del ds[10]
        ds.commit()
        ds.restore(2)
        """
    )
    ds = hub.load_dataset(tmp_path / "ds")
    assert (cells(ds.diff(1, 2).removed), plain(ds.diff(1, 2).changed)) == ({"n": [1, 3]}, {"n": [5]})
    assert cells(ds.diff(2, 3).removed) == cells(ds.diff(3, 4).added) == {"n": list(range(12, 212))}
    assert not ds.diff(2, 3).changed


def test_a_copy_from_an_earlier_version_still_has_whole_branches(main):
    other, earlier = main.branch("other"), hub.load_dataset(main.url)
    main["n", 0] = 9
    other.merge("main")
    assert cells(earlier.copy("copied"))["n"] == [0, 1, 2, 3]
    assert not hub.load_dataset("copied").diff("other")


def test_without_follows_a_branchs_own_versions(main):
    other = main.branch("other")
    other["n", 0] = 9
    other.commit()
    earlier = hub.load_dataset(main.url, branch="other")
    other.append({"n": 4, "word": "e"})
    assert cells(other.without(earlier[:3]))["n"] == [3, 4]
    with pytest.raises(hub.StaleViewError):
        other.without(main[:1])
