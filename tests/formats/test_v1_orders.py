"""Seeds and saved loader states give the rows that they gave in 0.1.0. A split that moved would train on test rows."""

import copy
import json
from pathlib import Path

import numpy as np
import pytest

import hub
from tests.formats.make_v1_orders import ORDERS, VIEWS, resumed_rows, summary

END = 1
FOLDER = Path(__file__).parent / "v1_orders"
STATES = json.loads((FOLDER / "states.json").read_text())
SUMMARIES = json.loads((FOLDER / "orders.json").read_text())


@pytest.fixture
def ds():
    return hub.load_dataset(FOLDER / "dataset")


@pytest.mark.parametrize("name", STATES)
def test_an_old_state_resumes_on_the_same_rows(ds, name):
    resumed, saved = resumed_rows(VIEWS[name](ds), STATES[name]["state"]), copy.deepcopy(STATES[name]["rows"])
    if name.startswith("pack of chats"):  # 0.1.0 wrongly ignored the end token of a packed chat.
        for batch in (batch for epoch in (*resumed, *saved) for batch in epoch):
            batch["labels"] = np.where(np.equal(batch["input_ids"], END), -100, batch["labels"]).tolist()
    assert resumed == saved


@pytest.mark.parametrize(
    ("saved", "other"),
    [("dataset", "shuffle"), ("slice of a shuffle", "shuffle of a slice"), ("list of values", "range")],
)
def test_an_old_state_is_refused_for_as_many_other_rows(ds, saved, other):
    view, state = VIEWS[other](ds), STATES[saved]["state"]
    assert len(view) == state["rows"]
    with pytest.raises(hub.UsageError, match="other data"):
        resumed_rows(view, state)


@pytest.mark.parametrize("name", SUMMARIES)
def test_a_seed_gives_the_same_order(name, monkeypatch):
    make = hub.View.loader

    def from_an_old_state(view, **options):
        """A new loader of many rows has a better order, and only a state brings the old one back."""
        loader = make(view, **options)
        loader.load_state_dict({key: value for key, value in loader.state_dict().items() if key != "lanes"})
        return loader

    if name.endswith("many rows"):
        monkeypatch.setattr(hub.View, "loader", from_an_old_state)
    assert summary(ORDERS[name]()) == SUMMARIES[name]


def test_an_old_state_of_a_mix_that_now_samples_is_refused_with_the_upgrade_step(ds):
    view = hub.mix([ds[["n", "text"]][:3], ds[["n", "text"]][3:]], [1, 1], seed=2, length=10)
    with pytest.raises(hub.UsageError, match="sample=False"):
        resumed_rows(view, STATES["mix"]["state"])


def test_an_old_state_of_chats_that_now_pack_otherwise_is_refused_with_the_upgrade_step(ds):
    with pytest.raises(hub.UsageError, match="strategy='concat'"):
        ds.pack(16, "chat").loader(1, shuffle=True, seed=5).load_state_dict(STATES["pack of chats"]["state"])


def test_old_states_resume_over_selections_too_large_for_an_array(run_old):
    views = """[
        view.split(0.99, 0.01)[0],
        view.split(0.7, 0.3)[0][5::2],
        view[9:].split(0.9, 0.1)[0].split(0.99, 0.01)[0].shard(0, 2),
        view.shuffle().split(0.99, 0.01)[0],
        view.shuffle()[3:].filter(lambda n: n % 3)[::-1],
        view.split(0.99, 0.01)[0].shuffle()[1:],
        view.filter(lambda n: True),
        view.drop_nulls(),
        view.map(lambda n: n if n % 1000 else None).drop_nulls(),
    ]"""
    script = f"""
        import json, hub
        view = hub.View(range(200_000))
        for each in {views.replace("\n", "")}:
            loader = each.loader(3)
            batches = iter(loader)
            next(batches)
            print(json.dumps([loader.state_dict(), next(batches).tolist()]))
    """
    saved = map(json.loads, run_old(script).stdout.splitlines())
    for view, (state, batch) in zip(eval(views, {"view": hub.View(range(200_000))}), saved, strict=True):
        loader = view.loader(3)
        loader.load_state_dict(state)
        assert next(iter(loader)).tolist() == batch
