"""Prompts with completions, and preference pairs, against what TRL's trainers make of the same rows."""

import copy
import pickle

import datasets
import numpy as np
import pytest
import trl
from transformers import LlamaConfig, LlamaForCausalLM

import hub
from hub.schema import Text
from tests.conftest import pretrained
from tests.plain import plain

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# They merge where they meet, end in EOS or start with BOS already, or are empty.
TEXTS = [
    ("The sky is", " blue.", " green, I think."),
    ("The sky is ", "blue.", "green."),
    ("Hel", "lo there", "p me"),
    ("{bos}Tide?", " Noon.{eos}", ""),
    ("Zoë:\n", "\nà 日本", " no"),
]


def said(role, text):
    return [{"role": role, "content": text}]


def rows_of(kind, tokenizer):
    filled = [[each.format(bos=tokenizer.bos_token, eos=tokenizer.eos_token) for each in row] for row in TEXTS]
    if kind == "chat":
        filled = [[said("user", one), said("assistant", two), said("assistant", three)] for one, two, three in filled]
    return [dict(zip(["prompt", "chosen", "rejected"], row)) for row in filled]


def prepared(trainer, config, tokenizer, rows, **options):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **sizes))
    given = {"ref_model": copy.deepcopy(model)} if trainer is trl.DPOTrainer else {}
    arguments = config("out", use_cpu=True, bf16=False, report_to=[], **options)
    data = datasets.Dataset.from_list(rows)
    return trainer(model, args=arguments, train_dataset=data, processing_class=copy.deepcopy(tokenizer), **given)


def stored(rows, tokenizer):
    return hub.ingest(rows, "ds", tokenizer=tokenizer, tokenize=list(rows[0]))


KINDS = pytest.mark.parametrize(("name", "kind"), [(SMOL, "chat"), (SMOL, "text"), ("roberta-base", "text")])


@KINDS
def test_completions_equal_those_of_the_sft_trainer(name, kind):
    tokenizer = pretrained(name)
    rows = [{"prompt": row["prompt"], "completion": row["chosen"]} for row in rows_of(kind, tokenizer)]
    expected = prepared(trl.SFTTrainer, trl.SFTConfig, tokenizer, rows).train_dataset.to_dict()
    view = stored(rows, tokenizer).model_inputs("prompt", completion="completion")
    lazy = hub.View(rows).tokens(tokenizer).model_inputs("prompt", completion="completion")
    for each in (view, lazy, view.store("kept"), pickle.loads(pickle.dumps(view))):
        for column in ("input_ids", "labels"):
            assert [plain(row[column]) for row in each] == expected[column]
    learned = view.pack(64)["labels"].compute()
    assert sorted(learned[learned != -100]) == sorted(
        label for labels in expected["labels"] for label in labels[1:] if label != -100
    )


@KINDS
@pytest.mark.parametrize("implicit", [False, True])
def test_pairs_equal_those_of_the_dpo_trainer(name, kind, implicit):
    tokenizer = pretrained(name)
    rows = rows_of(kind, tokenizer)
    if implicit:
        rows = [{key: row["prompt"] + row[key] for key in ("chosen", "rejected")} for row in rows if row["rejected"]]
    limit = 37 if kind == "chat" else 7
    trainer = prepared(trl.DPOTrainer, trl.DPOConfig, tokenizer, rows, max_length=limit)
    ds, prompt = stored(rows, tokenizer), None if implicit else "prompt"
    names = ["prompt_ids", "chosen_ids", "rejected_ids"]
    assert plain(list(ds.preference_inputs(prompt))) == trainer.train_dataset.select_columns(names).to_list()
    view, expected = (
        ds.preference_inputs(prompt, max_length=limit),
        plain(trainer.data_collator(list(trainer.train_dataset))),
    )
    for batch in (view.compute(), next(iter(view.store("kept").loader(9))), view.collate(list(view))):
        assert plain(batch) == expected


def test_rows_over_the_limit_are_dropped_or_keep_something_to_learn(gpt2):
    ds = stored([{"prompt": "a " * size, "chosen": "b c d", "rejected": "e"} for size in (1, 2, 6, 7)], gpt2)
    calls = (
        lambda **options: ds.model_inputs("prompt", completion="chosen", **options),
        lambda **options: ds.preference_inputs(**options),
    )
    for call in calls:
        with pytest.raises(hub.UsageError, match="leaves 2 rows with nothing to learn, first row 2"):
            call(max_length=5)
        assert call(max_length=5, overflow="drop").indices().tolist() == [0]
        assert len(call(max_length=8)) == 4
        with pytest.raises(hub.UsageError, match="'truncate' or 'drop'"):
            call(overflow="split")


