"""Views one after another."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, override

import numpy as np

from hub import cells
from hub.arrays.ragged import Flat, Ragged, joined, offsets_of
from hub.batches.batch import Bare, Batch
from hub.columns.column import Column
from hub.errors import SchemaError, TokenizerMismatchError, UsageError, brief
from hub.schema import Chat, ClassLabel
from hub.schema.base import Form
from hub.training.packing.labels import Labels
from hub.views.adapt import require_same_numbers
from hub.views.node import UNKNOWN, Epoch, Info, Node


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

    @override
    def __len__(self) -> int:
        return sum(self.sizes)

    @cached_property
    @override
    def columns(self) -> Mapping[str, Info]:
        def merged(name: str, info: Info) -> Info:
            others = [part.columns.get(name, UNKNOWN) for part in self.parts]
            if any(type(other.type) is not type(info.type) for other in others if other.type) and info.type:
                return replace(info, type=None, changed=True)
            return info if all(_stored_alike(info, other) for other in others) else replace(info, changed=True)

        return {name: merged(name, info) for name, info in self.parts[0].columns.items()}

    @property
    @override
    def bare(self) -> bool:
        return all(part.bare for part in self.parts)

    @property
    @override
    def row_bytes(self) -> float:
        return max(part.row_bytes for part in self.parts)

    def _split(self, rows: np.ndarray, epoch: Epoch) -> Iterator[tuple[Node, np.ndarray, np.ndarray]]:
        """Each part that has some of the rows, where they are among them, and their numbers in the part."""
        starts = offsets_of(self.sizes)
        which = starts.searchsorted(rows, "right") - 1
        for index in np.unique(which).tolist():
            places = np.flatnonzero(which == index)
            yield self.parts[index], places, rows[places] - starts[index]

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        if not len(rows):
            return self.parts[0].read(rows, epoch)
        split = list(self._split(rows, epoch))
        return _interleaved([part.read(inner, epoch) for part, _, inner in split], [places for _, places, _ in split])

    @override
    def reads(self, rows: np.ndarray, cuts: Sequence[int], epoch: Epoch) -> Iterator[Batch]:
        readings = []
        for part, places, inner in self._split(rows, epoch):
            bounds = places.searchsorted(cuts).tolist()
            readings.append((part.reads(inner, sorted(set(bounds)), epoch), places, bounds))
        for turn, start in enumerate(cuts[:-1]):
            shares = [
                (batches, places[bounds[turn] : bounds[turn + 1]] - start) for batches, places, bounds in readings
            ]
            shares = [share for share in shares if len(share[1])]
            yield _interleaved([next(batches) for batches, _ in shares], [places for _, places in shares])

    @override
    def select(self, names: Sequence[str], bare: bool = False) -> Node:
        return self.rebuilt(lambda part: part.select(names, bare))

    @override
    def open_cell(self, row: int) -> Any:
        [(part, _, inner)] = self._split(np.array([row]), Epoch())
        return part.open_cell(int(inner[0]))

    @override
    def recast(self, name: str, form: Form) -> Node | None:
        if form in ("parts", "ended") and self.info(name).changed:
            return None
        return self._over([part.recast(name, form) for part in self.parts])

    @override
    def narrowed(self) -> Node:
        return self.rebuilt(lambda child: child.narrowed())

    @override
    def clipped(self, name: str, limit: int) -> Node:
        return self.rebuilt(lambda child: child.clipped(name, limit))

    @override
    def untransformed(self, name: str) -> Node | None:
        return self._over([part.untransformed(name) for part in self.parts])

    def _over(self, parts: list[Any]) -> Node | None:
        try:
            return None if any(part is None for part in parts) else replace(self, parts=tuple(parts))
        except SchemaError:  # The parts are alike only as they are read now.
            return None

    @override
    def prefetch(self, rows: np.ndarray, epoch: Epoch) -> None:
        for part, _, inner in self._split(rows, epoch):
            part.prefetch(inner, epoch)

    @override
    def stretches(self, first: np.ndarray, last: np.ndarray, skip: np.ndarray, count: np.ndarray) -> Flat:
        split = list(self._split(first, Epoch()))
        found = [
            Ragged(joined(part.stretches(inner, inner, skip[places], count[places])), offsets_of(count[places]))
            for part, places, inner in split
        ]
        return cells.scatter(found, [places for _, places, _ in split]).values

    @override
    def origin(self, rows: np.ndarray) -> np.ndarray:
        if len({part.place for part in self.parts}) > 1:
            return super().origin(rows)
        found = np.empty_like(rows)
        for part, places, inner in self._split(rows, Epoch()):
            found[places] = part.origin(inner)
        return found


def _interleaved(batches: list[Batch], places: list[np.ndarray]) -> Batch:
    for batch in batches:
        batch.update({name: each.narrow() for name, each in batch.items() if type(each) is Labels})
    if all(type(batch) is Bare for batch in batches):
        batches = [Bare(zip(batches[0], batch.values())) for batch in batches]
    for batch in batches[1:]:
        _require_same(batches[0], batch)
    return cells.scatter(batches, places)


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
    elif one.type and other.type and "text" not in (one.form, other.form):
        require_same_numbers(name, one.type, other.type)
        if (
            isinstance(one.type, ClassLabel)
            and isinstance(other.type, ClassLabel)
            and one.type != other.type
            and not (one.changed or other.changed)
        ):
            raise SchemaError(
                f"Column {name!r} is {one.type} in one view and {other.type} in another. Use .text({name!r})."
            )
        # Batches would change their dtype with the rows in them.
        kinds = [(each.parts[0], getattr(each, "dtype", np.int64)) for each in (one.type, other.type)]
        if kinds[0] != kinds[1] and not (one.changed or other.changed):
            raise SchemaError(f"Column {name!r} is {one.type} in one view and {other.type} in another. Convert one.")


def _stored_alike(one: Info, other: Info) -> bool:
    if one.type is None or other.type is None or other.changed:
        return False
    return Column("", "", one.type, one.tokenizer).stores_like(Column("", "", other.type, other.tokenizer))


def concatenated(nodes: Sequence[Node]) -> Node:
    """Flat, so that adding one view after another in a loop builds no deep tree."""
    parts = [
        each
        for node in nodes
        for each in (zip(node.parts, node.sizes) if type(node) is Concat else [(node, len(node))])
    ]
    return Concat(tuple(part for part, _ in parts), [size for _, size in parts])
