"""Documents packed into rows of one length.

The documents form one stream, each as its opening tokens, its ids and its closing tokens. A row is one or more
segments of that stream.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, override

import numpy as np

from hub.arrays.ragged import expand, offsets_of
from hub.batches.batch import Bare, Batch
from hub.columns.tokenized import count_ending
from hub.errors import UsageError, brief
from hub.schema import Tensor
from hub.training.model_inputs import as_ragged, chat_mask, id_columns, template_of
from hub.training.packing.assembly import LaidOut
from hub.training.packing.labels import Labels
from hub.training.packing.segments import Segments, best_fit, end_to_end
from hub.views.checked import Measured
from hub.views.lengths import default_column, lengths
from hub.views.node import Epoch, Info, Node
from hub.views.ops.choose import scan, whole_number

OUTPUTS = ("input_ids", "labels", "position_ids")
STRATEGIES = {"concat": end_to_end, "best_fit": best_fit}


@dataclass(eq=False)
class Pack(Node):
    ids: Node
    mask: Node | None
    source: Info
    length: int
    opening: Sequence[int]
    closing: Sequence[int]
    offsets: np.ndarray  # of the documents' own ids
    trimmed: np.ndarray  # the documents whose own trailing end tokens are left out, in order
    segments: Segments
    outputs: Sequence[str] = OUTPUTS
    alone: bool = False
    selected: bool = False
    narrow: bool = False  # A loader widens the rows itself, on another thread than the one that reads them.

    known = True

    @override
    def __len__(self) -> int:
        return self.segments.rows

    @cached_property
    @override
    def columns(self) -> Mapping[str, Info]:
        plain = Info(Tensor((self.length,), "int64"))
        ids = replace(plain, tokenizer=self.source.tokenizer)
        return {name: ids if name == "input_ids" else plain for name in self.outputs}

    @property
    @override
    def bare(self) -> bool:
        return self.alone

    @property
    @override
    def packed(self) -> bool:
        return not self.selected

    @property
    @override
    def row_bytes(self) -> float:
        return super().row_bytes * (len(self.offsets) - 1) / max(1, len(self))

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        if not len(rows):
            return self._batch(dict.fromkeys(OUTPUTS, rows.reshape(0, self.length)))
        return next(self.reads(rows, [0, len(rows)], epoch))

    @override
    def reads(self, rows: np.ndarray, cuts: Sequence[int], epoch: Epoch) -> Iterator[Batch]:
        laid_out = LaidOut(self, rows, cuts)
        input_ids = laid_out.input_ids()
        labels = laid_out.labels() if "labels" in self.outputs else None
        positions = laid_out.position_ids() if "position_ids" in self.outputs else None
        del laid_out  # Its arrays make room for the rows.
        for ids in input_ids:
            found = ids, labels and next(labels)(ids), positions and next(positions)
            yield self._batch(dict(zip(OUTPUTS, found)))

    def _batch(self, found: Batch) -> Batch:
        batch = {name: found[name] for name in self.outputs}
        if not self.narrow:
            batch = {name: each[:] if type(each) is Labels else each.astype(np.int64) for name, each in batch.items()}
        return Bare(batch) if self.alone else batch

    @override
    def narrowed(self) -> Node:
        return replace(self, narrow=True)

    @override
    def select(self, names: Sequence[str], bare: bool = False) -> Node:
        return replace(self, outputs=list(names), alone=bare, selected=True)

    @override
    def prefetch(self, rows: np.ndarray, epoch: Epoch) -> None:
        if self.remote:
            some = self.segments.take(rows)
            for child in self.children:
                child.prefetch(expand(some.first, some.last - some.first + 1), epoch)

    @override
    def identity(self) -> Any:
        tokens = int(self.offsets[-1]) + (len(self.offsets) - 1) * (len(self.opening) + len(self.closing))
        return [self.length, self.opening, self.closing, tokens, self.segments.by_row is None, super().identity()]


def pack(node: Node, length: int, column: str | None, strategy: str, separator: Any) -> Node:
    length = whole_number("length", length)
    if strategy not in list(STRATEGIES):
        raise UsageError(f"strategy is {brief(strategy)}. Use 'concat' or 'best_fit'.")
    node = node.pinned()
    column = default_column(node, "pack") if column is None else column
    node, [info] = id_columns(node, [column], "pack")
    assert info.tokenizer is not None
    if info.stored_pack or any(isinstance(each, Pack) for each in node.walk()):
        raise UsageError(f"{node.place}: this view is packed already, padding included. Pack its texts just once.")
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
    offsets, endings = _measure(ids, column, end_id if ending == [end_id] else None)
    if ids.recast(column, "lengths") is None:
        ids = Measured(ids, np.diff(offsets))
    if len(trimmed := np.flatnonzero(endings)):
        offsets = offsets - offsets_of(endings)
    segments = STRATEGIES[strategy](offsets, len(opening) + len(closing), length)
    return Pack(ids, chat_mask(node, column, info), info, length, opening, closing, offsets, trimmed, segments)


def _separator(info: Info, separator: Any) -> list[int]:
    assert info.tokenizer is not None
    ids = info.tokenizer.get().encode_one(separator) if isinstance(separator, str) else np.atleast_1d(separator)
    if ids.ndim != 1 or not len(ids) or ids.dtype.kind not in "iu" or ids.min() < 0:
        raise UsageError(
            f"separator is a token id, a list of them or a string that has tokens, not {brief(separator)}."
        )
    return ids.tolist()


def _measure(ids: Node, name: str, end_id: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The documents' offsets, and how many end tokens each already finishes with. Stored ids need not be read."""
    endings = np.zeros(0, np.int64)
    ended = ids.recast(name, "ended")
    same_end = all(
        info.tokenizer.profile.end_id == end_id
        for each in ids.walk()
        for info in each.columns.values()
        if info.tokenizer
    )
    if ended is None or ids.may_hold("nulls") or not (same_end or end_id is None):
        sizes, endings = np.zeros((2, len(ids)), np.int64)
        for start, batch in scan(ids, "pack"):
            found = as_ragged(ids, name, batch[name])
            sizes[start : start + len(found)], endings[start : start + len(found)] = (
                found.lengths,
                count_ending(found, end_id),
            )
        return offsets_of(sizes), endings
    if end_id is not None and ended.may_hold("ended"):
        endings = np.concatenate([endings, *(batch[name] for _, batch in scan(ended, "pack"))])
    offsets = ids.stored_offsets()
    return offsets_of(lengths(ids, name)) if offsets is None else offsets, endings
