"""What a view's columns are. A Field travels with its column through every node, whatever the column is called."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from hub.columns.column import ROLES, Column, Role
from hub.columns.tokenizer import ColumnTokenizer
from hub.schema import Chat, ClassLabel, ColumnType, Json, Text
from hub.schema.base import Form
from hub.schema.casting import Shape
from hub.schema.lists import innermost

INT64 = np.dtype(np.int64)
BARE_NAME = "value"  # for a column that nothing has named

# What vouches for a field: a stored or declared type; the input of the function that made it; the values seen; nothing.
Basis = Literal["declared", "inherited", "inferred", "unknown"]
# How users get a row: a dict, its one value, or a tuple. "packed" is a dict whose torch batches mark the documents,
# and "preference" one whose batches hold the prompt joined to each answer.
Layout = Literal["dict", "bare", "tuple", "packed", "preference"]
PREFERENCE = ("prompt_ids", "chosen_ids", "rejected_ids")


@dataclass(frozen=True)
class Field:
    type: ColumnType
    tokenizer: ColumnTokenizer | None = None
    form: Form = "value"
    role: Role | None = None
    basis: Basis = "declared"
    multiple: int = 0  # For a model input: its batches come padded, to a multiple of this.
    arrays: tuple[np.dtype | None, Shape] | None = None  # the dtype and shape of a function's results

    @classmethod
    def of(cls, column: Column) -> Field:
        return cls(column.type, column.tokenizer, role=column.role)

    def in_form(self, form: Form | None) -> Field:
        return self if form in (None, self.form) else replace(self, form=form or self.form, arrays=None)

    @cached_property
    def column(self) -> Column:
        """A nameless column that would store it."""
        return Column("", "", self.type, self.tokenizer, role=self.role)

    @cached_property
    def ids(self) -> bool:
        return self.tokenizer is not None and self.form == "value"

    @cached_property
    def classes(self) -> bool:
        return isinstance(self.type, ClassLabel) and self.form == "value"

    @cached_property
    def holds_classes(self) -> bool:
        """Whether it gives class numbers, be they inside a List."""
        return isinstance(innermost(self.type), ClassLabel) and self.form == "value"

    @property
    def class_names(self) -> list[str] | None:
        """The names that its numbers can be read as."""
        return getattr(innermost(self.type), "names", None) if self.holds_classes else None

    @property
    def has_special_tokens(self) -> bool:
        """Whether its ids are complete: a chat template, model_inputs or pack has put in all that belongs."""
        return self.tokenizer is not None and (self.tokenizer.profile.wrapped or isinstance(self.type, Chat))

    @property
    def packed(self) -> bool:
        return isinstance(self.type, Text) and self.has_special_tokens and None not in self.type.shape

    @cached_property
    def dtype(self) -> np.dtype | None:
        """What users get its numbers as. Its cells may hold them narrower. None for other values."""
        if self.arrays:
            return self.arrays[0]
        if self.ids or self.classes:
            return INT64
        return getattr(self.type, "dtype", None) if self.form == "value" else None

    @cached_property
    def shape(self) -> Shape | None:
        """The shape of a cell, with None for an axis that varies. None for a value that is no array or number."""
        if self.arrays:
            return self.arrays[1]
        return None if self.dtype is None else getattr(self.type, "shape", (None,))


UNKNOWN = Field(Json(), basis="unknown")


class Schema(dict[str, Field]):
    """A view's fields by name. It is never changed."""

    def __init__(self, fields: Mapping[str, Field], layout: Layout = "dict", open: bool = False) -> None:
        super().__init__(fields)
        if layout in ("dict", "preference"):
            pairs = all(name in self and self[name].ids and self[name].has_special_tokens for name in PREFERENCE)
            layout = "preference" if pairs else "dict"
        self.layout: Layout = layout
        self.open = open  # A function may add and drop columns.
        for name in ROLES.keys() & self.keys():
            if self[name].role is None and len(self[name].shape or ()) == 1:
                self[name] = replace(self[name], role=ROLES[name])

    @property
    def bare(self) -> bool:
        return self.layout == "bare"

    @cached_property
    def declared(self) -> bool:
        """Whether every row is sure to fit it, without being read."""
        return not self.open and all(field.basis == "declared" for field in self.values())

    @property
    def only(self) -> Field:
        [field] = self.values()
        return field

    def updated(self, fields: Mapping[str, Field]) -> Schema:
        return Schema({**self, **fields}, self.layout, self.open)
