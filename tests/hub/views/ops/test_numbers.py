import pytest

import hub


@pytest.fixture
def ds(tmp_path):
    return hub.ingest({"n": list(range(0, 100, 10))}, tmp_path / "ds")


def test_the_numbers_are_the_datasets_and_call_no_function(ds):
    view = ds.shuffle(1)[2:].map(lambda n: 1 / 0, on="n").with_indices("at")
    assert view["at"].compute().tolist() == view["at"].indices().tolist() == ds.shuffle(1)[2:].indices().tolist()
    assert ds[3].with_indices().compute() == ds["n"].with_indices()[3].compute() == {"n": 30, "row": 3}


def test_they_follow_a_mix_through_its_epochs(ds):
    loader = hub.mix([ds[:5], ds[5:]], [1, 1], length=4).with_indices().loader(4)
    batches = [batch for _ in range(3) for batch in loader]
    assert len({tuple(batch["row"]) for batch in batches}) > 1
    assert all((batch["n"] == 10 * batch["row"]).all() for batch in batches)


def test_bad_arguments(ds):
    with pytest.raises(hub.SchemaError, match="has a column 'n' already"):
        ds.with_indices("n")
    with pytest.raises(hub.UsageError, match="takes a name"):
        ds.with_indices(True)
    with pytest.raises(hub.UsageError, match="not a dataset's rows"):
        ds.batch(2).with_indices()
