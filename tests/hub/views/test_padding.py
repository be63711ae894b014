import pytest
from torch.utils.data import ConcatDataset, DataLoader

import hub
from hub.schema import Text

WAYS = {
    "collate": lambda view: view.collate(list(view)),
    "concat": lambda view: next(iter(DataLoader(ConcatDataset([view.to_pytorch()]), 2))),
    "transform": lambda view: next(iter(DataLoader(view.to_pytorch(dict), 2))),
    "map": lambda view: next(iter(view.map(dict).loader(2))),
    "stored": lambda view: view.store("new").collate(list(view)),
}


@pytest.mark.parametrize("way", WAYS)
def test_packed_rows_get_no_masks(gpt2, way):
    ds = hub.Dataset("ds", schema={"t": Text()}, tokenizer=gpt2)
    ds.append({"t": "a b c d e"})
    batch = WAYS[way](ds.pack(4))
    assert list(batch) == ["input_ids", "labels", "position_ids"]
    assert batch["position_ids"].tolist() == [[0, 1, 2, 3], [0, 1, 0, 1]]


def test_labels_that_are_text_name_the_way_out(gpt2):
    ds = hub.Dataset("ds", schema={"t": Text(), "y": Text(tokenizer=False)}, tokenizer=gpt2)
    ds.append({"t": "a", "y": "good"})
    with pytest.raises(hub.SchemaError, match="ClassLabel"):
        ds.model_inputs("t", labels="y").compute()
