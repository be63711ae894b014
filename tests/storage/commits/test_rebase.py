"""Rival writers, beside a list of rows that keep their identity."""

import random
import shutil
from datetime import timedelta

import pytest

import hub
from tests.plain import plain


def rivals(tag, rows=6):
    with hub.Dataset(tag, schema={"a": int, "b": int}) as ds:
        ds.extend({"a": range(rows), "b": range(rows)})
    return hub.Dataset(tag), hub.Dataset(tag)


def act(ds, rows, rng, mark):
    """Random edits to both. Returns the cells written among the first rows, and the first of those deleted."""
    written, deleted = set(), []
    for step in range(rng.randint(1, 5)):
        choice = rng.random()
        if choice < 0.35 or not rows:
            new = [{"id": None, "a": mark + step, "b": each} for each in range(rng.randint(1, 6))]
            ds.extend([{name: row[name] for name in "ab"} for row in new])
            rows += new
        elif choice < 0.9:
            start, name = rng.randrange(len(rows)), rng.choice("ab")
            chosen = slice(start, start + rng.choice([1, 1, 6]))
            ds[name, chosen] = mark + step
            for row in rows[chosen]:
                row[name] = mark + step
                written |= {(row["id"], name)} if row["id"] is not None else set()
        else:
            row = rng.randrange(len(rows))
            del ds[row]
            deleted += [id for id in [rows.pop(row)["id"]] if id is not None]
    return written, deleted


@pytest.mark.parametrize("seed", range(150))
def test_rivals_merge_unless_they_overlap(tmp_path, tiny, seed):
    rng = random.Random(seed)
    handles = rivals(tmp_path, 20)
    models = [[{"id": row, "a": row, "b": row} for row in range(20)] for _ in handles]
    (written, _), (other_written, other_deleted) = edits = [
        act(ds, rows, rng, mark) for ds, rows, mark in zip(handles, models, (100, 200))
    ]
    overlap = written & other_written or any(
        row >= min(mine[1])
        for mine, theirs in (edits, edits[::-1])
        if mine[1]
        for row in [*theirs[1], *(row for row, _ in theirs[0])]
    )
    handles[0].commit()
    expected = models[1]
    if overlap:
        with pytest.raises(hub.ConflictError):
            handles[1].commit()
    else:
        handles[1].commit()
        seconds = {row["id"]: row for row in models[1]}
        expected = [
            row | {name: seconds[id][name] for id, name in other_written if id == row["id"]}
            for row in models[0]
            if row["id"] not in other_deleted
        ] + [row for row in models[1] if row["id"] is None]
    assert plain(handles[1].compute()) == {name: [row[name] for row in expected] for name in "ab"}
    handles[1].discard()
    expected = models[0] if overlap else expected
    assert plain(hub.load_dataset(tmp_path).compute()) == {name: [row[name] for row in expected] for name in "ab"}


def write(ds):
    ds["a", 1] = 9


EDITS = {
    "write": write,
    "drop": lambda ds: ds.drop_column("a"),
    "rename": lambda ds: ds.rename_column("a", "c"),
    "add": lambda ds: ds.add_column("c", int, range(6)),
    "attr": lambda ds: ds.attrs.update(note=1),
    "append": lambda ds: ds.append({"b": 7}),
    "append to a": lambda ds: ds.append({"a": 7}),
    "shrink": lambda ds: ds.resize(1),
    "restore": lambda ds: ds._handle.begin(ds._handle.snapshot.table.__class__(), replaces=True),
}
CONFLICTS = [
    *((name, name) for name in ("write", "drop", "rename", "add", "attr", "shrink", "restore")),
    *(("drop", name) for name in ("write", "rename", "append to a")),
    *(("shrink", name) for name in ("write", "add")),
    ("add", "rename"),
    *(("restore", name) for name in EDITS),
]


@pytest.mark.parametrize("second", EDITS)
@pytest.mark.parametrize("first", EDITS)
def test_which_edits_conflict(tmp_path, first, second):
    one, other = rivals(tmp_path)
    EDITS[first](one)
    EDITS[second](other)
    one.commit()
    if (first, second) in CONFLICTS or (second, first) in CONFLICTS:
        with pytest.raises(hub.ConflictError, match="still has its writes"):
            other.commit()
        other.discard()
    else:
        assert other.commit() == 3
        assert plain(other.compute()) == plain(hub.load_dataset(tmp_path).compute())


@pytest.mark.parametrize("upkeep_first", [False, True])
def test_upkeep_yields_to_a_writer(tag, tiny, upkeep_first, monkeypatch):
    writer, keeper = rivals(tag)
    for row in (0, 2):
        keeper["a", row] = 10 + row
        keeper.commit()
    writer.refresh()
    writer["a", 3:6:2] = [13, 15]
    if not upkeep_first:
        # The writer commits after compact() has read the rows, and before it commits them.
        edit = keeper._handle.edit
        monkeypatch.setattr(keeper._handle, "edit", lambda *edits: (writer.commit(), edit(*edits)))
    keeper.compact()
    keeper.vacuum(timedelta(0))
    writer.commit()
    assert plain(hub.load_dataset(tag)["a"].compute()) == [10, 1, 12, 13, 4, 15]


def test_views_go_stale_when_appended_rows_move(tmp_path):
    one, other = rivals(tmp_path)
    one.append({"a": 1})
    other.append({"a": 2})
    mine = other["a", 6]
    one.commit()
    other.commit()
    with pytest.raises(hub.StaleViewError):
        mine.compute()


def test_nothing_lands_on_a_dataset_that_was_deleted(tmp_path):
    writer, _ = rivals(tmp_path / "ds")
    writer.append({"a": 1})
    shutil.rmtree(tmp_path / "ds")
    with pytest.raises(hub.ConflictError, match="was deleted"):
        writer.commit()
    writer.discard()
    assert hub.list_datasets(tmp_path) == []


def test_writers_that_create_one_dataset_all_land(run, tag):
    script = """
        import multiprocessing, sys, hub

        def work(number, barrier):
            with hub.Dataset(sys.argv[1], shape=(8,), schema={"n": int}) as ds:
                ds["n", number] = number
                barrier.wait()
                for step in range(1, 6):
                    ds.append({"n": 8 * step + number})
                    ds.commit()

        context = multiprocessing.get_context("fork")
        barrier = context.Barrier(8)
        processes = [context.Process(target=work, args=(number, barrier)) for number in range(8)]
        [process.start() for process in processes]
        [process.join() for process in processes]
        sys.exit(max(process.exitcode for process in processes))
    """
    run(script, tag)
    found = plain(hub.load_dataset(tag)["n"].compute())
    assert (found[:8], sorted(found)) == (list(range(8)), list(range(48)))
