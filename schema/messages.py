"""The forms in which people keep chats, and the one form in which hub stores them.

A stored chat is a list of messages, or a dict of "messages" and at least one of "tools" and "chat_template_kwargs".
A stored message has a "role", no null key, and a "content" unless it only calls tools or reasons: a string, or a
list of two or more text parts.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from hub.errors import SchemaError, brief
from hub.schema.opaque import MAX_DEPTH

type Message = dict[str, Any]
type StoredChat = list[Message] | dict[str, Any]

# What a row may hold beside its messages. "functions" is OpenAI's older name for tools.
CONTEXT = ("system", "tools", "functions", "chat_template_kwargs")
MESSAGE_KEYS = ("messages", "conversations")
SHAREGPT_ROLES = {
    "system": "system",
    **dict.fromkeys(("human", "user"), "user"),
    **dict.fromkeys(("gpt", "assistant", "chatgpt", "bard", "bing", "model", "function_call"), "assistant"),
    **dict.fromkeys(("observation", "tool", "function", "function_response"), "tool"),
}
_CHAT_KEYS = {*MESSAGE_KEYS, *CONTEXT}
_REASONING = ("reasoning_content", "reasoning", "thinking")
_INSTEAD_OF_CONTENT = ("tool_calls", *_REASONING)
_MAY_BE_NULL = ("default", "const")  # in a JSON schema
_MAPPING = dict | Mapping  # A dict is far quicker to recognize.
_SEQUENCE = list | tuple | np.ndarray


def messages_of(chat: StoredChat) -> list[Message]:
    """The messages of a stored chat."""
    return chat["messages"] if isinstance(chat, dict) else chat


def resembles_chat(value: Any) -> bool:
    """Whether it is meant as a chat, going by its first message."""
    if type(value) is dict and value.keys() <= _CHAT_KEYS:
        value = next((value[key] for key in MESSAGE_KEYS if value.get(key) is not None), None)
    if not _is_sequence(value) or not len(value) or type(first := value[0]) is not dict:
        return False
    if isinstance(first.get("role"), str):
        return not first.keys().isdisjoint(("content", "function_call", *_INSTEAD_OF_CONTENT))
    return isinstance(speaker := first.get("from"), str) and speaker.lower() in SHAREGPT_ROLES and "value" in first


def as_chat(value: object) -> StoredChat | None:
    """The value as it would be stored, or None unless it is a chat with a message."""
    try:
        return normalize(value) if resembles_chat(value) else None
    except SchemaError:
        return None


def readable_messages(value: object) -> list[Message]:
    """For looking at: also those that a view has not stored yet, and those that would not be accepted today."""
    if (chat := as_chat(value)) is not None:
        return messages_of(chat)
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def said(message: Message) -> list[str]:
    """A message's reasoning, content and tool calls, as far as it has them."""
    if isinstance(parts := message.get("content"), list) and all(map(_is_text_part, parts)):
        message = message | {"content": _text(parts, "'content'")}
    values = [message.get(key) for key in (*_REASONING, "content", "tool_calls")]
    return [
        each if isinstance(each, str) else json.dumps(each, ensure_ascii=False, default=str) for each in values if each
    ]


def normalize(value: object) -> StoredChat:
    """The chat as it is stored. Doing it again changes nothing."""
    given, context = _split(value)
    if all(map(_is_plain, given)):
        messages, padded = list(given), False
    else:
        padded = isinstance(given, np.ndarray) or any(map(_is_padded, given))  # Arrow gives pandas arrays.
        messages = [_numbered(number, message, padded) for number, message in enumerate(given)]
    if not context:
        return messages
    if (system := context.get("system", "")) != "":
        first = {"role": "system", "content": _text(system, "'system'")}
        messages = messages if messages[:1] == [first] else [first, *messages]
    tools = _tools(context.get("tools"), padded)
    if any(map(_is_sharegpt, given)):
        tools = list(map(_as_function, tools))
    tools += map(_as_function, _tools(context.get("functions"), padded))
    extras = {"tools": tools, "chat_template_kwargs": _options(context.get("chat_template_kwargs"))}
    extras = {key: extra for key, extra in extras.items() if extra}
    return {"messages": messages, **extras} if extras else messages


def without_nulls(value: Any, keep: tuple[str, ...] = (), depth: int = MAX_DEPTH) -> Any:
    """Leaves out null keys at any depth: Arrow gives every object the keys of all the others in its column."""
    if not depth:
        raise SchemaError(f"the value is nested more than {MAX_DEPTH} deep, or holds itself. Flatten it.")
    if isinstance(value, _MAPPING):
        return {
            key: each if type(each) is str or key in keep else without_nulls(each, keep, depth - 1)
            for key, each in value.items()
            if each is not None or key in keep
        }
    if isinstance(value, np.ndarray) and value.dtype.kind != "O":
        return value.tolist()
    return [without_nulls(each, keep, depth - 1) for each in value] if _is_sequence(value) else value


def _split(value: object) -> tuple[Any, dict[str, Any]]:
    """The messages as they were given, and what came with them."""
    context: dict[str, Any] = {}
    if isinstance(value, _MAPPING):
        context = {key: each for key, each in value.items() if each is not None}
        if key := next((key for key in MESSAGE_KEYS if key in context), None):
            value = context.pop(key)
            if unknown := [key for key in context if key not in CONTEXT]:
                raise SchemaError(
                    f"a chat has no place for {brief(unknown)}. Beside its messages it takes {', '.join(CONTEXT)}: "
                    "put the rest in columns of their own."
                )
    if not _is_sequence(value):
        raise SchemaError(f"expected a list of messages, or a dict with them under 'messages', got {brief(value)}.")
    return value, context


