import json
import pickle
import random
from itertools import count, islice

import numpy as np
import pytest

import hub
from hub.schema import Tensor, Text
from hub.training import order
from hub.training.length_order import LengthOrder, Windows


def numbered(lengths):
    """Each row is its own number, so many times."""
    ds = hub.Dataset(f"numbered-{next(NAMES)}", mode="w", schema={"ids": Tensor((None,), "int64"), "row": "int64"})
    ds.extend({"ids": [np.full(length, row) for row, length in enumerate(lengths)], "row": list(range(len(lengths)))})
    return ds


NAMES = count()


def rows_of(batches):
    return [batch["row"].tolist() for batch in batches]


@pytest.mark.parametrize("seed", range(60))
def test_every_row_comes_once_within_the_bound_through_resumes_on_other_ranks(seed, monkeypatch):
    monkeypatch.setattr(order, "BLOCK_ROWS", 2)
    rng = random.Random(seed)
    longest = rng.choice([1, 9, 300])
    lengths = [rng.randint(0, longest) for _ in range(rng.choice([rng.randrange(12), rng.randrange(400)]))]
    view, limit, drop_last = numbered(lengths), longest * rng.randint(1, 6), seed % 5 == 0
    options = {"max_tokens": limit, "shuffle": seed % 4 > 0, "seed": seed}
    alone = rows_of(view.loader(**options))
    expected = [row for batch in alone for row in batch]
    assert sorted(expected) == list(range(len(lengths)))
    ends = np.cumsum([len(batch) for batch in alone]).tolist()

    state, seen = None, []
    for last in (False, False, True):
        size = rng.randint(1, 5)
        ranks = []
        left = sum(end > len(seen) for end in ends)
        steps = left // size if drop_last else -(-left // size)
        try:
            for rank in range(size):
                ranks.append(view.loader(**options, drop_last=drop_last, rank=rank, world_size=size))
                if state:
                    ranks[-1].load_state_dict(json.loads(state))
        except hub.UsageError as error:
            assert "drop_last" in str(error)
            assert len(lengths) - len(seen) < steps * size or len(lengths) < -(-len(ends) // size) * size
            continue
        if not steps:
            break
        assert state or {len(loader) for loader in ranks} == {steps}
        taken = steps if last else rng.randint(1, steps)
        passes = [list(loader) if last else list(islice(loader, taken)) for loader in ranks]
        assert {len(each) for each in passes} == {taken}
        for batch in (batch for step in zip(*passes) for batch in step):
            rows = batch["row"].tolist()
            assert rows and batch["ids"].size <= limit
            assert batch["ids_mask"].sum(axis=1).tolist() == [lengths[row] for row in rows]
            seen += rows
        assert seen == expected[: len(seen)]
        if taken == steps:
            assert drop_last or seen == expected
            break
        [state] = {json.dumps(loader.state_dict()) for loader in ranks}


@pytest.mark.parametrize("seed", range(10))
def test_a_resume_or_a_close_on_the_same_ranks_changes_no_batch(seed):
    rng = random.Random(seed)
    view = numbered([rng.choice([2, 8, 8]) for _ in range(60)])
    options = {"max_tokens": 8, "shuffle": True, "seed": seed, "rank": seed % 5, "world_size": 5}
    expected, loader = rows_of(view.loader(**options)), view.loader(**options)
    for step, batch in enumerate(loader, 1):
        assert batch["row"].tolist() == expected[step - 1]
        loader.close()
        if step < len(expected):
            resumed = view.loader(**options)
            resumed.load_state_dict(loader.state_dict())
            assert rows_of(resumed) == expected[step:]


def test_each_epoch_has_other_batches_and_as_many(monkeypatch):
    monkeypatch.setattr(order, "BLOCK_ROWS", 16)
    view = numbered(np.random.default_rng(0).integers(1, 200, 3000))
    loader = view.loader(max_tokens=2048, shuffle=True)
    steps = len(loader)
    first, second, third = (rows_of(loader) for _ in range(3))
    assert len(first) == len(second) == len(third) == len(loader) == steps
    assert len({*map(frozenset, first)} & {*map(frozenset, second)}) < steps / 10
    assert rows_of(view.loader(max_tokens=2048, shuffle=True)) == first
    assert rows_of(pickle.loads(pickle.dumps(loader))) == rows_of(loader)
    plain = view.loader(max_tokens=2048)
    assert rows_of(plain) == rows_of(plain)


@pytest.mark.parametrize(("rows", "most"), [(5_000, 0.05), (50_000, 0.02)])
def test_little_of_a_batch_is_padding(rows, most):
    lengths = np.random.default_rng(0).lognormal(5, 0.9, rows).clip(8, 4096).astype(np.int32)
    epoch = LengthOrder(Windows(lengths, 8192, 0), 1)
    padded = np.maximum.reduceat(lengths[epoch[np.arange(rows)]], epoch.cuts[:-1]) * np.diff(epoch.cuts)
    assert padded.max() <= 8192 and padded.mean() > 0.9 * 8192
    assert 1 - lengths.sum() / padded.sum() < most


def test_it_counts_special_tokens_the_multiple_and_the_longest_column(bert):
    rng = random.Random(0)
    ds = hub.Dataset("pairs", mode="w", schema={"text": Text(), "summary": Text()}, tokenizer=bert)
    ds.extend({name: ["word " * rng.randint(1, 30) for _ in range(80)] for name in ("text", "summary")})
    loader = ds.model_inputs("text", labels="summary", pad_to_multiple_of=8).loader(max_tokens=100, shuffle=True)
    batches = list(loader)
    assert sum(len(batch["labels"]) for batch in batches) == 80
    assert max(array.size for batch in batches for array in batch.values()) == 96
    assert "at most 100 tokens" in repr(loader) and "next batch" in loader._repr_html_()
    assert {len(batch["input_ids"]) for batch in islice(ds.pack(16, "text").loader(max_tokens=50), 5)} == {3}
    with pytest.raises(hub.UsageError, match="takes 32 tokens, and max_tokens is 31"):
        ds.model_inputs("text", max_length=32, pad_to_multiple_of=16).loader(max_tokens=31)


@pytest.mark.parametrize("stored", [False, True])
def test_a_preference_pair_counts_as_two_of_its_prompt_with_the_longer_answer(gpt2, stored):
    rng, names = random.Random(0), ("prompt", "chosen", "rejected")
    ds = hub.Dataset("preferences", mode="w", schema=dict.fromkeys(names, Text()), tokenizer=gpt2)
    ds.extend({name: [" word" * rng.randint(1, 20) for _ in range(60)] for name in names})
    pairs = ds.preference_inputs().store("stored") if stored else ds.preference_inputs()
    sizes = [[len(row["prompt_ids"]) + len(row[name]) for name in ("chosen_ids", "rejected_ids")] for row in pairs]
    batches = list(pairs.loader(max_tokens=200, shuffle=True))
    assert 180 < max(batch["input_ids"].size for batch in batches) <= 200
    halves = [batch["attention_mask"].sum(axis=1).reshape(2, -1).T.tolist() for batch in batches]
    assert sorted(pair for each in halves for pair in each) == sorted(sizes)
    most = 2 * max(map(max, sizes))
    with pytest.raises(hub.UsageError, match=f"the longest with {most}"):
        pairs.loader(max_tokens=most - 1)
    assert sum(pairs.loader(max_tokens=most, collate=len)) == 60


def test_prompts_with_completions_and_kept_columns_are_counted(gpt2):
    schema = {"prompt": Text(), "answer": Text(), "scores": Tensor((None,), "float32")}
    ds = hub.Dataset("answers", mode="w", schema=schema, tokenizer=gpt2)
    ds.extend({"prompt": ["Say"] * 6, "answer": [" it"] * 6, "scores": [[0.5] * 6] * 6})
    assert len(ds.model_inputs("prompt", completion="answer").loader(max_tokens=9)) == 2
    kept = ds.model_inputs("prompt", completion="answer", keep="scores").loader(max_tokens=12)
    assert [batch["scores"].shape for batch in kept] == [(2, 6)] * 3


def test_what_cannot_be_batched_is_refused_when_the_loader_is_made():
    view = numbered([3, 9, 4, 12])
    for options, message in [
        ({"max_tokens": 8}, "row 1 takes 9 tokens.*over it: 2, the longest with 12"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"max_tokens": 12, "rank": 0, "world_size": 5}, "drop_last"),
        ({"max_tokens": 12, "batch_size": 2}, "either batch_size"),
        ({}, "either batch_size"),
    ]:
        with pytest.raises(hub.UsageError, match=message):
            view.loader(**options)
    with pytest.raises(hub.UsageError, match="needs a column of ids"):
        view[["row"]].loader(max_tokens=8)


