import copy
import itertools
import random

import pytest

import hub
from hub.schema import Chat, ClassLabel, Tensor, Text
from tests.conftest import pretrained
from tests.plain import plain

WORDS = ["the", "quick", "brown", "fox,", "jumps", "über", "12", "lazy", "dogs", "日本"]
rng = random.Random(0)
FIRST, SECOND = ([" ".join(rng.choices(WORDS, k=rng.randrange(14))) for _ in range(60)] for _ in range(2))


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("name", ["bert-base-cased", "roberta-base", "t5-small", "gpt2"])
def test_equal_to_the_tokenizers_own_output(name, side):
    tokenizer = copy.deepcopy(pretrained(name))
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    tokenizer.padding_side = tokenizer.truncation_side = side
    hub.Dataset("ds", schema={"a": Text(), "b": Text()}, tokenizer=tokenizer).extend({"a": FIRST, "b": SECOND})
    ds = hub.load_dataset("ds")
    for pair, (most, multiple) in itertools.product(
        [None, "b"], [(None, None), (None, 8), (16, 8), (11, None), (5, None)]
    ):
        options = {"max_length": most, "truncation": most is not None}
        view = ds.model_inputs("a", pair, max_length=most, pad_to_multiple_of=multiple)
        expected = dict(tokenizer(FIRST, pair and SECOND, padding=True, pad_to_multiple_of=multiple, **options))
        assert plain(view.compute()) == plain(next(iter(view.loader(60, output="torch")))) == expected
        assert list(view.compute()) == list(expected)
        unpadded = tokenizer(FIRST, pair and SECOND, **options)
        assert plain(list(view)) == [dict(zip(unpadded, values)) for values in zip(*unpadded.values())]
        assert plain(view.collate(list(view))) == plain(view.batch(60)[0].compute()) == expected
        assert plain(view["input_ids"].compute()) == expected["input_ids"]


def test_nothing_is_cut_at_the_models_own_limit(bert):
    ds = hub.Dataset("ds", schema={"a": Text()}, tokenizer=bert)
    ds.append({"a": "a " * 2 * bert.model_max_length})
    assert ds.model_inputs("a")["input_ids", 0].compute().tolist() == [101, *[170] * 2 * bert.model_max_length, 102]


@pytest.mark.parametrize("own", [False, True])
def test_translation_labels_name_the_target_language(own):
    from transformers import MBartTokenizer

    source, target = MBartTokenizer(src_lang="en_XX", tgt_lang="ro_RO"), MBartTokenizer(src_lang="ro_RO")
    with hub.Dataset("ds", schema={"a": Text(), "b": Text(tokenizer=target if own else None)}, tokenizer=source) as ds:
        ds.append({"a": "a", "b": "b"})
    found = hub.load_dataset("ds").model_inputs("a", labels="b")[0].compute()
    assert plain(found) == dict(source("a", text_target="b"))


def test_labels_are_refused_where_a_target_text_has_other_ids():
    from transformers import ByT5Tokenizer

    class TwoVocabularies(ByT5Tokenizer):
        target = False

        def _switch_to_target_mode(self):
            self.target = True

        def _switch_to_input_mode(self):
            self.target = False

        def _tokenize(self, text):
            return super()._tokenize(text.upper() if self.target else text)

    ds = hub.Dataset("ds", schema={"a": Text(), "b": Text()}, tokenizer=TwoVocabularies())
    ds.append({"a": "a", "b": "b"})
    with pytest.raises(hub.UsageError, match="text_target"):
        ds.model_inputs("a", labels="b").compute()


def test_padding_follows_the_tokenizer_passed_on_reopening(gpt2):
    hub.Dataset("ds", schema={"a": Text()}, tokenizer=gpt2).extend({"a": ["a", "a b"]})
    assert hub.load_dataset("ds").model_inputs("a").compute()["input_ids"][0].tolist() == [64, gpt2.eos_token_id]
    left = copy.deepcopy(gpt2)
    left.pad_token, left.padding_side = "!", "left"
    assert hub.Dataset("ds", tokenizer=left).model_inputs("a").compute()["input_ids"][0].tolist() == [0, 64]


def test_every_kind_of_label():
    tokenizer = pretrained("t5-small")
    schema = {"a": Text(), "b": Text(), "kind": ClassLabel(["x", "y"]), "score": float, "tags": Tensor(dtype="uint8")}
    ds = hub.Dataset("ds", schema=schema, tokenizer=tokenizer)
    texts, targets = ["one two three four", "one"], ["yes", "no and no"]
    ds.extend({"a": texts, "b": targets, "kind": ["y", "x"], "score": [0.5, 1], "tags": [[1, 2, 3, 4], [5]]})

    def labels(column, **options):
        return ds.model_inputs("a", labels=column, **options).compute()["labels"]

    assert (labels("kind").tolist(), labels("kind").dtype, labels("score").dtype) == ([1, 0], "int64", "float32")
    assert labels("tags", max_length=4).tolist() == [[1, 2, 3, -100], [5, -100, -100, -100]]
    for column, given in (("a", texts), ("b", targets)):
        expected = tokenizer(text_target=given, padding=True, return_tensors="np")
        expected["input_ids"][expected["attention_mask"] == 0] = -100
        assert labels(column).tolist() == expected["input_ids"].tolist()
    ds["tags", 1] = [1, 2]
    with pytest.raises(hub.SchemaError, match="row 1 has 2 labels for 1 tokens"):
        labels("tags")
    ds["a", 0] = None
    with pytest.raises(hub.SchemaError, match="drop_nulls"):
        labels("kind")
    with pytest.raises(hub.UsageError, match="needs token ids"):
        ds.model_inputs("score")


def test_a_chat_trains_on_the_assistants_tokens_alone():
    tokenizer = pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    chats = [
        [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
        for question, answer in [("Say hi", "hi"), ("And a much longer question?", "Four.")]
    ]
    ds = hub.Dataset("ds", schema={"chat": Chat()}, tokenizer=tokenizer)
    ds.extend({"chat": chats})
    for view in (ds, ds.map(dict), ds.text().map(list, on="chat").tokens()):
        batch = view.model_inputs("chat").compute()
        assert batch["input_ids"].tolist() == tokenizer.apply_chat_template(chats, padding=True)["input_ids"]
        assert [tokenizer.decode(row[row != -100]) for row in batch["labels"]] == ["hi<|im_end|>", "Four.<|im_end|>"]
        for strategy in ("concat", "best_fit"):
            labels = view.pack(60, "chat", strategy)["labels"].compute()
            assert tokenizer.decode(labels[labels != -100]) == "hi<|im_end|>Four.<|im_end|>"
    with pytest.raises(hub.UsageError, match="leaves 2 rows with nothing to learn"):
        ds.model_inputs("chat", max_length=5)
