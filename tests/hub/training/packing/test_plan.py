"""Plans over many blocks, which are made tiny here."""

import os
import pickle
import random
from pathlib import Path

import numpy as np
import pytest

import hub
from hub.schema import Chat, Text
from hub.storage.read.memory import Budget
from hub.training import checks, passes
from hub.training.packing import best_fit, details, end_to_end, plan
from hub.training.packing.labelled import Documents
from hub.training.packing.lengths import StoredLengths
from hub.views.ops.mix import frozen
from tests.conftest import pretrained

END = 50256
STRATEGIES = ["concat", "best_fit"]


@pytest.fixture(autouse=True)
def tiny_blocks(monkeypatch):
    monkeypatch.setattr(passes, "BLOCK_ROWS", 4)
    monkeypatch.setattr(passes, "PART_BLOCKS", 2)
    monkeypatch.setattr(best_fit, "NEIGHBOURS", 7)
    monkeypatch.setattr(end_to_end, "PAGE_DOCUMENTS", 3)
    monkeypatch.setattr(plan, "WHOLE_BYTES", 0)


def random_texts(rng, count, ended=0.0):
    lengths = rng.choices([0, 1, 3, 7, 8, 30], k=count)
    return [[*rng.choices(range(1, 999), k=length), *[END] * (rng.random() < ended)] for length in lengths]


def stored(tag, texts, tokenizer, each=15):
    ds = hub.Dataset(tag, schema={"text": Text(keep_text=False)}, tokenizer=tokenizer)
    for start in range(0, len(texts), each):
        ds.extend({"text": [np.array(ids, int) for ids in texts[start : start + each]]})
        ds.commit()
    return ds


def model(texts, length, strategy, overflow="split"):
    documents = [[token for token in ids if token != END] for ids in texts]
    if overflow == "drop":
        documents = [ids for ids in documents if len(ids) < length]
    documents = [[*ids[: length - 1 if overflow == "truncate" else None], END] for ids in documents]
    if strategy == "concat":
        documents = [[token for ids in documents for token in ids]]
    rows = segments = [ids[start : start + length] for ids in documents for start in range(0, len(ids), length)]
    if strategy == "best_fit":
        rows = []
        for start in range(0, len(segments), best_fit.NEIGHBOURS):
            group, joined = segments[start : start + best_fit.NEIGHBOURS], {}
            for ids, row in zip(group, best_fit._assign(np.array(list(map(len, group))), length)):
                joined.setdefault(row, []).extend(ids)
            rows += joined.values()
    return [ids + [END] * (length - len(ids)) for ids in rows]


def ids_of(view):
    return view["input_ids"].compute().tolist()


def entries():
    return list(Path(os.environ["HUB_CACHE"]).rglob("*-plan"))


def counted(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **named: calls.append(given) or original(*given, **named))
    return calls


