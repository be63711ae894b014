"""Operations that choose rows. Those that depend on values scan once, when they are called."""

import hashlib
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from hub import cells
from hub.arrays.ragged import Ragged, Strings, offsets_of
from hub.batches.batch import Batch, to_rows
from hub.errors import UsageError, brief
from hub.runtime.progress import progress
from hub.schema import Text
from hub.schema.base import null_rows, to_values
from hub.views.indexing import named
from hub.views.node import Node
from hub.views.ops.map import blaming
from hub.views.ops.take import take_rows
from hub.views.permutation import Permutation, key_of
from hub.views.text import as_text

UNIQUE_BYTES = 256 << 20  # the most that unique() holds of values themselves


def whole_number(name: str, value: Any, least: int = 1) -> int:
    with suppress(TypeError):
        if not isinstance(value, bool) and operator.index(value) >= least:
            return operator.index(value)
    raise UsageError(f"{name} is a whole number of {least} or more, not {brief(value)}.")


def apportion(weights: Sequence[float], total: int, what: str) -> list[int]:
    """Whole numbers in the given proportions that add up to `total`."""
    try:
        shares = np.array(weights, float)
    except TypeError, ValueError:
        shares = np.zeros(0)
    if shares.ndim != 1 or not np.isfinite(shares).all() or (shares < 0).any() or not shares.sum():
        raise UsageError(f"{what} are numbers of zero or more, not all zero, unlike {brief(weights)}.")
    return np.diff(np.rint(shares.cumsum() / shares.cumsum()[-1] * total).astype(np.int64), prepend=0).tolist()


def scan(node: Node, label: str) -> Iterator[tuple[int, Batch]]:
    """Each batch with the number of its first row, under a progress bar."""
    start = 0
    with progress(label, len(node), " rows") as advance:
        for batch in node.batches():
            yield start, batch
            start += (count := cells.count(batch))
            advance(count)


def scan_column(node: Node, name: str, label: str) -> Iterator[Any]:
    node.info(name)
    return (batch[name] for _, batch in scan(node.select([name], True), label))


def flagged(chosen: Sequence[Any]) -> np.ndarray:
    """The rows for which consecutive runs of flags are true."""
    return np.flatnonzero(np.concatenate([np.zeros(0, bool), *chosen]))


def filtered(node: Node, fn: Callable[[Any], Any], on: str | None) -> Node:
    if on is not None:
        node.info(on)
    chosen = []
    for start, batch in scan(node if on is None else node.select([on], True), "filter"):
        found: list[bool] = []
        with blaming(fn, node, lambda start=start, found=found: np.array([start + len(found)])):  # type: ignore[misc]
            for row in to_rows(batch):
                found.append(bool(fn(row)))
        chosen.append(np.array(found, bool))
    return take_rows(node.frozen(), flagged(chosen))


def without_nulls(node: Node, names: Sequence[str]) -> Node:
    present = np.ones(len(node), bool)
    rest = []
    names = [each for name in names for each in named(node, name)]
    for name in names or (node.columns if node.known else ()):
        node.info(name)
        flags = node.select([name], True).recast(name, "nulls")
        if flags is None:
            rest.append(name)
        elif flags.may_hold("nulls"):
            for start, batch in scan(flags, "drop_nulls"):
                present[start : start + len(batch[name])] &= ~batch[name]
    if rest or not (names or node.known):
        for start, batch in scan(node.select(rest) if rest else node, "drop_nulls"):
            for nulls in map(null_rows, batch.values()):
                if nulls is not None:
                    present[start : start + len(nulls)] &= ~nulls
    return take_rows(node.frozen(), range(len(present)) if present.all() else np.flatnonzero(present))


def _comparable(node: Node, name: str) -> Node:
    """A tokenized column is compared by its text, since different texts can have the same ids."""
    info = node.info(name)
    return as_text(node, [name], "assigned") if info.ids and isinstance(info.type, Text) else node


