"""Views made of several: one after another, mixed by weight, or side by side."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hub import cells
from hub.errors import SchemaError, TokenizerMismatchError, UsageError
from hub.ragged import offsets_of
from hub.schema import Chat, ClassLabel
from hub.schema.base import Form, brief
from hub.views.batch import Bare, Batch, Positional
from hub.views.node import Epoch, Info, Node, Select
from hub.views.permutation import key_of, scramble
from hub.views.rows import take_rows


def apportion(weights: Sequence[float], total: int, what: str) -> list[int]:
    """Whole numbers in the given proportions that add up to `total`."""
    try:
        shares = np.array(weights, float)
    except (TypeError, ValueError):
        shares = np.zeros(0)
    if shares.ndim != 1 or not np.isfinite(shares).all() or (shares < 0).any() or not shares.sum():
        raise UsageError(f"{what} are numbers of zero or more, not all zero, unlike {brief(weights)}.")
    return np.diff(np.rint(shares.cumsum() / shares.cumsum()[-1] * total).astype(np.int64), prepend=0).tolist()


@dataclass(eq=False)
class Concat(Node):
    parts: tuple[Node, ...]
    sizes: Sequence[int]  # how many rows each part gives

    def __post_init__(self) -> None:
        if not self.parts:
            raise UsageError("There are no views to combine.")
        first = self.parts[0]
        if self.bare:
            [name] = first.columns
            self.parts = tuple(
                each if name in each.columns else each.renamed(dict.fromkeys(each.columns, name)) for each in self.parts
            )
        for other in self.parts[1:]:
            if first.known and other.known:
                _require_same(first.columns, other.columns)
            for name in first.columns.keys() & other.columns.keys():
                _require_alike(name, first.columns[name], other.columns[name])

    def __len__(self) -> int:
        return sum(self.sizes)

    @cached_property
    def columns(self) -> Mapping[str, Info]:
        def merged(name: str, info: Info) -> Info:
            others = [part.columns.get(name) for part in self.parts]
            same = all(other and other.type == info.type and not other.changed for other in others)
            return info if same else replace(info, changed=True)

        return {name: merged(name, info) for name, info in self.parts[0].columns.items()}

    @property
    def bare(self) -> bool:
        return all(part.bare for part in self.parts)

    def _split(self, rows: np.ndarray, epoch: Epoch) -> Iterator[tuple[Node, np.ndarray, np.ndarray]]:
        """Each part that has some of the rows, where they are among them, and their numbers in the part."""
        starts = offsets_of(self.sizes)
        which = starts.searchsorted(rows, "right") - 1
        for index in np.unique(which).tolist():
            places = np.flatnonzero(which == index)
            yield self.parts[index], places, rows[places] - starts[index]

    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        if not len(rows):
            return self.parts[0].read(rows, epoch)
        split = list(self._split(rows, epoch))
        batches = [part.read(inner, epoch) for part, _, inner in split]
        if all(type(batch) is Bare for batch in batches):
            batches = [Bare(zip(batches[0], batch.values())) for batch in batches]
        for batch in batches[1:]:
            _require_same(batches[0], batch)
        return cells.scatter(batches, [places for _, places, _ in split])

    def select(self, names: Sequence[str], bare: bool = False) -> Node:
        return self.rebuilt(lambda part: part.select(names, bare))

    def open_cell(self, row: int) -> Any:
        [(part, _, inner)] = self._split(np.array([row]), Epoch())
        return part.open_cell(int(inner[0]))

    def recast(self, name: str, form: Form) -> Node | None:
        if form == "parts" and self.info(name).changed:
            return None
        return self._over([part.recast(name, form) for part in self.parts])

    def narrowed(self) -> Node:
        return self.rebuilt(lambda child: child.narrowed())

    def clipped(self, name: str, limit: int) -> Node:
        return self.rebuilt(lambda child: child.clipped(name, limit))

    def untransformed(self, name: str) -> Node | None:
        try:
            return self._over([part.untransformed(name) for part in self.parts])
        except SchemaError:  # It took the functions to make the parts alike.
            return None

    def _over(self, parts: list[Any]) -> Node | None:
        return None if any(part is None for part in parts) else replace(self, parts=tuple(parts))

    def prefetch(self, rows: np.ndarray, epoch: Epoch) -> None:
        for part, _, inner in self._split(rows, epoch):
            part.prefetch(inner, epoch)

    def origin(self, rows: np.ndarray) -> np.ndarray:
        if len({part.place for part in self.parts}) > 1:
            return super().origin(rows)
        found = np.empty_like(rows)
        for part, places, inner in self._split(rows, Epoch()):
            found[places] = part.origin(inner)
        return found


@dataclass(eq=False)
class Mix(Concat):
    """Each part's draws spread evenly over the positions that earlier parts left, each at random in its share."""

    lengths: Sequence[int]  # of the parts
    seed: int

    def _split(self, rows: np.ndarray, epoch: Epoch) -> Iterator[tuple[Node, np.ndarray, np.ndarray]]:
        places, total = np.arange(len(rows)), len(self)
        positions = rows.astype(object) if total >= 2**31 else rows  # Products would overflow int64.
        for index, (part, size, length) in enumerate(zip(self.parts, self.sizes, self.lengths)):
            if not size or not len(places):
                continue
            draws = positions * size // total
            low, high = -(-draws * total // size), -(-(draws + 1) * total // size)
            chosen = low + (scramble(draws, key_of(self.seed, index)) >> np.uint64(1)).astype(np.int64) % (high - low)
            mine = positions == chosen
            if mine.any():
                yield part, places[mine], ((draws[mine] + epoch.number * size % length) % length).astype(np.int64)
            positions, places, total = (positions - draws - (positions > chosen))[~mine], places[~mine], total - size

    def identity(self) -> Any:
        return [super().identity(), self.sizes, int(self.seed)]


def mix(parts: Sequence[Node], weights: Sequence[float], seed: int, length: int | None) -> Node:
    key_of(seed)
    lengths = [len(part) for part in parts]
    if length is not None and (not isinstance(length, int | np.integer) or length < 0):
        raise UsageError(f"length is a number of rows, not {brief(length)}.")
    sizes = apportion(weights, sum(lengths) if length is None else int(length), "weights")
    if len(sizes) != len(parts):
        raise UsageError(f"There are {len(parts)} views and {len(sizes)} weights. Give one for each.")
    if any(size and not available for size, available in zip(sizes, lengths)):
        raise UsageError("One of the views has no rows to draw. Leave it out, or give it weight 0.")
    return Mix(tuple(parts), sizes, lengths, seed)


def _require_same(these: Mapping[str, Any], others: Mapping[str, Any]) -> None:
    if these.keys() != others.keys():
        raise SchemaError(
            f"One view has the columns {brief(list(these))} and another {brief(list(others))}. Select the same in each."
        )


def _require_alike(name: str, one: Info, other: Info) -> None:
    if one.ids or other.ids:
        chats = isinstance(one.type, Chat) and isinstance(other.type, Chat)
        if not (one.ids and other.ids and one.tokenizer and one.tokenizer.same_ids(other.tokenizer, chats)):
            found = [repr(info.tokenizer) if info.ids else "none" for info in (one, other)]
            raise TokenizerMismatchError(
                f"Column {name!r} is tokenized by {found[0]} in one view and by {found[1]} in another, so their ids "
                "would not mean the same. Give both one tokenizer with .tokens(tokenizer), or combine their .text()."
            )
    elif one.type and other.type and not (one.changed or other.changed or "text" in (one.form, other.form)):
        if isinstance(one.type, ClassLabel) and isinstance(other.type, ClassLabel) and one.type != other.type:
            raise SchemaError(
                f"Column {name!r} is {one.type} in one view and {other.type} in another. Use .text({name!r})."
            )
        if one.type.parts[0] != other.type.parts[0]:
            raise SchemaError(f"Column {name!r} is {one.type} in one view and {other.type} in another. Convert one.")


@dataclass(eq=False)
class Zip(Node):
    parts: tuple[Node, ...]
    size: int

    def __len__(self) -> int:
        return self.size

    @cached_property
    def columns(self) -> Mapping[str, Info]:
        return {name: info for part in self.parts for name, info in part.columns.items()}

    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        one, other = (part.read(rows, epoch) for part in self.parts)
        if dict not in (type(one), type(other)) and (
            one.keys() & other.keys() or Positional in (type(one), type(other))
        ):
            return Positional({str(index): each for index, each in enumerate([*one.values(), *other.values()])})
        _require_apart(one, other)
        return {**one, **other}

    def select(self, names: Sequence[str], bare: bool = False) -> Node:
        if not self.known:
            return super().select(names, bare)
        kept = [
            part.select(own, bare) for part in self.parts if (own := [each for each in names if each in part.columns])
        ]
        if len(kept) == 1:
            return take_rows(kept[0], range(self.size))
        return Select(Zip(tuple(kept), self.size), tuple(names), bare)

    def recast(self, name: str, form: Form) -> Node | None:
        parts = [part.recast(name, form) if name in part.columns else part for part in self.parts]
        return None if name not in self.columns or any(part is None for part in parts) else Zip(tuple(parts), self.size)  # type: ignore[arg-type]

    def untransformed(self, name: str) -> Node | None:
        return next((part.untransformed(name) for part in self.parts if name in part.columns), None)

    def prefetch(self, rows: np.ndarray, epoch: Epoch) -> None:
        for part in self.parts:
            part.prefetch(rows, epoch)

    def origin(self, rows: np.ndarray) -> np.ndarray:
        return self.parts[0].origin(rows)


def zipped(one: Node, other: Node) -> Node:
    if len(one) != len(other):
        raise SchemaError(
            f"Columns of unequal length cannot be zipped: {len(one):,} and {len(other):,} rows. Slice one."
        )
    if one.known and other.known:
        _require_apart(one.columns, other.columns)
    return Zip((one, other), len(one))


def _require_apart(these: Mapping[str, Any], others: Mapping[str, Any]) -> None:
    if shared := these.keys() & others.keys():
        raise SchemaError(f"Both views have a column {min(shared)!r}. Select it in only one, or rename() it.")
