"""Where everything goes in some packed rows. That is worked out for many rows, which are then made a few at a time.

Making them takes as few array operations as can be: at each, the GIL may pass to the training loop and be slow to
come back.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from hub.arrays.ragged import Scattered, expand, gather, inserter, longest, offsets_of, slices
from hub.batches.boundaries import Positions
from hub.training.packing.labels import Labels
from hub.training.packing.stretches import is_adjacent, stretches

if TYPE_CHECKING:
    from hub.training.packing.packed import Pack


class Assembly:
    """Each column comes as the rows between each two bounds, in a narrow dtype."""

    def __init__(self, pack: Pack, rows: np.ndarray, bounds: Sequence[int]) -> None:
        self.pack, self.length, self.bounds = pack, pack.length, np.array(bounds)
        self.segments = pack.plan.segments(rows)
        self.begin, self.size, self.first, self.last, by_row, _, self.offsets, _ = self.segments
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
        return np.minimum(np.maximum(inside, self.offsets[documents]), self.offsets[1:][documents])

    def labels(self) -> Iterator[Callable[[np.ndarray], Labels]]:
        """What makes them of the ids."""
        ignored = _merged(self._restarts, expand(self._ends, -self._ends % self.length))
        by_row = ignored.searchsorted(np.arange(len(self.filled) + 1) * self.length).tolist()
        spans = pairwise(self.bounds.tolist())
        return (partial(Labels, start, ignored, by_row[start : stop + 1]) for start, stop in spans)

    def position_ids(self) -> Iterator[Positions]:
        rows, length = len(self.filled), self.length
        edges = np.append(_merged(self._restarts, self._ends), rows * length)  # Padding counts as one more document.
        if not (sizes := np.diff(edges)).all():  # An empty document that gains no token begins nowhere.
            edges, sizes = np.append(edges[:-1][sizes > 0], edges[-1]), sizes[sizes > 0]
        counting = np.arange(length, dtype=np.min_scalar_type(length))
        made = slices(Scattered.of(counting, 0, sizes), self.bounds * length)
        by_row = edges.searchsorted(np.arange(rows + 1) * length).tolist()
        spans = zip(made, pairwise(self.bounds.tolist()))
        return (Positions(each.reshape(-1, length), edges, by_row[start : stop + 1]) for each, (start, stop) in spans)

    def input_ids(self) -> Iterator[np.ndarray]:
        between, fill = self.between, self.pack.tokenizer.profile.pad_id
        own = stretches(self.pack.ids, *self._stretches)
        dtype = np.promote_types(own.dtype, np.min_scalar_type(max(*between, fill)))
        usual = np.array(between[:1], dtype)
        tokens = np.array(between, dtype)[self._added() % len(between)] if len(set(between)) > 1 else None
        makers = [self._maker(start, stop, usual, tokens, fill) for start, stop in pairwise(self.bounds.tolist())]
        return (make(values) for make, values in zip(makers, slices(own, self.taken[self.by_row[self.bounds]])))

    def _maker(
        self, start: int, stop: int, usual: np.ndarray, tokens: np.ndarray | None, fill: int
    ) -> Callable[[np.ndarray], np.ndarray]:
        """What makes these rows of their documents' own ids. The added tokens are all `usual`, or else `tokens`."""
        length, segments = self.length, self.by_row[start : stop + 1]
        laid, (first, end) = self.laid[segments], self.taken[segments[[0, -1]]]
        some, pads = slice(laid[0] - first, laid[-1] - end), length - self.filled[start:stop]
        here = self._cuts[some] - first
        places = None if tokens is None else here + np.arange(len(here))
        spare = longest(pads)  # The padding of the shortest row goes after them all, for each to take its own from.
        insert = inserter(np.append(here, np.full(spare, end - first)) if spare else here, end - first, usual)

        def make(own: np.ndarray) -> np.ndarray:  # It must not hold on to self, whose arrays are large.
            values = insert(own)
            if tokens is not None:
                values[places] = tokens[some]
            if spare:
                values[-spare:] = fill
                starts = np.stack([laid[:-1] - laid[0], len(values) - pads], axis=1).ravel()
                values = gather(values, starts, np.stack([length - pads, pads], axis=1).ravel())
            return values.reshape(-1, length)

        return make

    @cached_property
    def _stretches(self) -> tuple[np.ndarray, ...]:
        """The segments' own ids, as stretches() asks for them."""
        first, last, numbers, trimmed = self.first, self.last, self.segments.documents, self.segments.trimmed
        if is_adjacent(self.pack.ids) and (trimmed.searchsorted(first) == trimmed.searchsorted(last)).all():
            return numbers[first], numbers[last], self.own - self.offsets[first], self.count
        documents, counts = self._documents
        before = self.offsets[documents] - self.own.repeat(counts)
        cuts = np.maximum(before, 0) + self.taken[:-1].repeat(counts)
        rows = numbers[documents]
        return rows, rows, np.maximum(-before, 0), np.diff(cuts, append=self.taken[-1])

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
        cuts = self.offsets.take(cuts)
        cuts += (self.taken[:-1] - self.own).repeat(self.size - self.count)
        return cuts

    @cached_property
    def _restarts(self) -> np.ndarray:
        """Where each segment and each document begins in the padded rows."""
        documents, counts = self._documents
        padding = np.arange(len(self.filled)) * self.length - self.laid[self.by_row[:-1]]
        places = self.laid[:-1] + padding.repeat(np.diff(self.by_row))
        restarts = self.offsets.take(documents)
        restarts += documents * len(self.between)
        restarts += (places - self.begin).repeat(counts)
        restarts[offsets_of(counts)[:-1]] = places
        return restarts

    @cached_property
    def _ends(self) -> np.ndarray:
        """Where the padding of each short row begins."""
        short = np.flatnonzero(self.filled < self.length)
        return short * self.length + self.filled[short]


def _merged(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.sort(np.append(one, other), kind="stable") if len(other) else one
