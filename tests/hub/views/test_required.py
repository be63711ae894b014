import pytest

import hub
from tests.plain import plain

ROWS = [
    {"a": "one", "b": " two", "c": " three", "y": 0},
    {"a": None, "b": " four", "c": " five", "y": 1},
    {"a": "six", "b": None, "c": " seven", "y": 2},
    {"a": "eight", "b": " nine", "c": None, "y": None},
    {"a": "ten", "b": " eleven", "c": " twelve", "y": 4},
]
# Each with the rows that have what it needs.
INPUTS = {
    "text": (lambda view: view.model_inputs("a", max_length=4), [0, 2, 3, 4]),
    "pair": (lambda view: view.model_inputs("a", "b"), [0, 3, 4]),
    "labels": (lambda view: view.model_inputs("a", labels="y"), [0, 2, 4]),
    "unread labels": (lambda view: view.model_inputs("a", labels="y")[["input_ids"]], [0, 2, 3, 4]),
    "completion": (lambda view: view.model_inputs("a", completion="b"), [0, 3, 4]),
    "preferences": (lambda view: view.preference_inputs("a", "b", "c"), [0, 4]),
}
each_input = pytest.mark.parametrize(("inputs", "whole"), INPUTS.values(), ids=INPUTS)


@pytest.fixture
def ds(gpt2):
    return hub.ingest(ROWS, "ds", tokenizer=gpt2, tokenize=["a", "b", "c"])


@each_input
def test_drop_nulls_works_after_them_too(ds, inputs, whole):
    expected = plain(list(inputs(ds[whole])))
    for source in (ds, ds.transform(lambda ids: ids, on="a")):
        assert plain(list(inputs(source).drop_nulls())) == expected
    twice = hub.concat([inputs(ds)[::-1], inputs(ds)]).drop_nulls()
    assert plain(list(twice)) == expected[::-1] + expected
    assert len(list(twice.loader(1))) == 2 * len(whole)


@each_input
def test_a_null_is_refused_before_training_starts(ds, inputs, whole):
    for export in (lambda view: view.loader(1), lambda view: view.to_pytorch()):
        with pytest.raises(hub.SchemaError, match="column 'a', row 1 is null"):
            export(inputs(ds))


def test_a_missing_chat_is_dropped():
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    ds = hub.ingest([{"messages": chat}, {"messages": None}], "chats", tokenizer="HuggingFaceTB/SmolLM2-135M-Instruct")
    assert ds.model_inputs("messages").drop_nulls().indices().tolist() == [0]
