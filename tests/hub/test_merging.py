"""Merges in which rows come back, columns are replaced, or other writers get in between."""

import random
from datetime import timedelta
from itertools import count

import pytest

import hub
from hub.storage.commits.transaction import Transaction
from hub.storage.maintenance import copy, vacuum
from tests.hub.test_branching import cells

NOW = timedelta(0)


@pytest.fixture
def main(tmp_path):
    return hub.ingest({"n": [0, 1, 2], "word": list("abc")}, tmp_path / "ds")


def tidy(*handles):
    for each in handles:
        each.compact()
    handles[0].vacuum(NOW)
    for each in handles:
        each.refresh()


@pytest.mark.parametrize("route", ["direct", "through a third", "after a merge"])
def test_rows_that_both_sides_restored_are_not_doubled(main, route):
    del main[1:]
    one, third = main.branch("one"), main.branch("third")
    one.restore(1)
    one["word", 1] = "B"
    if route == "after a merge":
        main["word", 0] = "a"
        one.merge("main")
    main.restore(1)
    main["word", 2] = "C"
    if route == "through a third":
        third.merge("one")
    tidy(main, one, third)
    main.merge("third" if route == "through a third" else "one")
    assert cells(main) == {"n": [0, 1, 2], "word": list("aBC")}


@pytest.mark.parametrize("policy", ["ours", "theirs"])
def test_a_row_that_a_merge_brings_back_is_the_same_row(main, policy):
    one, two = main.branch("one"), main.branch("two")
    del main[1]
    one["word", 1] = "B"
    two["n", 1] = 10
    if policy == "ours":
        one.merge("main", "ours")
    main.merge("one", "theirs")
    assert not len(main.diff(1).added) and not len(main.diff(1).removed)
    main.drop_branch("one")
    tidy(main, two)
    main.merge("two")
    assert cells(main) == {"n": [0, 2, 10], "word": list("acB")}


def wander(seed, path, steps=40):
    rng, numbers = random.Random(seed), count(10)
    main = hub.ingest({"id": [0, 1, 2], "n": [0] * 3}, path)
    handles = {"main": main, "one": main.branch("one"), "two": main.branch("two")}
    for _ in range(steps):
        name, other = rng.sample(list(handles), 2)
        ds, number = handles[name], next(numbers)
        match rng.choices(["append", "write", "delete", "merge", "restore", "tidy"], [1, 4, 3, 6, 2, 0.5])[0]:
            case "append":
                ds.append({"id": number, "n": 0})
            case "write" if len(ds):
                ds["n", rng.randrange(len(ds))] = number
            case "delete" if len(ds):
                del ds[rng.randrange(len(ds))]
            case "merge":
                ds.merge(other, rng.choice(["ours", "theirs"]))
            case "restore":
                ds.restore(rng.choice([each.version for each in ds.log() if not each.vacuumed]))
            case "tidy":
                tidy(*handles.values())
        ds.commit()
        diff = ds.diff(other)
        old, new = ({*cells(each)["id"]} for each in (diff.old, diff.new))
        assert len(new) == len(ds)
        assert ({*cells(diff.added)["id"]}, {*cells(diff.removed)["id"]}) == (new - old, old - new)


@pytest.mark.parametrize("seed", [0, 1, 5, 140])
def test_a_row_keeps_its_identity_whatever_brings_it_back(seed, tmp_path):
    wander(seed, tmp_path)


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("how", ["column", "contents"])
def test_new_rows_do_not_lose_their_cells_to_a_replacement(main, how, swapped):
    other = main.branch("other")
    main.append({"n": 3, "word": "d"})
    if how == "column":
        other.drop_column("word")
        other.add_column("word", str, list("ABC"))
    else:
        other = hub.ingest({"text": list("ABC")}, main.url, mode="w", branch="other")
    with pytest.raises(hub.ConflictError, match="column 'word' was replaced"):
        other.merge("main") if swapped else main.merge("other")


