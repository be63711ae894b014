import shutil

import pytest
import tokenizers
from transformers import AutoTokenizer, BertTokenizer

import hub
from hub.schema import Chat, Text
from tests.conftest import pretrained
from tests.plain import plain

TEXTS = ["Hi", "A sentence of more than three tokens."]


class Shouting(BertTokenizer):
    def __call__(self, text, *args, **kwargs):
        return super().__call__(text.upper(), *args, **kwargs)


def write(tokenizer):
    with hub.Dataset("ds", schema={"text": Text()}, tokenizer=tokenizer) as ds:
        ds.extend({"text": TEXTS})
    return hub.load_dataset("ds")


@pytest.mark.parametrize("kind", ["transformers", "tokenizers", "folder", "file"])
def test_truncation_and_padding_saved_in_a_tokenizer_do_not_apply(bert, tmp_path, kind):
    bert.save_pretrained(tmp_path)
    backend = tokenizers.Tokenizer.from_file(file := str(tmp_path / "tokenizer.json"))
    backend.enable_truncation(3)
    backend.enable_padding(length=20)
    backend.save(file)
    given = {"tokenizers": backend, "folder": tmp_path, "file": file}.get(kind)
    ds = write(given or AutoTokenizer.from_pretrained(tmp_path))
    assert plain(ds["text"].compute()) == bert(TEXTS, add_special_tokens=False)["input_ids"]
    assert plain(ds.model_inputs("text").compute()) == dict(bert(TEXTS, padding=True))
    assert (backend.truncation["max_length"], backend.padding["length"]) == (3, 20)


def test_the_users_tokenizer_is_never_changed():
    tokenizer = AutoTokenizer.from_pretrained("gpt2")
    tokenizer(TEXTS, truncation=True, max_length=2)

    def state():
        return tokenizer.backend_tokenizer.to_str(), repr(tokenizer), tokenizer.pad_token

    before = state()
    ds = hub.Dataset("ds", schema={"text": Text()}, tokenizer=tokenizer)
    ds.extend({"text": TEXTS})
    ds.model_inputs("text", max_length=4).compute(), ds.pack(4).compute()
    ds.tokenizer.add_special_tokens({"pad_token": "<pad>"})
    assert state() == before


def test_writing_again_needs_no_argument_file_or_download(bert, tmp_path, run, monkeypatch):
    bert.save_pretrained(tmp_path / "model")
    write(tmp_path / "model")
    shutil.rmtree(tmp_path / "model")
    for name in ("HF_HOME", "HF_HUB_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    run("import hub; hub.Dataset('ds').append({'text': 'Written later.'})")
    assert hub.load_dataset("ds")["text", 2].compute().tolist() == bert.encode("Written later.")[1:-1]


def test_a_class_with_its_own_code_has_to_be_passed_again_to_write(bert):
    shouting = Shouting.from_pretrained("bert-base-cased")
    write(shouting)
    with pytest.raises(hub.TokenizerMismatchError, match="pass it again"):
        hub.Dataset("ds").append({"text": "more"})
    hub.Dataset("ds", tokenizer=shouting).append({"text": "more"})
    expected = [bert.encode(text.upper())[1:-1] for text in [*TEXTS, "more"]]
    assert plain(hub.load_dataset("ds")["text"].compute()) == expected


def test_a_chat_can_have_its_own_tokenizer_or_none(bert):
    own, chat = pretrained("HuggingFaceTB/SmolLM2-135M-Instruct"), [{"role": "user", "content": "Hi"}]
    schema = {"own": Chat(tokenizer=own), "none": Chat(tokenizer=False), "text": Text()}
    hub.Dataset("ds", schema=schema, tokenizer=bert).append({"own": chat, "none": chat, "text": "Hi"})
    expected = {"own": own.apply_chat_template(chat)["input_ids"], "none": chat, "text": bert.encode("Hi")[1:-1]}
    assert plain(hub.load_dataset("ds")[0].compute()) == expected
