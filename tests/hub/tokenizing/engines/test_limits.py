import pytest

from benchmarks.exactness import mismatches, random_texts
from benchmarks.rebuilt import REBUILT
from hub.arrays.ragged import Strings
from hub.errors import SchemaError
from hub.tokenizing import Tokenizer
from hub.tokenizing.engines import limits
from hub.tokenizing.engines.limits import MAX_TEXT_BYTES, MAX_WORD_BYTES
from tests.hub.tokenizing.variants import VARIANTS, pretrained, prose

ADDED = ["bpe, added", "gemma-3, added", "wordpiece, added", "unigram, spaced"]


@pytest.mark.parametrize(
    "name",
    [*REBUILT, *ADDED, "qwen 2", "llama 2", "albert"],
)
def test_dividing_long_texts_changes_no_ids(name, monkeypatch):
    for constant, size in {"PART_BYTES": 20, "LARGEST_PART": 40, "WINDOW_BYTES": 7}.items():
        monkeypatch.setattr(limits, constant, size)
    wrapper = VARIANTS[name][1]()
    tokenizer = Tokenizer.of(wrapper)
    texts = ["", *random_texts(3, 400, list(wrapper.get_added_vocab())[-10:]), "<a> </b> c" * 30, "", ""]
    assert len(tokenizer._encoder.split_long(Strings.from_list(texts))[0]) > len(texts) + 50
    assert mismatches(tokenizer, wrapper, texts) == []


@pytest.mark.parametrize("name", ["gpt2", "bert-base-cased", "t5-small"])
def test_a_long_document_and_a_long_word_among_short_rows(name):
    texts = ["a", "\n\n".join(prose() * 6), "", "東京x.y" * 60_000, "b c"]
    assert mismatches(Tokenizer.of(pretrained(name)), pretrained(name), texts) == []


def test_what_is_too_large_is_refused_with_its_limit():
    tokenizer = Tokenizer.of(pretrained("gpt2"))
    tokenizer.check_size(b"a" * MAX_WORD_BYTES)
    tokenizer.check_size(b"word " * (MAX_TEXT_BYTES // 5))
    with pytest.raises(SchemaError, match=f"{MAX_WORD_BYTES:,}"):
        tokenizer.check_size(b"a b " + b"c" * (2 * MAX_WORD_BYTES))
    with pytest.raises(SchemaError, match=f"{MAX_WORD_BYTES:,}"):
        tokenizer.encode_one("c" * (2 * MAX_WORD_BYTES))
    with pytest.raises(SchemaError, match=f"{MAX_TEXT_BYTES:,}"):
        tokenizer.check_size(b"word " * (MAX_TEXT_BYTES // 4))


@pytest.mark.parametrize("name", ["qwen3.5", "gemma-3", "unknown pattern", "unigram, prepended"])
def test_prose_is_never_taken_for_one_word(name, monkeypatch):
    wrapper = VARIANTS[name][1]()
    tokenizer = Tokenizer.of(wrapper)
    tokenizer.check_size(b"Plain words. " * (MAX_TEXT_BYTES // 13))
    for constant, size in {"PART_BYTES": 100, "LARGEST_PART": 200, "MAX_WORD_BYTES": 1000}.items():
        monkeypatch.setattr(limits, constant, size)
    assert mismatches(tokenizer, wrapper, ["Plain words. " * 300, "東京です。" * 300, "ภาษาไทย\n" * 300]) == []
    with pytest.raises(SchemaError, match="a word of over 1,000 bytes"):
        tokenizer.check_size(b"Plain words. " * 300 + b"c" * 1300 + b" d")


def test_a_function_gets_its_text_whole():
    text = "a" * (2 * MAX_WORD_BYTES)
    assert Tokenizer.of(lambda text: [len(text)]).encode_one(text).tolist() == [len(text)]
