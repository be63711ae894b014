"""Switches a view's columns between text and token ids."""

from collections.abc import Sequence
from dataclasses import replace
from types import UnionType

from hub.batches.field import Field, Schema
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import UsageError
from hub.schema import Chat, ClassLabel, Text
from hub.schema.base import Form
from hub.schema.lists import innermost
from hub.views.node import Node
from hub.views.ops.batched import Batched
from hub.views.ops.select import Retype, SwapTokenizer
from hub.views.projection import field_of, in_forms
from hub.views.sources.stored import Stored
from hub.views.tree import tokenizer_of


def as_text(node: Node, names: Sequence[str], form: Form = "text") -> Node:
    """With the form "assigned", rows that have no text of their own keep their ids."""
    if isinstance(node, Stored) and not names and form == "text":  # A loop over rows asks for this each time.
        if not node.as_text and (changed := _as_text(node, names, form)) is not node:
            node.as_text.append(changed)
        return node.as_text[0] if node.as_text else node
    return _as_text(node, names, form)


def _as_text(node: Node, names: Sequence[str], form: Form) -> Node:
    if isinstance(node, Batched):
        return replace(node, child=as_text(node.child, names, form))
    if not names:
        schema = node.schema
        names = [name for name, field in schema.items() if field.ids or (schema.bare and field.holds_classes)]
        if schema.bare and schema.only.basis == "inferred" and tokenizer_of(node):  # what was made of ids
            names = list(schema)
    node = as_ids(node, names)
    forms = {}
    for name in names:
        field = field_of(node, name)
        if field.ids or field.holds_classes:
            forms[name] = form if field.ids else "text"
        elif field.basis != "unknown" and not isinstance(innermost(field.type), Text | Chat | ClassLabel):
            raise UsageError(f"{node.place}: column {name!r} is {field.type}, which has no text.")
    return in_forms(node, forms)


def as_ids(node: Node, names: Sequence[str]) -> Node:
    """Takes the lists of whole numbers that a function made in these columns for ids of the view's tokenizer."""
    fields = {name: field for name in names if _may_be_ids(field := field_of(node, name))}
    if not fields or (tokenizer := tokenizer_of(node)) is None:
        return node
    plain = tokenizer.unwrapped()
    return Retype(
        node,
        {
            name: replace(field, type=Text(), tokenizer=plain, basis="inferred", arrays=None)
            for name, field in fields.items()
        },
    )


def _may_be_ids(field: Field) -> bool:
    whole = field.dtype is None or field.dtype.kind in "biu"
    return field.basis in ("inferred", "unknown") and not field.tokenizer and len(field.shape or ()) == 1 and whole


def readable(node: Node) -> Node:
    """The view with the text of each stored column that has its own, and with the names of its classes."""
    forms: dict[str, Form] = {
        name: "text"
        for name, field in node.known_schema.items()
        if field.basis == "declared" and ((field.ids and getattr(field.type, "keep_text", True)) or field.class_names)
    }
    return in_forms(node, forms)


def as_tokens(node: Node, tokenizer: object) -> Node:
    if isinstance(node, Batched):
        return replace(node, child=as_tokens(node.child, tokenizer))
    given = None if tokenizer is None else ColumnTokenizer.of(tokenizer)
    default = given or tokenizer_of(node)
    if default is None:
        raise UsageError(f"{node.place} has no tokenizer. Pass one: tokens('bert-base-cased').")
    schema = node.schema
    targets = {name: target for name, field in schema.items() if (target := _target(field, given, default))}
    swapped = {name: each for name, each in targets.items() if _same_ids(schema[name], each)}
    retyped = {name: each for name, each in targets.items() if name not in swapped}
    if swapped := {name: each for name, each in swapped.items() if each.profile != _profile(schema, name)}:
        node = SwapTokenizer(node, swapped)
    if retyped:
        node = in_forms(node, {name: "text" for name in retyped if schema[name].ids})
        node = Retype(node, {name: _as_text_of(schema[name], each) for name, each in retyped.items()})
    return in_forms(node, {name: "value" for name in targets if name in retyped or not schema[name].ids})


def _profile(schema: Schema, name: str) -> object:
    tokenizer = schema[name].tokenizer
    return tokenizer and tokenizer.profile


def _target(field: Field, given: ColumnTokenizer | None, default: ColumnTokenizer) -> ColumnTokenizer | None:
    """The tokenizer that a column gets, if any. Stored text that has none stays text, unless one is given."""
    if field.tokenizer:
        return (given.wrapped() if field.tokenizer.profile.wrapped else given) if given else field.tokenizer
    if isinstance(field.type, Text | Chat) and (given or (field.basis == "inferred" and isinstance(field.type, Text))):
        return default.unwrapped()
    return None


def _same_ids(field: Field, tokenizer: ColumnTokenizer) -> bool:
    own = field.tokenizer
    if own is None or not tokenizer.same_ids(own, isinstance(field.type, Chat)):
        return False
    if isinstance(field.type, Chat) and own.profile.mask_rules != tokenizer.profile.mask_rules:
        return False
    return own.profile.end_id == tokenizer.profile.end_id


def _as_text_of(field: Field, tokenizer: ColumnTokenizer) -> Field:
    """Limits and shapes counted the old tokens or characters, so only a store holds the new ids to them."""
    kind = Text(keep_text=False) if field.packed else field.type
    return Field(
        kind, tokenizer.unwrapped(), "text", field.role, "inherited" if field.basis == "declared" else field.basis
    )


def text_fields(node: Node, on: str | None, kinds: type | UnionType) -> dict[str, Field]:
    """The column that `on` names, or else each column, if it may hold one of these types."""
    fields = node.schema if on is None else {on: field_of(node, on)}
    return {
        name: field
        for name, field in fields.items()
        if field.basis == "unknown" or isinstance(innermost(field.type), kinds)
    }


def no_text(node: Node, on: str | None, way_out: str) -> UsageError:
    """For a view in which text_fields() found none."""
    problem = "no column holds text" if on is None else f"column {on!r} is {field_of(node, on).type}, which has no text"
    return UsageError(f"{node.place}: {problem}. {way_out}")
