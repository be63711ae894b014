"""What every export to a training framework does first."""

import warnings

from hub.errors import SchemaError
from hub.schema.base import Form
from hub.views.node import Node, keep_freed_memory


def for_training(node: Node, allow_nulls: bool = False) -> Node:
    """Pins the view, refuses the nulls that can be found without running a function, and warns of unwritten cells."""
    keep_freed_memory()
    node = node.pinned()
    if not allow_nulls and (found := _find(node, "nulls")):
        raise SchemaError(f"{node.place}: {found} is null, which a model cannot take. Use drop_nulls().")
    if found := _find(node, "unwritten"):
        warnings.warn(
            f"{node.place}: {found} is unwritten: it was never written, so it trains as zeros or as empty. "
            "describe() counts such cells; write them, or leave their rows out.",
            stacklevel=4,
        )
    return node


def _find(node: Node, flag: Form) -> str | None:
    if not node.may_hold(flag):
        return None
    opaque = not node.known
    for name in node.columns:
        column = node.select([name], True) if flag == "nulls" else node.untransformed(name)
        flags = None if column is None else column.recast(name, flag)
        opaque |= flags is None
        if flags is not None and flags.may_hold(flag):
            start = 0
            for batch in flags.batches():
                if batch[name].any():
                    return f"column {name!r}, row {start + batch[name].argmax()}"
                start += len(batch[name])
    # A function may well deal with nulls, but cannot tell that a cell is unwritten.
    if flag == "unwritten" and opaque and all(node.untransformed(name) is None for name in node.columns):
        return next(filter(None, (_find(child, flag) for child in node.children)), None)
    return None
