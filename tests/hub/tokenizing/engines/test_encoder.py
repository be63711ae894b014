import importlib.util
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest
from tokenizers import AddedToken

from benchmarks.exactness import TOKENIZERS, code_point_texts, mismatches, random_texts
from benchmarks.rebuilt import REBUILT
from hub.arrays.ragged import Ragged, Strings
from hub.tokenizing import Tokenizer
from hub.tokenizing.engines import bpe, encoder, flat_bpe, memo, pipeline
from tests.hub.tokenizing.variants import VARIANTS, edited, pretrained, prose, rebuilt

HAS_FASTOKENS = importlib.util.find_spec("fastokens") is not None


@pytest.fixture
def eager(monkeypatch):
    """Every batch goes to an engine, in many chunks."""
    monkeypatch.setattr(encoder, "BUILD_AFTER_BYTES", 0)
    monkeypatch.setattr(encoder, "SMALL_BATCH_BYTES", 1)
    monkeypatch.setattr(memo, "TEXT_CHUNK", 50_000)
    monkeypatch.setattr(memo, "WORD_CHUNK", 50_000)
    monkeypatch.setattr(bpe, "CHUNK_BYTES", 50_000)


def hostile(wrapper, count=1500, seed=0):
    return random_texts(seed, count, [str(token) for token in wrapper.added_tokens_decoder.values()][-14:])


def large_batch():
    return Strings.from_list(prose() * 8)


@pytest.mark.parametrize("name", TOKENIZERS)
def test_real_tokenizers_are_matched_exactly(name, eager):
    wrapper = pretrained(name)
    tokenizer = Tokenizer.of(wrapper)
    assert tokenizer.profile.engine != "reference"
    early = [f"a{chr(code)}b {chr(code)}" for code in range(0x800)]
    for texts in (hostile(wrapper) + prose(), early + next(code_point_texts(step=997)), hostile(wrapper, seed=1)):
        assert mismatches(tokenizer, wrapper, texts) == []


@pytest.mark.parametrize("name", ["gpt2", "roberta-base"])
def test_fastokens_stands_in_for_gigatoken(name, eager, monkeypatch):
    monkeypatch.setattr(flat_bpe, "supports", lambda components: False)
    assert mismatches(Tokenizer.of(pretrained(name)), pretrained(name), hostile(pretrained(name))) == []


@pytest.mark.parametrize("name", REBUILT)
def test_recent_models_components_are_matched_exactly(name, eager):
    wrapper = rebuilt(name)
    early = [f"a{chr(code)}b {chr(code)}" for code in range(0x800)]
    spanning = ["<b>x</b> </p>", "a > </ b", "a>  </b", "a▁ b ▁c", "<|user|> \n hi <|end|>  "]
    texts = early + spanning + prose() + next(code_point_texts(step=997))
    assert mismatches(Tokenizer.of(wrapper), wrapper, texts) == []


def test_cuts_before_punctuation_spare_added_tokens(eager):
    wrapper = edited("bert-base-uncased", ("E.S", "c++", AddedToken("qz", single_word=True)))
    texts = ["qz_a qz-a a_qz", "e.s,E.S;e\0.s", "c++/c+-+", "a,[SEP],[sep]", "東,京。<\u0338 --- a"]
    assert mismatches(Tokenizer.of(wrapper), wrapper, texts) == []


def test_the_engine_is_no_part_of_what_a_profile_means():
    profile = Tokenizer.of(pretrained("gpt2")).profile
    older = msgspec.structs.replace(profile, engine="reference")
    assert (profile == older, profile != older, len({profile, older})) == (True, False, 1)
    assert profile != msgspec.structs.replace(profile, pad_id=7)


@pytest.mark.parametrize("name", VARIANTS)
def test_the_engine_follows_from_the_components(name, eager, monkeypatch):
    engine, make = VARIANTS[name]
    wrapper = make()
    tokenizer = Tokenizer.of(wrapper)
    assert tokenizer.profile.engine == (engine if HAS_FASTOKENS else engine.replace("fastokens", "word memo"))
    assert mismatches(tokenizer, wrapper, hostile(wrapper)) == []
    if engine == "fastokens":
        monkeypatch.setattr(bpe, "supports", lambda components: False)
        assert mismatches(Tokenizer.of(wrapper), wrapper, hostile(wrapper)) == []


