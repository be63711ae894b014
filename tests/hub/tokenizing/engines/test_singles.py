import numpy as np
import pytest

import hub
from benchmarks.exactness import code_point_texts, random_texts
from hub.tokenizing import Tokenizer
from hub.tokenizing.engines import bpe, singles
from tests.hub.tokenizing.variants import prose

pytest.importorskip("fastokens")


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(singles, "BUILD_AFTER_TEXTS", 1)


def test_single_texts_get_the_tokenizers_own_ids(gpt2, monkeypatch):
    monkeypatch.setattr(singles, "CHECK_EVERY", 1 << 60)
    tokenizer = Tokenizer.of(gpt2)
    texts = ["", *prose(), *random_texts(0, 1500, ["<|endoftext|>"]), *next(code_point_texts(step=997))]
    assert [tokenizer.encode_one(text).tolist() for text in texts] == gpt2(texts, verbose=False)["input_ids"]
    assert tokenizer._singles._engine


def test_an_engine_that_differs_is_dropped(gpt2, monkeypatch):
    monkeypatch.setattr(singles, "CHECK_EVERY", 1)
    monkeypatch.setattr(bpe.Fastokens, "encode_one", lambda self, text: [0])
    tokenizer = Tokenizer.of(gpt2)
    assert tokenizer.encode_one("two words").tolist() == [11545, 2456]
    assert not tokenizer._singles._engine


def test_a_row_reads_the_same_before_and_after_its_commit(gpt2, tmp_path):
    schema = {"all": hub.schema.Text(), "cut": hub.schema.Text(max_shape=(2,), overflow="truncate")}
    with hub.Dataset(tmp_path, schema=schema, tokenizer=gpt2) as ds:
        ds.extend([dict.fromkeys(schema, value) for value in ("", "one", "one two three", [5, 6], None)])
        before = [ds[name, row].compute() for name in schema for row in range(5)]
    after = [ds[name, row].compute() for name in schema for row in range(5)]
    for one, other in zip(before, after):
        assert (type(one), np.asarray(one).dtype) == (type(other), np.asarray(other).dtype)
        assert np.array_equal(one, other)
