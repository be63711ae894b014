"""A chat template with its variables, rendered to the text that `apply_chat_template` gives."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any

from hub.errors import SchemaError
from hub.tokenizing.chat.sandbox import compile_template

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase as Wrapper

type Message = dict[str, Any]
type Tools = list[dict[str, Any]] | None
type Span = tuple[int, int]  # a start and an end in the rendered text

TAG = r"<[^<>\s]+>|\[/?[A-Z_]+\]"
GENERATION = re.compile(r"\{%[-+]?\s*generation\s*[-+]?%\}")
CLOCK = "strftime_now"
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
# Arguments of apply_chat_template that are not variables, or that hub sets.
RESERVED = frozenset(("messages", "add_generation_prompt", "continue_final_message", "chat_template", "tokenize"))


class ChatTemplate:
    """`date` is the day that the template takes for today, in ISO 8601. Empty, it is the real one."""

    def __init__(self, wrapper: Wrapper, options: Mapping[str, object], date: str = "", tools: bool = False) -> None:
        if reserved := sorted(RESERVED & options.keys()):
            raise SchemaError(f"{reserved[0]!r} cannot be an option of a chat template. Leave it out.")
        self.has_tools = tools
        self.eos_token: str | None = wrapper.eos_token
        self._wrapper, self._options = wrapper, options
        try:
            self._source: str = wrapper.get_chat_template(None, [] if tools else None)
            self._compiled = compile_template(self._source)
        except Exception as error:
            raise SchemaError(f"cannot use the chat template: {error}. Mend tokenizer.chat_template.") from error
        self._variables = {**self._compiled.globals, "documents": None, **wrapper.special_tokens_map, **options}
        if date:
            self._variables[CLOCK] = datetime.fromisoformat(date).strftime
        self._own_code = type(wrapper).apply_chat_template.__module__ != "transformers.tokenization_utils_base"
        self.tagged = bool(GENERATION.search(self._source)) and not self._own_code

    def render(self, messages: list[Message], tools: Tools = None, prompt: bool = False) -> str:
        return "".join(self._blocks(messages, tools, prompt, []))

    def render_tagged(self, messages: list[Message], tools: Tools) -> tuple[str, list[Span]]:
        """The text, and what the template's `{% generation %}` tags enclose."""
        blocks: list[str] = []
        spans: list[Span] = []
        with self._compiled.environment.activate_tracker(blocks, spans):  # type: ignore[attr-defined]
            return "".join(self._blocks(messages, tools, False, blocks)), spans

    def _blocks(self, messages: list[Message], tools: Tools, prompt: bool, blocks: list[str]) -> list[str]:
        if not messages:
            raise SchemaError("the chat has no messages. Give it some, or store None.")
        try:
            if self._own_code:
                arguments = {**self._options, "tools": tools, "add_generation_prompt": prompt}
                return [self._wrapper.apply_chat_template(messages, tokenize=False, **arguments)]
            variables = {**self._variables, "messages": messages, "tools": tools, "add_generation_prompt": prompt}
            blocks.extend(self._compiled.root_render_func(self._compiled.new_context(variables, shared=True)))
        except Exception as error:
            unknown = any("tool_calls" in each for each in messages) and "'content'" in str(error)
            advice = ". It may know no tool calls: use a model's template that does." * unknown
            raise SchemaError(f"the chat template refused these messages: {error}{advice}") from error
        return blocks

    def control_tokens(self) -> list[str]:
        """The added tokens that the template can write."""
        special = set(self._wrapper.special_tokens_map.values())
        added = map(str, self._wrapper.added_tokens_decoder.values())
        return [token for token in added if token.strip() and (token in special or token in self._source)]

    def keywords(self) -> set[str]:
        """The tags and switches that the template may look for in a message, such as `</think>` and `/no_think`."""
        from jinja2 import nodes

        tree = self._compiled.environment.parse(self._source)
        found = {
            child.value.strip()
            for node in tree.find_all((nodes.Call, nodes.Filter, nodes.Compare, nodes.Operand, nodes.Assign))
            for child in node.iter_child_nodes()
            if isinstance(child, nodes.Const) and isinstance(child.value, str)
        }
        return {each for each in found if re.fullmatch(rf"{TAG}|/\w+", each)}


def prints_date(wrapper: Wrapper) -> bool:
    return CLOCK in str(wrapper.chat_template)


def any_of(strings: Iterable[str]) -> str:
    """A pattern for the longest of these that matches. With none, it never matches."""
    return "|".join(map(re.escape, sorted(strings, key=len, reverse=True))) or "(?!)"