def test_prompts_for_generate_are_padded_on_the_left_and_keep_other_columns():
    tokenizer = pretrained(SMOL)
    chats = [said("user", "Hi"), said("user", "A much longer question?")]
    ds = hub.ingest({"chat": chats, "answer": ["4", "5"]}, "ds", tokenizer=tokenizer, tokenize="chat")
    left = copy.deepcopy(tokenizer)
    left.padding_side = "left"
    expected = dict(left.apply_chat_template(chats, add_generation_prompt=True, padding=True))
    view = ds.model_inputs("chat", add_generation_prompt=True, keep=["answer"])
    assert plain(next(iter(view.loader(2)))) == expected | {"answer": ["4", "5"]}
    answered = ds.text().map(lambda chat: chat + said("assistant", "4"), on="chat")
    assert plain(answered.model_inputs("chat", add_generation_prompt=True).compute()) == expected
    short = ds.model_inputs("chat", add_generation_prompt=True, max_length=6)
    assert plain(short.compute()["input_ids"]) == [ids[-6:] for ids in expected["input_ids"]]
    for call in (lambda: ds.model_inputs("chat"), lambda: ds.pack(64), lambda: list(ds.map(dict).model_inputs("chat"))):
        with pytest.raises(hub.SchemaError, match="row 0 has nothing to learn"):
            call()


def test_kept_columns_come_from_the_same_call_of_a_function(gpt2):
    rng = np.random.default_rng(0)

    def numbered(row):
        return {"text": " a" * (count := int(rng.integers(1, 99))), "count": count}

    view = hub.View(range(9)).map(numbered).tokens(gpt2).model_inputs("text", keep=["count"])
    assert all(len(row["input_ids"]) == row["count"] for row in view)


def test_what_cannot_be_joined_is_refused(gpt2):
    ds = hub.Dataset("ds", schema={"a": Text(keep_text=False), "b": Text(), "n": int}, tokenizer=gpt2)
    for options, message in [
        ({"column": "a", "completion": "b"}, "does not keep"),
        ({"column": "b", "completion": "n"}, "needs text or messages"),
        ({"column": "b", "completion": "a", "labels": "n"}, "without pair= and labels="),
    ]:
        with pytest.raises(hub.UsageError, match=message):
            ds.model_inputs(**options)
    mixed = hub.View({"a": ["x"], "b": [said("assistant", "y")]}).tokens(pretrained(SMOL))
    with pytest.raises(hub.SchemaError, match=r"row 0.*not both text or both messages"):
        mixed.model_inputs("a", completion="b").compute()


@pytest.mark.parametrize("name", ["roberta-base", "bert-base-cased"])
def test_a_text_that_starts_with_bos_gets_no_second_one(name):
    tokenizer = pretrained(name)
    texts = ["a b"] * 40 + [tokenizer.cls_token + "a b c", "a"]
    expected = tokenizer([text.removeprefix(tokenizer.bos_token or "") for text in texts])["input_ids"]
    ds = hub.ingest({"text": texts}, "ds", tokenizer=tokenizer)
    rows = list(ds.model_inputs("text", labels="text", max_length=6))
    assert [plain(row["input_ids"]) for row in rows] == [plain(row["labels"]) for row in rows] == expected
    stream = [token for ids in expected for token in ids]
    assert ds.pack(len(stream))[0].compute()["input_ids"].tolist() == stream


@pytest.mark.parametrize("completion", [None, "b"])
def test_a_kept_column_keeps_its_own_text(completion):
    ds = stored([{"a": "Zoë  Ann", "b": "Yes"}], pretrained("bert-base-uncased"))
    view = ds.model_inputs("a", completion=completion, keep=["a"])
    for each in (view, view.store("kept"), view.text("a").tokens()):
        assert each.text("a")["a"].compute() == ["Zoë  Ann"]
        assert plain(each["a"].compute()) == plain(ds["a"].compute())


def test_tools_beside_their_chat_are_never_left_out_in_silence():
    tokenizer = copy.deepcopy(pretrained(SMOL))
    tokenizer.chat_template = "{{ tools | tojson }}" + tokenizer.chat_template
    row = {"messages": said("user", "Tide?") + said("assistant", "Noon."), "tools": [{"name": "almanac"}]}
    view = hub.View([row]).tokens(tokenizer)
    with pytest.raises(hub.UsageError, match="'tools' is not part of the chats"):
        view.model_inputs("messages")
    moved = hub.ingest(view.text(), "ds", tokenizer=tokenizer)
    assert "almanac" in tokenizer.decode(moved.model_inputs("messages")[0].compute()["input_ids"])
