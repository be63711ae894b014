import copy

import numpy as np
import pytest
from torch.utils.data import ConcatDataset, DataLoader

import hub
from hub.schema import Tensor, Text
from tests.conftest import pretrained
from tests.plain import letters, plain


def batches(ds):
    """The first two rows, padded in each of the ways there are."""
    made = [next(iter(ds.loader(2))), next(iter(DataLoader(ds.to_pytorch(), 2))), ds.collate(list(ds))]
    return [plain(dict(batch)) for batch in made]


@pytest.mark.parametrize(("name", "pad"), [("roberta-base", 1), ("gpt2", 50256), (None, 0)])
def test_ids_get_the_pad_token_else_eos_else_zero_and_masks_come_from_lengths(name, pad):
    ds = hub.Dataset("ds", schema={"s": Text()}, tokenizer=pretrained(name) if name else letters)
    ds.extend({"s": [[7, pad], [7, 8, 9]]})
    assert batches(ds) == [{"s": [[7, pad, pad], [7, 8, 9]], "s_mask": [[1, 1, 0], [1, 1, 1]]}] * 3


def test_ids_and_their_labels_are_padded_on_the_tokenizers_side(gpt2):
    left = copy.deepcopy(gpt2)
    left.padding_side = "left"
    ds = hub.Dataset("ds", schema={"s": Text(), "labels": Tensor(dtype="int8")}, tokenizer=left)
    ds.extend({"s": [[7], [8, 9]], "labels": [[1], [2, 3]]})
    mask = [[0, 1], [1, 1]]
    expected = {"s": [[50256, 7], [8, 9]], "labels": [[-100, 1], [2, 3]], "s_mask": mask, "labels_mask": mask}
    assert batches(ds) == [expected] * 3


def test_arrays_of_one_shape_are_stacked_though_none_is_declared():
    ds = hub.Dataset("ds", schema={"x": Tensor((None, None), "uint8")})
    ds.extend({"x": (arrays := np.arange(12, dtype=np.uint8).reshape(2, 2, 3))})
    assert batches(ds) == [{"x": arrays.tolist()}] * 3
    np.testing.assert_array_equal(next(iter(ds.loader(2)))["x"], arrays, strict=True)
    assert type(next(iter(ds.loader(2)))["x"]) is np.ndarray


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
    assert list(batch)[:3] == ["input_ids", "labels", "position_ids"] and not any("mask" in key for key in batch)
    assert batch["position_ids"].tolist() == [[0, 1, 2, 3], [0, 1, 0, 1]]


def test_labels_that_are_text_name_the_way_out(gpt2):
    ds = hub.Dataset("ds", schema={"t": Text(), "y": Text(tokenizer=False)}, tokenizer=gpt2)
    ds.append({"t": "a", "y": "good"})
    with pytest.raises(hub.SchemaError, match="ClassLabel"):
        ds.model_inputs("t", labels="y").compute()


@pytest.mark.parametrize("other", ["stored", "mapped"])
def test_packed_rows_are_int64_whatever_they_are_joined_with(gpt2, other):
    ds = hub.Dataset("ds", schema={"t": Text()}, tokenizer=gpt2)
    ds.append({"t": "a b c d e"})
    packed = ds.pack(4)
    joined = hub.concat([packed, packed.store("new") if other == "stored" else packed.map(dict)])
    assert [{cells.dtype.name for cells in batch.values()} for batch in joined.loader(2)] == [{"int64"}] * 2


def test_boxes_are_pointed_to_a_collate_function():
    ds = hub.ingest([{"boxes": [[1, 2, 3, 4]]}, {"boxes": []}], "boxes")
    with pytest.raises(hub.SchemaError, match=r"cannot be stacked.*collate="):
        next(iter(ds.loader(2)))
    assert next(iter(ds["boxes"].loader(2, collate=lambda rows: list(map(len, rows))))) == [1, 0]
