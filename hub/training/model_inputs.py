"""Stored ids as a model takes them: wrapped in special tokens, truncated, and with their masks and labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, override

import numpy as np

from hub.arrays.ragged import Ragged, Tokens, longest, offsets_of
from hub.batches.batch import Bare, Batch
from hub.batches.collate import refuse_nulls
from hub.errors import SchemaError, TokenizerMismatchError, UsageError
from hub.schema import Chat, Tensor, Text
from hub.schema.base import to_values
from hub.tokenizing import Profile, Template
from hub.tokenizing.profile import FIRST, SECOND
from hub.training.packing.labels import IGNORED_LABEL
from hub.views.checked import KeptMask
from hub.views.decode import as_ids
from hub.views.node import FIRST_EPOCH, Epoch, Info, Node, RowWise
from hub.views.ops.choose import whole_number
from hub.views.text import as_tokens
from hub.views.tokenize import has_text

PLAIN: Template = ((FIRST, 0),)


def id_columns(node: Node, names: Sequence[str], call: str) -> tuple[Node, list[Info]]:
    """The view with these columns as ids, and what is known of each. The tokenizer of each is set."""
    if any(_is_text(node, name) for name in names):
        node = as_tokens(node, None)
    infos = [node.info(name) for name in names]
    for name, info in zip(names, infos):
        if not info.tokenizer and not (node.tokenizer and info.type is None):
            raise UsageError(
                f"{node.place}: {call} needs token ids, and column {name!r} has none. Use .tokens(tokenizer) first."
            )
    return node, [replace(info, tokenizer=info.tokenizer or node.tokenizer) for info in infos]


def _is_text(node: Node, name: str) -> bool:
    """Whether a column is text that the view has a tokenizer for. Of one that a function made, a read tells."""
    info = node.info(name)
    if info.type is None and not info.tokenizer and node.tokenizer and len(node):
        return has_text(node.read(np.arange(1), FIRST_EPOCH).get(name))
    return info.form == "text" and info.tokenizer is not None


def template_of(info: Info, pair: bool = False) -> Template:
    assert info.tokenizer is not None
    profile = info.tokenizer.profile
    # A chat template, model_inputs or pack has already put in all that belongs.
    wrapped = profile.wrapped or isinstance(info.type, Chat | Tensor)
    template = profile.pair if pair else PLAIN if wrapped else profile.single
    if template is None:
        raise UsageError(
            f"hub cannot tell how the tokenizer {profile.name!r} adds special tokens. Add them in a map()."
        )
    return template


def _target_template(info: Info) -> Template:
    assert info.tokenizer is not None
    if (template := info.tokenizer.profile.target) is None:
        raise UsageError(
            f"The tokenizer {info.tokenizer!r} gives a target text other ids than the stored ones. Store the labels "
            "as Text(tokenizer=lambda text: tokenizer(text_target=text)['input_ids'])."
        )
    plain_text = isinstance(info.type, Text) and not info.tokenizer.profile.wrapped
    return template if template and plain_text else template_of(info)


def as_ragged(node: Node, name: str, cells: Any) -> Ragged:
    if type(cells) in (Tokens, Ragged) and cells.nulls is None:
        return cells
    refuse_nulls(node.place, name, cells)
    return Ragged.from_rows([as_ids(node.place, name, cell) for cell in to_values(cells)], np.int64)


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
class ModelInputs(RowWise):
    texts: Mapping[str, Info]  # the first column, and that of the pair
    names: Sequence[str]  # the same, where both are one column too
    labels: str | None
    mask: Node | None  # a chat's assistant tokens
    max_length: int | None
    multiple: int
    outputs: Sequence[str]
    alone: bool = False

    known = True

    @property
    @override
    def bare(self) -> bool:
        return self.alone

    @cached_property
    @override
    def columns(self) -> Mapping[str, Info]:
        ids = Info(Tensor(dtype="int64"), self.texts[self.names[0]].tokenizer, changed=True, padded=self.multiple)
        other = replace(ids, tokenizer=None)
        labels = self.child.info(self.labels) if self.labels else other
        labels = replace(ids, tokenizer=labels.tokenizer) if labels.tokenizer else replace(labels, changed=True)
        return {name: {"input_ids": ids, "labels": labels}.get(name, other) for name in self.outputs}

    @cached_property
    @override
    def tokenizer(self) -> Any:
        return self.texts[self.names[0]].tokenizer

    @cached_property
    def _template(self) -> Template:
        return template_of(self.texts[self.names[0]], len(self.names) == 2)

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        batch = self.child.read(rows, epoch) if len(rows) else {name: [] for name in (*self.names, self.labels or "")}
        texts = [as_ragged(self, name, batch[name]) for name in self.names]
        kept = self._truncated(texts, self._template, self.tokenizer.profile)
        ids = wrap(self._template, kept)
        found = Bare() if self.alone else {}
        for name in self.outputs:
            if name == "labels":
                found[name] = self._labels(batch, rows, epoch, texts, ids)
            elif name == "input_ids":
                found[name] = Tokens(ids.values, ids.offsets)
            elif name == "attention_mask":
                found[name] = Tokens(np.ones(len(ids.values), np.uint8), ids.offsets)
            else:
                kinds = [kind for _, kind in self._template]
                values = _by_slot(kinds, self._template, kept) if any(kinds) else np.zeros(len(ids.values), np.uint8)
                found[name] = Tokens(values, ids.offsets)
        return found

    def _truncated(self, texts: list[Ragged], template: Template, profile: Profile) -> list[Ragged]:
        if self.max_length is None:
            return texts
        room = self.max_length - (len(template) - len(texts))
        if len(texts) == 1 and longest(texts[0].lengths) <= room:
            return texts
        kept = _kept([text.lengths for text in texts], room)
        return [text.cut(keep, profile.truncation_side) for text, keep in zip(texts, kept)]

    def _labels(self, batch: Batch, rows: np.ndarray, epoch: Epoch, texts: list[Ragged], ids: Ragged) -> Any:
        profile, template = self.tokenizer.profile, self._template
        if self.mask is not None:
            [cells] = self.mask.read(rows, epoch).values()
            [mask] = self._truncated([self._per_token(as_ragged(self, "mask", cells), texts, rows)], template, profile)
            return Tokens(np.where(mask.values, ids.values.astype(np.int64), IGNORED_LABEL), ids.offsets)
        assert self.labels is not None
        info, cells = self.child.info(self.labels), batch[self.labels]
        if self.labels == self.names[0]:
            return Tokens(ids.values, ids.offsets)
        if info.tokenizer:
            own = _target_template(info)
            target = wrap(own, self._truncated([as_ragged(self, self.labels, cells)], own, info.tokenizer.profile))
            return Tokens(target.values, target.offsets)
        refuse_nulls(self.place, self.labels, cells)
        if has_text(cells):
            raise SchemaError(
                f"{self.place}: column {self.labels!r} holds text, and labels are numbers. "
                "Store it as a ClassLabel, or give it a tokenizer."
            )
        if isinstance(cells, list) and len(cells) and not _may_be_tags(info, cells):
            cells = np.stack(cells)
        if isinstance(cells, np.ndarray):
            # Losses take int64 classes and float32 targets.
            return np.asarray(cells, np.int64 if cells.dtype.kind in "biu" else np.float32)
        tags = [self._per_token(as_ragged(self, self.labels, cells), texts, rows)]
        tags += [Ragged(np.full(len(each.values), IGNORED_LABEL), each.offsets) for each in texts[1:]]
        tagged = wrap(template, self._truncated(tags, template, profile), IGNORED_LABEL)
        return Tokens(tagged.values, tagged.offsets)

    def _per_token(self, labels: Ragged, texts: list[Ragged], rows: np.ndarray) -> Ragged:
        if len(wrong := np.flatnonzero(labels.lengths != texts[0].lengths)):
            raise SchemaError(
                f"{self.place}: row {rows[wrong[0]]} has {labels.lengths[wrong[0]]} labels for "
                f"{texts[0].lengths[wrong[0]]} tokens. Give one label for each token of {self.names[0]!r}."
            )
        return labels

    @override
    def select(self, names: Sequence[str], bare: bool = False) -> Node:
        return replace(self, outputs=list(names), alone=bare)

    @override
    def untransformed(self, name: str) -> Node | None:
        return None


def _may_be_tags(labels: Info, cells: list[Any]) -> bool:
    """After a function, labels of a fixed shape come as a list too."""
    fixed = getattr(labels.type, "fixed", False) and labels.type.shape  # type: ignore[union-attr]
    return len({np.shape(cell) for cell in cells}) > 1 or not (fixed or np.asarray(cells[0]).dtype.kind == "f")


def _has_own_length(labels: Info) -> bool:
    return not labels.changed and labels.type is not None and not labels.type.step


def chat_mask(node: Node, name: str, info: Info) -> Node | None:
    """The assistant's tokens, where the column is a chat."""
    ids = node.select([name], True)
    chats = (each.ids and isinstance(each.type, Chat) for below in ids.walk() for each in below.columns.values())
    if not isinstance(info.type, Chat) and (info.type is not None or not any(chats)):
        return None
    if isinstance(info.type, Chat):
        if (mask := ids.recast(name, "mask")) is not None:
            return mask
        before = node.untransformed(name)
        if before is not None and before.info(name).ids and (mask := before.recast(name, "mask")) is not None:
            return KeptMask(ids, before, mask)
    raise UsageError(
        f"{node.place}: column {name!r} comes from chats, and the assistant's tokens in it are not known. Change chats "
        "by their messages, with .text().map(fn, on=...).tokens(), and pack them before mixing them with text."
    )


