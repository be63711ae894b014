import random
import re
from datetime import UTC, date, datetime, timedelta, timezone
from itertools import combinations
from pydoc_data.topics import topics

import numpy as np
import pytest

import hub
from hub.arrays.cells import Objects
from hub.arrays.ragged import Ragged
from hub.curating import exact, groups, minhash, near, partitions
from hub.schema import Chat

SENTENCE = "It was the best of times, it was the worst of times, it was the age of wisdom"


@pytest.fixture
def on_disk(monkeypatch, tmp_path):
    """Even a few rows go the way that billions do. Gives the folder of the temporary files."""
    monkeypatch.setattr(partitions, "HELD_BYTES", 500)
    monkeypatch.setattr(partitions, "PARTITION_BYTES", 4000)
    monkeypatch.setattr(groups, "HELD_ROWS", 7)
    monkeypatch.setattr(exact, "HELD_ROWS", 0)
    (folder := tmp_path / "keys").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder


def planted(count=400):
    """Paragraphs of Python's manual, and copies of them with a few words changed."""
    rng = random.Random(0)
    paragraphs = {
        " ".join(re.findall("[a-z0-9]+", each.lower())) for text in topics.values() for each in text.split("\n\n")
    }
    originals = rng.sample(sorted(each for each in paragraphs if each.count(" ") > 12), count)
    texts = list(originals)
    for words in map(str.split, originals):
        for _ in range(rng.choice([0, 0, 1, 2])):
            words[rng.randrange(len(words))] = "changed"
        texts.append(" ".join([*words, *["more"] * rng.randint(0, 2)]))
    rng.shuffle(texts)
    return texts


def runs(units):
    return {tuple(units[start : start + 5]) for start in range(max(1, len(units) - 4))}


def pairs_of(view):
    return dict(zip(view.indices().tolist(), view["duplicate_of"].compute().tolist()))


@pytest.mark.parametrize("tokenizer", [None, "gpt2"])
@pytest.mark.parametrize("similarity", [0.5, 0.8])
def test_near_copies_agree_with_exact_similarity(tokenizer, similarity):
    texts = planted()
    ds = hub.ingest({"text": texts}, "texts", tokenizer=tokenizer)
    sets = [runs(each.tolist() if tokenizer else each.split()) for each in ds["text"]]
    scores = {
        (a, b): len(sets[a] & sets[b]) / len(sets[a] | sets[b])
        for a, b in combinations(range(len(sets)), 2)
        if not sets[a].isdisjoint(sets[b])
    }
    kept_for = pairs_of(ds.duplicates("text", similarity))
    close = [pair for pair, score in scores.items() if similarity + 0.1 < score < 1]
    assert len(close) > 50
    assert np.mean([kept_for.get(a, a) == kept_for.get(b, b) for a, b in close]) >= 0.98
    assert kept_for.keys() <= {row for pair, score in scores.items() if score >= similarity for row in pair}
    assert all(kept < row and kept not in kept_for for row, kept in kept_for.items())
    assert ds.unique("text", similarity).indices().tolist() == [row for row in range(len(ds)) if row not in kept_for]


def test_jaccard_equals_that_of_sets():
    rng = np.random.default_rng(0)
    these, those = ([rng.integers(0, 2, rng.integers(0, 30)) for _ in range(300)] for _ in range(2))
    sets = [(runs(a.tolist()), runs(b.tolist())) for a, b in zip(these, those)]
    found = minhash.jaccard(Ragged.from_rows(these), Ragged.from_rows(those))
    assert found.tolist() == [len(a & b) / len(a | b) for a, b in sets]


@pytest.mark.parametrize("similarity", [None, 0.8])
def test_workers_and_disk_change_nothing(similarity, request):
    ds = hub.ingest({"text": planted()}, "texts")
    expected = pairs_of(ds.duplicates("text", similarity))
    assert len(expected) > 50
    assert pairs_of(ds.duplicates("text", similarity, workers=2)) == expected
    folder = request.getfixturevalue("on_disk")
    assert pairs_of(ds.duplicates("text", similarity)) == expected
    assert set(range(len(ds))) - set(ds.unique("text", similarity).indices()) == expected.keys()
    assert not list(folder.iterdir())


@pytest.mark.parametrize("tokenizer", [None, "gpt2"])
def test_short_and_empty_texts_are_not_all_alike(tokenizer):
    texts = ["", "yes", "no", None, "!!!", "???", "yes no", "no yes", "", "yes", None, "!!!", "🙂", "🙃"]
    ds = hub.ingest({"text": texts}, "texts", tokenizer=tokenizer)
    for view in (ds, ds.map(dict)):
        assert pairs_of(view.duplicates("text", 0.8)) == {8: 0, 9: 1, 10: 3, 11: 4}
        assert len(view[:0].unique("text", 0.8)) == len(view[:1].duplicates("text", 0.8)) == 0
    assert ds[:0].duplicates("text").columns == ["text", "duplicate_of"]


def test_words_ignore_case_and_need_no_spaces():
    chinese = "天地玄黄宇宙洪荒日月盈昃辰宿列张寒来暑往秋收冬藏"
    view = hub.View([SENTENCE, chinese, SENTENCE.upper() + "!", chinese + "闰", chinese[::-1]])
    assert pairs_of(view.duplicates(similarity=0.8)) == {2: 0, 3: 1}


