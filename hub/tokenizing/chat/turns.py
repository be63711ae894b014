"""Renders a chat with its template, and finds the assistant's turns in the rendered text."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from hub.errors import SchemaError

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase as Wrapper

Messages = list[dict[str, Any]]
Turn = tuple[int, int]  # where an assistant's turn starts and ends in the rendered text

# Stands in for a message's content. Trimming, escaping and tojson all leave it alone.
MARKER = "HUBTURN{}NRUTBUH"
MARKERS = re.compile(MARKER.format(r"(\d+)"))
TAG = re.compile(r"\A<[^<>\s]+>")


class TurnLocator:
    """Finds turns by rendering placeholder messages, so a template needs no `{% generation %}` tags."""

    def __init__(self, wrapper: Wrapper) -> None:
        self._wrapper = wrapper
        self._skeleton = lru_cache(1024)(self._render_skeleton)
        self._end_of_turn = self._end_of_turn_pattern()

    def _render(self, messages: Messages, prompt: bool = False) -> str:
        try:
            return self._wrapper.apply_chat_template(messages, tokenize=False, add_generation_prompt=prompt)
        except Exception as error:
            raise SchemaError(f"the chat template refused these messages: {error}") from error

    def locate(self, messages: Messages) -> tuple[str, list[Turn]]:
        """The rendered text, and each assistant turn in it with its end-of-turn token."""
        text = self._render(messages)
        turns = self._turns_from_skeleton(messages, text)
        if turns is None:
            indices = [index for index, message in enumerate(messages) if message.get("role") == "assistant"]
            turns = [self._turn_from_diff(messages, text, index) for index in indices]
        turns = [(start, match.end() if (match := self._end_of_turn.match(text, end)) else end) for start, end in turns]
        if any(first[1] > second[0] for first, second in pairwise(turns)):
            raise _cannot_locate("the template reorders them")
        return text, turns

    def _render_skeleton(self, roles: tuple[str, ...]) -> list[str]:
        """The template's own text for these roles, alternating with the numbers of the messages that go between."""
        try:
            return MARKERS.split(self._render([_placeholder(role, index) for index, role in enumerate(roles)]))
        except SchemaError:
            return []

    def _turns_from_skeleton(self, messages: Messages, text: str) -> list[Turn] | None:
        """The quick way, for a template that only wraps contents, or trims them."""
        if not all(
            len(m) == 2 and isinstance(m.get("content"), str) and isinstance(m.get("role"), str) for m in messages
        ):
            return None
        roles = tuple([message["role"] for message in messages])
        skeleton = self._skeleton(roles)
        trims: tuple[Callable[[str], str], ...] = (str, str.strip)
        for trim in trims:
            parts, turns, size = skeleton[:1], [], sum(map(len, skeleton[:1]))
            for index, following in zip(map(int, skeleton[1::2]), skeleton[2::2]):
                content = trim(messages[index]["content"])
                if roles[index] == "assistant":
                    turns.append((size, size + len(content)))
                parts += (content, following)
                size += len(content) + len(following)
            if len(turns) == roles.count("assistant") and "".join(parts) == text:
                return turns
        return None

    def _turn_from_diff(self, messages: Messages, text: str, index: int) -> Turn:
        """The turn is what changes in the text when a marker takes the message's place."""
        placeholder = _placeholder("assistant", index)
        before, *rest = self._render([*messages[:index], placeholder, *messages[index + 1 :]]).split(
            placeholder["content"]
        )
        if len(rest) != 1:
            raise _cannot_locate(f"the template does not write the content of message {index} exactly once")
        if not text.startswith(before) and index:  # a reasoning template adds text to a turn that lacks its own
            before = self._render(messages[:index], prompt=True)
        if not (text.startswith(before) and text.endswith(rest[0]) and len(before) + len(rest[0]) <= len(text)):
            raise _cannot_locate(f"message {index} changes the text around it")
        return len(before), len(text) - len(rest[0])

    def _end_of_turn_pattern(self) -> re.Pattern[str]:
        """Matches an end-of-turn token: the added token, or else the tag, that follows the last message of a chat."""
        added = {str(token) for token in self._wrapper.added_tokens_decoder.values() if str(token).strip()}
        end_tokens = {self._wrapper.eos_token} - {None}
        opening = "".join(self._skeleton(("user",))[:1]).rstrip()
        for roles in (("user",), ("user", "assistant")):
            tail = "".join(self._skeleton(roles)[-1:]).lstrip()
            tokens = {token for token in added if tail.startswith(token)} or set(TAG.findall(tail))
            # Some templates end by opening the user's next turn.
            end_tokens |= {token for token in tokens if not opening.endswith(token)}
        choices = "|".join(map(re.escape, sorted(end_tokens, key=len, reverse=True)))
        return re.compile(rf"\s*(?:{choices})" if end_tokens else "")


def _placeholder(role: str, index: int) -> dict[str, str]:
    return {"role": role, "content": MARKER.format(index)}


def _cannot_locate(cause: str) -> SchemaError:
    return SchemaError(f"cannot locate the assistant's turns: {cause}. Use a template that writes each turn in order.")
