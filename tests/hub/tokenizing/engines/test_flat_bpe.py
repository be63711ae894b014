import numpy as np
import pytest
import tokenizers
from tokenizers import AddedToken, models, pre_tokenizers
from transformers import TokenizersBackend

from benchmarks.exactness import code_point_texts, mismatches, random_texts, revealing_tokenizer
from hub.arrays.ragged import Strings
from hub.tokenizing import Tokenizer
from hub.tokenizing.engines import encoder, flat_bpe
from hub.tokenizing.engines.characters import wide_code_points
from tests.hub.tokenizing.variants import edited, pretrained, prose

pytest.importorskip("gigatoken")


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(encoder, "BUILD_AFTER_BYTES", 0)
    monkeypatch.setattr(encoder, "SMALL_BATCH_BYTES", 1)


def small(tokens, merges):
    vocab = {token: id for id, token in enumerate([*sorted(pre_tokenizers.ByteLevel.alphabet()), *tokens])}
    backend = tokenizers.Tokenizer(models.BPE(vocab, [tuple(merge.split()) for merge in merges]))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return TokenizersBackend(tokenizer_object=backend)


def test_wide_code_points():
    text = "aé\u0800\uffff\U00010000z\U0010ffff"
    starts, codes = wide_code_points(np.frombuffer(text.encode(), np.uint8))
    assert (starts.tolist(), codes.tolist()) == ([3, 6, 9, 14], [0x800, 0xFFFF, 0x10000, 0x10FFFF])


def test_words_end_where_the_reference_ends_them():
    wrapper = revealing_tokenizer()
    tokenizer = Tokenizer.of(wrapper)
    assert tokenizer.profile.engine == "gigatoken"
    # The guard looks at no code point below 0x800. The others are letters and a digit from Unicode 17.
    chosen = [f"a{chr(code)}1{chr(code)}.{chr(code)} " for code in (*range(0x800), 0x88F, 0xA7CE, 0x11DE0, 0x323B0)]
    assert mismatches(tokenizer, wrapper, chosen + next(code_point_texts(step=499)) + random_texts(0, 1500, [])) == []


def test_added_tokens_that_swallow_blanks():
    added = [AddedToken("<l>", lstrip=True), AddedToken("<r>", rstrip=True, normalized=False), AddedToken("<é>")]
    wrapper = edited("gpt2", (*added, AddedToken("<b>", lstrip=True, rstrip=True)))
    tokenizer = Tokenizer.of(wrapper)
    assert tokenizer.profile.engine == "gigatoken"
    assert mismatches(tokenizer, wrapper, random_texts(0, 3000, list(wrapper.get_added_vocab()))) == []


@pytest.mark.parametrize(
    ("tokens", "merges", "taken"),
    [
        (["ab", "abc"], ["a b"], True),  # no merge leads to abc
        (["ab", "bc", "abc"], ["b c", "a b", "ab c"], True),  # one does, but is never reached
        (["abc", "ab"], ["ab c", "a b"], True),
        (["ab", "bc", "abc"], ["a b", "b c", "a b"], True),
        (["ab", "bc", "abc"], ["a b", "b c", "ab c", "a bc"], False),
        (["Ġa", " a"], ["Ġ a"], False),
    ],
)
def test_odd_vocabularies(tokens, merges, taken):
    wrapper = small(tokens, merges)
    tokenizer = Tokenizer.of(wrapper)
    assert (tokenizer.profile.engine == "gigatoken") == taken

    assert mismatches(tokenizer, wrapper, ["abc", "abcabc abc a", "ab", "bc", "abc" * 50]) == []


def test_it_starts_afresh_only_once_memory_has_grown(monkeypatch):
    monkeypatch.setattr(flat_bpe, "RESTART_IDS", 1000)
    monkeypatch.setattr(flat_bpe, "_process_memory", lambda: 0)
    reference, texts = Tokenizer.of(pretrained("gpt2"))._reference, Strings.from_list(prose())
    engine = flat_bpe.Gigatoken(reference.components, reference.encode)
    first, ids = engine._native, engine.encode(texts)
    engine.encode(texts)
    assert engine._native is first
    monkeypatch.setattr(flat_bpe, "_process_memory", lambda: 2 * flat_bpe.GROWTH_BYTES)
    assert np.array_equal(engine.encode(texts).values, ids.values)
    assert engine._native is not first
