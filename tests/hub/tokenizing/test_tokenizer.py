import pickle
import subprocess
import sys

import msgspec
import numpy as np
import pytest
import tokenizers
from transformers import AutoConfig, AutoTokenizer, BertTokenizer, BertTokenizerLegacy, ByT5Tokenizer

from benchmarks.exactness import mismatches, random_texts
from hub.arrays.ragged import Strings
from hub.errors import CorruptDataError, SchemaError, UsageError
from hub.tokenizing import Tokenizer
from hub.tokenizing.huggingface import content
from tests.hub.tokenizing.variants import SMOL, edited, pretrained

TEXTS = ["Hello , wörld ! It 's <mask> [SEP] </s>", "", "  東京 🙂\n", "-" * 37]
NAMES = ["gpt2", "roberta-base", "bert-base-uncased", "t5-small", SMOL, "sentence-transformers/all-MiniLM-L6-v2"]


class Shouting(BertTokenizer):
    def __call__(self, text, *args, **kwargs):
        return super().__call__(text.upper(), *args, **kwargs)


def ids_of(tokenizer, texts=TEXTS):
    return [row.tolist() for row in tokenizer.encode(Strings.from_list(texts)).to_list()]


def reloaded(tokenizer):
    return Tokenizer.load(tokenizer.to_bytes(), tokenizer.profile)


@pytest.fixture
def legacy(tmp_path):
    """Written in Python, with a vocabulary file."""
    vocab = pretrained("bert-base-cased").get_vocab()
    (tmp_path / "vocab.txt").write_text("\n".join(sorted(vocab, key=vocab.get)), "utf-8")
    wrapper = BertTokenizerLegacy(str(tmp_path / "vocab.txt"), do_lower_case=False)
    wrapper.add_tokens(["wörld"])
    return wrapper


def check_round_trip(wrapper):
    tokenizer = reloaded(Tokenizer.of(wrapper))
    expected = wrapper(TEXTS, add_special_tokens=False)["input_ids"]
    assert ids_of(tokenizer) == [tokenizer.encode_one(text).tolist() for text in TEXTS] == expected
    assert tokenizer.decode(tokenizer.encode(Strings.from_list(TEXTS))) == [wrapper.decode(ids) for ids in expected]
    original = tokenizer.original()
    assert type(original) is type(wrapper)
    assert original(TEXTS, TEXTS) == wrapper(TEXTS, TEXTS)
    assert Tokenizer.of(original).profile.digest == tokenizer.profile.digest
    assert ids_of(pickle.loads(pickle.dumps(tokenizer))) == expected


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_tokenizer_comes_back_the_same(name):
    check_round_trip(pretrained(name))


def test_tokenizers_written_in_python_are_stored_too(legacy, tmp_path):
    for wrapper in (legacy, ByT5Tokenizer()):
        check_round_trip(wrapper)
        tokenizer = Tokenizer.of(wrapper)
        assert tokenizer.may_fail and tokenizer.spans("a") is None and tokenizer.most_tokens(b"a") is None
        assert str(tmp_path).encode() not in tokenizer.to_bytes()


def test_unigram_scores_survive_storing_to_the_last_bit():
    wrapper = pretrained("t5-small")
    assert reloaded(Tokenizer.of(wrapper))._reference.backend.model.__getstate__() == (
        wrapper.backend_tokenizer.model.__getstate__()
    )


@pytest.mark.parametrize("name", NAMES)
def test_templates_rebuild_what_the_tokenizer_adds(name):
    wrapper = pretrained(name)
    profile = Tokenizer.of(wrapper).profile
    for template, texts in ((profile.single, ["Good day"]), (profile.pair, ["Good day", "to you all"])):
        parts = wrapper(texts, add_special_tokens=False)["input_ids"]
        built = [(id_, type_) for token, type_ in template for id_ in (parts[~token] if token < 0 else [token])]
        expected = wrapper(*texts, return_token_type_ids=True)
        assert built == list(zip(expected["input_ids"], expected["token_type_ids"]))
    assert profile.input_names == tuple(wrapper("a"))


def test_a_name_a_folder_and_a_used_object_are_one_tokenizer(tmp_path):
    wrapper = AutoTokenizer.from_pretrained("bert-base-cased")
    wrapper(TEXTS, padding=True, truncation=True, max_length=5)
    wrapper.save_pretrained(tmp_path / "mine")
    given = ["bert-base-cased", wrapper, tmp_path / "mine", str(tmp_path / "mine")]
    tokenizers_ = [Tokenizer.of(each) for each in given]
    assert len({each.profile.digest for each in tokenizers_}) == 1
    assert [each.profile.name for each in tokenizers_] == ["bert-base-cased"] * 2 + ["mine"] * 2
    assert not any(
        b"/huggingface/" in each.to_bytes() or str(tmp_path).encode() in each.to_bytes() for each in tokenizers_
    )
    assert Tokenizer.of(tokenizers_[0]) is tokenizers_[0]


