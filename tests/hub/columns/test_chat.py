import json
from datetime import date
from pathlib import Path

import msgspec
import pytest

import hub
from hub.columns import chat as chat_columns
from hub.columns import tokenizer as column_tokenizer
from hub.errors import SchemaError
from hub.schema import Chat, Text
from hub.tokenizing import Tokenizer
from hub.tokenizing.chat.template import ChatTemplate
from hub.tokenizing.chat.turns import TurnLocator
from tests.hub.tokenizing.chat.test_real_templates import CHATS, TOOLS, answer, calls, result, source, user
from tests.hub.tokenizing.variants import SMOL, edited, pretrained

END = "<|im_end|>"
TURNS = [user("a"), answer("a"), user("b"), answer("b", weight=0), user("c"), answer("c")]


def with_template(name, *tokens):
    return edited(SMOL, tokens, {"chat_template": source(name)})


def made(path, tokenizer, *chats, **options):
    with hub.Dataset(path, mode="w", schema={"chat": Chat(**options)}, tokenizer=tokenizer) as ds:
        for chat in chats:
            ds.append({"chat": chat})
    return hub.Dataset(path, mode="a")


def learned(ds, row=0):
    labels = ds.model_inputs("chat")[row].compute()["labels"]
    return ds.tokenizer.decode(labels[labels != -100])


def stored_format(path):
    return max(json.loads(file.read_text())["format"] for file in Path(path, "log").glob("*.json"))


@pytest.mark.parametrize(("name", "end"), [("smollm2", END), ("smollm2_training", END + "\n")])
def test_train_on_and_weight_narrow_the_mask(tmp_path, name, end):
    tokenizer = with_template(name)
    assert learned(made(tmp_path, tokenizer, TURNS)) == f"Say ours_a then.{end}Say ours_c then.{end}"
    assert learned(made(tmp_path, tokenizer, TURNS, train_on="last")) == f"Say ours_c then.{end}"
    whole = tokenizer.apply_chat_template(TURNS, tokenize=False).replace(f"Say ours_b then.{END}", "")
    assert learned(made(tmp_path, tokenizer, TURNS, train_on="all")) in (whole, whole.removeprefix("<|im_start|>"))


def test_tools_and_options_reach_the_template_and_a_row_overrides_its_column(tmp_path):
    tokenizer, messages = with_template("gptoss"), CHATS["result"]
    rows = [messages, {"messages": messages, "tools": TOOLS, "chat_template_kwargs": {"reasoning_effort": "low"}}]
    ds = made(tmp_path, tokenizer, *rows, template_options={"reasoning_effort": "high"})
    assert [ids.tolist() for ids in ds["chat"]] == [
        tokenizer.apply_chat_template(messages, reasoning_effort="high")["input_ids"],
        tokenizer.apply_chat_template(messages, TOOLS, reasoning_effort="low")["input_ids"],
    ]


@pytest.mark.parametrize("name", ["qwen3_5_think", "llama3_1", "gemma4", "deepseekv3_v2"])
def test_arguments_reach_the_template_in_the_form_that_it_takes(tmp_path, name):
    chats = [[user("a"), calls("c", form=form), result("c"), answer("a")] for form in (dict, json.dumps)]
    ds = made(tmp_path, with_template(name), *chats)
    assert learned(ds, 0) == learned(ds, 1) and "ours_c" in learned(ds) and "\\" not in learned(ds)


@pytest.mark.parametrize(("name", "as_parts"), [("gemma3", True), ("smollm2", False), ("qwen3", False)])
def test_parts_are_joined_unless_the_template_takes_them(tmp_path, name, as_parts):
    tokenizer = with_template(name)
    parts = [user("a") | {"content": [{"type": "text", "text": text} for text in ("One. ", "Two.")]}, answer("a")]
    expected = parts if as_parts else [user("a") | {"content": "One. Two."}, answer("a")]
    ids = made(tmp_path, tokenizer, parts)["chat", 0].compute()
    assert ids.tolist() == tokenizer.apply_chat_template(expected)["input_ids"]


@pytest.mark.parametrize(
    ("name", "title", "dropped"),
    [
        ("smollm2", "call", "a tool call in message 1"),
        ("smollm2_training", "call", "a tool call in message 1"),
        ("gptoss", "two calls", "a tool call in message 1"),
        ("llama3_1", "call with text", "the text beside the call in message 1"),
        ("mistral_nemo", "system", "the text of message 0"),
    ],
)
def test_what_the_template_drops_is_refused(tmp_path, name, title, dropped):
    with pytest.raises(SchemaError, match=f"drops {dropped}"):
        made(tmp_path, with_template(name), CHATS[title])