@pytest.mark.parametrize("seed", range(8))
def test_a_plan_agrees_with_lists(gpt2, seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(plan, "WHOLE_BYTES", rng.choice([0, 0, 1 << 20]))
    monkeypatch.setattr(details, "LENGTHS", Budget(rng.choice([1, 1 << 20])))
    texts = random_texts(rng, rng.randrange(30, 70), ended=0.05 * (seed % 2))
    ds = stored("ds", texts, gpt2)
    del ds[20], texts[20]
    views = [
        (ds, texts),
        (ds[7:], texts[7:]),
        (ds[:0], []),
        (ds[::-2], texts[::-2]),
        (hub.concat([ds[:17], ds]), texts[:17] + texts),
        (ds.map(dict), texts),
    ]
    for view, expected in views:
        for strategy in STRATEGIES:
            length, overflow = rng.choice([2, 8, 9, 50]), rng.choice(["split", "split", "truncate", "drop"])
            packed = view.pack(length, strategy=strategy, overflow=overflow)
            rows = model(expected, length, strategy, overflow)
            assert len(packed) == len(rows)
            order = rng.choices(range(len(rows)), k=min(5, len(rows)))
            assert ids_of(pickle.loads(pickle.dumps(packed))[order]) == [rows[row] for row in order]
            assert ids_of(packed) == rows


def test_whole_pieces_need_no_pass(gpt2, monkeypatch):
    texts = random_texts(random.Random(0), 60)
    texts[50].append(END)
    ds, calls = stored("ds", texts, gpt2), counted(monkeypatch, StoredLengths, "of")
    hub.concat([ds, ds[10:30]]).pack(8)
    assert sorted(row for _, rows, _ in calls for row in rows) == list(range(45, 65))


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_pass_is_made_once_for_the_same_rows_and_settings_alone(gpt2, strategy, monkeypatch):
    texts = random_texts(random.Random(0), 60)
    ds = stored("ds", texts, gpt2)
    cases = [
        (rows, length, overflow)
        for rows in (slice(0, None, 2), slice(1, None, 2))
        for length in (8, 9)
        for overflow in ("split", "drop", "truncate")
    ]
    for _ in range(2):
        for rows, length, overflow in cases:
            packed = ds[rows].pack(length, strategy=strategy, overflow=overflow)
            assert ids_of(packed) == model(texts[rows], length, strategy, overflow)
        ds["text", 0] = np.array(texts[0] + [5] * 3)
        texts[0] += [5] * 3
    ds[::2].pack(8, strategy=strategy)
    calls = counted(monkeypatch, StoredLengths, "of")
    assert len(hub.load_dataset("ds")[::2].pack(8, strategy=strategy)) == len(model(texts[::2], 8, strategy))
    assert not calls


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_functions_share_no_plan_and_run_once_to_be_measured(gpt2, strategy):
    texts = random_texts(random.Random(0), 60)
    ds, seen = stored("ds", texts, gpt2), []
    for most in (2, 5):
        view = ds.map(lambda ids, most=most: seen.append(1) or ids[:most], on="text")
        packed = view.pack(8, strategy=strategy)
        assert ids_of(packed) == model([ids[:most] for ids in texts], 8, strategy)
    seen.clear()
    view.pack(8, strategy=strategy, overflow="error")
    assert 60 <= len(seen) < 70  # A few rows show the schema.


@pytest.mark.parametrize("harm", ["cut", "flipped", "swapped", "unwritable", "off"])
def test_a_harmed_cache_only_costs_time(gpt2, harm, monkeypatch, tmp_path):
    texts = random_texts(random.Random(0), 40)
    ds = stored("ds", texts, gpt2)
    ds.pack(8, strategy="best_fit")
    mapped = ds.map(dict).pack(8)
    contents = [path.read_bytes() for path in entries()]
    assert len(contents) > 10
    for number, (path, data) in enumerate(zip(entries(), contents)):
        flipped = data[:-5] + bytes([data[-5] ^ 1]) + data[-4:]
        path.write_bytes({"flipped": flipped, "swapped": contents[number - 1]}.get(harm, data[:number]))
    if harm == "unwritable":
        (tmp_path / "file").touch()
        monkeypatch.setenv("HUB_CACHE", str(tmp_path / "file"))
    monkeypatch.setenv("HUB_CACHE_SIZE", "0" if harm == "off" else "1GB")
    assert ids_of(ds.pack(8, strategy="best_fit")) == model(texts, 8, "best_fit")
    assert ids_of(mapped) == model(texts, 8, "concat")


def test_a_function_that_is_measured_again_must_give_the_same_lengths(gpt2, monkeypatch):
    monkeypatch.setenv("HUB_CACHE_SIZE", "0")
    most = [3]
    packed = stored("ds", [[1] * 9] * 40, gpt2).map(lambda ids: ids[: most[0]], on="text").pack(8)
    most[0] = 4
    with pytest.raises(hub.TransformError, match="rows 0 to 3 has another length"):
        packed[0].compute()


def test_rows_that_are_too_long_are_counted_over_all_blocks(gpt2):
    ds = stored("ds", [[1] * {21: 9, 38: 20}.get(row, 2) for row in range(40)], gpt2)
    for _ in range(2):
        with pytest.raises(hub.UsageError, match="2 of 40 rows have over 8 tokens, first row 21, and the longest 21"):
            ds.pack(8, overflow="error")


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_chats_are_measured_once_and_pack_as_a_whole_plan_does(strategy, monkeypatch):
    turns = [
        [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b " * (1 + n % 13)}] for n in range(40)
    ]
    with hub.Dataset("ds", schema={"chat": Chat()}, tokenizer=pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")) as ds:
        ds.extend({"chat": turns})
    first = ds.pack(128, strategy=strategy).compute()
    calls = counted(monkeypatch, Documents, "_derive")
    again = hub.load_dataset("ds").pack(128, strategy=strategy)
    assert not calls
    monkeypatch.setattr(plan, "WHOLE_BYTES", 1 << 20)
    assert all(np.array_equal(first[name], cells) for name, cells in again.compute().items())
    assert (first["labels"] != -100).sum() > 40


def test_a_loader_looks_for_unwritten_cells_once(gpt2, monkeypatch):
    with hub.Dataset("ds", shape=(50,), schema={"text": Text()}, tokenizer=gpt2) as ds:
        ds["text", :40] = ["a b"] * 40
    calls = counted(monkeypatch, checks, "unwritten_cells")
    for _ in range(2):
        assert len(list(ds[:40].pack(6).loader(10))) == 2
    assert len(calls) == 1
    for _ in range(2):
        with pytest.raises(hub.SchemaError, match="row 40 was never written"):
            ds[:41].pack(6)


def test_only_views_with_the_same_cells_have_the_same_key(gpt2, tmp_path):
    texts = random_texts(random.Random(0), 40)
    ds, other = stored("ds", texts, gpt2), stored("other", texts[::-1], gpt2)

    def keys():
        mixes = [hub.mix([ds, other], [1, 3], seed=seed, sample=sample) for seed in (0, 1) for sample in (True, False)]
        views = [ds, other, ds[1:], ds[[1, 2]], ds[[2, 1]], ds.shuffle(0), ds.shuffle(1), *ds.split(0.5, 0.5), *mixes]
        nodes = [view._node for view in (*views, hub.concat([ds, other]), hub.concat([other, ds]))]
        return [passes.view_key(node) for node in (*nodes, frozen(mixes[1]._node, 1), frozen(mixes[1]._node, 2))]

    assert keys() == keys() and all(keys()) and len(set(keys())) == len(keys())
    ds.export(tmp_path / "rows.parquet")
    for view in (ds.map(dict), ds.text().tokens(lambda text: [1]), hub.scan(tmp_path / "rows.parquet")):
        assert passes.view_key(view._node) is None
