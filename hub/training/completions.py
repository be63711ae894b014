"""Tokenizes prompts with their answers as TRL does: together, since tokens can merge where the two meet."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, override

import msgspec
import numpy as np

from hub.arrays.cells import Cells
from hub.arrays.combine import merge
from hub.arrays.ragged import Ragged, Strings, expand
from hub.batches.batch import Batch
from hub.batches.collate import refuse_nulls
from hub.batches.field import Field, Schema
from hub.columns.chat import render
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import HubError, SchemaError, UsageError, brief
from hub.schema import Chat, Json, Text
from hub.training.ids import MASK, PER_TOKEN, template_of
from hub.training.keeping import KEPT, Keeping
from hub.training.special_tokens import wrap
from hub.views.node import Epoch, Node, Pick, Picks
from hub.views.projection import field_of
from hub.views.tree import tokenizer_of

# A text, a list of messages, or a dict of those with their tools.
type Prompt = str | list[Any] | dict[str, Any]


@dataclass(frozen=True)
class PromptEncoder:
    tokenizer: ColumnTokenizer
    chat: Chat  # for its template's options
    bos: str | None
    eos: str

    @classmethod
    def of(cls, node: Node, names: Sequence[str], call: str) -> Self:
        fields = {name: field_of(node, name) for name in names}
        for name, field in fields.items():
            if not isinstance(field.type, Text | Json):
                raise UsageError(f"{node.place}: column {name!r} is {field.type}, and {call} needs text or messages.")
            if field.ids and not getattr(field.type, "keep_text", True):
                raise UsageError(
                    f"{node.place}: {call} tokenizes from the text, which column {name!r} does not keep. "
                    "Store it with keep_text=True."
                )
        tokenizer = next((field.tokenizer for field in fields.values() if field.tokenizer), tokenizer_of(node))
        if tokenizer is None:
            raise UsageError(f"{node.place}: {call} needs a tokenizer. Use .tokens(tokenizer) first.")
        chat = next((field.type for field in fields.values() if isinstance(field.type, Chat)), Chat())
        original = tokenizer.original()
        eos = getattr(original, "eos_token", None) or ""
        return cls(tokenizer.unwrapped(), chat, getattr(original, "bos_token", None), eos)

    def field(self, **settings: object) -> Field:
        """That of the ids that it makes."""
        return Field(Text(keep_text=False), self.tokenizer.with_settings(wrapped=True, **settings))

    def read(self, place: str, name: str, cells: Cells, field: Field) -> list[Prompt]:
        refuse_nulls(place, name, cells)
        values = cells.to_list()
        if isinstance(cells, Strings) or (isinstance(field.type, Chat) and field.basis == "declared"):
            return values
        try:
            return [each if isinstance(each, str) else msgspec.json.decode(self.chat.capture(each)) for each in values]
        except SchemaError as error:
            raise SchemaError(f"{place}: column {name!r} holds neither text nor messages: {error}") from None

    def prompts(self, prompts: list[Prompt]) -> Ragged:
        """Ready for the model to go on from."""
        return self._encode(prompts, add_generation_prompt=True)

    def answered(self, prompts: list[Prompt], answers: list[Prompt]) -> Ragged:
        return self._encode(list(map(self._joined, prompts, answers, strict=True)), add_generation_prompt=False)

    def _joined(self, prompt: Prompt, answer: Prompt) -> Prompt:
        if isinstance(prompt, str) and isinstance(answer, str):
            return prompt + answer + ("" if answer.endswith(self.eos) else self.eos)
        if isinstance(prompt, str) or isinstance(answer, str):
            raise SchemaError(
                f"the prompt {brief(prompt)} and its answer {brief(answer)} are not both text or both messages. "
                "Convert one in a map(). For preference pairs that each hold the whole chat, pass prompt=None."
            )
        return with_messages(prompt, messages_of(prompt) + messages_of(answer))

    def _encode(self, values: list[Prompt], add_generation_prompt: bool) -> Ragged:
        chats = [value for value in values if not isinstance(value, str)]
        rendered = iter(render(self.chat, self.tokenizer, chats, add_generation_prompt) if chats else ())
        texts = [value if isinstance(value, str) else next(rendered) for value in values]
        ids = self.tokenizer.get().encode(Strings.from_list(texts))
        bare = np.array([isinstance(each, str) and not (self.bos and each.startswith(self.bos)) for each in values])
        if not bare.any():
            return ids
        wrapped = wrap(template_of(Field(Text(), self.tokenizer)), [ids.take(np.flatnonzero(bare))])
        merged = merge(bare, wrapped, ids.take(np.flatnonzero(~bare)))
        assert isinstance(merged, Ragged)
        return merged


def messages_of(chat: list[Any] | dict[str, Any]) -> list[Any]:
    return chat["messages"] if isinstance(chat, dict) else chat


def with_messages(chat: list[Any] | dict[str, Any], messages: list[Any]) -> Prompt:
    return chat | {"messages": messages} if isinstance(chat, dict) else messages


def _unanswered(prompt: Prompt) -> Prompt:
    """A chat's last answer is what generate() is to write, so it must not be in the prompt."""
    if isinstance(prompt, str) or len(messages := messages_of(prompt)) < 2 or messages[-1]["role"] != "assistant":
        return prompt
    return with_messages(prompt, messages[:-1])


