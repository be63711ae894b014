import itertools

import pytest

import hub
from hub.ingesting import block
from hub.ingesting.job import workload


@pytest.fixture
def three(tag):
    """A dataset whose versions 1 to 3 hold [1], [2] and [3]."""
    ds = hub.Dataset(tag, shape=(1,), schema={"n": int})
    for value in (1, 2, 3):
        ds["n", 0] = ds.attrs["value"] = value
        assert ds.commit(f"set {value}") == value
    return ds


@pytest.fixture
def ingest(tmp_path_factory):
    """hub.ingest into a new folder."""
    folder, numbers = tmp_path_factory.mktemp("datasets"), itertools.count()
    return lambda source, **options: hub.ingest(source, folder / str(next(numbers)), **options)


@pytest.fixture
def small_blocks(monkeypatch):
    """Blocks of a row or two, so that whatever comes later in a short input is late."""
    monkeypatch.setattr(block, "BLOCK_BYTES", 8)
    monkeypatch.setattr(block, "BLOCK_ROWS", 1)


@pytest.fixture
def small_tasks(monkeypatch):
    """Any job counts as large, and is divided into tasks of a kilobyte or two."""
    for name in ("PLAIN_BYTES", "FAST_BYTES"):
        monkeypatch.setattr(workload, name, 0)
    monkeypatch.setattr(workload, "MOST_TASK_BYTES", 2000)
