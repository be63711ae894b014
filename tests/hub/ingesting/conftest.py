import itertools

import pytest

import hub
from hub.ingesting import block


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
