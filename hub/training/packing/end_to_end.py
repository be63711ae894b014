"""The strategy "concat": the stream is cut wherever a row is full."""

from itertools import pairwise
from typing import override

import numpy as np

from hub.arrays.ragged import expand, offsets_of
from hub.errors import CorruptDataError
from hub.training.packing.details import Details, narrow
from hub.training.packing.plan import Plan, Segments
from hub.training.packing.sizes import Sizes
from hub.training.passes import block_cuts

PAGE_DOCUMENTS = 128


class EndToEnd(Plan):
    """The index has where each block begins in the stream. A row is found in its block, then in a page of that."""

    def __init__(self, sizes: Sizes, length: int) -> None:
        super().__init__(sizes, length)
        starts, stops, ids = sizes.known()
        cuts = block_cuts(sizes.documents)
        outside = starts.searchsorted(cuts) == stops.searchsorted(cuts, "right")
        cuts = np.sort(np.concatenate([cuts[outside], starts, stops]))
        self._cuts = cuts = cuts[np.diff(cuts, prepend=-1) > 0]  # np.unique would import numpy.ma.
        counts, tokens = np.diff(cuts), np.zeros(len(cuts) - 1, np.int64)
        tokens[known := cuts.searchsorted(starts)] = ids + (stops - starts) * sizes.added
        if len(unknown := np.delete(np.arange(len(tokens)), known)):
            [tokens[unknown]] = sizes.summed("tokens", cuts[unknown], counts[unknown], lambda each: [each])
        self._starts = offsets_of(tokens)
        self.tokens = int(self._starts[-1])
        self.rows = self.segment_count = -(-self.tokens // length)
        self._blocks: Details[np.ndarray] = Details()  # the tokens in each of their pages
        self._pages: Details[np.ndarray] = Details()  # their documents' sizes

    @override
    def _some(self, rows: np.ndarray) -> Segments:
        begin, size = self._places(rows)
        blocks, begin = _touched(self._starts, begin, size)
        tokens = self._blocks.each(blocks, lambda missing: map(self._page_tokens, blocks[missing].tolist()))
        pages, begin = _touched(offsets_of(np.concatenate(tokens, dtype=np.int64)), begin, size)
        by_block = offsets_of(list(map(len, tokens)))
        which = by_block.searchsorted(pages, "right") - 1
        firsts = self._cuts[blocks[which]] + (pages - by_block[which]) * PAGE_DOCUMENTS
        counts = np.minimum(PAGE_DOCUMENTS, self._cuts[blocks[which] + 1] - firsts)
        sizes = self._pages.each(firsts, lambda missing: self._read_pages(firsts[missing], counts[missing]))
        return self._among(expand(firsts, counts), np.concatenate(sizes, axis=1, dtype=np.int64), begin, size)

    @override
    def _all(self) -> Segments:
        documents = np.arange(self.sizes.documents)
        sizes = self.sizes.of(documents, keep=False)
        self._require(sizes[0].sum() + len(documents) * self.sizes.added, 0, len(self._cuts) - 1)
        return self._among(documents, sizes, *self._places(np.arange(self.rows)))

    def _places(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        begin = rows * self.length
        return begin, np.minimum(self.length, self.tokens - begin)

    def _among(self, documents: np.ndarray, sizes: np.ndarray, begin: np.ndarray, size: np.ndarray) -> Segments:
        first, last = _ends(offsets_of(sizes[0] + self.sizes.added), begin, size)
        return Segments(begin, size, first, last, None, documents, offsets_of(sizes[0]), np.flatnonzero(sizes[1]))

    def _page_tokens(self, block: int) -> np.ndarray:
        sizes = self.sizes.of(np.arange(*self._cuts[block : block + 2]))[0] + self.sizes.added
        tokens = np.add.reduceat(sizes, np.arange(0, len(sizes), PAGE_DOCUMENTS))
        self._require(tokens.sum(), block, block + 1)
        return narrow(tokens)

    def _read_pages(self, firsts: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
        sizes = narrow(self.sizes.of(expand(firsts, counts)))
        return [sizes[:, start:stop].copy() for start, stop in pairwise(offsets_of(counts).tolist())]

    def _require(self, tokens: int, first: int, stop: int) -> None:
        if tokens != self._starts[stop] - self._starts[first]:
            raise CorruptDataError(
                f"{self.sizes.lengths.place}: rows {self._cuts[first]} to {self._cuts[stop] - 1} do not have as many "
                "ids as their metadata says. Open an earlier version."
            )


def _ends(starts: np.ndarray, begin: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last of a stream's parts that each segment lies in."""
    return starts.searchsorted(begin, "right") - 1, starts.searchsorted(begin + size) - 1


def _touched(starts: np.ndarray, begin: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All the parts that the segments lie in, and where each segment begins in a stream of just those."""
    first, last = _ends(starts, begin, size)
    parts = np.unique(expand(first, last - first + 1))
    return parts, begin - starts[first] + offsets_of(starts[parts + 1] - starts[parts])[parts.searchsorted(first)]
