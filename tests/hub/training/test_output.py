import numpy as np
import pytest
import torch
from transformers import DataCollatorWithPadding

import hub
from hub.schema import Text


@pytest.fixture
def inputs(bert):
    ds = hub.Dataset("reviews", mode="w", schema={"text": Text(), "label": "int64"}, tokenizer=bert)
    ds.extend({"text": ["word " * (row % 7) for row in range(20)], "label": list(range(20))})
    return ds.model_inputs("text", labels="label")


@pytest.mark.parametrize("options", [{"batch_size": 3}, {"max_tokens": 24, "workers": 1}])
def test_collate_gets_the_rows_that_the_view_gives(inputs, options):
    expected = list(inputs)
    rows = [row for batch in inputs.loader(**options, shuffle=True, collate=lambda rows: rows) for row in batch]
    assert sorted(row["labels"] for row in rows) == list(range(20))
    for row in rows:
        assert list(row) == list(expected[0])
        for name, value in row.items():
            np.testing.assert_array_equal(value, expected[row["labels"]][name], strict=True)


def test_a_collator_of_transformers_gives_hubs_own_batches(inputs, bert):
    options = {"max_tokens": 24, "shuffle": True, "output": "torch"}
    theirs = inputs.loader(**options, collate=DataCollatorWithPadding(bert))
    for batch, own in zip(theirs, inputs.loader(**options), strict=True):
        assert batch.keys() == own.keys() and all(torch.equal(batch[name], own[name]) for name in own)
    moved = next(iter(inputs.loader(**options, device="meta", collate=DataCollatorWithPadding(bert))))
    assert {tensor.device.type for tensor in moved.values()} == {"meta"}


def test_arrays_in_the_result_become_tensors_only_when_asked(inputs):
    def collate(rows):
        return rows[0]["input_ids"], {"n": np.array([len(rows)]), "note": "text"}

    ids, rest = next(iter(inputs.loader(4, output="torch", collate=collate)))
    assert isinstance(ids, torch.Tensor) and rest == {"n": torch.tensor([4]), "note": "text"}
    assert isinstance(next(iter(inputs.loader(4, collate=collate)))[0], np.ndarray)


def test_a_functions_later_values_are_not_cast_to_its_first():
    view = hub.View(range(4)).map(lambda n: 1 if n < 2 else n + 0.5)
    assert list(view.loader(2, collate=list)) == [[1, 1], [2.5, 3.5]]


def test_errors_name_the_function_and_the_rows():
    def broken(rows):
        return 1 // (2 - int(rows[0]))

    with pytest.raises(hub.TransformError, match=r"broken failed on rows 2, 3: ZeroDivisionError"):
        list(hub.View(range(4)).loader(2, collate=broken))
    with pytest.raises(hub.SchemaError, match="null"):
        list(hub.View({"n": [1, 2]}).map(lambda n: None, on="n").loader(2, collate=list))
    with pytest.raises(hub.UsageError, match="collate is 3"):
        hub.View(range(4)).loader(2, collate=3)
