"""Views one after another."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import override

import numpy as np

from hub.arrays.cells import Fixed
from hub.arrays.combine import scatter
from hub.arrays.ragged import Ragged, offsets_of
from hub.batches.batch import Batch
from hub.batches.field import UNKNOWN, Field, Layout, Schema
from hub.errors import SchemaError, TokenizerMismatchError, UsageError, brief
from hub.schema import Audio, Chat, ClassLabel, ColumnType, Mask, Tensor, Text
from hub.schema.casting import Shape
from hub.schema.lists import innermost
from hub.views.node import Epoch, Node, Pick, Picks, Route
from hub.views.ops.select import Select


@dataclass(eq=False)
class Concat(Node):
    parts: tuple[Node, ...]
    sizes: Sequence[int]  # how many rows each part gives

    @override
    def __len__(self) -> int:
        return sum(self.sizes)

    @cached_property
    @override
    def known_schema(self) -> Schema:
        return _merged([part.known_schema for part in self.parts])

    @cached_property
    @override
    def schema(self) -> Schema:
        return _merged([part.schema for part in self.parts if len(part) or part.schema.declared] or [self.known_schema])

    @override
    def route(self, rows: np.ndarray, epoch: Epoch) -> Iterator[Route]:
        starts = offsets_of(self.sizes)
        which = starts.searchsorted(rows, "right") - 1
        for index in np.unique(which).tolist():
            places = np.flatnonzero(which == index)
            yield Route(self.parts[index], rows[places] - starts[index], places)

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        if not len(rows):
            return self.parts[0].read(rows, epoch)
        return self._joined(
            [(part.read(inner, epoch), np.asarray(places)) for part, inner, places, _ in self.route(rows, epoch)]
        )

    @override
    def reads(self, rows: np.ndarray, cuts: Sequence[int], epoch: Epoch) -> Iterator[Batch]:
        readings = []
        for part, inner, places, _ in self.route(rows, epoch):
            bounds = np.asarray(places).searchsorted(cuts).tolist()
            readings.append((part.reads(inner, sorted(set(bounds)), epoch), np.asarray(places), bounds))
        for turn, start in enumerate(cuts[:-1]):
            shares = [
                (batches, places[bounds[turn] : bounds[turn + 1]] - start) for batches, places, bounds in readings
            ]
            yield self._joined([(next(batches), places) for batches, places in shares if len(places)])

    def _joined(self, shares: list[tuple[Batch, np.ndarray]]) -> Batch:
        batches, places = zip(*shares)
        for batch in batches[1:]:
            _require_same(batches[0].columns, batch.columns)
        schema = self.known_schema
        if not all(part.known_schema.declared for part in self.parts):
            schema = _merged([batch.schema for batch in batches])
        columns = {name: scatter([batch.columns[name] for batch in batches], places) for name in schema}
        for name in self._uneven & columns.keys():
            if isinstance(cells := columns[name], Fixed) and cells.values.ndim == 2:
                filled = ~cells.null_flags()
                offsets = offsets_of(filled * cells.values.shape[1])
                columns[name] = Ragged(cells.values[filled].ravel(), offsets, cells.nulls)
        return Batch(columns, schema)

    @cached_property
    def _uneven(self) -> set[str]:
        """The columns whose length differs between parts. They are ragged also in a batch that is all from one."""
        fixed = {name for part in self.parts for name, field in part.known_schema.items() if field.shape != (None,)}
        return {name for name, field in self.known_schema.items() if field.shape == (None,)} & fixed

    @override
    def project(self, picks: Picks, layout: Layout) -> Node:
        if any(self._parts_disagree(pick) for pick in picks.values()):
            return Select(self, picks=picks, layout=layout)
        return self.rebuilt(lambda part: part.project(picks, layout))

    def _parts_disagree(self, pick: Pick) -> bool:
        """Whether a part's own ids, or its stored parts, would not be those of the whole view."""
        if pick.form not in ("parts", "value", "mask"):
            return False
        whole, fields = (
            self.schema.get(pick.name, UNKNOWN),
            [part.schema.get(pick.name, UNKNOWN) for part in self.parts],
        )
        if pick.form == "parts":
            return not all(whole.column.stores_like(field.column) for field in fields)
        if whole.tokenizer is None:
            return any(field.tokenizer for field in fields)
        return not all(whole.tokenizer.same_ids(field.tokenizer, isinstance(field.type, Chat)) for field in fields)

    @override
    def fingerprint(self, v1: bool) -> object:
        return self._fingerprint("Concat", v1)

    def _fingerprint(self, name: str, v1: bool) -> object:
        return [name, len(self), *(part.fingerprint(v1) for part in self.parts)]


