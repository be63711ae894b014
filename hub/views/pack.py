"""Documents packed into rows of one length.

The documents form one stream, each as its opening tokens, its ids and its closing tokens. A row is one or more
segments of that stream.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hub.columns.tokenized import count_ending
from hub.errors import UsageError
from hub.ragged import expand, offsets_of
from hub.schema import Tensor
from hub.schema.base import brief
from hub.views.batch import Bare, Batch
from hub.views.best_fit import best_fit
from hub.views.choose import scan, whole_number
from hub.views.lengths import default_column, lengths
from hub.views.model_inputs import as_ragged, chat_mask, id_columns, template_of
from hub.views.node import Epoch, Info, Node
from hub.views.padding import IGNORED_LABEL

OUTPUTS = ("input_ids", "labels", "position_ids")


@dataclass(eq=False)
class Pack(Node):
    ids: Node
    mask: Node | None
    source: Info
    length: int
    opening: Sequence[int]
    closing: Sequence[int]
    starts: np.ndarray  # where each document begins in the stream, and where the last ends
    trimmed: np.ndarray  # the documents whose own trailing end tokens are left out, in order
    segments: Sequence[np.ndarray] | None  # as best_fit() gives them, or None for one segment a row
    outputs: Sequence[str] = OUTPUTS
    alone: bool = False
    narrow: bool = False  # A loader widens each batch itself, while it is in the processor's cache.

    known = True

    def __len__(self) -> int:
        return len(self.segments[2]) - 1 if self.segments else -(-int(self.starts[-1]) // self.length)

    @cached_property
    def columns(self) -> Mapping[str, Info]:
        plain = Info(Tensor((self.length,), "int64"))
        ids = replace(plain, tokenizer=self.source.tokenizer)
        return {name: ids if name == "input_ids" else plain for name in self.outputs}

    @property
    def bare(self) -> bool:
        return self.alone

    def _spans(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows' segments: where each starts and stops in the stream, and where it goes in the flat result."""
        if not self.segments:
            begin = rows * self.length
            return begin, np.minimum(begin + self.length, self.starts[-1]), np.arange(len(rows)) * self.length
        begins, sizes, bounds = self.segments
        counts = bounds[rows + 1] - bounds[rows]
        chosen = expand(bounds[rows], counts)
        laid = offsets_of(sizes[chosen])
        shift = np.arange(len(rows)) * self.length - laid[offsets_of(counts)[:-1]]
        return begins[chosen], begins[chosen] + sizes[chosen], laid[:-1] + shift.repeat(counts)

    def _documents(self, begin: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.starts.searchsorted(begin, "right") - 1, self.starts.searchsorted(end, "left") - 1

    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        if not len(rows):
            return self._batch(dict.fromkeys(OUTPUTS, rows))
        begin, end, place = self._spans(rows)
        first, last = self._documents(begin, end)
        counts = last - first + 1
        documents, heads = expand(first, counts), offsets_of(counts)[:-1]
        # For each document of each segment: its bounds in the flat result, and the part of that which is inside.
        shift = (place - begin).repeat(counts)
        opens, closes = self.starts[documents] + shift, self.starts[documents + 1] + shift
        low, high = opens.copy(), closes.copy()
        low[heads], high[heads + counts - 1] = place, place + end - begin

        text_opens, text_closes = opens + len(self.opening), closes - len(self.closing)
        skip = np.minimum(np.maximum(low, text_opens), text_closes) - text_opens
        count = np.maximum(np.minimum(high, text_closes) - text_opens - skip, 0)
        wanted = documents, documents, skip, count
        if not self._any_trimmed(first, last):
            # Neighbouring documents are neighbours in storage too, so a segment is one read.
            wanted = first, last, skip[heads], np.add.reduceat(count, heads)
        text = self.ids.stretches(*wanted).values

        assert self.source.tokenizer is not None
        filled = np.bincount(place // self.length, end - begin, len(rows)).astype(np.int64)
        ends = np.arange(len(rows)) * self.length + filled
        padding = expand(ends, self.length - filled)
        others = [(padding, self.source.tokenizer.profile.pad_id)]
        for edge, tokens in ((opens, self.opening), (text_closes, self.closing)):
            for at, token in enumerate(tokens):
                others.append(((edge + at)[(edge + at >= low) & (edge + at < high)], token))
        dtype = np.result_type(text.dtype, *(np.min_scalar_type(token) for _, token in others))
        ids = np.empty(len(rows) * self.length, dtype)
        is_text = np.ones(len(ids), bool)
        for places, token in others:
            ids[places], is_text[places] = token, False
        ids[is_text] = text

        found = {"input_ids": ids}
        if "labels" in self.outputs:
            labels = found["labels"] = ids.astype(np.promote_types(dtype, np.int8))
            if self.mask is not None:
                trained = np.zeros(len(ids), bool)
                trained[is_text] = self.mask.stretches(*wanted).values
                labels[~trained] = IGNORED_LABEL
            labels[low] = labels[padding] = IGNORED_LABEL
        if "position_ids" in self.outputs:
            # Padding counts as one more document.
            restarts = np.sort(np.append(low, ends[filled < self.length]), kind="stable")
            small = np.min_scalar_type(self.length)
            since = (restarts % self.length).astype(small).repeat(np.diff(restarts, append=len(ids)))
            found["position_ids"] = np.arange(self.length, dtype=small) - since.reshape(len(rows), self.length)
        return self._batch(found)

    def _batch(self, found: Mapping[str, np.ndarray]) -> Batch:
        batch = {name: found[name].reshape(-1, self.length) for name in self.outputs}
        if not self.narrow:
            batch = {name: values.astype(np.int64) for name, values in batch.items()}
        return Bare(batch) if self.alone else batch

    def narrowed(self) -> Node:
        return replace(self, narrow=True)

    def _any_trimmed(self, first: np.ndarray, last: np.ndarray) -> bool:
        return bool((self.trimmed.searchsorted(first) != self.trimmed.searchsorted(last)).any())

    def select(self, names: Sequence[str], bare: bool = False) -> Node:
        return replace(self, outputs=list(names), alone=bare)

    def prefetch(self, rows: np.ndarray, epoch: Epoch) -> None:
        if self.remote:
            first, last = self._documents(*self._spans(rows)[:2])
            for child in self.children:
                child.prefetch(expand(first, last - first + 1), epoch)

    def identity(self) -> Any:
        return [self.length, self.opening, self.closing, int(self.starts[-1]), bool(self.segments), super().identity()]


def pack(node: Node, length: int, column: str | None, strategy: str, separator: Any) -> Node:
    length = whole_number("length", length)
    if strategy not in ("concat", "best_fit"):
        raise UsageError(f"strategy is {brief(strategy)}. Use 'concat' or 'best_fit'.")
    node = node.pinned()
    column = default_column(node, "pack") if column is None else column
    node, [info] = id_columns(node, [column], "pack")
    assert info.tokenizer is not None
    tokens = [token for token, _ in template_of(info)]
    opening, closing = tokens[: tokens.index(-1)], tokens[tokens.index(-1) + 1 :]
    end_id = info.tokenizer.profile.end_id
    ending = _separator(info, separator) if separator is not None else [end_id] if end_id is not None else None
    if ending is None:
        raise UsageError(
            f"The tokenizer {info.tokenizer!r} has no EOS or SEP token to end a text with. Pass separator=."
        )
    if closing[max(0, len(closing) - len(ending)) :] != ending:
        closing += ending
    ids = node.select([column], True)
    sizes, own_endings = _measure(ids, column, end_id if ending == [end_id] else None)
    starts = offsets_of(sizes - own_endings + len(opening) + len(closing))
    segments = list(best_fit(starts, length)) if strategy == "best_fit" else None
    mask = chat_mask(node, column, info)
    return Pack(ids, mask, info, length, opening, closing, starts, np.flatnonzero(own_endings), segments)


def _separator(info: Info, separator: Any) -> list[int]:
    assert info.tokenizer is not None
    ids = info.tokenizer.get().encode_one(separator) if isinstance(separator, str) else np.atleast_1d(separator)
    if ids.ndim != 1 or not len(ids) or ids.dtype.kind not in "iu" or ids.min() < 0:
        raise UsageError(
            f"separator is a token id, a list of them or a string that has tokens, not {brief(separator)}."
        )
    return ids.tolist()


def _measure(ids: Node, name: str, end_id: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Each document's tokens, and how many end tokens it already finishes with. Stored ids need not be read for it."""
    sizes, endings = np.zeros(len(ids), np.int64), np.zeros(len(ids), np.int64)
    ended = ids.recast(name, "ended")
    same_end = all(
        info.tokenizer.profile.end_id == end_id
        for each in ids.walk()
        for info in each.columns.values()
        if info.tokenizer
    )
    if ended is None or ids.may_hold("nulls") or not (same_end or end_id is None):
        for start, batch in scan(ids, "pack"):
            found = as_ragged(ids, name, batch[name])
            sizes[start : start + len(found)], endings[start : start + len(found)] = (
                found.lengths,
                count_ending(found, end_id),
            )
        return sizes, endings
    if end_id is not None and ended.may_hold("ended"):
        for start, batch in scan(ended, "pack"):
            endings[start : start + len(batch[name])] = batch[name]
    return lengths(ids, name), endings
