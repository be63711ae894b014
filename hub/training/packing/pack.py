"""Documents packed into rows of one length.

The documents form one stream, each as its opening tokens, its ids and its closing tokens. A row is one or more
segments of that stream.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, override

import numpy as np

from hub.arguments import whole_number
from hub.arrays.cells import Fixed
from hub.arrays.ragged import expand, offsets_of
from hub.batches.batch import Batch
from hub.batches.field import Field, Layout, Schema
from hub.columns.tokenized import count_ending
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import UsageError, brief
from hub.schema import Tensor, Text
from hub.training.checks import refuse_unwritten
from hub.training.ids import as_ragged, has_chat_mask, id_columns, template_of
from hub.training.packing.assembly import Assembly
from hub.training.packing.segments import Segments, best_fit, end_to_end
from hub.training.packing.stretches import Measured, stored_offsets
from hub.views.lengths import default_column, lengths
from hub.views.node import Epoch, Node, Picks, Route
from hub.views.ops.mix import frozen
from hub.views.ops.select import finished
from hub.views.projection import one_column
from hub.views.tree import is_stored, leaves, may_hold, pinned, scan, walk

Strategy = Literal["concat", "best_fit"]
Separator = str | int | Sequence[int]

OUTPUTS = ("input_ids", "labels", "position_ids")
STRATEGIES = {"concat": end_to_end, "best_fit": best_fit}


@dataclass(eq=False)
class Pack(Node):
    ids: Node
    mask: Node | None
    tokenizer: ColumnTokenizer
    length: int
    opening: Sequence[int]
    closing: Sequence[int]
    offsets: np.ndarray  # of the documents' own ids
    trimmed: np.ndarray  # the documents whose own trailing end tokens are left out, in order
    segments: Segments
    outputs: Sequence[str] = OUTPUTS
    layout: Layout = "packed"

    @override
    def __len__(self) -> int:
        return self.segments.rows

    @cached_property
    @override
    def known_schema(self) -> Schema:
        numbers = Tensor((self.length,), "int64")
        fields = {
            "input_ids": Field(Text((self.length,), keep_text=False), self.tokenizer.wrapped(), role="ids"),
            "labels": Field(numbers, role="labels"),
            "position_ids": Field(numbers, role="position"),
        }
        return Schema({name: fields[name] for name in self.outputs}, self.layout)

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        return next(self.reads(rows, [0, len(rows)], epoch)) if len(rows) else Batch.empty(self.schema)

    @override
    def reads(self, rows: np.ndarray, cuts: Sequence[int], epoch: Epoch) -> Iterator[Batch]:
        assembly = Assembly(self, rows, cuts)
        input_ids = assembly.input_ids()
        labels = assembly.labels() if "labels" in self.outputs else None
        positions = assembly.position_ids() if "position_ids" in self.outputs else None
        del assembly  # Its arrays make room for the rows.
        for ids in input_ids:
            columns = {"input_ids": Fixed(ids)}
            if labels:
                made = next(labels)(ids)
                columns["labels"] = made if "input_ids" in self.outputs else Fixed(made.values)
            if positions:
                columns["position_ids"] = Fixed(next(positions))
            yield Batch({name: columns[name] for name in self.outputs}, self.known_schema)

    @override
    def project(self, picks: Picks, layout: Layout) -> Node:
        outputs = list(dict.fromkeys(pick.name for pick in picks.values()))
        return finished(replace(self, outputs=outputs, layout=layout), picks, layout)

    @override
    def route(self, rows: np.ndarray, epoch: Epoch) -> Iterable[Route]:
        some = self.segments.take(rows)
        counts = some.last - some.first + 1
        places = np.arange(len(rows)).repeat(1 if some.by_row is None else np.diff(some.by_row)).repeat(counts)
        return [Route(child, expand(some.first, counts), places, grouped=True) for child in self.children]

    @override
    def fingerprint(self) -> object:
        tokens = int(self.offsets[-1]) + (len(self.offsets) - 1) * (len(self.opening) + len(self.closing))
        documents = ["Pack", len(self), *(child.fingerprint() for child in self.children)]
        return [self.length, self.opening, self.closing, tokens, self.segments.by_row is None, documents]


def pack(node: Node, length: int, column: str | None, strategy: Strategy, separator: Separator | None) -> Node:
    length = whole_number("length", length)
    if strategy not in list(STRATEGIES):
        raise UsageError(f"strategy is {brief(strategy)}. Use 'concat' or 'best_fit'.")
    node = frozen(pinned(node))
    column = default_column(node, "pack") if column is None else column
    node, [field] = id_columns(node, [column], "pack")
    tokenizer = field.tokenizer
    assert tokenizer is not None
    ids = one_column(node, column)
    if any(each.packed for below in walk(ids) for each in below.known_schema.values()):
        raise UsageError(f"{node.place}: this view is packed already, padding included. Pack its texts just once.")
    refuse_unwritten(ids)
    tokens = [token for token, _ in template_of(field)]
    opening, closing = tokens[: tokens.index(-1)], tokens[tokens.index(-1) + 1 :]
    end_id = tokenizer.profile.end_id
    ending = _separator(tokenizer, separator) if separator is not None else [end_id] if end_id is not None else None
    if ending is None:
        raise UsageError(f"The tokenizer {tokenizer!r} has no EOS or SEP token to end a text with. Pass separator=.")
    if closing[max(0, len(closing) - len(ending)) :] != ending:
        closing += ending
    offsets, endings = _measure(ids, column, end_id if ending == [end_id] else None)
    if not is_stored(ids):
        ids = Measured(ids, np.diff(offsets))
    if len(trimmed := np.flatnonzero(endings)):
        offsets = offsets - offsets_of(endings)
    segments = STRATEGIES[strategy](offsets, len(opening) + len(closing), length)
    mask = one_column(node, column, "mask") if has_chat_mask(node, column) else None
    return Pack(ids, mask, tokenizer, length, opening, closing, offsets, trimmed, segments)


def _separator(tokenizer: ColumnTokenizer, separator: Separator) -> list[int]:
    ids = tokenizer.get().encode_one(separator) if isinstance(separator, str) else np.atleast_1d(separator)
    if ids.ndim != 1 or not len(ids) or ids.dtype.kind not in "iu" or ids.min() < 0:
        raise UsageError(
            f"separator is a token id, a list of them or a string that has tokens, not {brief(separator)}."
        )
    return ids.tolist()


def _measure(ids: Node, name: str, end_id: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The documents' offsets, and how many end tokens each already finishes with. Stored ids need not be read."""
    endings = np.zeros(0, np.int64)
    same_end = all(
        column.tokenizer and column.tokenizer.profile.end_id == end_id
        for leaf in leaves(ids)
        for column, _ in leaf.forms
    )
    if not is_stored(ids) or may_hold(ids, "nulls") or not (same_end or end_id is None):
        sizes, endings = np.zeros((2, len(ids)), np.int64)
        for start, batch in scan(ids, "pack"):
            read = as_ragged(ids.place, name, batch.only)
            sizes[start : start + len(read)] = read.lengths
            endings[start : start + len(read)] = count_ending(read, end_id)
        return offsets_of(sizes), endings
    if end_id is not None and may_hold(ids, "ended"):
        endings = np.concatenate([endings, *(batch.array for _, batch in scan(one_column(ids, name, "ended"), "pack"))])
    offsets = stored_offsets(ids)
    return offsets_of(lengths(ids, name)) if offsets is None else offsets, endings
