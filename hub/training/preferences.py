"""A prompt with a chosen and a rejected answer, tokenized as TRL's DPOTrainer does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, override

import numpy as np

from hub.arguments import one_of, whole_number
from hub.arrays.ragged import Ragged
from hub.batches.field import PREFERENCE, Schema
from hub.errors import SchemaError, UsageError
from hub.training.completions import (
    Prompt,
    Prompted,
    PromptEncoder,
    messages_of,
    shared_lengths,
    text_picks,
    with_messages,
)
from hub.training.ids import refuse_tools_apart, refuse_truncated
from hub.views.node import Node, Pick
from hub.views.ops.mix import frozen
from hub.views.ops.take import take
from hub.views.tree import scan


@dataclass(eq=False)
class Preferences(Prompted):
    max_length: int | None = None

    @override
    def _tokenize(self, *columns: list[Prompt]) -> Sequence[Ragged]:
        prompts, *answers = (
            columns if len(columns) == 3 else map(list, zip(*map(_extract_prompt, *columns, strict=True)))
        )
        prompt = self.encoder.prompts(prompts)
        wholes = [self.encoder.answered(prompts, each) for each in answers]
        shared = np.minimum(*(shared_lengths(prompt, whole) for whole in wholes))
        if self.max_length is not None:
            shared = np.minimum(shared, self.max_length)
            wholes = [whole.cut(np.minimum(whole.lengths, self.max_length)) for whole in wholes]
        return [prompt.cut(shared), *(whole.cut(whole.lengths - shared, "left") for whole in wholes)]


def _extract_prompt(chosen: Prompt, rejected: Prompt) -> tuple[Prompt, Prompt, Prompt]:
    """What the two start with, and the rest of each. Each keeps something, and a space goes with the word after it."""
    if isinstance(chosen, str) and isinstance(rejected, str):
        size = _shared(chosen, rejected)
        size -= size > 0 and chosen[size - 1] == " " and chosen[size] != rejected[size]
        return chosen[:size], chosen[size:], rejected[size:]
    if isinstance(chosen, str) or isinstance(rejected, str):
        raise SchemaError("the chosen and the rejected answer are not both text or both messages. Convert one.")
    one, other = messages_of(chosen), messages_of(rejected)
    if not (size := _shared(one, other)):
        raise SchemaError("the chosen and the rejected chat share no first message. Name their prompt with prompt=.")
    return with_messages(chosen, one[:size]), one[size:], other[size:]


def _shared(one: Sequence[object], other: Sequence[object]) -> int:
    last = max(0, min(len(one), len(other)) - 1)
    return next((index for index in range(last) if one[index] != other[index]), last)


def preference_inputs(
    node: Node,
    prompt: str | None,
    chosen: str,
    rejected: str,
    max_length: int | None,
    overflow: Literal["truncate", "drop"],
) -> Node:
    one_of("overflow", overflow, ("truncate", "drop"))
    names = [chosen, rejected] if prompt is None else [prompt, chosen, rejected]
    if len(set(names)) < len(names):
        raise UsageError(f"prompt, chosen and rejected are different columns, unlike {names}.")
    if prompt == "prompt" and prompt not in node.schema:
        raise UsageError(f"{node.place} has no column 'prompt'. If the answers start with it, pass prompt=None.")
    refuse_tools_apart(node, names[0])
    encoder = PromptEncoder.of(node, names, "preference_inputs")
    outputs = Schema(dict.fromkeys(PREFERENCE, encoder.field(padding_side="right")))
    pairs = Preferences(node.project(text_picks(node, names), "dict"), encoder, names, outputs)
    if max_length is None:
        return pairs
    max_length = whole_number("max_length", max_length)
    sizes = np.zeros((3, len(node)), np.int64)
    measured = pairs.project({name: Pick(name, "lengths") for name in PREFERENCE}, "dict")
    for start, batch in scan(measured, "preference_inputs"):
        sizes[:, start : start + len(batch)] = [cells.to_list() for cells in batch.columns.values()]
    pairs = replace(pairs, max_length=max_length)
    if overflow == "drop":
        return take(frozen(pairs), np.flatnonzero(sizes[0] + sizes[1:].max(axis=0) <= max_length))
    refuse_truncated(node.place, np.flatnonzero(sizes[0] >= max_length), max_length)
    return pairs
