"""Documents packed into rows of one length.

The documents form one stream, each as its opening tokens, its ids and its closing tokens. A row is one or more
segments of that stream.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import override

import numpy as np

from hub.arrays.cells import Fixed
from hub.arrays.ragged import expand
from hub.batches.batch import Batch
from hub.batches.field import Field, Layout, Schema
from hub.columns.tokenizer import ColumnTokenizer
from hub.schema import Tensor, Text
from hub.training.packing.assembly import Assembly
from hub.training.packing.end_to_end import EndToEnd
from hub.training.packing.plan import Plan
from hub.views.node import Epoch, Node, Picks, Route
from hub.views.ops.select import finished

OUTPUTS = ("input_ids", "labels", "position_ids")


@dataclass(eq=False)
class Pack(Node):
    ids: Node
    tokenizer: ColumnTokenizer
    length: int
    opening: Sequence[int]
    closing: Sequence[int]
    plan: Plan
    outputs: Sequence[str] = OUTPUTS
    layout: Layout = "packed"

    @override
    def __len__(self) -> int:
        return self.plan.rows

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
                columns["position_ids"] = next(positions)
            yield Batch({name: columns[name] for name in self.outputs}, self.known_schema)

    @override
    def project(self, picks: Picks, layout: Layout) -> Node:
        outputs = list(dict.fromkeys(pick.name for pick in picks.values()))
        return finished(replace(self, outputs=outputs, layout=layout), picks, layout)

    @override
    def route(self, rows: np.ndarray, epoch: Epoch) -> Iterable[Route]:
        some = self.plan.segments(rows)
        counts = some.last - some.first + 1
        places = np.arange(len(rows)).repeat(1 if some.by_row is None else np.diff(some.by_row)).repeat(counts)
        return [
            Route(child, expand(some.documents[some.first], counts), places, grouped=True) for child in self.children
        ]

    @override
    def fingerprint(self, v1: bool) -> object:
        documents = ["Pack", len(self), *(child.fingerprint(v1) for child in self.children)]
        return [self.length, self.opening, self.closing, self.plan.tokens, isinstance(self.plan, EndToEnd), documents]
