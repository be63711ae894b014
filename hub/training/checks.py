"""What every export to a training framework does first."""

from hub.errors import SchemaError
from hub.runtime.allocator import keep_freed_memory
from hub.training.packing.packed import Pack
from hub.training.passes import check_once
from hub.views.node import Node
from hub.views.ops.mix import moving_mixes
from hub.views.projection import one_column
from hub.views.required import required_nulls
from hub.views.tree import batches, is_stored, may_hold, pinned, unwritten_cells, walk


def for_training(node: Node, allow_nulls: bool = False) -> Node:
    """Pins the view. Refuses unwritten cells, and the nulls that can be found without running a function."""
    keep_freed_memory()
    node = pinned(node)
    if not allow_nulls and may_hold(node, "nulls"):
        check_once(node, _refuse_nulls)
    refuse_unwritten(node)
    return node


def refuse_unwritten(node: Node) -> None:
    """A function may well deal with nulls, but cannot tell that a cell is unwritten."""
    # In later epochs, a mix reaches any row of its parts.
    for each in (node, *(part for mix in moving_mixes(node) for part, size in zip(mix.parts, mix.sizes) if size)):
        if _may_be_unwritten(each):
            check_once(each, _refuse_unwritten_cells)


def _may_be_unwritten(node: Node) -> bool:
    if isinstance(node, Pack):  # pack() has looked.
        return False
    return any(map(_may_be_unwritten, node.children)) if node.children else may_hold(node, "unwritten")


def _refuse_unwritten_cells(node: Node) -> None:
    for column, _, rows in unwritten_cells(node):
        raise SchemaError(
            f"{node.place}: column {column.name!r}, row {rows[0]} was never written, and would train as zeros or "
            "as empty. Write such unwritten cells, leave their rows out with drop_nulls(), or select other columns."
        )


def _refuse_nulls(node: Node) -> None:
    for name in node.known_schema if not node.known_schema.open else ():
        flags, start = one_column(node, name, "nulls"), 0
        for batch in batches(flags) if is_stored(flags) and may_hold(flags, "nulls") else ():
            if batch.array.any():
                raise _null_at(node, name, start + int(batch.array.argmax()))
            start += len(batch)
    if not any(isinstance(each, Pack) for each in walk(node)):  # pack() has looked.
        for name, rows in required_nulls(node, stored_only=True):
            raise _null_at(node, name, rows[0])


def _null_at(node: Node, name: str, row: int) -> SchemaError:
    return SchemaError(
        f"{node.place}: column {name!r}, row {row} is null, which a model cannot take. Use drop_nulls()."
    )
