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


@pytest.mark.parametrize("how", TRAINING)
def test_unwritten_cells_warn_once(ds, how):
    make, read = TRAINING[how]
    ds.resize(4)
    with pytest.warns(UserWarning) as warned:
        made = make(ds["s"])
        assert plain(read(made)) == plain(read(made)) == [[97], [98], [], []]
    assert sum("never written" in str(each.message) for each in warned) == 1
