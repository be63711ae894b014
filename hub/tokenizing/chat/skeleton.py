"""A marked chat, rendered: the template's own text around the markers, and the assistant's turns in it."""

import json
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby
from typing import NamedTuple

from hub.errors import SchemaError
from hub.tokenizing.chat.delimiters import Delimiters
from hub.tokenizing.chat.marking import MARKERS, Mark
from hub.tokenizing.chat.template import Message


class Turn(NamedTuple):
    """What the model generates for a message. Gemma 4 splits it in two, around the results of its tool calls."""

    message: int
    start: int
    end: int
    # As far as a template's own tags for this message could reach.
    low: int
    high: int


@dataclass
class Run:
    """From the first to the last of one message's markers that have no other's between them."""

    message: int
    start: int | None = None  # None for a message with no marker
    end: int | None = None
    calls: bool = False  # whether it ends with tool calls


class Skeleton:
    def __init__(self, text: str, messages: list[Message], marks: list[Mark], delimiters: Delimiters) -> None:
        self._text, self._messages, self._marks, self._delimiters = text, messages, marks, delimiters
        self._parts = MARKERS.split(text)
        self._numbers = list(map(int, self._parts[1::2]))
        self._spans = [match.span() for match in MARKERS.finditer(text)]
        if max(self._numbers, default=-1) >= len(marks):
            raise cannot_locate("the chat holds one of hub's own markers")

    def dropped(self) -> list[Mark]:
        found = set(self._numbers)
        return [mark for number, mark in enumerate(self._marks) if number not in found and mark.kind != "optional"]

    def turns_in(self, text: str, replaced: list[str]) -> list[Turn] | None:
        """The turns in the real text. None unless that is this skeleton with the replaced texts put back."""
        parts = self._parts.copy()
        parts[1::2] = fills = [replaced[number] for number in self._numbers]
        if "".join(parts) != text:
            return None
        added = [0, *accumulate(map(len, fills))]
        return [
            Turn(message, a + added[i], b + added[j], c + added[k], d + added[m])
            for message, ((a, i), (b, j), (c, k), (d, m)) in self._places
        ]

    @cached_property
    def _places(self) -> list[tuple[int, list[tuple[int, int]]]]:
        """Each turn, with each bound as the template's own characters before it, and the markers before it."""
        ends = [end for _, end in self._spans]
        removed = [0, *accumulate(end - start for start, end in self._spans)]

        def place(bound: int) -> tuple[int, int]:
            count = bisect_right(ends, bound)
            return bound - removed[count], count

        return [(message, list(map(place, bounds))) for message, *bounds in self._turns()]

    def _turns(self) -> Iterator[Turn]:
        runs = self._runs()
        cursor = low = 0  # A header is looked for from the cursor: it may start with the last turn's stop token.
        for place, run in enumerate(runs):
            if not self._is_assistant(run.message):
                cursor = low = run.end or low
                continue
            limit = next((each.start for each in runs[place + 1 :] if each.start is not None), len(self._text))
            after_tool = place > 0 and self._messages[runs[place - 1].message]["role"] == "tool"
            start = max(self._start(run, after_tool, cursor, limit), low)
            cursor, end = self._end(run, run.end or start, limit, runs[place + 1] if runs[place + 1 :] else None)
            merges = bool(runs[place + 1 :]) and self._is_assistant(runs[place + 1].message)
            yield Turn(run.message, start, end, low, end if merges else limit)
            low = end

    def _is_assistant(self, message: int) -> bool:
        return self._messages[message]["role"] == "assistant"

    def _runs(self) -> list[Run]:
        """In the order of the text."""
        found: list[tuple[Mark, tuple[int, int]]] = []
        seen: set[int] = set()
        for number, span in zip(self._numbers, self._spans):
            mark = self._marks[number]
            # A function's name can come again, in the header of its result.
            if not (mark.kind == "call" and number in seen):
                found.append((mark, span))
            seen.add(number)
        runs = []
        for message, group in groupby(found, lambda each: each[0].message):
            marks, spans = zip(*group)
            runs.append(Run(message, spans[0][0], spans[-1][1], any(mark.kind == "call" for mark in marks)))
        marked = {run.message for run in runs}
        called = {run.message for run in runs if run.calls}
        for number, message in enumerate(self._messages):
            if self._is_assistant(number) and number not in marked:
                place = max((place + 1 for place, run in enumerate(runs) if run.message < number), default=0)
                runs.insert(place, Run(number))
            if message.get("tool_calls") and number not in called:
                for run in runs:
                    run.calls |= run.message == number
        order = [run.message for run in runs if self._messages[run.message]["role"] in ("user", "assistant")]
        if order != sorted(order):
            raise cannot_locate("the template repeats or reorders them")
        return runs

    def _start(self, run: Run, after_tool: bool, cursor: int, limit: int) -> int:
        """Where the generation prompt ends."""
        text, limit = self._text, limit if run.start is None else run.start
        header = self._delimiters.after_tool if after_tool else self._delimiters.after_user
        if (found := text.find(header.fixed, cursor, limit)) < 0 or not (header.fixed or cursor):
            # A template may join the assistant's messages into one turn.
            if run.start is None or (run.calls and not self._is_assistant(run.message - 1)):
                raise cannot_locate(f"nothing shows where message {run.message} starts")
            return cursor if run.calls else run.start
        start = found + len(header.fixed)
        rest = text[start : min(limit, start + 2 * len(header.rest))]
        return start + len(self._delimiters.shared([header.rest, rest]))

    def _end(self, run: Run, body_end: int, limit: int, following: Run | None) -> tuple[int, int]:
        """Where the stop token starts and ends."""
        text, delimiters = self._text, self._delimiters
        stop, quoted = delimiters.answer_stop, 0
        if run.calls:
            stop = delimiters.call_stop
            calls = self._messages[run.message]["tool_calls"]
            quoted = len(stop.findall(json.dumps(calls[-1:] if run.end else calls, ensure_ascii=False)))
        if stops := list(stop.finditer(text, body_end, limit))[quoted:]:
            return stops[0].start(), (delimiters.ending.match(text, stops[0].end()) or stops[0]).end()
        if following is None and (run.calls or delimiters.closing):
            return limit, limit
        joined = following is not None and self._is_assistant(following.message)
        if (run.calls and not joined) or (delimiters.ends_answers and not (joined or delimiters.is_open)):
            raise cannot_locate(f"nothing shows where message {run.message} ends")
        return body_end, body_end


def cannot_locate(cause: str) -> SchemaError:
    return SchemaError(
        f"cannot locate the assistant's turns: {cause}. Use a template that writes each turn in order, "
        "or one with {% generation %} tags."
    )