def test_a_dropped_column_goes_from_new_rows_too(main):
    main.branch("other").drop_column("word")
    main.append({"n": 3, "word": "d"})
    main.merge("other")
    assert cells(main) == {"n": [0, 1, 2, 3]}


def test_an_attr_that_is_set_back_after_crossed_merges_is_not_passed_over(main):
    one, two, three = (main.branch(name) for name in ("one", "two", "three"))
    one.attrs["draft"], two.attrs["other"] = True, 1
    for ds in (main, three):
        ds.merge("one")
        ds.merge("two")
    del three.attrs["draft"]
    with pytest.raises(hub.ConflictError, match="draft"):
        main.merge("three")
    main.merge("three", "theirs")
    assert main.attrs == {"other": 1}


def test_a_vacuum_keeps_the_version_that_was_merged_meanwhile(main, monkeypatch):
    other, commit = main.branch("other"), vacuum._commit
    other.append({"n": 3, "word": "d"})
    other.commit()

    def vacuum_first(transaction, *arguments):
        """The merge has read both sides. It lands once the vacuum has made its plan."""
        monkeypatch.undo()
        other.append({"n": 4, "word": "e"})
        other.commit()

        def merge_first(*planned):
            monkeypatch.undo()
            transaction.commit(*arguments[:2])
            return commit(*planned)

        monkeypatch.setattr(vacuum, "_commit", merge_first)
        other.vacuum(NOW)
        raise InterruptedError

    monkeypatch.setattr(Transaction, "_prepare", vacuum_first)
    with pytest.raises(InterruptedError):
        main.merge("other")
    main.merge("other")
    assert cells(main)["n"] == [0, 1, 2, 3, 4]


def test_a_merge_starts_again_if_a_vacuum_erases_its_base(main, monkeypatch):
    other, rival, compare = main.branch("other"), hub.Dataset(main.url), hub.branching.Ancestry.compare
    other["n", 0] = 9

    def late(*arguments):
        monkeypatch.undo()
        rival.merge("other")
        rival.vacuum(NOW)
        return compare(*arguments)

    monkeypatch.setattr(hub.branching.Ancestry, "compare", late)
    main.merge("other")
    assert cells(main)["n"] == [9, 1, 2]


def test_a_merge_from_an_erased_base_gives_the_way_out(main):
    other = main.branch("other")
    other["n", 0] = main["n", 1] = 9
    main.commit()
    behind = hub.Dataset(main.url)
    main.name_version("kept")
    main.merge("other")
    main.vacuum(NOW)
    late = behind.branch("late")
    with pytest.raises(hub.DatasetNotFoundError, match=r"Merge the branch that this one started from"):
        late.merge("other")
    late.merge("main")
    late.merge("other")
    assert cells(late)["n"] == [9, 9, 2]


def test_a_copy_has_whatever_its_branches_have_merged(main, monkeypatch, tmp_path):
    other, as_of = main.branch("other"), copy._as_of

    def late(*arguments):
        monkeypatch.undo()
        main["n", 0] = 9
        other.merge("main")
        return as_of(*arguments)

    monkeypatch.setattr(copy, "_as_of", late)
    copied = hub.Dataset(main.copy(tmp_path / "copied").url)
    copied["n", 1] = 8
    copied.commit()
    branch = hub.Dataset(copied.url, branch="other")
    branch.merge("main")
    assert cells(branch)["n"] == [9, 8, 2]


def test_a_loaders_state_from_another_branch_is_refused(main):
    other = main.branch("other")
    other["n", 0] = 9
    assert other.commit() == main.version
    with pytest.raises(hub.UsageError, match="of its branch"):
        main.loader(1).load_state_dict(other.loader(1).state_dict())


def test_a_branch_that_is_given_as_a_version_is_pointed_out(main):
    main.branch("other")
    with pytest.raises(hub.DatasetNotFoundError, match="branch='other'"):
        hub.load_dataset(main.url, "other")
