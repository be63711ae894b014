"""A user's function, run as rows are read: on each batch, or on each row."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, override

import numpy as np

from hub.batches.batch import Batch
from hub.batches.field import BARE_NAME, Field, Schema
from hub.batches.present import present, to_rows
from hub.batches.results import from_columns, from_rows
from hub.columns.column import Column, no_column
from hub.columns.snapshot import decode_parts
from hub.errors import HubError, SchemaError, TransformError, UsageError, brief
from hub.schema import Chat, ColumnType, Mask, Text
from hub.schema.base import BadCellError, Form
from hub.schema.columns import flatten
from hub.views.advice import advice_for
from hub.views.derived import Derived, kept_key
from hub.views.node import Epoch, Node
from hub.views.ops.mix import frozen
from hub.views.permutation import key_of
from hub.views.projection import known_field
from hub.views.sources.stored import Stored
from hub.views.tree import origin, walk

Function = Callable[..., Any]


@contextmanager
def blaming(
    fn: Function, node: Node, rows: Callable[[], np.ndarray], given: Callable[[], object] = tuple
) -> Iterator[None]:
    """An error inside gains the function's name and the rows, and keeps its cause. `given` is the row that it had."""
    try:
        yield
    except Exception as error:
        shown = rows()
        which = f"row{'s' * (len(shown) != 1)} {brief(shown.tolist())[1:-1]}"
        try:
            if not np.array_equal(numbers := origin(node, shown), shown):
                which += f" of the view ({brief(numbers.tolist())[1:-1]} in the dataset)"
        except HubError:
            which += " of the view"
        name = getattr(fn, "__qualname__", None) or getattr(getattr(fn, "func", None), "__name__", type(fn).__name__)
        problem = str(error) if isinstance(error, HubError) else f"{type(error).__name__}: {error}"
        if advice := advice_for(error, given()):
            problem = f"{problem.removesuffix('.')}. {advice}"
        raise TransformError.caused_by(error, f"{node.place}: {name} failed on {which}: {problem}") from error


def declared_fields(node: Node, on: str | None, schema: object) -> dict[str, Field]:
    """The fields that schema= gives a function's results. For one column, a type alone will do."""
    if schema is None:
        return {}
    known = node.known_schema
    if not isinstance(schema, Mapping):
        schema = {on or (next(iter(known)) if known.bare else BARE_NAME): schema}
    types = flatten(schema)
    if on is not None and list(types) != [on]:
        raise UsageError(f"With on={on!r}, schema= gives that column's type, not those of {brief(list(types))}.")

    def field(name: str, type: ColumnType) -> Field:
        before = known.get(name)
        tokenizer = before.tokenizer if before and isinstance(type, Text | Chat) else None
        declared = Field.of(Column.declare(name, type, tokenizer))
        if before is None:
            return declared
        return replace(declared, role=before.role, multiple=before.multiple).in_form(before.form if tokenizer else None)

    return {name: field(name, type) for name, type in types.items()}