def test_the_date_is_the_day_on_which_the_column_was_made(tmp_path, monkeypatch):
    tokenizer = with_template("llama3_2")
    with monkeypatch.context() as patch:
        patch.setattr(column_tokenizer, "date", type("Then", (), {"today": lambda: date(2020, 2, 3)}))
        made(tmp_path / "chats", tokenizer, TURNS)
    with hub.Dataset(tmp_path / "chats", mode="a", schema={"chat": Chat()}, tokenizer=tokenizer) as ds:
        ds.append({"chat": TURNS})
    expected = tokenizer.apply_chat_template(TURNS, date_string="03 Feb 2020")["input_ids"]
    for each in (ds, ds.store(tmp_path / "copy"), ds.text().store(tmp_path / "again")):
        assert [ids.tolist() for ids in each["chat"]] == [expected] * 2
    hub.Dataset(tmp_path / "text", schema={"text": Text()}, tokenizer=tokenizer).close()
    assert (stored_format(tmp_path / "chats"), stored_format(tmp_path / "text")) == (2, 1)


@pytest.mark.parametrize(
    ("options", "format"), [({}, 1), ({"train_on": "last"}, 2), ({"template_options": {"enable_thinking": False}}, 2)]
)
def test_only_options_need_format_2(tmp_path, options, format):
    ds = made(tmp_path, pretrained(SMOL), {"messages": TURNS, "tools": TOOLS}, **options)
    assert (stored_format(tmp_path), ds.schema["chat"]) == (format, Chat(**options))


@pytest.mark.parametrize("options", [{"train_on": "user"}, {"template_options": "x"}, {"template_options": {"a": len}}])
def test_bad_options_are_refused(options):
    with pytest.raises(SchemaError):
        Chat(**options)


def test_an_open_last_turn_has_a_closing_id_that_needs_no_tokenizer(tmp_path):
    tokenizer = with_template("glm4moe", "<|user|>", "<|assistant|>")
    [column] = made(tmp_path, tokenizer, TURNS)._handle.columns.values()
    assert chat_columns.closing_id(column.type, column.tokenizer) == tokenizer.convert_tokens_to_ids("<|user|>")
    assert column.tokenizer.loaded is None
    assert Tokenizer.of(pretrained(SMOL)).profile.closing_id is None


def test_a_column_with_the_masks_of_format_1_keeps_them_until_it_is_tokenized_again(tmp_path, monkeypatch):
    tokenizer, chat = Tokenizer.of(with_template("glm4moe", "<|user|>", "<|assistant|>")), CHATS["simplest"]
    tokenizer.profile = msgspec.structs.replace(tokenizer.profile, closing_id=None, mask_rules=1)
    with monkeypatch.context() as patch:
        text = tokenizer.original().apply_chat_template(chat, tokenize=False)
        patch.setattr(TurnLocator, "locate", lambda *_: (text, [(text.index("Say"), len(text))]))
        ds = made(tmp_path / "chats", tokenizer, chat)
    ds.append({"chat": chat})
    ds.commit()
    assert learned(ds) == learned(ds.store(tmp_path / "copy")) == "Say ours_a then."

    assert learned(ds.tokens(ds.tokenizer)).endswith("<|user|>")
    mended = ds.store(tmp_path / "chats", mode="w", tokenizer=ds.tokenizer)
    assert [learned(mended, row) for row in (0, 1)] == ["\n<think></think>\nSay ours_a then.<|user|>"] * 2


def test_a_chat_is_rendered_once_when_its_shape_is_known(tmp_path, monkeypatch):
    ds, renders, render = made(tmp_path, with_template("qwen3")), [], ChatTemplate.render
    titles = ("turns", "blanks", "reasoning", "inline reasoning")
    for title in titles:
        ds.append({"chat": CHATS[title]})
    monkeypatch.setattr(ChatTemplate, "render", lambda *given: renders.append(1) or render(*given))
    for title in titles:
        ds.append({"chat": json.loads(json.dumps(CHATS[title]).replace("ours", "other"))})
    ds.commit()
    assert len(renders) == len(titles)