@pytest.mark.parametrize("name", ["bert-base-uncased", "t5-small"])
def test_ordinary_words_never_reach_the_reference(name):
    reference = Tokenizer.of(pretrained(name))._reference
    sent = []

    def recording(words):
        sent.extend(words.to_list())
        return reference.encode(words)

    words = Strings.from_list([" Tokenizing,", "naïve", " 東京の", " мир", " 한국어", " x[SEP]</s>"])
    ids = pipeline.Pipeline.of(reference.components, recording).encode(words)
    assert sent == [" x[SEP]</s>"]
    assert ids.values.tolist() == reference.encode(words).values.tolist()


@pytest.mark.parametrize("name", ["gpt2", "bert-base-cased", "t5-small"])
@pytest.mark.parametrize("texts", [[], [""], ["", " ", ""], ["\x00"], ["", "a", ""], ["</s>"], ["\u0301"]])
def test_batches_with_next_to_nothing_in_them(name, texts, eager):
    assert mismatches(Tokenizer.of(pretrained(name)), pretrained(name), texts) == []


@pytest.mark.skipif(not HAS_FASTOKENS, reason="fastokens has no wheel for this platform")
def test_fastokens_starts_afresh_after_many_long_words(monkeypatch):
    monkeypatch.setattr(bpe, "RESTART_BYTES", 50_000)
    reference = Tokenizer.of(pretrained("gpt2"))._reference
    engine = bpe.Fastokens(reference.components, reference.encode)
    first, long_words = engine._native, Strings.from_list(["ACGT" * 1000] * 20)
    engine.encode(large_batch())
    engine.encode(long_words)
    assert engine._native is first
    assert np.array_equal(engine.encode(long_words).values, reference.encode(long_words).values)
    assert engine._native is not first


def test_small_jobs_build_no_engine(monkeypatch):
    built = []
    monkeypatch.setattr(encoder, "build_engine", lambda *args: built.append(args))
    tokenizer = Tokenizer.of(pretrained("gpt2"))
    tokenizer.encode(Strings.from_list(prose()[:10]))
    assert not built
    tokenizer.encode(large_batch())
    tokenizer.encode(large_batch())
    assert len(built) == 1


@pytest.mark.parametrize("fault", ["other ids", "raised"])
@pytest.mark.parametrize("texts", [prose() * 8, ["\n".join(prose())] * 8], ids=["short", "long"])
def test_a_faulty_engine_is_caught_and_dropped(fault, texts, monkeypatch):
    wrapper = pretrained("bert-base-cased")
    honest, calls = memo.WordMemo.encode, []

    def faulty(self, texts):
        calls.append(texts)
        ids = honest(self, texts)
        if fault == "raised":
            raise IndexError
        return Ragged(ids.values + 1, ids.offsets)

    monkeypatch.setattr(memo.WordMemo, "encode", faulty)
    tokenizer = Tokenizer.of(wrapper)
    with pytest.warns(RuntimeWarning, match=fault):
        ids = tokenizer.encode(Strings.from_list(texts))
    assert ids.to_list()[0].tolist() == wrapper.encode(texts[0], add_special_tokens=False)
    assert np.array_equal(tokenizer.encode(Strings.from_list(texts)).values, ids.values)
    assert len(calls) == 1


@pytest.mark.parametrize("name", ["gpt2", "t5-small"])
def test_threads_share_a_tokenizer(name, eager):
    wrapper = pretrained(name)
    tokenizer = Tokenizer.of(wrapper)
    batches = [hostile(wrapper, 200, seed) + random.Random(seed).sample(prose(), 50) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda texts: tokenizer.encode(Strings.from_list(texts)), batches)
    for texts, ids in zip(batches, results):
        assert [row.tolist() for row in ids.to_list()] == wrapper(texts, add_special_tokens=False)["input_ids"]


LIFECYCLE = """
import atexit, os, sys, zlib
import tokenizers
from hub.arrays.ragged import Strings
from hub.tokenizing import Tokenizer

texts = Strings.from_list(open(os.__file__).read().split("\\n\\n") * 20)
tokenizer = Tokenizer.of(tokenizers.Tokenizer.from_file(sys.argv[1]))

def report():
    print(zlib.crc32(tokenizer.encode(texts).values), tokenizer._encoder._engine is not None, flush=True)

if os.fork() == 0:
    atexit.register(report)  # the first use of all, with its imports, comes as the interpreter exits
    sys.exit()
os.wait()
report()
if os.fork() == 0:
    report()
    os._exit(0)
os.wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize("name", ["gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "bert-base-cased"])
def test_engines_work_at_exit_and_after_a_fork(name, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "true")
    pretrained(name).save_pretrained(tmp_path)
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", LIFECYCLE, tmp_path / "tokenizer.json"]
    lines = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout.splitlines()
    assert lines == [lines[0].split()[0] + " True"] * 3
