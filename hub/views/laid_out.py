"""Where everything goes in some packed rows. That is worked out for many rows, which are then made a few at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from hub.ragged import Scattered, expand, gather, insert, longest, offsets_of
from hub.views.node import Node
from hub.views.padding import IGNORED_LABEL

if TYPE_CHECKING:
    from hub.views.pack import Pack

# Gives the rows from start to stop, end to end, in a narrow dtype.
Maker = Callable[[int, int], np.ndarray]


class LaidOut:
    def __init__(self, pack: Pack, rows: np.ndarray) -> None:
        self.pack, self.length = pack, pack.length
        self.begin, self.size, self.first, self.last, by_row = pack.segments.take(rows)
        self.by_row = np.arange(len(rows) + 1) if by_row is None else by_row
        self.between = [*pack.closing, *pack.opening]
        # Where each segment begins among the documents' own ids, and how many of those it takes.
        self.own = self._own_before(self.begin, self.first)
        self.count = self._own_before(self.begin + self.size, self.last) - self.own
        self.laid = offsets_of(self.size)  # where each segment begins, with the rows' padding left out
        self.taken = offsets_of(self.count)  # the same, counting only the documents' own ids
        self.filled = np.diff(self.laid[self.by_row])

    def _own_before(self, places: np.ndarray, documents: np.ndarray) -> np.ndarray:
        """How many of the documents' own ids the stream has before each place, which is in that document."""
        inside = places - documents * len(self.between) - len(self.pack.opening)
        return np.minimum(np.maximum(inside, self.pack.offsets[documents]), self.pack.offsets[1:][documents])

    @cached_property
    def input_ids(self) -> Maker:
        assert self.pack.source.tokenizer is not None
        return self._maker(self.pack.ids, self.between, self.pack.source.tokenizer.profile.pad_id)

    def labels(self, ids: np.ndarray, start: int, stop: int) -> np.ndarray:
        labels = ids.astype(np.promote_types(ids.dtype, np.int8))
        if self.pack.mask is not None:
            labels[self._mask(start, stop) == 0] = IGNORED_LABEL
        low, high = self._ignored.searchsorted([start * self.length, stop * self.length])
        labels[self._ignored[low:high] - start * self.length] = IGNORED_LABEL
        return labels

    def position_ids(self, start: int, stop: int) -> np.ndarray:
        return self._positions[start * self.length : stop * self.length]

    def _maker(self, node: Node, between: Sequence[int], fill: int) -> Maker:
        own = node.stretches(*self._stretches)
        dtype = np.promote_types(own.dtype, np.min_scalar_type(max(*between, fill)))
        cuts = self._cuts
        tokens = np.array(between, dtype)[self._added() % len(between)] if len(set(between)) > 1 else None
        laid, taken = self.laid[self.by_row], self.taken[self.by_row]
        # A maker that held on to self would keep it until the next garbage collection.
        length, lacking = self.length, self.length - self.filled

        def make(start: int, stop: int) -> np.ndarray:
            values = own[taken[start] : taken[stop]].astype(dtype, copy=False)
            some, pads = slice(laid[start] - taken[start], laid[stop] - taken[stop]), lacking[start:stop]
            here = cuts[some] - taken[start]
            spare = longest(pads)  # The padding of the shortest row goes after them all, for each to take its own from.
            values = insert(values, np.append(here, np.full(spare, len(values))) if spare else here, between[0])
            if tokens is not None:
                values[here + np.arange(len(here))] = tokens[some]
            if not spare:
                return values
            values[-spare:] = fill
            starts = np.stack([laid[start:stop] - laid[start], len(values) - pads], axis=1).ravel()
            return gather(values, starts, np.stack([length - pads, pads], axis=1).ravel())

        return make

    @cached_property
    def _mask(self) -> Maker:
        assert self.pack.mask is not None
        return self._maker(self.pack.mask, [0], 0)

    @cached_property
    def _stretches(self) -> tuple[np.ndarray, ...]:
        """The segments' own ids, as Node.stretches() asks for them."""
        pack, first, last = self.pack, self.first, self.last
        if pack.ids.adjacent and (pack.trimmed.searchsorted(first) == pack.trimmed.searchsorted(last)).all():
            return first, last, self.own - pack.offsets[first], self.count
        documents, counts = self._documents
        before = pack.offsets[documents] - self.own.repeat(counts)
        cuts = np.maximum(before, 0) + self.taken[:-1].repeat(counts)
        return documents, documents, np.maximum(-before, 0), np.diff(cuts, append=self.taken[-1])

    @cached_property
    def _documents(self) -> tuple[np.ndarray, np.ndarray]:
        counts = self.last - self.first + 1
        return expand(self.first, counts), counts

    def _added(self) -> np.ndarray:
        """The closing and opening tokens' numbers. Those before document d's ids count from d * len(between)."""
        return expand(self.begin - self.own + len(self.pack.closing), self.size - self.count)

    @cached_property
    def _cuts(self) -> np.ndarray:
        """How many of the segments' own ids come before each closing and opening token."""
        cuts = self._added()
        cuts //= len(self.between)
        cuts = self.pack.offsets.take(cuts)
        cuts += (self.taken[:-1] - self.own).repeat(self.size - self.count)
        return cuts

    @cached_property
    def _restarts(self) -> np.ndarray:
        """Where each segment and each document begins in the padded rows."""
        documents, counts = self._documents
        padding = np.arange(len(self.filled)) * self.length - self.laid[self.by_row[:-1]]
        places = self.laid[:-1] + padding.repeat(np.diff(self.by_row))
        restarts = self.pack.offsets.take(documents)
        restarts += documents * len(self.between)
        restarts += (places - self.begin).repeat(counts)
        restarts[offsets_of(counts)[:-1]] = places
        return restarts

    @cached_property
    def _ends(self) -> np.ndarray:
        """Where the padding of each short row begins."""
        short = np.flatnonzero(self.filled < self.length)
        return short * self.length + self.filled[short]

    @cached_property
    def _ignored(self) -> np.ndarray:
        return _merged(self._restarts, expand(self._ends, -self._ends % self.length))

    @cached_property
    def _positions(self) -> Scattered:
        # Padding counts as one more document.
        sizes = np.diff(_merged(self._restarts, self._ends), append=len(self.filled) * self.length)
        counting = np.arange(self.length, dtype=np.min_scalar_type(self.length))
        return Scattered.of(counting, np.zeros_like(sizes), sizes)


def _merged(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.sort(np.append(one, other), kind="stable") if len(other) else one
