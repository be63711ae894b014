import json

import pyarrow as pa
import pytest

from hub.errors import SchemaError
from hub.schema import Chat

ASK, ANSWER = {"role": "user", "content": "Tide?"}, {"role": "assistant", "content": "Noon."}


def tool(name, **properties):
    return {"type": "function", "function": {"name": name, "parameters": {"type": "object", "properties": properties}}}


def calling(name, **arguments):
    return {
        "role": "assistant",
        "tool_calls": [{"type": "function", "function": {"name": name, "arguments": arguments}}],
    }


TIDE = tool("tide", port={"type": "string", "default": "Ys"})
WIND = tool("wind", day={"type": "integer"}, port={"type": "string"})


def stored(value):
    data = Chat().capture(value)
    assert Chat().capture(json.loads(data)) == data
    return json.loads(data)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"messages": [ASK], "tools": [], "chat_template_kwargs": None, "system": ""}, [ASK]),
        ({"messages": [ASK], "tools": json.dumps([TIDE])}, {"messages": [ASK], "tools": [TIDE]}),
        ({"messages": [ASK], "functions": [TIDE["function"]]}, {"messages": [ASK], "tools": [TIDE]}),
        ({"messages": [ASK], "system": "Be brief."}, [{"role": "system", "content": "Be brief."}, ASK]),
        ([{"role": "user", "content": [{"type": "text", "text": "Tide?"}]}], [ASK]),
        (
            [{"role": "user", "content": [{"type": "input_text", "text": text} for text in ("Ti", "de?")]}],
            [{"role": "user", "content": [{"type": "text", "text": text} for text in ("Ti", "de?")]}],
        ),
        ([{**ANSWER, "weight": 0.0, "tool_calls": []}], [{**ANSWER, "weight": 0}]),
        ([{**calling("tide", port="Ys"), "content": None}], [calling("tide", port="Ys")]),
        ([{"role": "assistant", "function_call": {"name": "tide", "arguments": {}}}], [calling("tide")]),
    ],
)
def test_forms_of_a_chat(given, expected):
    assert stored(given) == expected


def test_sharegpt():
    turns = [
        ("human", "Tide?"),
        ("function_call", '{"name": "tide", "arguments": {"port": "Ys"}}'),
        ("observation", "12"),
        ("gpt", "Noon."),
    ]
    given = {"conversations": [{"from": a, "value": b} for a, b in turns], "tools": json.dumps([TIDE["function"]])}
    messages = [ASK, calling("tide", port="Ys"), {"role": "tool", "content": "12"}, ANSWER]
    assert stored(given) == {"messages": messages, "tools": [TIDE]}


@pytest.mark.parametrize("read", [pa.Table.to_pylist, lambda table: table.to_pandas().to_dict("records")])
def test_the_nulls_that_arrow_adds_are_left_out_at_any_depth(read):
    chats = [
        {"messages": [ASK, calling("tide", port="Ys")], "tools": [TIDE], "chat_template_kwargs": {"effort": "low"}},
        {"messages": [ASK, calling("wind", when="now"), {**ANSWER, "weight": 0}], "tools": [WIND]},
        {"messages": [ASK, ANSWER], "chat_template_kwargs": {"mood": "calm"}},
    ]
    assert [stored(row) for row in read(pa.Table.from_pylist(chats))] == chats


def test_nulls_that_the_source_meant_stay():
    chat = {"messages": [ASK, calling("tide", port=None)], "tools": [tool("tide", port={"default": None})]}
    assert stored(chat) == chat


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ("Tide?", "expected a list of messages"),
        ([ASK, {"role": "assistant", "content": None}], "message 1 .* a 'content' string"),
        ([{"from": "Ada", "value": "Hi"}], "none of system, human"),
        ([{"from": "function_call", "value": "tide(Ys)"}], "not JSON"),
        ([{"role": "user", "content": [{"type": "image_url", "image_url": "a.png"}]}], "list of parts"),
        ([{**ANSWER, "weight": 0.5}], "'weight' is 1, or 0"),
        ({"messages": [ASK], "documents": ["a"]}, "no place for .*documents"),
        ({"messages": [ASK], "tools": [1]}, "list of objects"),
        ({"messages": [ASK], "chat_template_kwargs": [1]}, "must be an object"),
    ],
)
def test_what_would_be_lost_is_refused(given, problem):
    with pytest.raises(SchemaError, match=problem):
        Chat().capture(given)
