"""Marks the texts of a chat, so that the rendered chat shows which message each part of it came from."""

import re
from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from hub.tokenizing.chat.template import REASONING_KEYS, Message, any_of

# Trimming, escaping and tojson all leave a marker alone.
MARKER = "HUBMARK{}KRAMBUH"
MARKERS = re.compile(MARKER.format(r"(\d+)"))

# A marker can "replace" a text, which makes many chats alike, or "surround" it, which survives escaping.
# "sparing" surrounds, but leaves out what a template may test: functions' names and empty contents.
type Style = Literal["replace", "surround", "sparing"]
type Kind = Literal["content", "optional", "call"]  # A template may drop what is optional, such as reasoning.


class Mark(NamedTuple):
    message: int
    kind: Kind


class Marker:
    """Blanks at the edges and the template's keywords stay unmarked, so it trims and splits as it would without."""

    def __init__(self, keywords: Collection[str]) -> None:
        self._keywords = re.compile(f"({any_of(keywords)})")
        self._initials = {keyword[0] for keyword in keywords}

    def plain_texts(self, messages: list[Message]) -> list[str] | None:
        """The contents, if marking would do no more than replace each with a marker."""
        texts = []
        for message in messages:
            text = message.get("content")
            if len(message) != 2 or type(text) is not str or not text or text[0].isspace() or text[-1].isspace():
                return None
            for initial in self._initials:
                if initial in text and self._keywords.search(text):
                    return None
            texts.append(text)
        return texts

    def mark(self, messages: list[Message], style: Style) -> tuple[list[Message], list[Mark], list[str]]:
        """The marked messages and, by each marker's number, what it marks and the text that it replaced."""
        marks: list[Mark] = []
        texts: list[str] = []

        def piece(text: str, mark: Mark) -> str:
            marker, core = MARKER.format(len(marks)), text.strip()
            marks.append(mark)
            texts.append(core if style == "replace" else "")
            return text.replace(core, marker if style == "replace" else marker + core + marker, 1)

        def content(value: Any, mark: Mark) -> object:
            if isinstance(value, list):
                return [part | {"text": content(part["text"], mark)} for part in value]
            if not isinstance(value, str):
                return value
            pieces = self._keywords.split(value)
            for place in range(0, len(pieces), 2):
                if pieces[place].strip():
                    # What a keyword follows in an answer may be reasoning.
                    thought = place + 1 < len(pieces) and messages[mark.message]["role"] == "assistant"
                    pieces[place] = piece(pieces[place], mark._replace(kind="optional") if thought else mark)
            return "".join(pieces)

        def call(value: Any, mark: Mark) -> object:
            if isinstance(value, dict) and isinstance(value.get("function"), dict):
                return value | {"function": call(value["function"], mark)}
            named = isinstance(value, dict) and isinstance(value.get("name"), str)
            return value | {"name": piece(value["name"], mark)} if named else value

        marked = []
        for number, given in enumerate(messages):
            message = dict(given)
            for key in REASONING_KEYS:
                if key in given:
                    message[key] = content(given[key], Mark(number, "optional"))
            if given.get("content") == "" and given["role"] != "assistant" and style != "sparing":
                message["content"] = piece("", Mark(number, "optional"))
            elif "content" in given:
                message["content"] = content(given["content"], Mark(number, "content"))
            if isinstance(given.get("tool_calls"), list) and style != "sparing":
                message["tool_calls"] = [call(each, Mark(number, "call")) for each in given["tool_calls"]]
            marked.append(message)
        return marked, marks, texts
