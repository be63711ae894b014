"""Puts messages in the form that their template takes. What it takes as it is stays as it is."""

import json
import re
from functools import cached_property
from typing import Any

from hub.errors import SchemaError, brief
from hub.tokenizing.chat.probes import (
    ANSWER,
    ARGUMENTS,
    ASKING,
    FOLLOW_UP,
    REPORTING,
    THOUGHT,
    VALUE,
    calling,
    probe,
)
from hub.tokenizing.chat.template import REASONING_KEYS, ChatTemplate, Message

# The ways to say that a turn which calls tools has no content.
NO_CONTENT: tuple[Message, ...] = ({}, {"content": ""}, {"content": None}, {"content": []})


class Forms:
    def __init__(self, template: ChatTemplate) -> None:
        self._template = template
        self._content_forms: dict[str, tuple[type, ...]] = {}
        self._as_is = {role for role in ("system", "user", "assistant") if str in self._contents(role)}

    def adapt(self, messages: list[Message]) -> list[Message]:
        as_is = self._as_is
        return [
            each if len(each) == 2 and type(each.get("content")) is str and each["role"] in as_is else self._adapt(each)
            for each in messages
        ]

    def _adapt(self, given: Message) -> Message:
        # transformers drops null keys, and gives reasoning under both of the names that templates read.
        message = {key: value for key, value in given.items() if value is not None}
        if (reasoning := next((message[key] for key in REASONING_KEYS if key in message), None)) is not None:
            message = {"thinking": reasoning, **message, "reasoning_content": reasoning}
        content, calls = message.get("content"), message.get("tool_calls")
        if calls and isinstance(calls, list):
            message["tool_calls"] = list(map(self._adapt_call, calls))
        if calls and not content:
            if self._no_contents and ({"content": content} if "content" in message else {}) not in self._no_contents:
                message.pop("content", None)
                message |= self._no_contents[0]
        elif type(content) not in self._contents(message["role"]):
            text = text_of(content)
            message["content"] = text if str in self._contents(message["role"]) else [_part(text)]
        return message

    def _adapt_call(self, call: Any) -> object:
        if not isinstance(call, dict):
            return call
        if isinstance(call.get("function"), dict):
            return call | {"function": self._adapt_call(call["function"])}
        arguments = call.get("arguments")
        if "name" not in call or not self._argument_forms or type(arguments) in self._argument_forms:
            return call
        if dict not in self._argument_forms:
            return call | {"arguments": json.dumps({} if arguments is None else arguments, ensure_ascii=False)}
        return call | {"arguments": _as_object(arguments, call["name"])}

    def _contents(self, role: str) -> tuple[type, ...]:
        """Whether the role's content can be a str, a list of parts, or either."""
        if role not in self._content_forms:
            string, one, two = (
                probe(self._template, self._around(role, content))
                for content in (THOUGHT, [_part(THOUGHT)], [_part(THOUGHT), _part(FOLLOW_UP)])
            )
            # A template that knows nothing of parts prints the list, or some of it, or nothing.
            takes_parts = re.search(rf"{THOUGHT}\s*{FOLLOW_UP}", two) is not None
            forms = (str, list) if takes_parts else (str,)
            self._content_forms[role] = (list,) if THOUGHT in one and THOUGHT not in string else forms
        return self._content_forms[role]

    def _around(self, role: str, content: object) -> list[Message]:
        """The shortest chat that has such a message."""
        message = {"role": role, "content": content}
        if role == "user":
            return [message]
        asking = self._adapt(ASKING)
        if role == "tool":
            return [asking, self.call, REPORTING | message]
        return [asking, message] if role == "assistant" else [message, asking]

    @cached_property
    def _calls(self) -> list[tuple[Message, object, str]]:
        """The forms of empty content and of arguments with which the template writes a call, and its text."""
        found = [
            (fields, arguments, probe(self._template, [self._adapt(ASKING), calling(arguments, **fields)]))
            for arguments in (ARGUMENTS, json.dumps(ARGUMENTS))
            for fields in NO_CONTENT
        ]
        # Python's own repr, and JSON inside a JSON string, are accidents.
        garbled = (repr(ARGUMENTS), json.dumps(json.dumps(ARGUMENTS)))
        return [each for each in found if VALUE in each[2] and not any(text in each[2] for text in garbled)]

    @cached_property
    def _no_contents(self) -> list[Message]:
        shortest = min((len(text) for _, arguments, text in self._calls if type(arguments) is self._first), default=0)
        return [
            fields
            for fields, arguments, text in self._calls
            if type(arguments) is self._first and not (len(text) > shortest and re.search(r"None|\[\]", text))
        ]

    @cached_property
    def _first(self) -> type | None:
        return type(self._calls[0][1]) if self._calls else None

    @cached_property
    def _argument_forms(self) -> set[type]:
        """Where a template takes an object, JSON text counts only if it comes out the same."""
        written = {(type(arguments), "".join(text.split())) for _, arguments, text in self._calls}
        return {form for form, text in written if self._first is str or (dict, text) in written}

    @cached_property
    def call(self) -> Message:
        """A probe's tool call, in the form that the template takes."""
        return self._adapt(calling())

    @cached_property
    def keeps_content_with_call(self) -> bool:
        """Whether it does in the last turn. gpt-oss takes it for reasoning, and drops it from earlier ones."""
        return ANSWER in probe(self._template, self.adapt([ASKING, calling(content=ANSWER)]))


def text_of(content: Any) -> str:
    """Parts are joined with nothing between them."""
    return "".join(part["text"] for part in content) if isinstance(content, list) else content or ""


def _part(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}


def _as_object(arguments: object, name: object) -> object:
    try:
        parsed = json.loads(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
    except ValueError, RecursionError:
        parsed = arguments
    if not isinstance(parsed, dict | None):
        raise SchemaError(
            f"the arguments of the call to {brief(name)} are {brief(arguments)}, and the chat template takes an "
            "object. Give a dict, or its JSON text."
        )
    return parsed or {}
