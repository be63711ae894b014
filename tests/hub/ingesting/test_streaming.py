import tracemalloc

import numpy as np
import pytest

import hub
from hub.ingesting import block
from hub.storage.format import piece
from tests.hub.ingesting.helpers import rows_of


class Noise:
    """Rows of 64 kB, 128 MB in all."""

    def __len__(self):
        return 2000

    def read(self, indices):
        return {"x": indices[:, None] + np.zeros(8000, np.int64)}


def test_storing_never_holds_the_whole_view(monkeypatch):
    monkeypatch.setattr(block, "BLOCK_BYTES", 1 << 20)
    monkeypatch.setattr(piece, "PIECE_BYTES", 1 << 20)
    view = hub.View(Noise())
    view[:1].store("imports")
    tracemalloc.start()
    try:
        ds = view.store("ds")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert ds["x", ::400, -1].compute().tolist() == list(range(0, 2000, 400))
    assert peak < 64 << 20


def test_storing_refuses_what_exists_by_default():
    hub.View([{"n": 1}]).store("ds")
    with pytest.raises(hub.DatasetExistsError):
        hub.View([{"n": 2}]).store("ds")
    assert rows_of(hub.load_dataset("ds")) == [{"n": 1}]
