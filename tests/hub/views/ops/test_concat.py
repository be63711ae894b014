import numpy as np
import pytest

import hub
from hub.schema import Tensor, Text


def test_the_schema_holds_the_shapes_of_every_view(tmp_path):
    joined = hub.concat([hub.View({"x": np.ones((1, width, 2))}) for width in (3, 4)])
    assert joined.schema == {"x": Tensor((None, 2), "float64")}
    copy = hub.Dataset(tmp_path / "copy", schema=joined.schema)
    copy.extend(joined)
    assert [row.shape for row in copy["x"]] == [(3, 2), (4, 2)]


def test_a_schedule_of_packed_lengths_keeps_its_ids_when_stored(tmp_path, gpt2):
    ds = hub.ingest([{"text": f"Page {n} of the web."} for n in range(20)], tmp_path / "web", tokenizer=gpt2)
    run = hub.mix([ds.pack(8), ds.pack(16)], {0: [1, 0], 2: [0, 1]}, length=4)
    assert run.schema["input_ids"] == Text(keep_text=False)
    assert run.schema["labels"] == Tensor((None,), "int64")
    stored = run.store(tmp_path / "stored")
    assert [len(row) for row in stored["input_ids"]] == [8, 8, 16, 16]
    assert stored["input_ids"].text().compute() == run["input_ids"].text().compute()
    with pytest.raises(hub.UsageError, match="packed already"):
        run.pack(32)