def unique(node: Node, name: str) -> Node:
    first_rows: dict[Any, int] = {}
    start, chosen, longest = 0, [], max(64, UNIQUE_BYTES // max(1, len(node)))
    for found in scan_column(_comparable(node, name), name, "unique"):
        keys = _keys(found, longest)
        rows = range(start, start + len(keys))
        firsts = np.fromiter(map(first_rows.setdefault, keys, rows, strict=False), np.int64, len(keys))
        chosen.append(firsts == np.arange(start, rows.stop))
        start = rows.stop
    return take_rows(node.frozen(), flagged(chosen))


def _keys(found: Any, longest: int) -> list[Any]:
    """Equal for equal values. Those over `longest` bytes are hashed, so that memory grows only with the rows."""
    if type(found) is np.ndarray and found.ndim == 1 and found.dtype.kind in "biu":
        return found.tolist()
    if isinstance(found, Strings) and found.nulls is None:
        keys: list[Any] = found.to_bytes()
        long = np.flatnonzero(found.lengths > longest).tolist()
    else:
        keys = [_key(value) for value in to_values(found)]
        long = [row for row, key in enumerate(keys) if type(key) is bytes and len(key) > longest]
    for row in long:
        keys[row] = (hashlib.sha256(keys[row]).digest(),)
    return keys


def _key(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray):
        return repr((value.shape, value.dtype.kind)).encode() + value.tobytes()
    if isinstance(value, str):
        return value.encode(errors="surrogatepass")
    if isinstance(value, dict | list | tuple):
        return b"\xff" + msgspec.json.encode(value, order="sorted", enc_hook=lambda each: each.tolist())
    return b"\xffNaN" if value != value else value


def ordered(node: Node, name: str, reverse: bool) -> Node:
    """Stable, with nulls last."""
    import pyarrow as pa
    import pyarrow.compute as pc

    found = list(scan_column(_comparable(node, name), name, "sort"))
    if not found:
        return node
    values = cells.concat(found)
    try:
        if isinstance(values, Strings):
            array = values.to_arrow()
        elif isinstance(values, Ragged):
            raise TypeError
        else:
            array = pa.array(values.astype(np.float32) if getattr(values, "dtype", None) == np.float16 else values)
        order = pc.array_sort_indices(array, "descending" if reverse else "ascending")
    except TypeError, pa.ArrowException:
        raise UsageError(
            f"{node.place}: column {name!r} has no order; sort takes numbers, times and text. "
            f"To sort by length: view[view.lengths({name!r}).argsort()]."
        ) from None
    return take_rows(node.frozen(), np.frombuffer(order.buffers()[1], np.int64, len(order)))


def shuffled(node: Node, seed: int) -> Node:
    return take_rows(node, Permutation(len(node), key_of(seed, "shuffle")))


def split(node: Node, shares: Sequence[float], seed: int) -> list[Node]:
    total = len(node)
    sizes = apportion(shares, total, "The shares of a split")
    if abs(sum(shares) - 1) > 1e-6:
        raise UsageError(f"The shares of a split add up to 1, unlike {brief(shares)}. For example: split(0.8, 0.2).")
    order = Permutation(total, key_of(seed, "split"))
    ends, part = offsets_of(sizes)[1:], np.empty(total, np.min_scalar_type(len(sizes)))
    for start, stop in pairwise([*range(0, total, 1 << 15), total]):
        part[start:stop] = ends.searchsorted(order[np.arange(start, stop)], "right")
    return [take_rows(node.frozen(), np.flatnonzero(part == index)) for index in range(len(sizes))]


def shard(node: Node, index: int, count: int) -> Node:
    """Contiguous, so that each shard reads its own stretch of storage."""
    index, count = whole_number("index", index, 0), whole_number("count", count)
    if index >= count:
        raise UsageError(f"Shards are numbered from 0 to {count - 1}, so there is no shard {index}.")
    return take_rows(node, range(len(node) * index // count, len(node) * (index + 1) // count))
