"""What opens and what ends an assistant's turn, learned from a template by rendering probes."""

import re
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from hub.tokenizing.chat.forms import Forms
from hub.tokenizing.chat.probes import (
    ANSWER,
    ANSWERING,
    ASKING,
    ASKING_AGAIN,
    FOLLOW_UP,
    QUESTION,
    REPORTING,
    RESULT,
    THOUGHT,
    VALUE,
    probe,
)
from hub.tokenizing.chat.template import TAG, ChatTemplate, Message, any_of


class Header(NamedTuple):
    fixed: str  # comes before every kind of turn
    rest: str  # the rest of the generation prompt, such as `<think>`, which a turn may lack


class Delimiters:
    """Here a token is an added token or anything that looks like a tag, since a tokenizer may lack a template's."""

    def __init__(self, template: ChatTemplate, forms: Forms) -> None:
        self._template, self._forms = template, forms
        token = f"{any_of(template.control_tokens())}|{TAG}"
        self._token = re.compile(token)
        self._atom = re.compile(rf"(?s){token}|\w+|.")
        last = self._between([ASKING, ANSWERING], ANSWER)
        earlier = self._between([ASKING, ANSWERING, ASKING_AGAIN], ANSWER, FOLLOW_UP)
        self._stops = self._answer_stops(last, earlier)
        # GLM ends a turn only by starting the next one.
        self.is_open = not self._token.search(last)
        self.closing = next(iter(self._stops), None) if self.is_open else None
        self.ends_answers = bool(self._stops)
        self._stops |= {template.eos_token} if template.eos_token else set()
        self.answer_stop = re.compile(any_of(self._stops))
        # Phi adds its EOS after the last turn's own stop token.
        self.ending = re.compile(rf"\s*(?:{any_of(filter(None, [template.eos_token]))})(?=\s*\Z)")

    @cached_property
    def call_stop(self) -> re.Pattern[str]:
        """Matches the token at which a model stops, to wait for its tools."""
        last = self._between([ASKING, self._forms.call], VALUE)
        earlier = self._between([ASKING, self._forms.call, REPORTING], VALUE, RESULT)
        if not earlier or (self.answer_stop.search(last) and self.answer_stop.search(earlier)):
            return self.answer_stop
        shared = self.shared([last, earlier])
        if self.is_open or self._token.search(last, len(shared)):
            tokens = self._token.findall(last, len(shared))[-1:] + self._token.findall(earlier, len(shared))[:1]
        else:
            tokens = self._token.findall(shared)[-1:]
        return re.compile(any_of({*tokens, *self._stops}))

    @cached_property
    def after_user(self) -> Header:
        return self._header([ASKING], QUESTION)

    @cached_property
    def after_tool(self) -> Header:
        return self._header([ASKING, self._forms.call, REPORTING], RESULT)

    def shared(self, texts: list[str]) -> str:
        """How they all start, in whole tokens and words."""
        columns = zip(*map(self._atom.findall, texts))
        return "".join(atoms[0] for atoms in takewhile(lambda atoms: len(set(atoms)) == 1, columns))

    def _answer_stops(self, last: str, earlier: str) -> set[str]:
        """`last` and `earlier` follow an answer, at the end of a chat and before another question."""
        closers = self._token.findall(self.shared([last, earlier]))
        if not closers:
            return {*self._token.findall(last)[:1], *self._token.findall(earlier.lstrip())[: self._leads(earlier)]}
        if (eos := self._template.eos_token) and eos in closers:
            return {eos}
        # Some templates end by opening a further turn.
        opening = self._between([ASKING, ANSWERING], "", QUESTION)
        openers = {*self._token.findall(opening)[-1:], *self._token.findall(self._tokens_first(opening))}
        count = next((count for count in range(1, len(closers)) if closers[count] in openers), len(closers))
        return {closers[count - 1]}

    def _leads(self, text: str) -> bool:
        return self._token.match(text.lstrip()) is not None

    def _tokens_first(self, text: str) -> str:
        return re.match(rf"(?:{self._token.pattern}|\s)*", text)[0]  # type: ignore[index]

    def _header(self, before: list[Message], anchor: str) -> Header:
        plain = self._between([*before, ANSWERING], anchor, ANSWER)
        prompt = self._between(before, anchor, prompt=True)
        if prompt == self._between(before, anchor):  # The template has no generation prompt.
            prompt = plain
        others = (
            self._between([*before, ANSWERING, ASKING_AGAIN], anchor, ANSWER),
            self._between([*before, ANSWERING | {"reasoning_content": THOUGHT}], anchor, THOUGHT),
            self._between([*before, self._forms.call], anchor, VALUE),
        )
        fixed = self.shared([prompt, plain, *filter(None, others)])
        # What comes before the last token may hold a call's id, or differ with the role that spoke.
        start = max((match.start() for match in self._token.finditer(fixed)), default=0)
        return Header(fixed[start:], prompt[len(fixed) :])

    def _between(self, messages: list[Message], first: str, second: str = "", prompt: bool = False) -> str:
        """The text from `first` to the next `second`, or to the end. Empty where either is missing."""
        text = probe(self._template, self._forms.adapt(messages), prompt)
        if first not in text:
            return ""
        text = text[text.index(first) + len(first) :]
        return text[: max(text.find(second), 0)] if second else text