def shared_lengths(one: Ragged, other: Ragged) -> np.ndarray:
    """How many ids each row of one starts with that the other's does too."""
    lengths = np.minimum(one.lengths, other.lengths)
    one, other = one.cut(lengths), other.cut(lengths)
    differing = np.append(np.flatnonzero(one.values != other.values), len(one.values))
    return np.minimum(lengths, differing[differing.searchsorted(one.offsets[:-1])] - one.offsets[:-1])


def text_picks(node: Node, names: Sequence[str]) -> dict[str, Pick]:
    return {name: Pick(name, "text" if field_of(node, name).ids else None) for name in names}


@dataclass(eq=False)
class Prompted(Keeping):
    """The base of nodes that tokenize some columns together. Its child's other columns pass through."""

    encoder: PromptEncoder
    names: Sequence[str]
    outputs: Schema

    def _tokenize(self, *columns: list[Prompt]) -> Sequence[Ragged]:
        """The outputs, given each named column's values."""
        raise NotImplementedError

    @property
    @override
    def required(self) -> Sequence[str]:
        return self.names

    @override
    def _source_name(self, name: str) -> str:
        return name if name.startswith(KEPT) else KEPT

    @override
    def _expected(self, schema: Schema) -> Schema:
        return self.outputs.updated({name: field for name, field in schema.items() if name not in self.names})

    @override
    def _derive(self, batch: Batch, rows: np.ndarray, epoch: Epoch) -> Batch:
        values = [self.encoder.read(self.place, name, batch.columns[name], batch.schema[name]) for name in self.names]
        try:
            made = self._tokenize(*values)
        except HubError:
            for row, *each in zip(rows.tolist(), *values):  # to name the row
                try:
                    self._tokenize(*([value] for value in each))
                except HubError as error:
                    raise type(error)(f"{self.place}: row {row}: {error}") from error.__cause__
            raise
        others = {name: cells for name, cells in batch.columns.items() if name not in self.names}
        return Batch({**dict(zip(self.outputs, made)), **others}, self._expected(batch.schema))


@dataclass(eq=False)
class Completions(Prompted):
    """Gives ids under the prompt's name. With a second column, also a mask of the tokens that it adds."""

    @override
    def _tokenize(self, *columns: list[Prompt]) -> Sequence[Ragged]:
        if len(columns) == 1:
            return [self.encoder.prompts(list(map(_unanswered, columns[0])))]
        prompts = self.encoder.prompts(columns[0])
        ids = self.encoder.answered(*columns)
        mask = np.ones(len(ids.values), bool)
        mask[expand(ids.offsets[:-1], shared_lengths(prompts, ids))] = False
        return ids, Ragged(mask, ids.offsets)


def completions(node: Node, prompt: str, completion: str | None, others: Picks) -> Node:
    """Without a completion, the prompts are for generate(), which goes on from their ends."""
    names = [prompt] if completion is None else [prompt, completion]
    encoder = PromptEncoder.of(node, names, "model_inputs")
    if completion is None:
        outputs = {prompt: encoder.field(padding_side="left", truncation_side="left")}
    else:
        outputs = {prompt: encoder.field(truncation_side="right"), MASK: Field(PER_TOKEN)}
    return Completions(node.project({**text_picks(node, names), **others}, "dict"), encoder, names, Schema(outputs))
