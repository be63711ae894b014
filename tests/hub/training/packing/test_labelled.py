import random

import numpy as np
import pytest

import hub
from tests.conftest import pretrained
from tests.hub.training.packing.test_pack import documents
from tests.plain import plain

EOS = 50256


def pieces(packed):
    """Each run of positions as (ids, labels), without the padding."""
    for row in packed:
        starts = np.flatnonzero(row["position_ids"] == 0)[1:]
        for ids, labels in zip(np.split(row["input_ids"], starts), np.split(row["labels"], starts)):
            if set(ids.tolist()) != {EOS}:
                yield plain(ids), plain(labels)


@pytest.mark.parametrize("overflow", ["split", "truncate", "drop"])
@pytest.mark.parametrize("seed", range(6))
def test_labels_go_wherever_their_tokens_do(gpt2, seed, overflow):
    rng, length = random.Random(seed), 8
    ids = [[rng.randrange(99) for _ in range(rng.randrange(2, 20))] + [EOS] * rng.randrange(2) for _ in range(30)]
    labels = [[rng.choice([-100, token, 7]) if place != 1 else token for place, token in enumerate(row)] for row in ids]
    ds = hub.Dataset(
        "ds", schema={"input_ids": hub.schema.Text(), "labels": hub.schema.Tensor(dtype=int)}, tokenizer=gpt2
    )
    ds.extend({"input_ids": ids, "labels": labels})
    expected = []
    for row, own in zip(ids, labels):
        if row[-1] != EOS and (overflow == "split" or len(row) < length):
            row, own = [*row, EOS], [*own, -100]
        if overflow != "drop" or len(row) <= length:
            starts = range(0, len(row) if overflow == "split" else 1, length)
            expected += [(row[at : at + length], [-100, *own[at + 1 : at + length]]) for at in starts]
    packed = ds.pack(length, overflow=overflow)
    assert sorted(pieces(packed)) == sorted(each for each in expected if each[0] != [EOS])
    assert plain(next(iter(packed.shuffle().loader(99)))) == plain(packed.shuffle().compute())
    with pytest.raises(hub.UsageError, match=r"of 30 rows have over 8 tokens.*overflow='drop'"):
        ds.pack(length)


def test_a_stream_keeps_a_loss_mask_and_its_own_end_tokens(gpt2):
    rows = [{"input_ids": [1, 2, EOS], "completion_mask": [0, 1, 1]}, {"input_ids": [3, 4], "completion_mask": [0, 1]}]
    schema = {"input_ids": hub.schema.Text(), "completion_mask": hub.schema.Tensor(dtype="int8")}
    batch = hub.ingest(rows, "ds", schema=schema, tokenizer=gpt2).pack(4, strategy="concat").compute()
    assert plain(batch) == {
        "input_ids": [[1, 2, EOS, 3], [4, EOS, EOS, EOS]],
        "labels": [[-100, 2, EOS, -100], [-100] * 4],
        "position_ids": [[0, 1, 2, 0], [0, 1, 0, 1]],
    }


def test_chats_and_texts_pack_together_once_both_have_labels():
    tokenizer = pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    chat = [{"role": "user", "content": "Tide?"}, {"role": "assistant", "content": "Noon."}]
    ds = hub.ingest({"chat": [chat], "text": ["one two"]}, "ds", tokenizer=tokenizer, tokenize=["chat", "text"])
    labels = hub.concat([ds.model_inputs("text", labels="text"), ds.model_inputs("chat")]).pack(64)["labels"].compute()
    assert tokenizer.decode(labels[labels != -100]) == " twoNoon.<|im_end|>"
    with pytest.raises(hub.UsageError, match="leaves 1 row with nothing to learn"):
        ds.pack(8, "chat", overflow="truncate")


@pytest.mark.parametrize("overflow", ["truncate", "drop"])
def test_long_texts_are_truncated_or_dropped(overflow):
    tokenizer, texts = pretrained("roberta-base"), ["a b", "a b c d e f g", "", "c d e f</s>", "a b c d e"]
    ds = hub.ingest({"text": texts}, "ds", tokenizer=tokenizer)
    whole = documents(tokenizer, texts)
    kept = [[*ids[:-1][:5], ids[-1]] for ids in whole if overflow == "truncate" or len(ids) <= 6]
    stream = [token for ids in kept for token in ids]
    assert ds.pack(6, overflow=overflow)["input_ids"].compute().ravel().tolist()[: len(stream)] == stream
    with pytest.raises(hub.UsageError, match="2 of 5 rows have over 6 tokens"):
        ds.pack(6, overflow="error")
