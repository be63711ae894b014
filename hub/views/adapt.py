"""A view's values as another column must get them, so that ids and class numbers keep their meaning."""

from collections.abc import Mapping

from hub.batches.field import Field
from hub.columns.column import Column
from hub.schema import Audio, Chat, Mask, Text
from hub.schema.base import Form
from hub.schema.lists import innermost
from hub.views.node import Node
from hub.views.ops.concat import require_same_numbers, require_same_special_tokens
from hub.views.projection import in_forms
from hub.views.tree import unwritten_as_null


def adapted(node: Node, targets: Mapping[str, Column], copy_parts: bool = False) -> Node:
    """`targets` are by the view's column names. A bare column goes to the only one, whatever that is called.

    With `copy_parts`, a column that is stored as its target is comes as its parts.
    """
    schema, forms = node.schema, {}
    for name, field in schema.items():
        target = next(iter(targets.values())) if schema.bare and len(targets) == 1 else targets.get(name)
        if target is not None and (form := form_for(name, field, target, copy_parts)):
            forms[name] = form
    return unwritten_as_null(in_forms(node, forms))


def form_for(name: str, field: Field, target: Column, copy_parts: bool) -> Form | None:
    if field.ids:
        require_same_special_tokens(name, field, Field.of(target))
    if copy_parts and field.basis == "declared" and target.stores_like(field.column):
        return "parts"
    if field.tokenizer and field.ids and isinstance(target.type, Text | Chat):
        return "assigned" if isinstance(target.type, Text) and field.tokenizer.same_ids(target.tokenizer) else "text"
    ours, theirs = innermost(field.type), innermost(target.type)
    if isinstance(ours, Audio) and isinstance(theirs, Audio) and ours.sample_rate != theirs.sample_rate:
        return "assigned" if field.basis == "declared" and ours.sample_rate else None
    if isinstance(ours, Mask):
        require_same_numbers(name, ours, theirs)
    if field.class_names:
        if field.basis != "declared":
            require_same_numbers(name, field.type, target.type)
        elif isinstance(theirs, Text) or getattr(theirs, "names", None):
            return "text"
    return None
