"""Stored ids as a model takes them: wrapped in special tokens, truncated, and with their masks and labels."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, override

import numpy as np

from hub.arguments import one_of, whole_number
from hub.arrays.cells import Cells, Fixed
from hub.arrays.convert import as_array
from hub.arrays.ragged import Ragged, longest
from hub.batches.batch import Batch
from hub.batches.collate import refuse_nulls
from hub.batches.field import Field, Layout, Schema
from hub.columns.chat import closing_id
from hub.errors import SchemaError, TokenizerMismatchError, UsageError
from hub.schema import Chat, ClassLabel, Scalar, Tensor, Text
from hub.schema.casting import cast
from hub.schema.class_label import IGNORED_LABEL
from hub.tokenizing import Profile, Template
from hub.training.completions import completions
from hub.training.ids import (
    MASK,
    PER_TOKEN,
    as_ragged,
    has_chat_mask,
    id_columns,
    profile_of,
    refuse_tools_apart,
    refuse_truncated,
    refuse_unlearned,
    require_one_each,
    template_of,
)
from hub.training.keeping import KEPT, Keeping
from hub.training.special_tokens import (
    appended,
    by_slot,
    kept_lengths,
    opening_id,
    starts_with_bos,
    without_first,
    wrap,
)
from hub.views.derived import Derived
from hub.views.indexing import named
from hub.views.lengths import lengths
from hub.views.node import Epoch, Node, Pick, Picks
from hub.views.ops.mix import frozen
from hub.views.ops.take import take
from hub.views.projection import field_of, in_forms, one_column
from hub.views.text import as_tokens
from hub.views.tree import is_stored, scan, unwritten_as_null

Overflow = Literal["truncate", "drop"]


def _target_template(field: Field) -> Template:
    if (template := profile_of(field).target) is None:
        raise UsageError(
            f"The tokenizer {field.tokenizer!r} gives a target text other ids than the stored ones. Store the labels "
            "as Text(tokenizer=lambda text: tokenizer(text_target=text)['input_ids'])."
        )
    return template if template and not field.has_special_tokens else template_of(field)


@dataclass(eq=False)
class ModelInputs(Keeping):
    """Its child has just the columns that it needs."""

    names: Sequence[str]  # the first column, and that of the pair
    labels: str | None  # a column, or MASK
    given: Schema  # the child's
    max_length: int | None
    outputs: Schema
    closing: int | None = None  # ends a chat whose template leaves the last turn open

    @override
    def _expected(self, schema: Schema) -> Schema:
        kept = {name.removeprefix(KEPT): field for name, field in schema.items() if name.startswith(KEPT)}
        return self.outputs.updated(kept) if kept else self.outputs

    @override
    def project(self, picks: Picks, layout: Layout) -> Node:
        """Where each row gains as many tokens, its length needs no ids read."""
        first, asked = self.given[self.names[0]], [pick[:2] for pick in picks.values()]
        uniform = len(self.names) == 1 and self.closing is None and opening_id(first) is None
        if self.picks is None and asked == [("input_ids", "lengths")] and uniform and is_stored(self.child):
            own = self.child.project({name: Pick(self.names[0], "lengths") for name in picks}, layout)
            return InputLengths(own, len(self._template) - 1, self.max_length)
        return super().project(picks, layout)

    @property
    @override
    def required(self) -> Collection[str]:
        return [name for name in self.given if name in self.names or (name != MASK and self._reads_labels)]

    @property
    def _reads_labels(self) -> bool:
        return self.labels_per_token or "labels" in self._wanted

    @cached_property
    def labels_per_token(self) -> bool:
        return "labels" in self.outputs and self.outputs["labels"].type == PER_TOKEN

    @cached_property
    def _template(self) -> Template:
        return template_of(self.given[self.names[0]], len(self.names) == 2)

    @cached_property
    def _profile(self) -> Profile:
        return profile_of(self.given[self.names[0]])

    @override
    def _derive(self, batch: Batch, rows: np.ndarray, epoch: Epoch) -> Batch:
        texts = [as_ragged(self.place, name, batch.columns[name]) for name in self.names]
        per_token = self._per_token(batch, rows, texts[0])
        if (doubled := starts_with_bos(self.given[self.names[0]], texts[0])) is not None:
            texts[0], per_token = without_first(texts[0], doubled), per_token and without_first(per_token, doubled)
        if self.closing is not None and per_token:
            unclosed = per_token.values[per_token.offsets[1:] - 1].astype(bool)
            texts[0], per_token = appended(texts[0], unclosed, [self.closing]), appended(per_token, unclosed, [True])
        kept = self._truncated(texts, self._template, self._profile)
        ids = wrap(self._template, kept)
        columns: dict[str, Cells] = {}
        for name in self._wanted:
            if name == "labels":
                columns[name] = self._labels(batch, texts, ids, per_token)
            elif name == "input_ids":
                columns[name] = ids
            elif name == "attention_mask":
                columns[name] = Ragged(np.ones(len(ids.values), np.uint8), ids.offsets)
            else:
                kinds = [kind for _, kind in self._template]
                values = by_slot(kinds, self._template, kept) if any(kinds) else np.zeros(len(ids.values), np.uint8)
                columns[name] = Ragged(values, ids.offsets)
        columns |= {name.removeprefix(KEPT): cells for name, cells in batch.columns.items() if name.startswith(KEPT)}
        return Batch(columns, self._expected(batch.schema))

    @cached_property
    def _wanted(self) -> Collection[str]:
        return [name for name in self.outputs if self.picks is None or any(p.name == name for p in self.picks.values())]

    def _truncated(self, texts: list[Ragged], template: Template, profile: Profile) -> list[Ragged]:
        if self.max_length is None:
            return texts
        room = self.max_length - (len(template) - len(texts))
        if len(texts) == 1 and longest(texts[0].lengths) <= room:
            return texts
        kept = kept_lengths([text.lengths for text in texts], room)
        return [text.cut(keep, profile.truncation_side) for text, keep in zip(texts, kept)]

    def _per_token(self, batch: Batch, rows: np.ndarray, ids: Ragged) -> Ragged | None:
        """The loss mask or the labels, where there is one for each token."""
        if self.labels is None or not self.labels_per_token:
            return None
        labels = as_ragged(self.place, self.labels, batch.columns[self.labels])
        require_one_each(self.place, labels, ids, rows)
        if self.labels == MASK:
            refuse_unlearned(self.place, labels, rows)
        return labels

    def _labels(self, batch: Batch, texts: list[Ragged], ids: Ragged, per_token: Ragged | None) -> Cells:
        assert self.labels is not None
        name, template = self.labels, self._template
        if name == self.names[0]:
            return ids
        if per_token is not None:
            tags = [per_token, *(Ragged(np.full(len(each.values), IGNORED_LABEL), each.offsets) for each in texts[1:])]
            tagged = wrap(template, self._truncated(tags, template, self._profile), IGNORED_LABEL)
            if name != MASK:
                return tagged
            return Ragged(np.where(tagged.values, ids.values.astype(np.int64), IGNORED_LABEL), ids.offsets)
        field, cells = self.given[name], batch.columns[name]
        if field.ids:
            own, target = _target_template(field), as_ragged(self.place, name, cells)
            target = without_first(target, starts_with_bos(field, target) if own == template_of(field) else None)
            return wrap(own, self._truncated([target], own, profile_of(field)))
        refuse_nulls(self.place, name, cells)
        values = cells.values if isinstance(cells, Fixed) else as_array(cells.to_list())
        floats = self.outputs["labels"].dtype == np.float32
        return Fixed(values.astype(np.float32) if floats else cast(values, np.dtype(np.int64)))


@dataclass(eq=False)
class InputLengths(Derived):
    """The lengths of a model's inputs, given those of the texts."""

    specials: int
    max_length: int | None

    @override
    def _expected(self, schema: Schema) -> Schema:
        return schema

    @override
    def _derive(self, batch: Batch, rows: np.ndarray, epoch: Epoch) -> Batch:
        sizes = Fixed((batch.array + self.specials).clip(None, self.max_length))
        return Batch(dict.fromkeys(batch.columns, sizes), batch.schema)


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
    node: Node,
    column: str,
    pair: str | None = None,
    labels: str | None = None,
    max_length: int | None = None,
    multiple: int | None = None,
    completion: str | None = None,
    keep: str | Sequence[str] = (),
    overflow: Overflow = "truncate",
    add_generation_prompt: bool = False,
) -> Node:
    one_of("overflow", overflow, ("truncate", "drop"))
    refuse_tools_apart(node, column)
    kept = {
        KEPT + name: Pick(name) for each in ([keep] if isinstance(keep, str) else keep) for name in named(node, each)
    }
    if completion is not None or add_generation_prompt:
        if pair is not None or labels is not None or completion == column or (completion and add_generation_prompt):
            raise UsageError(
                "completion= names a second column and makes the labels, and add_generation_prompt=True gives prompts "
                "alone. Pass one of the two, without pair= and labels=."
            )
        node, kept = completions(node, column, completion, kept), {name: Pick(name) for name in kept}
        labels = completion and MASK
    inputs = _inputs(node, column, pair, labels, max_length, multiple, kept)
    if inputs.labels == MASK and completion is None and is_stored(masks := one_column(node, column, "mask")):
        for start, batch in scan(unwritten_as_null(masks), "model_inputs"):
            mask = batch.only
            assert isinstance(mask, Ragged)
            refuse_unlearned(node.place, mask, np.arange(start, start + len(mask)))
    if inputs.max_length is None or not (inputs.labels_per_token or overflow == "drop"):
        return inputs
    whole = _inputs(node, column, pair, labels, None, None, {})
    over = lengths(whole, "input_ids") > inputs.max_length
    if overflow == "drop":
        if inputs.labels is not None and inputs.outputs["labels"].ids:
            over |= lengths(whole, "labels") > inputs.max_length
        return take(frozen(inputs), np.flatnonzero(~over))
    emptied = _unlearned(inputs, np.flatnonzero(over))
    refuse_truncated(node.place, np.setdiff1d(emptied, _unlearned(whole, emptied)), inputs.max_length)
    return inputs


