"""A loader's state depends on the rows and on the columns that it reads, and on nothing else."""

import json

import numpy as np
import pytest

import hub
from hub.storage.commits import transaction

VIEWS = {
    "column": lambda ds: ds[["text"]],
    "map of a column": lambda ds: ds.map(lambda ids: ids, on="text")[["text"]],
    "split": lambda ds: ds.split(0.5, 0.5)[0]["text"],
    "filter": lambda ds: ds.filter(lambda row: row["n"] % 2)["text"],
    "mix": lambda ds: hub.mix([ds[:4], ds[4:]], [1, 1])["text"],
    "model_inputs": lambda ds: ds.model_inputs("text"),
    "pack": lambda ds: ds.pack(2, "text", separator=0),
}


@pytest.fixture
def ds(gpt2):
    with hub.Dataset("ds", schema={"text": str, "n": int, "m": int}, tokenizer=gpt2) as ds:
        ds.extend({"text": ["one two"] * 8, "n": range(8), "m": range(8)})
    return hub.Dataset("ds")


def resumes(view, state):
    try:
        view.loader(2).load_state_dict(state)
    except hub.UsageError as error:
        if "other data" not in str(error):
            raise
        return False
    return True


@pytest.mark.parametrize("name", VIEWS)
def test_a_state_outlives_changes_to_other_columns(ds, name):
    make = VIEWS[name]
    state = make(ds).loader(2).state_dict()
    for change in (
        lambda: ds.add_column("score", "float32", np.zeros(8)),
        lambda: ds.__setitem__(("m", 2), 9),
        lambda: ds.rename_column("m", "k"),
        lambda: ds.attrs.update(step=1),
        ds.compact,
        lambda: ds.drop_column("k"),
    ):
        change()
        ds.commit()
        assert resumes(make(hub.load_dataset("ds")), state)
    ds["text", 1] = "two one"
    assert not resumes(make(ds), state)


def test_what_a_function_reads_or_a_filter_chooses_counts(ds):
    makers = [
        lambda: ds.map(lambda row: {"sum": row["m"] + row["n"]})["sum"],
        lambda: ds.filter(lambda n: n < 4, on="n")["m"],
        lambda: ds.sort("n")["m"],
    ]
    states = [make().loader(2).state_dict() for make in makers]
    ds["n", [0, 7]] = [7, 0]
    assert not any(resumes(make(), state) for make, state in zip(makers, states))


@pytest.mark.parametrize("seed", range(6))
def test_a_state_resumes_exactly_while_its_column_is_untouched(seed, monkeypatch):
    monkeypatch.setattr(transaction, "MAX_ENTRY_EDITS", 6)
    rng = np.random.default_rng(seed)
    ds = hub.Dataset("ds", schema=dict.fromkeys("abc", int))
    ds.extend(dict.fromkeys("abc", range(5)))
    saved = []  # each with its column, and whether it should resume
    for step in range(16):
        saved += [[name, ds[name].loader(2).state_dict(), True] for name in "abc"]
        name, changed = str(rng.choice(list("abc"))), ""
        match rng.integers(8):
            case 0:
                ds.append(dict.fromkeys("abc", step))
                del ds[0]
                changed = "abc"
            case 1:
                ds.drop_column(name)
                ds.add_column(name, int, range(step, step + 5))
                changed = name
            case 2:
                ds.rename_column(name, "other")
                ds.commit()
                ds.rename_column("other", name)
            case 3:
                ds.attrs["step"] = step
                ds.compact()
            case 4:  # This commit is replayed after a rival's.
                with hub.Dataset("ds") as rival:
                    ds["a", 0] = rival["b", 0] = step
                changed = "ab"
            case 5:
                ds.restore(1)
                changed = "abc"
            case _:
                ds[name, 1], changed = step, name
        ds.commit()
        for each in saved:
            each[2] &= each[0] not in changed
        assert [resumes(ds[name], state) for name, state, _ in saved] == [valid for *_, valid in saved]


def test_a_replacement_that_is_not_committed_voids_a_state(ds):
    ds["m", 0] = 9
    state = ds["n"].loader(2).state_dict()
    new = hub.Dataset("ds", schema={"n": int}, mode="w")
    new.extend({"n": range(1, 9)})
    assert not resumes(new["n"], state)


def test_the_first_release_never_makes_a_stale_state_look_valid(ds, run_old, tmp_path):
    def in_old(line):
        return run_old(f"import json, sys, hub\nwith hub.Dataset(sys.argv[1]) as ds:\n    {line}", ds.url).stdout

    def state():
        return ds["n"].loader(2).state_dict()

    states = [state()]
    ds["n", 0] = 8
    states.append(state())
    ds["m", 0] = 8
    ds.commit()
    old_state = json.loads(in_old("ds.attrs['a'] = 1; print(json.dumps(ds['n'].loader(2).state_dict()))"))
    ds.refresh()
    assert resumes(ds["n"], old_state)
    assert not resumes(ds["n"], states[0])
    ds["m", 1] = 8
    states += [state(), old_state]
    in_old("ds['n', 1] = 9")
    ds.refresh()
    for _ in range(2):
        assert not any(resumes(ds["n"], each) for each in states)
        ds["m", 2] = 8
