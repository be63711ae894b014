"""When one tokenizer may stand for another."""

import copy
import pickle

import pytest

import hub
from hub.schema import Text
from tests.plain import letters, plain


def texts(tag, tokenizer, *values, **options):
    ds = hub.Dataset(tag, schema={"t": Text(**options)}, tokenizer=tokenizer)
    ds.extend({"t": values})
    return ds


def word_list(**ids):
    """All of these agree on any text that has none of their words."""
    return lambda text: [ids.get(word, 0) for word in text.split()]


@pytest.mark.parametrize("reopened", [False, True])
def test_another_function_tokenizes_again(reopened):
    ds, other = texts("ds", word_list(x=1, y=2), "x y"), word_list(x=2, y=1)
    ds = hub.load_dataset("ds") if reopened else ds
    for view in (ds.tokens(other), ds.store("new", tokenizer=other)):
        assert plain(view["t"].compute()) == [[2, 1]]


def test_a_function_that_gives_the_stored_text_other_ids_is_refused():
    ds = texts("ds", word_list(x=1, y=2), "x y")
    with pytest.raises(hub.TokenizerMismatchError):
        hub.concat([ds, texts("new", word_list(x=2, y=1), "x y")])
    with pytest.raises(hub.TokenizerMismatchError):
        hub.Dataset("ds", tokenizer=word_list(x=2, y=1))


def test_a_function_that_was_defined_again_is_accepted():
    ds = texts("ds", word_list(x=1, y=2), "x y x", None, [7], max_shape=(2,), overflow="truncate")
    ds.resize(4)
    ds = hub.Dataset("ds", tokenizer=word_list(x=1, y=2))
    ds.append({"t": "y"})
    assert plain(ds["t"].compute()) == [[1, 2], None, [7], [], [2]]


def test_a_copy_can_be_written_with_the_function_that_the_handle_has():
    copied = texts("ds", letters, "a").copy("new")
    copied.append({"t": "b"})
    assert plain(copied["t"].compute()) == [[97], [98]]


def test_the_tokenizer_passed_on_reopening_makes_the_model_inputs(gpt2):
    from transformers import AutoTokenizer

    texts("ds", gpt2, "a", "a b")
    other = AutoTokenizer.from_pretrained("gpt2", add_bos_token=True, padding_side="left", pad_token=gpt2.eos_token)
    ds = hub.Dataset("ds", tokenizer=other)
    for each in (ds, pickle.loads(pickle.dumps(ds[:2])), pickle.loads(pickle.dumps(ds))):
        assert plain(each.model_inputs("t").compute()) == dict(other(["a", "a b"], padding=True))


def test_a_tokenizer_with_another_end_token_is_refused(gpt2):
    texts("ds", gpt2, "a")
    other = copy.deepcopy(gpt2)
    other.eos_token = "!"
    with pytest.raises(hub.TokenizerMismatchError):
        hub.Dataset("ds", tokenizer=other)


def test_text_that_a_function_made_is_tokenized_for_a_model(gpt2):
    view = texts("ds", gpt2, "a").text().map(lambda row: {"prompt": row["t"] + "!"})
    assert view.pack(3)["input_ids"].compute().tolist() == [[64, 0, 50256]]
    assert view.model_inputs("prompt")["input_ids"].compute().tolist() == [[64, 0]]
    with pytest.raises(hub.UsageError, match="packed already"):
        view.pack(8).pack(16)


def test_stored_model_inputs_get_special_tokens_once(bert):
    texts("ds", bert, "a").model_inputs("t").store("new")
    for stored in (hub.load_dataset("new"), hub.Dataset("new", tokenizer=bert)):
        assert stored.model_inputs("input_ids")["input_ids", 0].compute().tolist() == [101, 170, 102]
        assert stored.pack(4, "input_ids")["input_ids"].compute().tolist() == [[101, 170, 102, 0]]
    with pytest.raises(hub.UsageError, match="packed already"):
        hub.load_dataset("ds").pack(8).store("packed").pack(16)