@pytest.mark.parametrize("tokenizer", [None, "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_chats_go_by_what_was_said(tokenizer):
    system = [{"role": "system", "content": " ".join(planted(10))}]
    said = [("Hi", "Hello"), ("Bye", "Goodbye"), ("Quote", SENTENCE), ("Quote", SENTENCE + " too")]
    chats = [[{"role": "user", "content": a}, {"role": "assistant", "content": b}] for a, b in said]
    for name, rows in {"plain": chats, "prompted": [system + each for each in chats]}.items():
        ds = hub.ingest({"chat": rows}, name, schema={"chat": Chat()}, tokenizer=tokenizer)
        assert pairs_of(ds.duplicates("chat", 0.8)) == {3: 2}


def test_one_text_many_times_is_compared_a_linear_number_of_times(monkeypatch):
    compared = []
    monkeypatch.setattr(near, "jaccard", lambda a, b: compared.append(len(a)) or minhash.jaccard(a, b))
    assert len(hub.View([SENTENCE] * 20_000).unique(similarity=0.8)) == 1
    assert not compared
    assert len(hub.View([f"{SENTENCE} {n}" for n in range(5000)]).unique(similarity=0.8)) == 1
    assert 5000 <= sum(compared) < 50_000


def test_duplicate_of_counts_the_datasets_rows():
    ds = hub.ingest({"text": ["b", "a", "b", "c", "a", "b"]}, "texts", tokenizer="gpt2")
    assert pairs_of(ds[1:].duplicates("text")) == {4: 1, 5: 2}
    assert pairs_of(ds[::-1].duplicates("text", 1)) == {2: 5, 1: 4, 0: 5}
    stored = ds.duplicates("text").store("dropped")
    assert list(stored.text()) == [{"text": t, "duplicate_of": n} for t, n in [("b", 0), ("a", 1), ("b", 0)]]
    assert hub.concat([ds[:2], stored[["text"]]]).duplicates("text")["duplicate_of"].compute().tolist() == [0, 1, 0]
    with hub.Dataset("texts") as writer:
        del writer[writer.duplicates("text").indices()]
        assert list(writer.text()["text"]) == ["b", "a", "c"]


def test_digests_are_equal_where_values_are():
    noon = datetime(2024, 1, 1, 12, tzinfo=UTC)
    values = [
        None,
        "None",
        "",
        0,
        -0.0,
        1,
        1.0,
        1 + 0j,
        1j,
        "1",
        True,
        0.5,
        np.float32(0.5),
        2**70,
        2.0**70,
        -1,
        2**64 - 1,
    ]
    values += [np.nan, float("nan"), np.inf, -np.inf, {"a": 1}, {"a": 1.0}, [1], np.ones(1, "u1"), np.ones(1, "i8")]
    values += [noon, noon.astimezone(timezone(timedelta(hours=2))), noon.replace(tzinfo=None), date(2024, 1, 1)]
    keys, digests = exact._keys(Objects(values), 99), exact.digests(Objects(values))[0][0].tolist()
    assert [digests.index(each) for each in digests] == [keys.index(each) for each in keys]


def test_exact_copies_on_disk_equal_a_dict(on_disk):
    rng = random.Random(0)
    columns = {
        "n": [rng.choice([None, *range(200)]) for _ in range(900)],
        "s": [str(rng.randrange(400)) for _ in range(900)],
    }
    view = hub.View(columns)
    for name, values in columns.items():
        firsts = dict(enumerate(map(values.index, values)))
        assert pairs_of(view.duplicates(name)) == {row: first for row, first in firsts.items() if row != first}
        assert view.unique(name).indices().tolist() == sorted(set(firsts.values()))


def test_a_folder_that_takes_no_keys_is_named(on_disk):
    on_disk.rmdir()
    with pytest.raises(hub.StorageError, match=r"keys .*TMPDIR"):
        hub.View(range(100)).unique()


def test_groups_equal_a_plain_model():
    rng = np.random.default_rng(0)
    found, model = groups.Groups(300), list(range(300))
    for pairs in np.split(rng.integers(0, 300, (200, 2)), 10):
        found.join(pairs)
        for a, b in pairs:
            joined = model[a], model[b]
            model = [min(joined) if each in joined else each for each in model]
        assert found.first(np.arange(150)).tolist() == model[:150]


@pytest.mark.parametrize("call", ["unique", "duplicates"])
def test_bad_arguments(call):
    method = getattr(hub.View({"text": ["a"], "n": [1], "ids": [[1, 2]]}), call)
    for similarity in (0, -1, 80, float("nan"), "0.8", True):
        with pytest.raises(hub.UsageError, match="above 0 and at most 1"):
            method("text", similarity)
    for name in ("n", "ids"):
        with pytest.raises(hub.UsageError, match=f"'{name}' is .* for text and chats"):
            method(name, 0.8)
    with pytest.raises(hub.UsageError, match=f"{call} takes the name of one column"):
        method(similarity=0.8)
    with pytest.raises(hub.ColumnNotFoundError):
        method("txt", 0.8)
    with pytest.raises(hub.UsageError, match="workers"):
        method("text", workers=0)
    with pytest.raises(hub.SchemaError, match="already has a column"):
        hub.View({"duplicate_of": [1]}).duplicates()


def test_texts_that_the_tokenizer_does_not_know_are_not_all_alike():
    texts = ["ᚠᚢᚦ ᚨᚱ ᚲᚷ ᚹᚺ ᚾᛁ ᛃᛇ", "ᛈᛉ ᛊᛏ ᛒᛖ ᛗᛚ ᛜᛞ ᛟᚠ", SENTENCE, SENTENCE + ", too"]
    ds = hub.ingest({"text": texts}, "texts", tokenizer="bert-base-cased")
    assert ds["text", 0].compute().tolist() == ds["text", 1].compute().tolist()
    assert ds.unique("text", similarity=0.8).indices().tolist() == [0, 1, 2]