def _unlearned(inputs: Node, rows: np.ndarray) -> np.ndarray:
    """Those of these rows whose labels are all ignored."""
    counts = np.zeros(len(rows), np.int64)
    for start, batch in scan(take(one_column(inputs, "labels"), rows), "model_inputs"):
        labels = as_ragged(inputs.place, "labels", batch.only)
        counts[start : start + len(labels)] = labels.count(labels.values != IGNORED_LABEL)
    return rows[counts == 0]


def _inputs(
    node: Node,
    column: str,
    pair: str | None,
    labels: str | None,
    max_length: int | None,
    multiple: int | None,
    kept: Picks,
) -> ModelInputs:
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
    closing = None
    if labels in (None, column) and pair is None and has_chat_mask(node, column):
        labels, picks[MASK], given[MASK] = MASK, Pick(column, "mask"), plain
        outputs["labels"] = replace(plain, role="labels")
        closing = closing_id(fields[0].type, first) if isinstance(fields[0].type, Chat) else None
    elif labels is not None:
        picks[labels], given[labels] = Pick(labels), field_of(node, labels)
        outputs["labels"] = _labels_field(node.place, labels, given[labels])
    # Labels for each token are checked against all of a row's ids.
    per_token = "labels" in outputs and outputs["labels"].type == PER_TOKEN
    if max_length and pair is None and not per_token and first.profile.truncation_side == "right":
        spare = opening_id(given[column]) is not None  # The first may be a BOS to leave out.
        picks[column] = Pick(column, limit=max_length - specials + spare)
    schema = Schema({name: replace(field, multiple=multiple) for name, field in outputs.items()})
    if clashes := [name for name in outputs if KEPT + name in kept]:
        raise UsageError(f"model_inputs makes its own {clashes[0]!r}. To keep that column, rename() it first.")
    child = node.project({**picks, **kept}, "dict")
    return ModelInputs(child, names, labels, Schema(given), max_length, schema, closing)
