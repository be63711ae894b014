import itertools
import json

import numpy as np
import pytest

import hub
from hub.notebook import describe, sampling
from hub.schema import Chat
from tests.conftest import pretrained
from tests.hub.notebook.pages import Page

ANSWERS = ["Noon.", "At about six in the evening.", "Never."]
ASKS = ["Tide?", "When " * 60, "And the low tide?"]
PROMPTS = [[{"role": "user", "content": ask}] for ask in ASKS]
REPLIES = [[{"role": "assistant", "content": answer}] for answer in ANSWERS]
LEARNED = "".join(f"{answer}<|im_end|>" for answer in ANSWERS)


@pytest.fixture(scope="module")
def tokenizer():
    return pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture
def chats(ingest, tokenizer):
    return ingest({"chat": [prompt + reply for prompt, reply in zip(PROMPTS, REPLIES)]}, tokenizer=tokenizer)


@pytest.fixture
def pairs(ingest, tokenizer):
    return ingest({"prompt": PROMPTS, "chosen": REPLIES, "rejected": REPLIES[::-1]}, tokenizer=tokenizer)


def learned(view):
    return "".join(Page(view).texts("hub-loss"))


def test_the_learned_tokens_of_chats_are_marked_in_every_view(chats, ingest):
    inputs = chats.model_inputs("chat")
    for view in (chats, chats.text().map(lambda row: row).tokens(), inputs, ingest(inputs)):
        assert learned(view) == LEARNED
    packed = chats.pack(256)
    for view in (packed, ingest(packed)):
        assert sorted(learned(view).split("<|im_end|>")) == sorted(["", *ANSWERS])
        assert len(Page(view).texts("hub-document")) == 3
    assert not learned(chats.map(lambda ids: ids[::-1], on="chat"))


def test_completions_and_both_answers_of_a_pair_are_marked(pairs, ingest):
    ends = [f"{answer}<|im_end|>↵" for answer in ANSWERS]
    assert learned(pairs.model_inputs("prompt", completion="chosen")) == "".join(ends)
    for view in (pairs.preference_inputs(), ingest(pairs.preference_inputs())):
        assert learned(view) == "".join(itertools.chain(*zip(ends, ends[::-1])))
        assert "Tide?" in "".join(Page(view).texts("hub-no-loss"))


def test_the_share_of_learned_tokens_and_what_truncation_leaves(chats, ingest, tokenizer):
    inputs = chats.model_inputs("chat")
    lengths = [len(row["input_ids"]) for row in inputs]
    count = len(tokenizer.encode(LEARNED))
    first = int(np.argmax(inputs[1].compute()["labels"] != -100))
    for view, name in ((chats, "chat"), (inputs, "input_ids"), (ingest(inputs), "input_ids")):
        found = view.describe(first)
        assert found[name]["learned"] == count / sum(lengths) and found[name]["nothing_to_learn"] == 0
        assert found[name]["cut"][first]["rows"] == found[name]["cut"][first]["nothing_to_learn"] == 1 / 3
        assert view.describe(first + 1)[name]["cut"][first + 1]["nothing_to_learn"] == 0
        assert "leaves 33.3% of rows with nothing to learn" in repr(found) and json.dumps(found)
    found = chats.pack(256).describe()["input_ids"]
    used = sum(lengths) + len(lengths)  # with a separator after each
    assert found["learned"] == count / used and found["padding"] == 1 - used / 256


def test_missing_chats_are_left_out_and_a_sample_says_so(tag, tokenizer, monkeypatch):
    ds = hub.Dataset(tag, schema={"chat": Chat()}, tokenizer=tokenizer)
    assert "learned" not in ds.describe()["chat"]
    ds.extend({"chat": [PROMPTS[0], None, PROMPTS[0] + REPLIES[0]] * 4})
    ds.resize(13)
    found = ds.describe()["chat"]
    assert found["nothing_to_learn"] == 0.5 and not found["sampled"]
    for name, value in (("EXACT_TOKENS", 10), ("SAMPLE_ROWS", 8)):
        monkeypatch.setattr(describe, name, value)
    monkeypatch.setattr(sampling, "SAMPLE_BLOCKS", 4)
    assert ds.describe()["chat"]["sampled"]["learned"] == 8


def test_a_pair_is_measured_as_the_model_gets_it(pairs):
    view = pairs.preference_inputs()
    batch, found = view.compute(), view.describe(60)
    for name, half in (("chosen_ids", slice(3)), ("rejected_ids", slice(3, 6))):
        attention = batch["attention_mask"][half]
        assert found[name]["learned"] == batch["completion_mask"][half].sum() / attention.sum()
        assert found[name]["batch_padding"][8] == pytest.approx(1 - attention.mean())
        assert found[name]["cut"][60]["nothing_to_learn"] == 1 / 3
    assert "cut" not in found["prompt_ids"]


def test_padding_is_the_mean_over_every_possible_batch(ingest, gpt2):
    lengths = [1, 2, 2, 3, 5, 8, 13, 21, 34, 55]
    ds = ingest({"text": [" a" * length for length in lengths]}, tokenizer=gpt2)
    width = np.mean([max(batch) for batch in itertools.combinations(lengths, 8)])
    expected = {8: 1 - np.mean(lengths) / width, 32: 1 - np.mean(lengths) / 55}
    assert ds.describe()["text"]["batch_padding"] == pytest.approx(expected)