def _is_sequence(value: object) -> bool:
    return isinstance(value, _SEQUENCE) and getattr(value, "ndim", 1) > 0


def _is_plain(message: object) -> bool:
    return (
        type(message) is dict
        and len(message) == 2
        and type(message.get("content")) is str
        and message.get("role") in ("user", "assistant", "system")
    )


def _is_sharegpt(message: object) -> bool:
    return isinstance(message, _MAPPING) and message.get("role") is None and message.get("from") is not None


def _is_padded(message: object) -> bool:
    """Whether it has been through a table. Elsewhere, a null among a call's arguments is one that the source meant."""
    return (
        isinstance(message, _MAPPING)
        and message.get("role") != "assistant"
        and any(each is None for each in message.values())
    )


def _numbered(number: int, message: object, padded: bool) -> Message:
    try:
        return _message(message, padded)
    except SchemaError as error:
        raise SchemaError(f"message {number} is {brief(message)}. {error}") from None


def _message(given: object, padded: bool) -> Message:
    message: Message = {}
    if isinstance(given, _MAPPING):
        message = without_nulls(given, () if padded else ("arguments",))
    if _is_sharegpt(message):
        message = _from_sharegpt(message)
    if "function_call" in message and "tool_calls" not in message:
        message["tool_calls"] = [message.pop("function_call")]
    if message.get("role") == "function":
        message["role"] = "tool"
    # Templates ask whether the key is there, so an empty list would make an answer a call.
    if calls := _objects(message.get("tool_calls"), "'tool_calls'"):
        message["tool_calls"] = list(map(_as_function, calls))
    else:
        message.pop("tool_calls", None)
    if not isinstance(message.get("role"), str) or not (
        "content" in message or any(map(message.get, _INSTEAD_OF_CONTENT))
    ):
        raise SchemaError("Give each a 'role' and a 'content' string.")
    if "content" in message:
        message["content"] = _content(message["content"])
    if "weight" in message:
        if message["weight"] not in (0, 1):
            raise SchemaError("A 'weight' is 1, or 0 for a turn that is not to be learned.")
        message["weight"] = int(message["weight"])
    return message


def _from_sharegpt(message: Message) -> Message:
    speaker, value = message.pop("from"), message.pop("value", None)
    if not isinstance(speaker, str) or speaker.lower() not in SHAREGPT_ROLES:
        raise SchemaError(f"Its 'from' is none of {', '.join(SHAREGPT_ROLES)}. Rename it, or give it a 'role'.")
    key = "tool_calls" if speaker.lower() == "function_call" else "content"
    if value is not None and key in message:
        raise SchemaError(f"It has both a 'value' and {key!r}. Keep one.")
    return {"role": SHAREGPT_ROLES[speaker.lower()], **({} if value is None else {key: value}), **message}


def _content(content: Any) -> str | list[dict[str, str]]:
    """Several parts stay parts, since some templates put text between them."""
    text = _text(content, "Its 'content'")
    if isinstance(content, str) or len(content) < 2:
        return text
    return [{"type": "text", "text": part["text"]} for part in content]


def _text(content: Any, what: str) -> str:
    if isinstance(content, str):
        return content
    parts = without_nulls(content)
    if isinstance(parts, list) and all(map(_is_text_part, parts)):
        return "".join(part["text"] for part in parts)
    raise SchemaError(
        f"{what} must be a string, or a list of parts like {{'type': 'text', 'text': ...}}, not {brief(content)}."
    )


def _is_text_part(part: object) -> bool:
    return (
        isinstance(part, dict)
        and part.keys() <= {"type", "text"}
        and part.get("type", "text") in ("text", "input_text", "output_text")
        and isinstance(part.get("text"), str)
    )


def _parsed(value: object, what: str) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value) if value.strip() else None
    except (ValueError, RecursionError) as error:
        raise SchemaError(f"{what} is text but not JSON ({error}): {brief(value)}. Mend or remove it.") from None


def _objects(value: object, what: str) -> list[dict[str, Any]]:
    """A list of objects, from one or several, each of which may be JSON text."""
    if (value := _parsed(value, what)) is None:
        return []
    found = [_parsed(each, what) for each in (value if _is_sequence(value) else [value])]
    if not all(isinstance(each, dict) for each in found):
        raise SchemaError(f"{what} must be a list of objects, or its JSON text, not {brief(value)}. Mend or remove it.")
    return found


def _as_function(value: dict[str, Any]) -> dict[str, Any]:
    """A bare tool or call, in the wrapper that templates expect."""
    if "function" in value or "name" not in value or "type" in value:
        return value
    function = {key: each for key, each in value.items() if key != "id"}
    return {**({"id": value["id"]} if "id" in value else {}), "type": "function", "function": function}


def _tools(value: object, padded: bool) -> list[dict[str, Any]]:
    if value is None:
        return []
    tools = without_nulls(value, _MAY_BE_NULL)
    # One null that no schema could mean shows that they are all padding. Only Arrow's rows hold arrays.
    if padded or isinstance(value, np.ndarray) or _has_null(value):
        tools = without_nulls(tools)
    return _objects(tools, "'tools'")


def _has_null(value: object) -> bool:
    if isinstance(value, dict):
        return any(
            each is None or (type(each) is not str and _has_null(each))
            for key, each in value.items()
            if key not in _MAY_BE_NULL
        )
    return isinstance(value, list | tuple) and any(map(_has_null, value))


def _options(value: object) -> dict[str, Any]:
    options = None if value is None else _parsed(without_nulls(value), "'chat_template_kwargs'")
    if not isinstance(options, dict | None):
        raise SchemaError(f"'chat_template_kwargs' must be an object, not {brief(value)}.")
    return options or {}
