import random
from collections import Counter

import numpy as np
import pytest
import torch

import hub
from hub.schema import Text
from hub.storage.format import piece
from hub.storage.read import gathering
from hub.storage.read.part import PartReader
from hub.training import feeder
from hub.training.packing.packed import Pack
from tests.conftest import pretrained
from tests.plain import plain


def documents(tokenizer, texts):
    """Each text with the tokenizer's special tokens, ending in exactly one end token."""
    end = tokenizer.eos_token_id if tokenizer.eos_token_id is not None else tokenizer.sep_token_id
    found = tokenizer(texts)["input_ids"] if texts else []
    for ids in found:
        while ids and ids[-1] == end:
            ids.pop()
        ids.append(end)
    return found


def segments(batch, pad):
    """Splits packed rows where positions restart. A segment that carries no label and only pads is left out."""
    found = []
    for ids, labels, positions in zip(*(batch[name].tolist() for name in ("input_ids", "labels", "position_ids"))):
        starts = [at for at, position in enumerate(positions) if position == 0]
        assert starts[0] == 0
        for start, stop in zip(starts, [*starts[1:], len(ids)]):
            assert positions[start:stop] == list(range(stop - start))
            if stop == len(ids) and set(labels[start:]) == {-100} and set(ids[start:]) == {pad}:
                found.append(None if stop - start > 1 else ids[start:])
            else:
                assert labels[start:stop] == [-100, *ids[start + 1 : stop]]
                found.append(ids[start:stop])
    return [each for each in found if each is not None]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("name", ["bert-base-cased", "roberta-base", "t5-small"])
def test_packing_loses_no_token(name, seed, monkeypatch):
    monkeypatch.setattr(piece, "CHUNK_BYTES", 32)
    tokenizer, rng = pretrained(name), random.Random(seed)
    words = ["a", "dog", "runs", "far"] + [tokenizer.eos_token or tokenizer.sep_token] * (seed % 2)
    texts = [" ".join(rng.choices(words, k=rng.choice([0, 1, 3, 9, 40]))) for _ in range(rng.randrange(1, 60))]
    ds = hub.Dataset("ds", schema={"text": Text(), "n": int}, tokenizer=tokenizer)
    for start in range(0, len(texts), 25):
        ds.extend([{"text": text, "n": 0} for text in texts[start : start + 25]])
        ds.commit()
    ds.append({"text": "", "n": 0})
    texts.append("")
    pad, length = tokenizer.pad_token_id, rng.choice([1, 2, 7, 16, 64])
    chosen = rng.choice([slice(None), slice(3, None), slice(None, None, -2)])
    expected = documents(tokenizer, texts[chosen])
    stream = [token for ids in expected for token in ids]
    for view in (ds[chosen], ds.map(dict)[chosen], ds[chosen].text()):
        packed = view.pack(length)
        batch = packed.compute()
        assert batch["input_ids"].ravel().tolist() == stream + [pad] * (-len(stream) % length)
        cuts = set(np.cumsum([0, *map(len, expected)]).tolist()) | set(range(0, len(stream), length))
        assert set(np.flatnonzero(batch["position_ids"].ravel() == 0).tolist()) | {len(stream)} == cuts
        assert [token for ids in segments(batch, pad) for token in ids if token != pad] == stream
        order = rng.choices(range(len(packed)), k=len(packed))
        assert packed["input_ids", order].compute().tolist() == batch["input_ids"][order].tolist()

        batch = view.pack(length, strategy="best_fit").shuffle().compute()
        whole = [ids[start : start + length] for ids in expected for start in range(0, len(ids), length)]
        assert Counter(tuple(ids) for ids in segments(batch, pad) if ids != [pad]) == Counter(map(tuple, whole))
        assert len(batch["input_ids"]) <= 1.25 * len(packed) + 1


@pytest.mark.parametrize("strategy", ["concat", "best_fit"])
@pytest.mark.parametrize("name", ["gpt2", "roberta-base"])
def test_a_loader_gives_the_rows_that_are_read_one_by_one(name, strategy, monkeypatch):
    monkeypatch.setattr(piece, "CHUNK_BYTES", 64)
    monkeypatch.setattr(gathering, "FEW_RANGES", 4)
    monkeypatch.setattr(feeder, "READ_BYTES", 1000)
    rng = random.Random(0)
    ds = hub.Dataset("ds", schema={"text": Text()}, tokenizer=pretrained(name))
    for _ in range(3):
        ds.extend({"text": [" ".join(rng.choices("abcdef", k=rng.choice([0, 1, 5, 40]))) for _ in range(50)]})
        ds.commit()
    whole, some, joined = (each.pack(16, strategy=strategy) for each in (ds, ds[::-2], hub.concat([ds[:9], ds])))
    for view in (whole, some.shuffle(), joined, hub.concat([whole[:3], some]), hub.mix([whole, some], [20, 1])):
        batches, rows = list(view.loader(3)), [view[row].compute() for row in range(len(view))]
        for column in ("input_ids", "labels", "position_ids"):
            assert {batch[column].dtype for batch in batches} == {np.dtype(np.int64)}
            assert np.concatenate([batch[column] for batch in batches]).tolist() == [plain(row[column]) for row in rows]


