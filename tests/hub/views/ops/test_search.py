import pickle
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hub
from hub.schema import Chat, ClassLabel, Json, Text

TEXTS = ["The cat sat.", "a dog", None, "", "Cat (big)", "naïve cat\n", "日本語のcat", "c.t"]


@pytest.fixture
def ds(tag, bert):
    schema = {"text": Text(), "title": Text(tokenizer=False), "label": ClassLabel(["cat", "dog"]), "n": "int64"}
    ds = hub.Dataset(tag, schema=schema, tokenizer=bert)
    ds.extend({"text": TEXTS, "title": ["", "cat", *[""] * 6], "label": [1] * 7 + [0], "n": range(8)})
    return ds


def test_it_looks_in_every_text_column_unless_one_is_named(ds):
    for _ in ("in the buffer", "stored"):
        assert ds.search("cat").indices().tolist() == [0, 1, 5, 6]
        assert ds.search("cat", on="text").indices().tolist() == [0, 5, 6]
        assert ds.search("cat", on="label").indices().tolist() == [7]
        assert ds.search("c.t").indices().tolist() == [7]
        assert ds.search("(big").indices().tolist() == [4]
        assert ds.search("(?i)^c.t", on="text", regex=True).indices().tolist() == [4, 7]
        assert ds.search("", on="text").indices().tolist() == [0, 1, 3, 4, 5, 6, 7]
        ds.commit()


def test_the_result_is_an_ordinary_view(ds):
    found = ds[::-1].search("cat", on="text").search("語")
    assert found["text"].text().compute() == ["日本語のcat"]
    np.testing.assert_array_equal(found["text", 0].compute(), ds["text", 6].compute())
    assert found["text", 0, :2].compute().tolist() == ds["text", 6].compute()[:2].tolist()
    assert found.rename({"n": "m"})["m"].compute().tolist() == [6]
    np.testing.assert_array_equal(found.pack(8)["input_ids"].compute(), ds[6:7].pack(8)["input_ids"].compute())
    found["n", 0] = 60
    assert ds["n", 6].compute() == 60
    assert pickle.loads(pickle.dumps(found))["n"].compute().tolist() == [60]
    assert len(ds[:0].search("cat")) == len(ds.search("zebra")) == 0


def test_it_sees_what_a_function_made(ds):
    shouted = ds.drop_nulls().text().map(lambda row: {"loud": row["text"].upper(), "n": row["n"]})
    assert shouted.search("CAT")["n"].compute().tolist() == [0, 4, 5, 6]
    assert hub.View(["ab", "cd", "bc"]).search("c").compute() == ["cd", "bc"]


def test_chats_are_searched_by_content_and_json_as_written(tmp_path):
    ds = hub.Dataset(tmp_path / "ds", schema={"chat": Chat(), "meta": Json()})
    for said, meta in (('say "hi"', {"k": "é"}), ("the user left", [1])):
        ds.append({"chat": [{"role": "user", "content": said}], "meta": meta})
    assert ds.search('"hi"').indices().tolist() == [0]
    assert ds.search("user").indices().tolist() == [1]
    assert ds.search('"k": "é"', on="meta").indices().tolist() == [0]


def test_what_cannot_be_searched_is_refused(ds):
    with pytest.raises(hub.UsageError, match=r"'n' is int64.*filter"):
        ds.search("1", on="n")
    with pytest.raises(hub.UsageError, match="no column holds text"):
        ds[["n"]].search("1")
    with pytest.raises(hub.UsageError, match="not a regular expression"):
        ds.search("(", regex=True)
    with pytest.raises(hub.UsageError, match="is a str"):
        ds.search(b"cat")
    with pytest.raises(hub.ColumnNotFoundError):
        ds.search("cat", on="txet")


def test_many_batches_keep_their_order(tmp_path):
    ds = hub.Dataset(tmp_path / "ds", schema={"text": Text()})
    ds.extend({"text": [f"row {number}" for number in range(200_000)]})
    assert ds.search("777").indices().tolist() == [number for number in range(200_000) if "777" in str(number)]


ATOMS = [
    *("a", "K", "i", "é", "ı", ".", "^", "$", r"\w", r"\W", r"\b", r"\B", r"\d", r"\s", r"\S", "[^a]", r"\n", r"\Z"),
    *("a{,2}", "a{02}", "a*", "|", "(a)\\1", "(?=a)", "(?i:k)", "(?i:ı)", r"(?i:\x69)", "(?s:.)", "(?m:^a$)", r"\\E"),
    *(r"[\w-]", r"\u00e9", r"\351", "a+?", "a++"),
]
ROWS = ["", "a", "aa\n", "é", "aéK", "\u212a", "İ", "I i", "٣", "\v", "\x1c", "\xa0", "\\E", "a\nb", "a{,2}", "\0"]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(ATOMS), min_size=1, max_size=3).map("".join), st.booleans())
def test_a_pattern_means_what_it_means_to_python(pattern, regex):
    expected = [row for row in ROWS if (re.search(pattern, row) if regex else pattern in row)]
    assert list(hub.View(ROWS).search(pattern, regex=regex)) == expected
