"""Puts a tokenizer's special tokens around ids, and truncates as the tokenizer would."""

from collections.abc import Sequence

import numpy as np

from hub.arrays.ragged import Ragged, offsets_of
from hub.batches.field import Field
from hub.tokenizing import Template
from hub.tokenizing.profile import SECOND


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
        second = by_slot([token == SECOND for token, _ in template], template, texts).view(bool)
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


def by_slot(values: Sequence[int], template: Template, texts: Sequence[Ragged]) -> np.ndarray:
    return np.tile(np.array(values, np.uint8), len(texts[0])).repeat(_slot_sizes(template, texts))


def kept_lengths(lengths: list[np.ndarray], room: int) -> list[np.ndarray]:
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


def opening_id(field: Field) -> int | None:
    """The special token that goes before each of the column's texts, if any."""
    template = None if field.tokenizer is None or field.has_special_tokens else field.tokenizer.profile.single
    return template[0][0] if template and template[0][0] >= 0 else None


def starts_with_bos(field: Field, ids: Ragged) -> np.ndarray | None:
    """Which rows bring the BOS that would be put before them, as a chat rendered to text does. None if none does."""
    if (first := opening_id(field)) is None or not (rows := ids.starts_with(first)).any():
        return None
    assert field.tokenizer is not None
    return rows if getattr(field.tokenizer.original(), "bos_token_id", first) == first else None  # [CLS] is no BOS.


def without_first(cells: Ragged, rows: np.ndarray | None) -> Ragged:
    return cells if rows is None else cells.cut(cells.lengths - rows, "left")


def appended(cells: Ragged, rows: np.ndarray, tail: Sequence[int]) -> Ragged:
    """With `tail` after the rows that are flagged."""
    dtype = np.result_type(cells.values.dtype, *map(np.min_scalar_type, tail))
    places = cells.offsets[1:][rows].repeat(len(tail))
    values = np.insert(cells.values.astype(dtype, copy=False), places, np.tile(np.array(tail, dtype), rows.sum()))
    return Ragged(values, offsets_of(cells.lengths + len(tail) * rows))