@pytest.mark.parametrize("strategy", ["concat", "best_fit"])
def test_stored_offsets_pack_as_measured_ones_do(gpt2, strategy):
    rng = random.Random(0)
    texts = ["a " * rng.randrange(9) + gpt2.eos_token * (rng.random() < 0.05) for _ in range(400)]
    with hub.Dataset("ds", shape=(403,), schema={"text": Text()}, tokenizer=gpt2) as ds:
        ds["text", :200], ds["text", 203:403] = texts[:200], texts[200:]
        ds.commit()
        ds["text", 200:203] = [""] * 3
    measured = plain(ds.map(dict).pack(16, strategy=strategy).compute())
    for _ in range(2):  # The first must leave the offsets as they were.
        assert plain(ds.pack(16, strategy=strategy).compute()) == measured


def test_offsets_that_cannot_be_read_name_their_column(gpt2, monkeypatch):
    def unreadable(*_):
        raise ValueError

    with hub.Dataset("ds", schema={"text": Text()}, tokenizer=gpt2) as ds:
        ds.extend({"text": ["a", "b c"] * 200})
    monkeypatch.setattr(PartReader, "places", unreadable)
    with pytest.raises(hub.CorruptDataError, match="column 'text'"):
        hub.load_dataset("ds").pack(16).compute()


@pytest.mark.parametrize("workers", [0, 1])
def test_labels_owe_nothing_to_the_ids_that_a_loop_was_given(gpt2, workers):
    ds = hub.Dataset("ds", schema={"text": Text()}, tokenizer=gpt2)
    ds.extend({"text": ["a b c d e"[: 1 + row % 9] for row in range(200)]})
    for packed in (ds.pack(8), ds.map(dict).pack(8)):
        expected, found = packed.compute()["labels"].tolist(), []
        for batch in packed.loader(4, workers=workers):
            batch["input_ids"][:] = 0
            found += batch["labels"].tolist()
        assert found == expected
        assert np.concatenate(list(packed["labels"].loader(4, workers=workers))).tolist() == expected


@pytest.mark.parametrize("columns", [["labels"], ["labels", "position_ids"], ["input_ids", "labels"]])
def test_a_loaders_reads_stay_small_whichever_columns_are_chosen(gpt2, columns, monkeypatch):
    ds = hub.Dataset("ds", schema={"text": Text()}, tokenizer=gpt2)
    ds.extend({"text": [[1] * 4999] * 20})
    sizes, reads = [], Pack.reads

    def noted(pack, rows, cuts, epoch):
        sizes.extend(np.diff(cuts))
        return reads(pack, rows, cuts, epoch)

    monkeypatch.setattr(Pack, "reads", noted)
    monkeypatch.setattr(feeder, "READ_BYTES", 20_000)
    assert len(list(ds.pack(1000)[columns].loader(1))) == sum(sizes) == 100
    assert 1 < max(sizes) <= 5  # Their ids, at two bytes each, are held to half a read.


@pytest.mark.parametrize("strategy", ["concat", "best_fit"])
def test_a_packed_batch_has_three_columns_and_no_mask(gpt2, strategy):
    ds = hub.Dataset("ds", schema={"title": Text(), "body": Text()}, tokenizer=gpt2)
    ds.append({"title": "a", "body": "b c"})
    packed = ds.pack(4, "body", strategy)
    expected = {"input_ids": [[65, 269, 50256, 50256]], "labels": [[-100, 269, 50256, -100]]}
    for batch in (packed.compute(), next(iter(packed.loader(1)))):
        assert plain(batch) == expected | {"position_ids": [[0, 1, 2, 0]]}
    with pytest.raises(hub.UsageError, match="'title', 'body'"):
        ds.pack(4)


def test_separators_and_pinning(gpt2):
    ds = hub.Dataset("ds", schema={"text": Text()}, tokenizer=gpt2)
    ds.extend({"text": ["a b", "c<|endoftext|>"]})
    packed = ds.pack(6)
    ds["text", 0] = "changed"
    assert gpt2.decode(packed["input_ids", 0].compute()) == "a b<|endoftext|>c<|endoftext|><|endoftext|>"
    assert packed["labels", 0].compute().tolist() == [-100, 275, 50256, -100, 50256, -100]
    for separator in ("\n", 198, [198]):
        assert gpt2.decode(ds.pack(5, separator=separator)["input_ids", 0].compute()) == "changed\nc<|endoftext|>\n"
    ds.append({"text": None})
    with pytest.raises(hub.SchemaError, match="drop_nulls"):
        ds.pack(4)
    assert len(ds.drop_nulls().pack(4)) == 1


def test_a_packed_rows_logits_equal_those_of_its_segments(gpt2):
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.manual_seed(0)
    model = GPT2LMHeadModel(GPT2Config(n_embd=16, n_layer=2, n_head=2)).eval()
    ds = hub.Dataset("ds", schema={"text": Text()}, tokenizer=gpt2)
    ds.extend({"text": ["One short text.", "Another, which is a little longer.", "Tiny.", "The last of them all."]})
    batch = next(iter(ds.pack(14).loader(2, output="torch")))
    with torch.no_grad():
        together = model(**batch, use_cache=False).logits.flatten(0, 1)
        starts = (batch["position_ids"].flatten() == 0).nonzero().flatten()
        alone = [model(ids[None]).logits[0] for ids in batch["input_ids"].flatten().tensor_split(starts[1:])]
    assert len(alone) >= 5
    torch.testing.assert_close(together, torch.cat(alone))