def _merged(schemas: Sequence[Schema]) -> Schema:
    layouts = {schema.layout for schema in schemas}
    layout = "packed" if "packed" in layouts else schemas[0].layout if len(layouts) == 1 else "dict"
    fields = {name: _merged_field([schema.get(name, UNKNOWN) for schema in schemas]) for name in schemas[0]}
    return Schema(fields, layout, any(schema.open for schema in schemas))


def _merged_field(fields: list[Field]) -> Field:
    known = [field for field in fields if field.basis != "unknown"] or fields
    merged = next((field for field in known if field.role == "labels" and not field.ids), known[0])
    if all(
        field.basis == "declared" and merged.column.stores_like(field.column) and field.role == merged.role
        for field in fields
    ):
        return replace(merged, multiple=max(field.multiple for field in fields))
    same_type = all(type(field.type) is type(merged.type) for field in known)
    basis = merged.basis if merged.basis in ("inferred", "unknown") else "inherited" if same_type else "inferred"
    merged = replace(
        merged,
        type=Text() if merged.tokenizer and not same_type else _widened(merged.type, [f.type for f in known]),
        basis=basis,
        role=next((field.role for field in known if field.role), None),
        multiple=max(field.multiple for field in known),
    )
    dtypes, shapes = [field.dtype for field in known if field.dtype], [field.shape or () for field in known]
    if len(dtypes) < len(known) or len(set(map(len, shapes))) > 1 or len({dtype.kind == "M" for dtype in dtypes}) > 1:
        return merged
    return replace(merged, arrays=(np.result_type(*dtypes), _common_shape(shapes)))


def _common_shape(shapes: Sequence[Shape]) -> Shape:
    return tuple(axes[0] if len(set(axes)) == 1 else None for axes in zip(*shapes))


def _widened(kind: ColumnType, kinds: Sequence[ColumnType]) -> ColumnType:
    """The type with None for each axis on which the views differ, so that it holds the rows of all."""
    shapes = [each.shape for each in kinds if isinstance(each, Tensor | Text) and type(each) is type(kind)]
    if len(shapes) < len(kinds) or len(set(shapes)) == 1 or len(set(map(len, shapes))) > 1:
        return kind
    if type(kind) is Text:
        return Text(tokenizer=kind.tokenizer, keep_text=kind.keep_text, compress_ids=kind.compress_ids)
    return Tensor(_common_shape(shapes), kind.dtype) if type(kind) is Tensor else kind


def combinable(parts: Sequence[Node]) -> tuple[Node, ...]:
    """The views, checked against each other. Single columns all get the name of the first."""
    if not parts:
        raise UsageError("There are no views to combine.")
    if all(part.schema.bare for part in parts):
        [name] = parts[0].schema
        parts = [part if name in part.schema else part.project({name: Pick(*part.schema)}, "bare") for part in parts]
    first, *others = [part.schema for part in parts if not part.schema.open] or [Schema({})]
    for other in others:
        _require_same(first, other)
        for name, field in first.items():
            _require_alike(name, field, other[name])
    return tuple(parts)


def _require_same(these: Collection[str], others: Collection[str]) -> None:
    if set(these) != set(others):
        raise SchemaError(
            f"One view has the columns {brief(list(these))} and another {brief(list(others))}. Select the same in each."
        )


