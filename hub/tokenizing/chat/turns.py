"""Renders a chat with its template, and finds the spans of the text that a model is to learn."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

import msgspec

from hub.errors import SchemaError
from hub.tokenizing.chat.delimiters import Delimiters
from hub.tokenizing.chat.forms import Forms
from hub.tokenizing.chat.marking import Mark, Marker, Style
from hub.tokenizing.chat.skeleton import Skeleton, Turn, cannot_locate
from hub.tokenizing.chat.template import TAG, ChatTemplate, Message, Span, Tools

type TrainOn = Literal["assistant", "last", "all"]

SKELETONS = 512


class TurnLocator:
    """Chats of one shape share a skeleton, so most are rendered once. Those that use tools are rendered twice."""

    def __init__(self, template: ChatTemplate) -> None:
        self._template = template
        self._forms = Forms(template)
        self.delimiters = Delimiters(template, self._forms)
        keywords = {*template.keywords(), *re.findall(TAG, self.delimiters.after_user.rest)}
        self._marker = Marker({each for each in keywords if not self.delimiters.answer_stop.match(each)})
        self._plain_skeleton = lru_cache(SKELETONS)(self._render_plain_skeleton)
        self._shared_skeleton = lru_cache(SKELETONS)(self._render_shared_skeleton)

    def render(self, messages: list[Message], tools: Tools, prompt: bool) -> str:
        messages = self._forms.adapt(messages)
        text = self._template.render(messages, tools, prompt)
        next(self._skeletons(messages, tools, prompt), None)  # raises if a message is dropped
        return text

    def locate(self, messages: list[Message], tools: Tools, train_on: TrainOn) -> tuple[str, list[Span]]:
        """The text, and the spans to learn, in order."""
        messages = self._forms.adapt(messages)
        answers = [number for number, message in enumerate(messages) if message["role"] == "assistant"]
        unwanted = {number for number in answers if messages[number].get("weight") == 0}
        if train_on == "last":
            unwanted.update(answers[:-1])
        spans: list[Span] | None = None
        if self._template.tagged and train_on != "all":
            text, spans = self._template.render_tagged(messages, tools)
        else:
            text = self._template.render(messages, tools)
        if not unwanted and (spans is not None or train_on == "all"):
            next(self._skeletons(messages, tools), None)  # raises if a message is dropped
            return text, [(0, len(text))] if spans is None else spans
        turns = self._turns(messages, tools, text)
        if train_on == "all":
            edges = [0, *(edge for turn in turns if turn.message in unwanted for edge in turn[1:3]), len(text)]
            return text, list(zip(edges[::2], edges[1::2]))
        turns = [turn for turn in turns if turn.message not in unwanted] if unwanted else turns
        if spans is None:
            return text, [turn[1:3] for turn in turns]
        # A tag's span goes with the turn that it overlaps, and stops short of other messages.
        return text, _disjoint(
            (max(start, turn.low), min(end, turn.high))
            for turn in turns
            for start, end in spans
            if start < turn.end and turn.start < end
        )

    def _turns(self, messages: list[Message], tools: Tools, text: str) -> list[Turn]:
        for skeleton, replaced in self._skeletons(messages, tools):
            if (turns := skeleton.turns_in(text, replaced)) is not None:
                return turns
        raise cannot_locate("a message changes the text around it")

    def _skeletons(
        self, messages: list[Message], tools: Tools, prompt: bool = False
    ) -> Iterator[tuple[Skeleton, list[str]]]:
        """Those that may fit the chat, the cheapest first, each with the texts that its markers replaced."""
        if not any("tool_calls" in message for message in messages):
            key = msgspec.json.encode(tools)
            if (texts := self._marker.plain_texts(messages)) is not None:
                skeleton = self._plain_skeleton(tuple([message["role"] for message in messages]), key, prompt)
            else:
                marked, marks, texts = self._marker.mark(messages, "replace")
                skeleton = self._shared_skeleton(msgspec.json.encode(marked), tuple(marks), key, prompt)
            if skeleton:
                yield skeleton, texts
        styles: tuple[Style, ...] = ("surround", "sparing")
        for style in styles:
            marked, marks, texts = self._marker.mark(messages, style)
            if skeleton := self._skeleton(marked, marks, tools, prompt):
                yield skeleton, texts

    def _render_plain_skeleton(self, roles: tuple[str, ...], tools: bytes, prompt: bool) -> Skeleton | None:
        marked, marks, _ = self._marker.mark([{"role": role, "content": "text"} for role in roles], "replace")
        return self._skeleton(marked, marks, msgspec.json.decode(tools), prompt)

    def _render_shared_skeleton(
        self, marked: bytes, marks: tuple[Mark, ...], tools: bytes, prompt: bool
    ) -> Skeleton | None:
        return self._skeleton(msgspec.json.decode(marked), list(marks), msgspec.json.decode(tools), prompt)

    def _skeleton(self, marked: list[Message], marks: list[Mark], tools: Tools, prompt: bool) -> Skeleton | None:
        """None where the template refuses the markers."""
        try:
            text = self._template.render(marked, tools, prompt)
        except SchemaError:
            return None
        skeleton = Skeleton(text, marked, marks, self.delimiters)
        for number, kind in skeleton.dropped():
            with_call = kind == "content" and marked[number].get("tool_calls")
            if not (with_call and number < len(marked) - 1 and self._forms.keeps_content_with_call):
                what = (
                    "a tool call in"
                    if kind == "call"
                    else "the text beside the call in"
                    if with_call
                    else "the text of"
                )
                raise SchemaError(
                    f"the chat template drops {what} message {number}, whose role is {marked[number]['role']!r}. "
                    "Change the chat to a form that the template writes, or use another template."
                )
        return skeleton


def _disjoint(spans: Iterator[Span]) -> list[Span]:
    found: list[Span] = []
    for start, end in sorted(spans):
        start = max(start, found[-1][1]) if found else start
        if start < end:
            found.append((start, end))
    return found
