"""What holds for every way of feeding a model."""

import pickle

import pytest

import hub
from hub.schema import Text
from tests.conftest import installed
from tests.plain import letters, plain


def to_tensorflow(view):
    installed("tensorflow")
    return view.to_tensorflow()


# Each makes something of a view, and then reads that as a list of rows of ids.
TRAINING = {
    "loader": (lambda view: view.loader(1), lambda made: [batch[0] for batch in made]),
    "to_pytorch": (lambda view: view.to_pytorch(), list),
    "to_tensorflow": (to_tensorflow, lambda made: list(made.as_numpy_iterator())),
}
HOLDING_STILL = TRAINING | {
    "pack": (lambda view: view.pack(2, separator=0)["input_ids"], lambda made: [row[:1] for row in made]),
    "pickle": (pickle.dumps, lambda made: list(pickle.loads(made))),
}


@pytest.fixture
def ds():
    created = hub.Dataset("ds", schema={"s": Text()}, tokenizer=letters)
    created.extend({"s": ["a", "b"]})
    return created


@pytest.mark.parametrize("how", HOLDING_STILL)
def test_it_commits_pending_writes_and_keeps_that_version(ds, how):
    make, read = HOLDING_STILL[how]
    made = make(ds["s"])
    assert ds.version == 1
    ds["s", 1] = "c"
    del ds[0]
    ds.commit()
    assert plain(read(made)) == [[97], [98]]


@pytest.mark.parametrize("how", [*TRAINING, "pack"])
def test_unwritten_cells_are_refused_also_behind_a_function(ds, how):
    make, read = HOLDING_STILL[how]
    ds.resize(4)
    for view in (ds["s"], ds["s"].map(lambda ids: ids), ds.map(dict)["s"], ds[::-1]["s"]):
        with pytest.raises(hub.SchemaError, match=r"column 's', row [23] was never written.*drop_nulls"):
            make(view)
        assert sorted(plain(read(make(view.drop_nulls())))) == [[97], [98]]
    assert plain(read(make(ds[:2]["s"]))) == [[97], [98]]


def test_a_mix_is_refused_for_an_unwritten_cell_that_a_later_epoch_would_reach(ds):
    ds.resize(3)
    with pytest.raises(hub.SchemaError, match="row 2 was never written"):
        hub.mix([ds, ds[:2]], [1, 1], length=2).loader(1)