def model_inputs(
    node: Node, column: str, pair: str | None, labels: str | None, max_length: int | None, multiple: int | None
) -> Node:
    names = [column] if pair is None else [column, pair]
    node, infos = id_columns(node, names, "model_inputs")
    if labels is not None and node.info(labels).form == "text":
        node = as_tokens(node, None) if node.info(labels).tokenizer else node.recast(labels, "value") or node
    first = infos[0].tokenizer
    assert first is not None
    if not first.same_ids(infos[-1].tokenizer):
        raise TokenizerMismatchError(
            f"{node.place}: columns {column!r} and {pair!r} have different tokenizers. Use .tokens(one)."
        )
    specials = len(template_of(infos[0], pair is not None)) - len(names)
    if max_length is not None:
        max_length = whole_number("max_length, which counts special tokens too,", max_length, max(specials, 1))
    multiple = 1 if multiple is None else whole_number("pad_to_multiple_of", multiple)
    if max_length and max_length % multiple:
        raise UsageError(f"max_length={max_length} is not a multiple of {multiple}, so padding would exceed it.")
    mask = chat_mask(node, column, infos[0]) if labels in (None, column) and pair is None else None
    wanted = {"input_ids", "token_type_ids", "attention_mask"}
    outputs = [name for name in first.profile.input_names if name in wanted] + ["labels"] * bool(
        labels or mask is not None
    )
    child = node.select(list(dict.fromkeys([*names, *filter(None, [labels])])))
    # Labels for each token are checked against all of a row's ids.
    per_token = mask is not None or (labels is not None and not _has_own_length(node.info(labels)))
    if max_length and pair is None and not per_token and first.profile.truncation_side == "right":
        child = child.clipped(column, max(1, max_length - specials))
    return ModelInputs(child, dict(zip(names, infos)), names, labels, mask, max_length, multiple, outputs)