def test_only_what_changes_ids_changes_the_ids_digest():
    plain = Tokenizer.of(pretrained("gpt2")).profile
    padded = Tokenizer.of(edited("gpt2", options={"pad_token": "<|endoftext|>", "padding_side": "left"})).profile
    assert (padded.ids_digest, padded.padding_side) == (plain.ids_digest, "left") and padded.digest != plain.digest
    assert Tokenizer.of(pretrained("gpt2").backend_tokenizer).profile.ids_digest == plain.ids_digest
    for other in (edited("gpt2", ("covid",)), edited("gpt2", options={"split_special_tokens": True})):
        assert Tokenizer.of(other).profile.ids_digest != plain.ids_digest


def test_neither_side_can_change_the_other():
    wrapper = AutoTokenizer.from_pretrained("gpt2")
    wrapper(TEXTS, truncation=True, max_length=2)
    before = wrapper.backend_tokenizer.to_str()
    tokenizer = Tokenizer.of(wrapper)
    expected = ids_of(tokenizer)
    assert wrapper.backend_tokenizer.to_str() == before

    wrapper.add_tokens(["Hello ,"])
    wrapper.backend_tokenizer.pre_tokenizer.add_prefix_space = True
    wrapper.backend_tokenizer.model.dropout = 1.0
    tokenizer.original().add_tokens(["東京"])
    assert ids_of(tokenizer) == expected == pretrained("gpt2")(TEXTS)["input_ids"]


def test_a_bare_tokenizer_keeps_its_flag_and_loses_its_truncation():
    backend = tokenizers.Tokenizer.from_str(pretrained("bert-base-cased").backend_tokenizer.to_str())
    backend.encode_special_tokens = True
    expected = [each.ids for each in backend.encode_batch(TEXTS, add_special_tokens=False)]
    backend.enable_truncation(2)
    backend.enable_padding(pad_id=5, length=40, direction="left")
    tokenizer = reloaded(Tokenizer.of(backend))
    assert ids_of(tokenizer) == expected
    profile = tokenizer.profile
    assert (profile.pad_id, profile.padding_side, profile.end_id, profile.unk_id) == (5, "left", 102, 100)
    assert isinstance(tokenizer.original(), tokenizers.Tokenizer)


def test_a_model_without_an_unk_token_may_fail():
    tokenizer = Tokenizer.of(tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0}, "[UNK]")))
    assert tokenizer.may_fail and not Tokenizer.of(pretrained("bert-base-cased")).may_fail
    assert tokenizer.encode_one("a").tolist() == [0]
    with pytest.raises(SchemaError, match="UNK"):
        tokenizer.encode_one("b")


def test_a_class_with_its_own_code_is_called_and_not_stored():
    wrapper = Shouting.from_pretrained("bert-base-cased")
    tokenizer = Tokenizer.of(wrapper)
    assert ids_of(tokenizer) == [wrapper(text, add_special_tokens=False)["input_ids"] for text in TEXTS]
    assert (tokenizer.profile.stored, tokenizer.profile.engine) == (False, "reference")
    with pytest.raises(UsageError, match="Pass it again"):
        tokenizer.to_bytes()


def test_a_plain_function():
    tokenizer = Tokenizer.of(str.encode)
    assert ids_of(pickle.loads(pickle.dumps(tokenizer))) == [list(text.encode()) for text in TEXTS]
    assert tokenizer.original() is str.encode and tokenizer.may_fail and not tokenizer.profile.stored
    assert Tokenizer.of(lambda text: list(text.encode())).profile.ids_digest == tokenizer.profile.ids_digest
    assert Tokenizer.of(lambda text: map(ord, text)).profile.ids_digest != tokenizer.profile.ids_digest
    with pytest.raises(UsageError, match="keep_text"):
        tokenizer.decode(tokenizer.encode(Strings.from_list(["a"])))


@pytest.mark.parametrize(
    "result", [[-1], [2**32], [2**70], [1.5], [True], ["a"], [[1]], [[1], 2], None, {"a": 1}, "ab"]
)
def test_a_function_must_return_ids(result):
    with pytest.raises(SchemaError, match="tokenizer"):
        Tokenizer.of(lambda text: result).encode_one("a")


