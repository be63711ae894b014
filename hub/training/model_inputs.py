"""Stored ids as a model takes them: wrapped in special tokens, truncated, and with their masks and labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import override

import numpy as np

from hub.arguments import whole_number
from hub.arrays.cells import Cells, Fixed
from hub.arrays.convert import as_array
from hub.arrays.ragged import Ragged, longest, offsets_of
from hub.batches.batch import Batch
from hub.batches.collate import refuse_nulls
from hub.batches.field import IGNORED_LABEL, Field, Schema
from hub.errors import SchemaError, TokenizerMismatchError, UsageError
from hub.schema import Chat, ClassLabel, Scalar, Tensor, Text
from hub.schema.casting import cast
from hub.tokenizing import Profile, Template
from hub.tokenizing.profile import SECOND
from hub.training.ids import as_ragged, has_chat_mask, id_columns, profile_of, template_of
from hub.views.derived import HIDDEN, Derived
from hub.views.node import Epoch, Node, Pick
from hub.views.projection import field_of, in_forms
from hub.views.text import as_tokens

MASK = f"{HIDDEN}mask"  # a chat's assistant tokens
PER_TOKEN = Tensor((None,), "int64")


def _target_template(field: Field) -> Template:
    if (template := profile_of(field).target) is None:
        raise UsageError(
            f"The tokenizer {field.tokenizer!r} gives a target text other ids than the stored ones. Store the labels "
            "as Text(tokenizer=lambda text: tokenizer(text_target=text)['input_ids'])."
        )
    return template if template and not field.has_special_tokens else template_of(field)


def wrap(template: Template, texts: Sequence[Ragged], fill: int | None = None) -> Ragged:
    """Each row's texts among the template's special tokens, or with `fill` in their place."""
    if len(template) == 1:
        return texts[0]
    specials = {slot: token if fill is None else fill for slot, (token, _) in enumerate(template) if token >= 0}
    bounds = offsets_of(_slot_sizes(template, texts))
    dtype = np.result_type(*(text.values.dtype for text in texts), *map(np.min_scalar_type, specials.values()))
    values = np.empty(bounds[-1], dtype)
    free = np.ones(bounds[-1], bool)
    for slot, token in specials.items():
        places = bounds[slot : -1 : len(template)]
        values[places], free[places] = token, False
    if len(texts) == 2:
        second = _by_slot([token == SECOND for token, _ in template], template, texts).view(bool)
        values[second] = texts[1].values
        free ^= second
    values[free] = texts[0].values
    return Ragged(values, np.ascontiguousarray(bounds[:: len(template)]))


def _slot_sizes(template: Template, texts: Sequence[Ragged]) -> np.ndarray:
    """How many ids each slot of the template has, row after row."""
    sizes = np.ones((len(texts[0]), len(template)), np.int64)
    for slot, (token, _) in enumerate(template):
        if token < 0:
            sizes[:, slot] = texts[token == SECOND].lengths
    return sizes.ravel()


def _by_slot(values: Sequence[int], template: Template, texts: Sequence[Ragged]) -> np.ndarray:
    return np.tile(np.array(values, np.uint8), len(texts[0])).repeat(_slot_sizes(template, texts))


def _kept(lengths: list[np.ndarray], room: int) -> list[np.ndarray]:
    """As "longest_first" in tokenizers: the shorter text keeps up to half, and in a tie the first is shorter."""
    if len(lengths) == 1:
        return [np.minimum(lengths[0], room)]
    first, second = lengths
    shorter = np.minimum(np.minimum(first, second), room // 2)
    longer = np.minimum(np.maximum(first, second), room - shorter)
    fits, swapped = first + second <= room, first > second
    return [
        np.where(fits, first, np.where(swapped, longer, shorter)),
        np.where(fits, second, np.where(swapped, shorter, longer)),
    ]


@dataclass(eq=False)
class ModelInputs(Derived):
    """Its child has just the columns that it needs."""

    names: Sequence[str]  # the first column, and that of the pair
    labels: str | None  # a column, or MASK
    given: Schema  # the child's
    max_length: int | None
    outputs: Schema

    _keeps_forms = False

    @override
    def _expected(self, schema: Schema) -> Schema:
        return self.outputs

    @cached_property
    def _template(self) -> Template:
        return template_of(self.given[self.names[0]], len(self.names) == 2)

    @cached_property
    def _profile(self) -> Profile:
        return profile_of(self.given[self.names[0]])

    @override
    def _derive(self, batch: Batch, rows: np.ndarray, epoch: Epoch) -> Batch:
        texts = [as_ragged(self.place, name, batch.columns[name]) for name in self.names]
        kept = self._truncated(texts, self._template, self._profile)
        ids = wrap(self._template, kept)
        columns: dict[str, Cells] = {}
        for name in self.outputs:
            if name == "labels":
                columns[name] = self._labels(batch, rows, texts, ids)
            elif name == "input_ids":
                columns[name] = ids
            elif name == "attention_mask":
                columns[name] = Ragged(np.ones(len(ids.values), np.uint8), ids.offsets)
            else:
                kinds = [kind for _, kind in self._template]
                values = _by_slot(kinds, self._template, kept) if any(kinds) else np.zeros(len(ids.values), np.uint8)
                columns[name] = Ragged(values, ids.offsets)
        return Batch(columns, self.outputs)

    def _truncated(self, texts: list[Ragged], template: Template, profile: Profile) -> list[Ragged]:
        if self.max_length is None:
            return texts
        room = self.max_length - (len(template) - len(texts))
        if len(texts) == 1 and longest(texts[0].lengths) <= room:
            return texts
        kept = _kept([text.lengths for text in texts], room)
        return [text.cut(keep, profile.truncation_side) for text, keep in zip(texts, kept)]

    def _labels(self, batch: Batch, rows: np.ndarray, texts: list[Ragged], ids: Ragged) -> Cells:
        assert self.labels is not None
        name, template = self.labels, self._template
        field, cells, output = self.given[name], batch.columns[name], self.outputs["labels"]
        if name == self.names[0]:
            return ids
        if name == MASK:
            [mask] = self._truncated([as_ragged(self.place, self.names[0], cells)], template, self._profile)
            return Ragged(np.where(mask.values, ids.values.astype(np.int64), IGNORED_LABEL), ids.offsets)
        if field.ids:
            own = _target_template(field)
            return wrap(own, self._truncated([as_ragged(self.place, name, cells)], own, profile_of(field)))
        if output.shape != (None,):
            refuse_nulls(self.place, name, cells)
            values = cells.values if isinstance(cells, Fixed) else as_array(cells.to_list())
            floats = output.dtype == np.float32
            return Fixed(values.astype(np.float32) if floats else cast(values, np.dtype(np.int64)))
        tags = [self._per_token(as_ragged(self.place, name, cells), texts, rows)]
        tags += [Ragged(np.full(len(each.values), IGNORED_LABEL), each.offsets) for each in texts[1:]]
        return wrap(template, self._truncated(tags, template, self._profile), IGNORED_LABEL)

    def _per_token(self, labels: Ragged, texts: list[Ragged], rows: np.ndarray) -> Ragged:
        if len(wrong := np.flatnonzero(labels.lengths != texts[0].lengths)):
            raise SchemaError(
                f"{self.place}: row {rows[wrong[0]]} has {labels.lengths[wrong[0]]} labels for "
                f"{texts[0].lengths[wrong[0]]} tokens. Give one label for each token of {self.names[0]!r}."
            )
        return labels


def _ids_field(field: Field) -> Field:
    assert field.tokenizer is not None
    return Field(Text(keep_text=False), field.tokenizer.wrapped(), role="ids")


def _labels_field(place: str, name: str, field: Field) -> Field:
    """Losses take int64 classes and float32 targets."""
    if field.ids:
        return replace(_ids_field(field), role="labels")
    if field.shape is None:
        holds = "text" if isinstance(field.type, Text | Chat) else field.type
        raise SchemaError(
            f"{place}: column {name!r} holds {holds}, and labels are numbers. "
            "Store it as a ClassLabel, or give it a tokenizer."
        )
    floats = field.dtype is not None and field.dtype.kind == "f"
    if field.shape == (None,) and not floats:
        return Field(PER_TOKEN, role="labels")
    if isinstance(field.type, ClassLabel) and field.basis == "declared":
        return Field(field.type)
    dtype = "float32" if floats else "int64"
    if None in field.shape:  # They are stacked as they come, since no value could pad them.
        return Field(Tensor(field.shape, dtype), arrays=(np.dtype(dtype), (0,) * len(field.shape)))
    return Field(Tensor(field.shape, dtype) if field.shape else Scalar(dtype))


def model_inputs(
    node: Node, column: str, pair: str | None, labels: str | None, max_length: int | None, multiple: int | None
) -> Node:
    names = [column] if pair is None else [column, pair]
    node, fields = id_columns(node, names, "model_inputs")
    if labels is not None and (field := field_of(node, labels)).form == "text":
        node = as_tokens(node, None) if field.tokenizer else in_forms(node, {labels: "value"})
    first = fields[0].tokenizer
    assert first is not None
    if not first.same_ids(fields[-1].tokenizer):
        raise TokenizerMismatchError(
            f"{node.place}: columns {column!r} and {pair!r} have different tokenizers. Use .tokens(one)."
        )
    specials = len(template_of(fields[0], pair is not None)) - len(names)
    if max_length is not None:
        max_length = whole_number("max_length, which counts special tokens too,", max_length, max(specials, 1))
    multiple = 1 if multiple is None else whole_number("pad_to_multiple_of", multiple)
    if max_length and max_length % multiple:
        raise UsageError(f"max_length={max_length} is not a multiple of {multiple}, so padding would exceed it.")
    plain = Field(PER_TOKEN)
    known = {"input_ids": _ids_field(fields[0]), "token_type_ids": plain, "attention_mask": replace(plain, role="mask")}
    outputs = {name: known[name] for name in first.profile.input_names if name in known}
    picks, given = {name: Pick(name) for name in names}, dict(zip(names, fields))
    if labels in (None, column) and pair is None and has_chat_mask(node, column):
        labels, picks[MASK], given[MASK] = MASK, Pick(column, "mask"), plain
        outputs["labels"] = replace(plain, role="labels")
    elif labels is not None:
        picks[labels], given[labels] = Pick(labels), field_of(node, labels)
        outputs["labels"] = _labels_field(node.place, labels, given[labels])
    # Labels for each token are checked against all of a row's ids.
    per_token = "labels" in outputs and outputs["labels"].type is PER_TOKEN
    if max_length and pair is None and not per_token and first.profile.truncation_side == "right":
        picks[column] = Pick(column, limit=max(1, max_length - specials))
    schema = Schema({name: replace(field, multiple=multiple) for name, field in outputs.items()})
    return ModelInputs(node.project(picks, "dict"), names, labels, Schema(given), max_length, schema)