@dataclass(eq=False)
class Transform(Derived):
    fn: Function
    on: str | None
    kwargs: Mapping[str, object]
    declared: Mapping[str, Field]

    def __post_init__(self) -> None:
        if not callable(self.fn):
            raise UsageError(f"expected a function, got {brief(self.fn)}. Name a column with on=.")
        if self.on is not None:
            known_field(self.child, self.on)

    mergeable = False

    @cached_property
    @override
    def _inputs(self) -> Collection[str] | None:
        return None if self.on is None else (self.on,)

    @override
    def _expected(self, schema: Schema) -> Schema:
        return super()._expected(schema).updated(self.declared)

    @override
    def _input_form(self, name: str) -> Form | None:
        """A function with a `hub_form` gets its stored columns in that form, where they have it."""
        form: Form | None = getattr(getattr(self.fn, "func", self.fn), "hub_form", None)
        field = self.child.known_schema[name]
        return form if form and field.form == "value" and field.basis == "declared" and field.type.needs(form) else None

    @override
    def _derive(self, batch: Batch, rows: np.ndarray, epoch: Epoch) -> Batch:
        name = next(iter(batch.columns)) if batch.schema.bare else BARE_NAME
        result = self._call(batch, rows, epoch, name)
        return self._as_declared(result, rows) if self.declared else result

    def _options(self, batch: Batch) -> Mapping[str, object]:
        """A function's `hub_mask_defaults` replace its own defaults where it is given a Mask."""
        defaults = getattr(getattr(self.fn, "func", self.fn), "hub_mask_defaults", None)
        if defaults and any(isinstance(field.type, Mask) for field in batch.schema.values()):
            return {**defaults, **getattr(self.fn, "keywords", {}), **self.kwargs}
        return self.kwargs

    def _call(self, batch: Batch, rows: np.ndarray, epoch: Epoch, name: str) -> Batch:
        if batch.schema.bare and batch.schema.only.multiple:  # One column of a model's inputs comes unpadded.
            given = present(
                Batch(batch.columns, batch.schema.updated({name: replace(batch.schema.only, multiple=0)})),
                self.place,
                True,
            )
        else:
            given = present(batch, self.place, guard=True)
        with blaming(self.fn, self.child, lambda: rows):
            returned = self.fn(given, **self._options(batch))
            if returned is None:
                raise TransformError("it returned None. Return the batch, changed or not.")
            result = from_columns(returned, name, batch, bare=self.on is not None)
            for cells in result.columns.values():
                if len(cells) != len(rows):
                    raise TransformError(
                        f"it changed the row count from {len(rows)} to {len(cells)}. "
                        "To drop rows, use filter(), and to add some, flat_map()."
                    )
        return result

    def _as_declared(self, result: Batch, rows: np.ndarray) -> Batch:
        """Checks and converts the results as an assignment would."""
        columns = dict(result.columns)
        for name, field in self.declared.items():
            if name not in columns:
                raise no_column(f"{self.place}: schema= does not fit the function's result, which", name, columns)
            codec = field.column.codec
            try:
                parts = codec.encode_values(columns[name])
            except BadCellError as error:
                place = f"{self.place}: column {name!r}, row {rows[error.index]}"
                raise SchemaError(f"{place}: the function's result does not fit schema=: {error}") from error.__cause__
            columns[name] = decode_parts(codec, field.form, parts, len(rows))
            for pick in (self.picks or {}).values():
                if pick.name == name and pick.form and (pick.form == "parts" or codec.needs(pick.form)):
                    columns[kept_key(name, pick.form)] = decode_parts(codec, pick.form, parts, len(rows))
        return Batch(columns, result.schema.updated(self.declared))


@dataclass(eq=False)
class Map(Transform):
    seed: int | None
    epoch: int | None = None  # Its draws are this epoch's in every other too.

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        self._key = None if self.seed is None else key_of(self.seed)

    @override
    def _call(self, batch: Batch, rows: np.ndarray, epoch: Epoch, name: str) -> Batch:
        results: list[object] = []
        epoch = epoch if self.epoch is None else Epoch(self.epoch)
        value = None
        with blaming(
            self.fn, self.child, lambda: rows[len(results) :][:1] if len(results) < len(rows) else rows, lambda: value
        ):
            for value, row in zip(to_rows(batch), rows.tolist()):
                if self._key is None:
                    result = self.fn(value)
                else:
                    result = self.fn(value, np.random.default_rng([self._key, *epoch, row]))
                if result is None and not batch.schema.bare:
                    raise TransformError(
                        "it returned None. Return the row, changed or not; to drop rows, use filter()."
                    )
                results.append(result)
            return from_rows(results, name, batch, bare=self.on is not None)


def runs_user_code(node: Node) -> bool:
    """Whether reading it calls a function or a source of the user's."""
    return any(isinstance(each, Transform) or not (each.children or isinstance(each, Stored)) for each in walk(node))


def at_epoch(node: Node, epoch: int) -> Node:
    """The same view with the rows and the random draws of this epoch in every epoch."""

    def fixed(each: Node) -> Node:
        if not any(isinstance(inner, Map) and inner.seed is not None for inner in walk(each)):
            return each
        each = each.rebuilt(fixed)
        return replace(each, epoch=epoch) if isinstance(each, Map) and each.epoch is None else each

    return fixed(frozen(node, epoch))