def _require_alike(name: str, one: Field, other: Field) -> None:
    if "unknown" in (one.basis, other.basis):
        return
    if one.role == other.role == "labels" and one.ids != other.ids:  # a text's own ids, beside ids with a loss mask
        return
    if one.ids or other.ids:
        chats = isinstance(one.type, Chat) and isinstance(other.type, Chat)
        if not (one.ids and other.ids and one.tokenizer and one.tokenizer.same_ids(other.tokenizer, chats)):
            if one.ids and other.ids and one.tokenizer and one.tokenizer.same_ids(other.tokenizer):
                raise TokenizerMismatchError(
                    f"Column {name!r} has one chat template in one view and another in the other. "
                    "Give both the same with .tokens(tokenizer)."
                )
            this, that = [repr(field.tokenizer) if field.ids else "none" for field in (one, other)]
            raise TokenizerMismatchError(
                f"Column {name!r} is tokenized by {this} in one view and by {that} in another, so their ids would not "
                "mean the same. Give both one tokenizer with .tokens(tokenizer), or combine their .text()."
            )
        require_same_special_tokens(name, one, other)
    elif "text" not in (one.form, other.form):
        require_same_numbers(name, one.type, other.type)
        if (one.basis, other.basis) != ("declared", "declared"):
            return
        ours, theirs = innermost(one.type), innermost(other.type)
        if isinstance(ours, Audio) and isinstance(theirs, Audio) and ours.sample_rate != theirs.sample_rate:
            raise SchemaError(
                f"Column {name!r} is {one.type} in one view and {other.type} in another. "
                "Give both one rate, with store(tag, schema=)."
            )
        if isinstance(ours, ClassLabel) and isinstance(theirs, ClassLabel) and one.type != other.type:
            raise SchemaError(
                f"Column {name!r} is {one.type} in one view and {other.type} in another. Use .text({name!r})."
            )
        if _stored_as(one) != _stored_as(other) or isinstance(ours, Mask) != isinstance(theirs, Mask):
            raise SchemaError(f"Column {name!r} is {one.type} in one view and {other.type} in another. Convert one.")


def _stored_as(field: Field) -> tuple[object, ...]:
    item = innermost(field.type)
    dtype = getattr(item, "dtype", None) if item is not field.type else field.dtype
    return field.type.parts[0], field.type.step_part, dtype


def require_same_special_tokens(name: str, one: Field, other: Field) -> None:
    """Ids that have their special tokens would get them twice among ids that lack them."""
    if one.tokenizer and other.tokenizer and one.tokenizer.profile.wrapped != other.tokenizer.profile.wrapped:
        raise SchemaError(
            f"Column {name!r} holds a model's inputs, special tokens included, on one side and plain ids on the other. "
            "Apply model_inputs() or pack() to both first, or to neither."
        )


def require_same_numbers(name: str, one: ColumnType, other: ColumnType) -> None:
    """A function may or may not have renumbered the classes, so it is not safe to go by either name or number."""
    one, other = innermost(one), innermost(other)
    if isinstance(one, ClassLabel | Mask) and isinstance(other, ClassLabel | Mask):
        numbers = {each: number for number, each in enumerate(one.names or ())}
        if any(numbers.get(each, number) != number for number, each in enumerate(other.names or ())):
            advice = "Renumber one with map()" if isinstance(one, Mask) else f"Go by their names: use .text({name!r})"
            raise SchemaError(
                f"Column {name!r} numbers its classes as {one} on one side and as {other} on the other. {advice}."
            )


def concatenated(nodes: Sequence[Node]) -> Node:
    """Flat, so that adding one view after another in a loop builds no deep tree."""
    parts = [
        each
        for node in nodes
        for each in (zip(node.parts, node.sizes) if type(node) is Concat else [(node, len(node))])
    ]
    return Concat(combinable([part for part, _ in parts]), [size for _, size in parts])
