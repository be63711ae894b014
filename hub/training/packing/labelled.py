"""Packs rows that come with their own labels, such as chats. The labels go wherever their tokens do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import override

import numpy as np

from hub.arrays.cells import Cells, Fixed
from hub.arrays.ragged import Ragged, expand, offsets_of
from hub.batches.batch import Batch
from hub.batches.field import Field, Schema
from hub.columns.tokenized import count_ending
from hub.schema.class_label import IGNORED_LABEL
from hub.training.ids import PER_TOKEN, as_ragged, require_one_each
from hub.training.packing.end_to_end import EndToEnd
from hub.training.packing.lengths import require_lengths
from hub.training.packing.packed import Pack
from hub.training.special_tokens import appended
from hub.views.derived import Derived
from hub.views.node import FIRST_EPOCH, Epoch, Node


@dataclass(eq=False)
class Documents(Derived):
    """Its child has ids, and their labels or loss mask. It gives ids and labels, each row with its ending."""

    is_mask: bool
    ending: Sequence[int]
    end_id: int | None  # if that is the ending: a row that has it already keeps its own, with its label
    room: int | None  # A row this long needs no ending.
    limit: int | None = None

    @override
    def _expected(self, schema: Schema) -> Schema:
        return Schema(dict.fromkeys(["ids", "labels"], Field(PER_TOKEN)))

    @override
    def _derive(self, batch: Batch, rows: np.ndarray, epoch: Epoch) -> Batch:
        ids, labels = (as_ragged(self.place, name, cells) for name, cells in batch.columns.items())
        require_one_each(self.place, labels, ids, rows)
        if self.is_mask:
            labels = Ragged(np.where(labels.values, ids.values.astype(np.int64), IGNORED_LABEL), ids.offsets)
        lengths, unended = ids.lengths, count_ending(ids, self.end_id) == 0
        if self.room is not None:
            unended &= lengths + len(self.ending) <= self.room
        if self.limit is not None:
            lengths = np.minimum(lengths, self.limit)
        ids = appended(ids.cut(lengths), unended, self.ending)
        labels = appended(labels.cut(lengths), unended, [IGNORED_LABEL] * len(self.ending))
        return Batch({"ids": ids, "labels": labels}, self.known_schema)


@dataclass(eq=False)
class LabelledPack(Pack):
    """`ids` are Documents, and the plan's sizes count their endings."""

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        if not len(rows):
            return Batch.empty(self.schema)
        begin, size, first, last, by_row, numbers, offsets, _ = self.plan.segments(rows)
        counts = last - first + 1
        documents = expand(first, counts)
        # A piece is what one segment holds of one document.
        starts = np.maximum(offsets[documents], begin.repeat(counts))
        sizes = np.minimum(offsets[documents + 1], (begin + size).repeat(counts)) - starts
        distinct, once, which = np.unique(numbers[documents], return_index=True, return_inverse=True)
        read = self.ids.read(distinct, FIRST_EPOCH)
        ids, labels = (as_ragged(self.place, name, cells) for name, cells in read.columns.items())
        require_lengths(self.place, ids, offsets[documents[once] + 1] - offsets[documents[once]], distinct)
        sources = expand(ids.offsets[which] + starts - offsets[documents], sizes)
        filled = size if by_row is None else np.diff(offsets_of(size)[by_row])
        positions = np.arange(self.length) - filled[:, None]  # Padding counts as one more document.
        used = positions < 0
        positions[used] = expand(np.zeros_like(sizes), sizes)
        arrays = {
            "input_ids": np.full(used.shape, self.tokenizer.profile.pad_id),
            "labels": np.full(used.shape, IGNORED_LABEL),
            "position_ids": positions,
        }
        arrays["input_ids"][used], arrays["labels"][used] = ids.values[sources], labels.values[sources]
        arrays["labels"][positions == 0] = IGNORED_LABEL  # It would be predicted from another document.
        columns: dict[str, Cells] = {name: Fixed(arrays[name]) for name in self.outputs}
        return Batch(columns, self.known_schema)

    @override
    def reads(self, rows: np.ndarray, cuts: Sequence[int], epoch: Epoch) -> Iterator[Batch]:
        return Node.reads(self, rows, cuts, epoch)

    @override
    def fingerprint(self, v1: bool) -> object:
        documents = ["Pack", len(self), *[self.ids.fingerprint(v1)] * 2]  # that of the ids, and that of the labels
        return [self.length, [], self.closing, self.plan.tokens, isinstance(self.plan, EndToEnd), documents]