def test_ids_are_as_narrow_as_they_can_be():
    tokenizer = Tokenizer.of(lambda text: [int(text)])
    assert tokenizer.encode_one("65535").dtype == tokenizer.encode(Strings.from_list([])).values.dtype == np.uint16
    ids = tokenizer.encode(Strings.from_list(["1", "65536"]))
    assert (ids.values.dtype, ids.values.tolist()) == (np.uint32, [1, 65536])


def test_a_null_stays_a_null_and_is_not_shown_to_a_function():
    texts = Strings.from_list(["7", "", "8"])
    texts.nulls = np.array([False, True, False])
    rows = Tokenizer.of(lambda text: [int(text)]).encode(texts).to_list()
    assert [None if row is None else row.tolist() for row in rows] == [[7], None, [8]]


@pytest.mark.parametrize("given", [3, None, b"gpt2", BertTokenizer, "./no/such/folder", "not a name!"])
def test_what_is_no_tokenizer_is_refused(given):
    with pytest.raises(UsageError, match=r"[Pp]ass"):
        Tokenizer.of(given)


def test_damage_is_noticed():
    tokenizer = Tokenizer.of(pretrained("bert-base-cased"))
    data = tokenizer.to_bytes()
    other = Tokenizer.of(pretrained("bert-base-uncased")).to_bytes()
    for bad in (b"", data[:-9], data.replace(b'"house"', b'"mouse"'), data[:5000] + b"\xff" + data[5001:], other):
        with pytest.raises(CorruptDataError):
            Tokenizer.load(bad, tokenizer.profile)


def test_stored_data_cannot_name_outside_files_or_other_classes(legacy, tmp_path):
    tokenizer = Tokenizer.of(legacy)
    stored = content.parse(tokenizer.to_bytes(), tokenizer.profile.digest)

    def altered(**changes):
        return Tokenizer.load(content.dump(msgspec.structs.replace(stored, **changes)), tokenizer.profile)

    outside = {"vocab_file": str(tmp_path / "vocab.txt")}
    for changes in ({"files": {"../vocab.txt": b""}}, {"class_name": "pipeline"}, {"files": {}, "options": outside}):
        with pytest.raises(CorruptDataError):
            altered(**changes).encode_one("a")


def test_the_bound_is_sound_and_tight_for_plain_text():
    for name, bound in {"gpt2": 7, "bert-base-cased": 4, "t5-small": 8}.items():
        tokenizer = Tokenizer.of(pretrained(name))
        assert tokenizer.most_tokens(b"a b c d") == bound
        assert mismatches(tokenizer, pretrained(name), random_texts(5, 200, [])) == []
    assert tokenizer.most_tokens("ﷺ".encode()) is None


def test_spans_count_characters():
    text = "東 naïve"
    assert [text[a:b] for _, a, b in Tokenizer.of(pretrained("bert-base-uncased")).spans(text)] == ["東", "naïve"]


LIGHT = """
import pickle, sys
from hub.tokenizing import Tokenizer
from hub.arrays.ragged import Strings
assert not {"transformers", "tokenizers", "pyarrow", "fastokens", "awkward"} & set(sys.modules)
tokenizer = pickle.load(sys.stdin.buffer)
print(*tokenizer.decode(tokenizer.encode(Strings.from_list(["Good day"]))))
assert not {"transformers", "pyarrow", "fastokens"} & set(sys.modules)
"""


def test_encoding_and_decoding_import_nothing_heavy():
    data = pickle.dumps(Tokenizer.of(pretrained("bert-base-cased")))
    result = subprocess.run([sys.executable, "-c", LIGHT], input=data, capture_output=True, check=True)
    assert result.stdout.strip() == b"Good day"


@pytest.mark.parametrize("model", ["bert", "gpt2", "roberta", "t5", "xlm-roberta", "qwen2", "gemma", "mbart", "llama"])
def test_a_checkpoint_without_its_vocabulary_is_refused(tmp_path, model):
    AutoConfig.for_model(model).save_pretrained(tmp_path)
    with pytest.raises(UsageError, match=r"no vocabulary|cannot load"):
        Tokenizer.of(tmp_path)


def test_a_folder_with_a_tiny_vocabulary_or_none_to_need_loads(tmp_path):
    tiny = BertTokenizer({token: number for number, token in enumerate(["[UNK]", "a", "b"])})
    for name, wrapper in {"tiny": tiny, "bytes": ByT5Tokenizer()}.items():
        wrapper.save_pretrained(tmp_path / name)
        assert ids_of(Tokenizer.of(tmp_path / name), ["b a"]) == [wrapper.encode("b a", add_special_tokens=False)]
