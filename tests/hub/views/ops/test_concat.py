import numpy as np
import pytest

import hub
from hub.schema import Image, Mask, Tensor, Text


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


def test_pictures_and_masks_are_not_joined(tmp_path):
    photos = hub.Dataset(tmp_path / "photos", shape=(1,), schema={"x": Image((None, None))})
    masks = hub.Dataset(tmp_path / "masks", shape=(1,), schema={"x": Mask()})
    with pytest.raises(hub.SchemaError, match=r"Image.*Mask.*Convert one"):
        hub.concat([photos, masks])


def test_parts_of_two_lengths_give_a_mask_in_every_batch():
    joined = hub.concat([hub.View({"x": np.ones((3, width))}) for width in (1, 2)])
    masks = [batch["x_mask"].tolist() for batch in joined.loader(2)]
    assert masks == [[[1], [1]], [[1, 0], [1, 1]], [[1, 1], [1, 1]]]


def test_packs_of_two_lengths_give_only_a_models_keys(tmp_path):
    ds = hub.ingest({"text": ["one two three"] * 6}, tmp_path / "ds", tokenizer="gpt2")
    joined = hub.concat([ds.pack(8), ds.pack(4)])
    batches = list(joined.loader(2))
    assert {tuple(batch) for batch in batches} == {("input_ids", "labels", "position_ids")}
    assert batches[1]["labels"][1, 4:].tolist() == [-100] * 4
    assert len({tuple(batch) for batch in joined.loader(2, output="torch")}) == 1
