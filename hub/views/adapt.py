"""A view's values as another column must get them, so that ids and class numbers keep their meaning."""

from collections.abc import Mapping

from hub.columns.column import Column
from hub.errors import SchemaError
from hub.schema import Chat, ClassLabel, ColumnType, Text
from hub.views.node import Node
from hub.views.text import as_text


def adapted(node: Node, targets: Mapping[str, Column]) -> Node:
    """`targets` are by the view's column names. A bare column goes to the only one, whatever that is called."""
    for name, info in node.columns.items():
        target = next(iter(targets.values())) if node.bare and len(targets) == 1 else targets.get(name)
        if target is None or info.form != "value":
            continue
        if info.tokenizer and isinstance(target.type, Text | Chat):
            same = isinstance(target.type, Text) and info.tokenizer.same_ids(target.tokenizer)
            node = as_text(node, [name], "assigned" if same else "text")
        elif getattr(info.type, "names", None) and info.changed:
            require_same_numbers(name, info.type, target.type)
        elif getattr(info.type, "names", None) and (
            isinstance(target.type, Text) or getattr(target.type, "names", None)
        ):
            node = as_text(node, [name])
    return node


def require_same_numbers(name: str, one: ColumnType | None, other: ColumnType | None) -> None:
    """A function may or may not have renumbered the classes, so it is not safe to go by either name or number."""
    if isinstance(one, ClassLabel) and isinstance(other, ClassLabel):
        numbers = {each: number for number, each in enumerate(one.names or ())}
        if any(numbers.get(each, number) != number for number, each in enumerate(other.names or ())):
            raise SchemaError(
                f"Column {name!r} numbers its classes as {one} on one side and as {other} on the other. "
                f"Go by their names: use .text({name!r})."
            )
