import random
import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hub
from hub.curating.words import Words
from hub.schema import Chat, Json, List, Text

QUESTION = "What is the capital of Peru?"
LEAK, CLEAN = "Quiz:\nWHAT is  the capital, of peru", "What is the capital of Peruvian art?"


def plain(texts, questions, length):
    """The rows that leak, and how many questions are too short."""

    def split(text):
        return tuple(re.findall(r"[語言]|[^\W_語言]+", text.casefold()))

    def runs(words, count):
        return {words[at : at + count] for at in range(len(words) - count + 1)}

    usable = [words for words in map(split, questions) if len(words) >= min(5, length)]
    wanted = {run for words in usable for run in runs(words, min(length, len(words)))}
    counts = set(map(len, wanted))
    rows = [row for row, text in enumerate(texts) if any(runs(split(text or ""), n) & wanted for n in counts)]
    return rows, len(questions) - len(usable)


@pytest.mark.parametrize("kept_bits", [2**64 - 1, 1 << 63, 0], ids=["hashes", "two-hashes", "one-hash"])
@pytest.mark.parametrize("seed", range(12))
def test_it_equals_a_plain_check(seed, kept_bits, monkeypatch):
    hashes = Words.hashes
    monkeypatch.setattr(Words, "hashes", lambda self: hashes(self) & np.uint64(kept_bits))
    monkeypatch.setattr("hub.curating.runs.STEP_BYTES", 3000)
    rng = random.Random(seed)
    vocabulary = ["a", "b", "ab", "7", "straße", "мир", "語", "言", "internationalization", "internationalisation"]

    def some(most):
        return rng.choices(vocabulary, k=rng.randint(0, most))

    def written(words):
        return "".join(rng.choice([each, each.upper()]) + rng.choice([*" \n_—。", ", ", " ", ""]) for each in words)

    asked = [some(18) for _ in range(6)]
    texts = [written(some(3) + rng.choice(asked)[rng.randint(0, 2) :] + some(3)) for _ in range(60)]
    questions, length = [" ".join(words) for words in asked], [13, 1, 3, 5, 6, 10**30][seed % 6]
    texts += ["", None, *questions[:3], *questions[3].split()]
    rng.shuffle(texts)
    rows, short = plain(texts, questions, length)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert hub.View({"text": texts}).overlapping(questions, words=length).indices().tolist() == rows
    assert [re.search(r"left out (\d+) of the 6 ", str(each.message))[1] for each in caught] == [str(short)][:short]
    assert all(each.filename == __file__ for each in caught)


def test_a_run_does_not_cross_rows_or_columns():
    view = hub.View({"a": ["What is the", "capital of Peru"], "b": ["capital of Peru", "What is the"]})
    assert len(view.overlapping([QUESTION])) == 0


def test_scripts_without_spaces():
    view = hub.View(["请问秘鲁的 首都是哪里。", "秘鲁的首都是利马", "ペルーの首都はどこですか", "ถามเมืองหลวงของเปรูคือ"])
    assert view.overlapping(["秘鲁的首都是哪里?", "ﾍﾟﾙｰの首都", "เมืองหลวงของเปรู"]).indices().tolist() == [0, 2, 3]


def chat(text):
    return [{"role": "user", "content": text}, {"role": "assistant", "content": "I would have to look that up."}]


@pytest.mark.parametrize(
    ("kind", "cell"),
    [
        (Text(), str),
        (Text(tokenizer="gpt2"), str),
        (Text(tokenizer="gpt2", keep_text=False), str),
        (List(Text()), lambda text: ["one two three four five six", text]),
        (Json(), lambda text: {"turns": [1, text]}),
        (Chat(), chat),
        (Chat(tokenizer="HuggingFaceTB/SmolLM2-135M-Instruct"), chat),
        (Chat(), lambda text: [{"role": "assistant", "tool_calls": [{"name": "ask", "arguments": {"q": text}}]}]),
    ],
)
@pytest.mark.filterwarnings("ignore:overlapping left out")
def test_each_kind_of_text_on_either_side(kind, cell, tmp_path):
    ds = hub.Dataset(tmp_path / "ds", schema={"x": kind, "n": "int64"})
    ds.extend([{"x": cell(CLEAN), "n": 0}, {"x": None, "n": 1}, {"x": cell(LEAK), "n": 2}])
    assert ds.overlapping([QUESTION]).indices().tolist() == [2]
    assert ds[::-1].overlapping([QUESTION], on="x")["n"].compute().tolist() == [2]
    assert hub.View(["no", f"A {LEAK}!"]).overlapping(ds).indices().tolist() == [1]
    del ds[ds.overlapping([QUESTION]).indices()]
    assert ds["n"].compute().tolist() == [0, 1]


def test_columns_and_functions():
    view = hub.View({"a": [LEAK, CLEAN, CLEAN], "b": [CLEAN, LEAK, CLEAN]})
    assert view.overlapping([QUESTION]).indices().tolist() == [0, 1]
    assert view.overlapping([QUESTION], on="b").indices().tolist() == [1]
    assert view.map(lambda row: {"c": chat(row["b"])}).overlapping([QUESTION], on="c").indices().tolist() == [1]
    assert len(view[:0].overlapping([QUESTION])) == len(view.overlapping([])) == len(view.overlapping(view[:0])) == 0


@pytest.mark.parametrize("form", [list, set, iter, np.array, pd.Series, pa.array, hub.View])
def test_other_is_any_strings(form):
    assert hub.View([CLEAN, LEAK + "\ud800"]).overlapping(form([QUESTION])).indices().tolist() == [1]


def test_workers_find_the_same_rows(tmp_path):
    ds = hub.ingest([{"text": CLEAN if row % 7 else LEAK} for row in range(500)], tmp_path / "ds")
    assert ds.overlapping([QUESTION], workers=2).indices().tolist() == list(range(0, 500, 7))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"other": QUESTION}, "Put one string in a list"),
        ({"other": None}, "a view or a list of strings"),
        ({"other": {"question": [QUESTION]}}, "a view or a list of strings"),
        ({"other": pd.DataFrame({"question": [QUESTION]})}, r"a table or chats in hub.View\(\)"),
        ({"other": [QUESTION, 3]}, "item 1 is 3"),
        ({"other": hub.View({"n": [1]})}, "no column holds text"),
        ({"on": "n"}, "column 'n' is .* no text"),
        ({"on": "txet"}, "txet"),
        ({"on": ["text"]}, "one column"),
        ({"words": 0}, "words is a whole number"),
        ({"words": 2.5}, "words is a whole number"),
        ({"workers": 0}, "workers"),
        ({"engine": "spark"}, "engine"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(hub.HubError, match=message):
        hub.View({"text": [LEAK], "n": [1]}).overlapping(**{"other": [QUESTION]} | options)