def test_a_state_from_another_order_is_refused():
    view = numbered([3, 4, 4, 2, 1])

    def state(loader):
        next(iter(loader))
        return loader.state_dict()

    by_tokens = state(view.loader(max_tokens=8))
    for loader, given, message in [
        (view.loader(2), by_tokens, "max_tokens=8"),
        (view.loader(max_tokens=9), by_tokens, "max_tokens=8"),
        (view.loader(max_tokens=8), state(view.loader(2)), "batch_size"),
        (view.map(lambda ids: ids[:2], on="ids").loader(max_tokens=8), by_tokens, "other lengths"),
    ]:
        with pytest.raises(hub.UsageError, match=message):
            loader.load_state_dict(given)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_seeded_function_is_measured_in_each_epoch(workers):
    view = numbered([20] * 100).map(lambda ids, rng: ids[: rng.integers(1, 21)], on="ids", seed=0)
    loader, tokens = view.loader(max_tokens=40, shuffle=True, workers=workers), set()
    for _ in range(3):
        steps, batches = len(loader), list(loader)
        assert len(batches) == steps and max(batch["ids"].size for batch in batches) <= 40
        assert sorted(row for rows in rows_of(batches) for row in rows) == list(range(100))
        tokens.add(sum(batch["ids_mask"].sum() for batch in batches))
    assert len(tokens) == 3


def test_a_mix_is_measured_in_each_epoch():
    loader = hub.mix(
        [numbered([2] * 6 + [5] * 6 + [11] * 6), numbered([1] * 6)], [1, 1], length=12, sample=False
    ).loader(max_tokens=10)
    for tokens in (18, 36):
        batches = list(loader)
        assert sum(batch["ids_mask"].sum() for batch in batches) == tokens
        assert max(batch["ids"].size for batch in batches) <= 10
    with pytest.raises(hub.UsageError, match="11 tokens in epoch 2"):
        next(iter(loader))


@pytest.mark.parametrize("later", [2, 4])
def test_lengths_that_change_unannounced_raise(later):
    length = 3
    loader = numbered([5] * 4).map(lambda ids: ids[:length], on="ids").loader(max_tokens=6)
    assert [batch["ids"].shape for batch in loader] == [(2, 3)] * 2
    length = later
    with pytest.raises(hub.TransformError, match=f"row 0 has {later} tokens, and had 3"):
        next(iter(loader))
