"""TRL ships real models' templates, each with a twin whose `{% generation %}` tags are the oracle."""

import json
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest
from tokenizers import Tokenizer as Backend
from tokenizers import decoders, models, pre_tokenizers
from transformers import TokenizersBackend
from transformers.utils.chat_template_utils import render_jinja_template

from hub.errors import SchemaError
from hub.tokenizing.chat.template import ChatTemplate
from hub.tokenizing.chat.turns import TurnLocator

FOLDER = Path(find_spec("trl").origin).parent / "chat_templates"
NAMES = sorted(path.name.removesuffix("_training.jinja") for path in FOLDER.glob("*_training.jinja"))
SPECIAL = {"bos_token": "<bos>", "eos_token": "<eos>"}
TOKEN = re.compile(r"<[^<>\s]+>|\[/?[A-Z_]+\]")
ENDING = re.compile(rf"(?:{TOKEN.pattern})?\s*\Z")
OURS, THEIRS = re.compile(r"ours_\w+"), re.compile(r"theirs_\w+")
PARAMETERS = {"type": "object", "properties": {"port": {"type": "string", "description": "Where."}}, "required": []}
TOOLS = [{"type": "function", "function": {"name": "tide", "description": "theirs_tool", "parameters": PARAMETERS}}]


def user(word):
    return {"role": "user", "content": f"Ask theirs_{word} now?"}


def answer(word, **fields):
    return {"role": "assistant", "content": f"Say ours_{word} then.", **fields}


def calls(*words, content="", form=dict):
    functions = [{"name": "tide", "arguments": form({"port": f"ours_{word}"})} for word in words]
    made = [{"id": f"{word:_<9}", "type": "function", "function": each} for word, each in zip(words, functions)]
    return {"role": "assistant", "content": content, "tool_calls": made}


def result(word):
    return {"role": "tool", "name": "tide", "tool_call_id": f"{word:_<9}", "content": f'At "theirs_{word}"\nsharp'}


CHATS = {
    "simplest": [user("a"), answer("a")],
    "system": [{"role": "system", "content": "Be theirs_system."}, user("a"), answer("a")],
    "turns": [user("a"), answer("a"), user("b"), answer("b"), user("c"), answer("c")],
    "blanks": [user("a"), answer("a") | {"content": " ours_a\n"}, user("b") | {"content": "theirs_b \n"}, answer("b")],
    "reasoning": [user("a"), answer("a", reasoning_content="ours_r"), user("b"), answer("b", thinking="ours_s")],
    "inline reasoning": [
        *(user("a"), answer("a") | {"content": "<think>\nours_r\n</think>\n\nours_a"}),
        *(user("b"), answer("b") | {"content": "<think>\nours_s\n</think>\n\nours_b"}),
    ],
    "call": [user("a"), calls("c")],
    "result": [user("a"), calls("c"), result("c"), answer("a"), user("b"), answer("b")],
    "text arguments": [user("a"), calls("c", form=json.dumps), result("c"), answer("a")],
    "call with text": [user("a"), calls("c", content="Wait ours_w."), result("c"), answer("a")],
    "two calls": [user("a"), calls("c", "d"), result("c"), result("d"), answer("a")],
    "two rounds": [
        *(user("a"), calls("c") | {"reasoning_content": "ours_r"}, result("c")),
        *(calls("d"), result("d"), answer("a", reasoning_content="ours_s")),
    ],
}


def source(name):
    return (FOLDER / f"{name}.jinja").read_text()


@cache
def blank_tokenizer():
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Backend(models.BPE({letter: number for number, letter in enumerate(alphabet)}, []))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
    return TokenizersBackend(tokenizer_object=backend, **SPECIAL)


def rendered(name, messages, tools):
    """The text and the tagged spans, by transformers. None where the template refuses the chat."""
    try:
        [text], [spans] = render_jinja_template([messages], tools, None, source(name), True, **SPECIAL)
    except Exception:
        return None, None
    return text, spans


def marked(spans):
    return {place for start, end in spans for place in range(start, end)}


def faults(name, locate):
    """For each chat that the template and its twin render alike, what is wrong with the spans, or None."""
    found = {}
    for title, messages in CHATS.items():
        tools = TOOLS if any("tool_calls" in each for each in messages) else None
        if name.startswith(("llava", "idefics", "smolvlm")):
            messages = [each | {"content": [{"type": "text", "text": each["content"]}]} for each in messages]
        text, own_spans = rendered(name, messages, tools)
        twin_text, twin_spans = rendered(f"{name}_training", messages, tools)
        # A twin may close the last turn in another way.
        if text and twin_text and ENDING.sub("", text) == ENDING.sub("", twin_text):
            found[title] = fault(messages, tools, text, own_spans or twin_spans, locate)
    return found


def fault(messages, tools, text, twin_spans, locate):
    kept = json.dumps([{key: each.get(key) for key in ("content", "tool_calls")} for each in messages])
    drops = any(word not in text for word in {*OURS.findall(kept), *THEIRS.findall(kept)} - {"ours_r", "ours_s"})
    try:
        our_text, spans = locate(messages, tools)
    except SchemaError as error:
        return None if drops else f"refused: {error}"
    ours, theirs = marked(spans), marked(twin_spans)
    if leaked := [match[0] for match in THEIRS.finditer(our_text) if match.start() in ours]:
        return f"learns {leaked}"
    if our_text != text:
        # The arguments were put in another form, since the template dropped or garbled them.
        wrong = drops or re.search(r"""'port'|\\"port|[{>]\{"port""", text)
        return None if wrong and all(m.start() in ours for m in OURS.finditer(our_text)) else f"wrote {our_text!r}"
    needed = [match for match in OURS.finditer(text) if match.start() in theirs]
    for start, end in twin_spans:
        needed += [match for match in list(TOKEN.finditer(text, start, end))[-1:] if end not in theirs]
    if missed := [match[0] for match in needed if not marked([match.span()]) <= ours]:
        return f"misses {missed}: {[text[a:b] for a, b in spans]} for {[text[a:b] for a, b in twin_spans]}"
    if extra := [
        match[0] for match in TOKEN.finditer(text) if match.start() in ours - theirs and "think" not in match[0]
    ]:
        return f"adds {extra}: {[text[a:b] for a, b in spans]} for {[text[a:b] for a, b in twin_spans]}"
    return None


def locator_for(name):
    wrapper = blank_tokenizer()
    wrapper.chat_template = source(name)
    locators = {tools: TurnLocator(ChatTemplate(wrapper, {}, tools=tools)) for tools in (False, True)}
    return lambda messages, tools: locators[bool(tools)].locate(messages, tools, "assistant")


@pytest.mark.parametrize("name", NAMES)
def test_the_spans_hold_what_the_twin_marks_and_nothing_of_the_user_or_the_tools(name):
    assert {title: each for title, each in faults(name, locator_for(name)).items() if each} == {}
