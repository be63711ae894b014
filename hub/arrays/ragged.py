"""Rows of unequal length as flat values plus offsets: the form that every layer passes around."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self, override

import numpy as np

from hub.arrays.cells import Cells, blanked

if TYPE_CHECKING:
    import pyarrow as pa

# Below this many values in all, building an index costs less than a call into Arrow.
FEW_VALUES = 8192
FEW_ROWS = 64  # the same, for making a Python object of each row
INLINE_BYTES = 12  # An Arrow view holds a value this short itself, instead of its place.
MAX_VIEWED_BYTES = 2**31 - 1

Each = np.ndarray | int | np.integer  # a number for each range, or one for them all


def offsets_of(lengths: np.ndarray | Sequence[int]) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=offsets[1:], dtype=np.int64)
    return offsets


def longest(lengths: np.ndarray) -> int:
    # On a batch's few rows, argmax is several times quicker than max.
    return lengths.item(lengths.argmax()) if len(lengths) else 0


def expand(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Every index of the ranges [start, start + length), in order."""
    offsets = offsets_of(lengths)
    indices = (starts - offsets[:-1]).repeat(lengths)
    indices += np.arange(len(indices))
    return indices


def runs(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The reverse of expand: the starts and lengths of the runs of consecutive indices."""
    firsts = np.flatnonzero(np.diff(indices, prepend=indices[:1]) != 1)
    return indices[firsts], np.diff(firsts, append=len(indices))


def distinct(numbers: np.ndarray) -> np.ndarray:
    """Sorted. np.unique hashes them, which takes many times as long where most differ."""
    numbers = np.sort(numbers)
    return np.delete(numbers, np.flatnonzero(numbers[1:] == numbers[:-1]))


def inverse(order: np.ndarray) -> np.ndarray:
    """The order that undoes a permutation."""
    found = np.empty_like(order)
    found[order] = np.arange(len(order))
    return found


def gather(values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges [start, start + length) of values, joined into a new array."""
    if lengths.sum() <= FEW_VALUES + 4 * len(lengths):
        return values[expand(starts, lengths)]
    if lengths[0] * values.itemsize < 1 << 30 and lengths.min() == lengths.max() and values.flags.contiguous:
        size, count = values.itemsize, int(lengths[0])
        return np.ndarray((len(values) - count + 1,), f"V{count * size}", values, 0, (size,))[starts].view(values.dtype)
    bounds = starts.repeat(2)
    bounds[1::2] += lengths
    if len(starts) > FEW_ROWS and (bounds[1:] >= bounds[:-1]).all():
        # Ranges in order are every other row of an array whose other rows are the gaps between them.
        return _take(values, bounds, np.arange(0, len(bounds), 2))
    if len(starts) > FEW_ROWS and values.nbytes <= MAX_VIEWED_BYTES:
        return joined(Scattered.of(values, starts, lengths))
    return np.concatenate([values[a:b] for a, b in bounds.reshape(-1, 2).tolist()])


class Scattered:
    """A flat array whose values still lie apart, as ranges of buffers under 2 GiB.

    joined() and slices() bring them together. Arrow copies each with one memcpy, outside the GIL.
    """

    def __init__(
        self, buffers: Sequence[np.ndarray], which: Each, starts: Each, sizes: np.ndarray, dtype: np.dtype
    ) -> None:
        """Range i is sizes[i] bytes from starts[i] in buffers[which[i]]."""
        import pyarrow as pa

        room = np.array([min(len(buffer), MAX_VIEWED_BYTES) for buffer in buffers])[which] - starts
        if len(sizes) and (min(np.min(starts), sizes.min()) < 0 or (sizes > room).any()):  # Arrow would not check.
            raise IndexError("a range lies outside its buffer")
        views = np.zeros((len(sizes), 4), np.int32)  # The second is a prefix for comparing, which copying ignores.
        views[:, 0], views[:, 2], views[:, 3] = sizes, which, starts
        if len(short := np.flatnonzero((sizes <= INLINE_BYTES) & (sizes > 0))):
            short = short[views[short, 2].argsort()]
            for some in np.split(short, np.flatnonzero(np.diff(views[short, 2])) + 1):
                places = views[some, 3:] + np.arange(INLINE_BYTES)
                views.view(np.uint8)[some, 4:] = buffers[views[some[0], 2]].take(places, mode="clip")
        self.dtype, self.sizes = dtype, sizes
        self.views = pa.Array.from_buffers(pa.binary_view(), len(views), [None, *map(pa.py_buffer, [views, *buffers])])

    @classmethod
    def of(cls, values: np.ndarray, starts: Each, lengths: np.ndarray) -> Self:
        """Ranges of one array, counted in values."""
        data, size = np.ascontiguousarray(values).view(np.uint8), np.int64(values.itemsize)
        return cls([data], 0, starts * size, lengths * size, values.dtype)


Flat = np.ndarray | Scattered


def joined(values: Flat) -> np.ndarray:
    return _copied(values.views, values.dtype) if isinstance(values, Scattered) else values


def slices(values: Flat, bounds: np.ndarray) -> Iterator[np.ndarray]:
    """The values between each two bounds, which fall between ranges. Each is copied only as it is asked for."""
    if not isinstance(values, Scattered):
        return (values[start:stop] for start, stop in pairwise(bounds.tolist()))
    views, dtype = values.views, values.dtype
    ranges = offsets_of(values.sizes).searchsorted(bounds * dtype.itemsize).tolist()
    return (_copied(some, dtype) for some in [views[start:stop] for start, stop in pairwise(ranges)])


def _copied(views: pa.Array, dtype: np.dtype) -> np.ndarray:
    import pyarrow as pa

    return _values(views.cast(pa.large_binary(), memory_pool=_pool()), dtype)


def inserter(places: np.ndarray, count: int, value: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """What does np.insert on `count` values, for places that are in order. `value` is one item of their dtype."""
    import pyarrow as pa
    import pyarrow.compute as pc

    offsets = np.concatenate([[0], places, [count]])
    offsets *= value.itemsize
    gaps, between = pa.py_buffer(offsets), _binary(value, np.arange(2))
    text, texts, one = between.type, pa.large_list(between.type), pa.py_buffer(np.array([0, len(offsets) - 1]))

    def insert(values: np.ndarray) -> np.ndarray:
        data = pa.py_buffer(np.ascontiguousarray(values, value.dtype))
        rows = pa.Array.from_buffers(text, len(offsets) - 1, [None, gaps, data])
        whole = pa.Array.from_buffers(texts, 1, [None, one], children=[rows])
        return _values(pc.binary_join(whole, between, memory_pool=_pool()), value.dtype)

    return insert


def _take(values: np.ndarray, offsets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    import pyarrow as pa
    import pyarrow.compute as pc

    indices = pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(np.ascontiguousarray(rows, np.int64))])
    return _values(pc.take(_binary(values, offsets), indices, memory_pool=_pool()), values.dtype)


@cache
def _pool() -> pa.MemoryPool:
    """Arrow's default would back all that it reserves with huge pages, and glibc seldom reuses an aligned block."""
    import pyarrow as pa

    return pa.jemalloc_memory_pool() if "jemalloc" in pa.supported_memory_backends() else pa.system_memory_pool()


def _binary(values: np.ndarray, offsets: np.ndarray) -> pa.Array:
    """Arrow copies these with one memcpy for each row, outside the GIL. pa.array would import pandas."""
    import pyarrow as pa

    buffers = [offsets * np.int64(values.itemsize), np.ascontiguousarray(values).view(np.uint8)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, [None, *map(pa.py_buffer, buffers)])


def _values(array: pa.Array, dtype: np.dtype) -> np.ndarray:
    _, offsets, data = array.buffers()
    return np.frombuffer(data or b"", dtype, np.frombuffer(offsets, np.int64)[len(array)] // dtype.itemsize)


class Ragged(Cells):
    """Row i is values[offsets[i]:offsets[i + 1]]. Offsets are int64, from 0 to len(values). A null row is empty."""

    __slots__ = ("nulls", "offsets", "values")
    nulls: np.ndarray | None

    def __init__(self, values: np.ndarray, offsets: np.ndarray, nulls: np.ndarray | None = None) -> None:
        self.values = values
        self.offsets = offsets
        self.nulls = nulls

    @classmethod
    def from_rows(cls, rows: Sequence[Any], dtype: Any = None) -> Self:
        """From 1-D arrays that already have the right dtype."""
        if len(rows) == 1:  # A huge cell comes alone, and is not copied.
            return cls(np.asarray(rows[0], dtype), offsets_of([len(rows[0])]))
        values = np.concatenate(rows, dtype=dtype) if len(rows) else np.empty(0, dtype)
        return cls(values, offsets_of(np.fromiter(map(len, rows), np.int64, len(rows))))

    @classmethod
    def from_bytes(cls, rows: Sequence[bytes]) -> Self:
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        return cls(np.frombuffer(b"".join(rows), np.uint8), offsets_of(lengths))

    @classmethod
    def from_dense(cls, array: np.ndarray) -> Self:
        width = array.size // max(len(array), 1)
        return cls(array.reshape(-1), np.arange(len(array) + 1) * width)

    @classmethod
    def empty(cls, rows: int, dtype: Any = np.uint8) -> Self:
        return cls(np.empty(0, dtype), np.zeros(rows + 1, np.int64))

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        nulls = None
        if any(part.nulls is not None for part in parts):
            nulls = np.concatenate([np.zeros(len(part), bool) if part.nulls is None else part.nulls for part in parts])
        # A part without values has no say in the dtype.
        values = np.concatenate([part.values for part in parts if len(part.values)] or [parts[0].values])
        return cls(values, offsets_of(np.concatenate([part.lengths for part in parts])), nulls)

    @override
    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    @override
    def nbytes(self) -> int:
        return self.values.nbytes + self.offsets.nbytes

    @override
    def slice(self, start: int, stop: int) -> Self:
        """Rows start to stop, sharing this one's values."""
        offsets = self.offsets[start : stop + 1]
        nulls = None if self.nulls is None else self.nulls[start:stop]
        return type(self)(self.values[offsets[0] : offsets[-1]], offsets - offsets[0], nulls)

    @override
    def take(self, rows: np.ndarray) -> Self:
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        nulls = None if self.nulls is None else self.nulls[rows]
        offsets = offsets_of(lengths)
        if offsets[-1] > FEW_VALUES and len(self) < 16 * len(rows):
            return type(self)(_take(self.values, self.offsets, rows), offsets, nulls)
        return type(self)(gather(self.values, starts, lengths), offsets, nulls)

    def cut(self, keep: np.ndarray, side: str = "right") -> Self:
        """Shortens row i to keep[i] values, dropping those on the given side."""
        if keep.sum() == len(self.values):
            return self
        starts = self.offsets[:-1] if side == "right" else self.offsets[1:] - keep
        return type(self)(gather(self.values, starts, keep), offsets_of(keep), self.nulls)

    def starts_with(self, value: int) -> np.ndarray:
        """A flag for each row."""
        if not len(self.values):
            return np.zeros(len(self), bool)
        return (self.values.take(self.offsets[:-1], mode="clip") == value) & (self.lengths > 0)

    def count(self, flags: np.ndarray) -> np.ndarray:
        """How many of each row's values are flagged."""
        return np.diff(np.flatnonzero(flags).searchsorted(self.offsets))

    def join(self, other: Ragged) -> Ragged:
        """Each row followed by the other's."""
        both = Ragged.concat([self, other]).take(np.arange(2 * len(self)).reshape(2, -1).T.ravel())
        return Ragged(both.values, np.ascontiguousarray(both.offsets[::2]))

    def dense(self, width: int, dtype: Any) -> np.ndarray:
        """A (rows, width) array, for rows that are each that wide or empty. Empty ones become zeros."""
        if len(self.values) == len(self) * width:
            return self.values.reshape(len(self), width).astype(dtype, copy=False)
        array = np.zeros((len(self), width), dtype)
        array[self.lengths > 0] = self.values.reshape(-1, width)
        return array

    def to_bytes(self) -> list[bytes]:
        if len(self) > FEW_ROWS:
            return _binary(self.values, self.offsets).to_pylist()
        data = self.values.tobytes()
        return [data[a:b] for a, b in pairwise(self.offsets.tolist())]

    @override
    def with_nulls(self, nulls: np.ndarray) -> Self:
        emptied = self.cut(self.lengths * ~nulls)
        return type(self)(emptied.values, emptied.offsets, self.null_flags() | nulls)

    @override
    def to_list(self, dtype: np.dtype | None = None, subclass: type[np.ndarray] = np.ndarray) -> list[Any]:
        """The rows share one copy of the values, so they are the caller's to change."""
        values = np.array(self.values, dtype).view(subclass)
        return blanked([values[a:b] for a, b in pairwise(self.offsets.tolist())], self.nulls)


class Strings(Ragged):
    """Text as UTF-8, laid out as Arrow's large_string is."""

    __slots__ = ()

    @classmethod
    def from_list(cls, texts: Sequence[str]) -> Self:
        return cls.from_bytes([text.encode() for text in texts])

    @classmethod
    def from_arrow(cls, array: pa.Array | pa.ChunkedArray) -> Self:
        import pyarrow as pa

        array = array.cast(pa.large_string())
        if isinstance(array, pa.ChunkedArray):
            array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
        if not len(array):
            return cls.empty(0)
        nulls = None
        if array.null_count:
            nulls, array = array.is_null().to_numpy(zero_copy_only=False), array.fill_null("")
        _, offsets, data = array.buffers()
        offsets = np.frombuffer(offsets, np.int64, len(array) + 1, array.offset * 8)
        return cls(np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0], nulls)

    def to_arrow(self) -> pa.Array:
        import pyarrow as pa

        valid = None if self.nulls is None else pa.py_buffer(np.packbits(~self.nulls, bitorder="little"))
        buffers = [valid, pa.py_buffer(self.offsets), pa.py_buffer(self.values)]
        return pa.Array.from_buffers(pa.large_string(), len(self), buffers)

    @override
    def to_list(self, dtype: np.dtype | None = None, subclass: type[np.ndarray] = np.ndarray) -> list[Any]:
        rows = self.to_arrow().to_pylist() if len(self) > FEW_ROWS else [row.decode() for row in self.to_bytes()]
        return blanked(rows, self.nulls)
