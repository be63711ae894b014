"""Operations that choose rows. Those that depend on values scan once, when they are called."""

from collections.abc import Sequence

import numpy as np

from hub.arguments import apportion, whole_number
from hub.arrays.cells import Cells, Fixed
from hub.arrays.combine import concat
from hub.arrays.ragged import Ragged, Strings
from hub.errors import UsageError, brief
from hub.schema import Json, Text
from hub.views.compare import json_order
from hub.views.indexes import rows_at
from hub.views.indexing import named
from hub.views.node import Node
from hub.views.ops.mix import frozen
from hub.views.ops.take import Take, take
from hub.views.permutation import Permutation, key_of
from hub.views.projection import field_of, names_of, one_column, select
from hub.views.repeats import refuse_repeats
from hub.views.required import required_nulls
from hub.views.splitting import parts_by, random_parts
from hub.views.stages import StagedPermutation, stage_cuts
from hub.views.subsets import Marks
from hub.views.text import as_text
from hub.views.tree import is_stored, may_be_null, scan, unwritten_as_null, unwritten_cells


def without_nulls(node: Node, names: Sequence[str]) -> Node:
    """A cell that was never written counts as a null, also where a function has made something of it."""
    chosen = select(node, [each for name in names for each in named(node, name)]) if names else node
    absent = Marks(len(node))
    for _, rows, _ in unwritten_cells(chosen):
        absent.add(rows)
    for _, rows in required_nulls(chosen):
        absent.add(rows)
    schema = chosen.known_schema
    stored = (
        {} if schema.open else {name: each for name in schema if is_stored(each := one_column(chosen, name, "nulls"))}
    )
    for flags in stored.values():
        suspects = may_be_null(flags)
        for start, batch in scan(take(flags, suspects), "drop_nulls") if len(suspects) else ():
            absent.add(rows_at(suspects, np.flatnonzero(batch.array) + start))
    present = absent.unmarked()
    if schema.open or len(stored) < len(schema):
        rest = chosen if schema.open else select(chosen, [name for name in schema if name not in stored])
        kept = Marks(len(node))
        for start, batch in scan(take(rest, present), "drop_nulls"):  # No function needs to see the other rows.
            nulls = np.zeros(len(batch), bool)
            for cells in batch.columns.values():
                nulls |= cells.null_flags()
            kept.add(rows_at(present, np.flatnonzero(~nulls) + start))
        del present
        present = kept.marked()
    return take(frozen(node), range(len(node)) if len(present) == len(node) else present)


def comparable(node: Node, name: str) -> Node:
    """The bare column. A tokenized one is compared by its text, since different texts can have the same ids."""
    field = field_of(node, name)
    node = as_text(node, [name], "assigned") if field.ids and isinstance(field.type, Text) else node
    return unwritten_as_null(one_column(node, name))


def key_column(node: Node, name: str | None, call: str) -> str:
    if name is None and len(names := names_of(node)) == 1:
        return names[0]
    if name is None or isinstance(name, list):
        several = " For several, sort by each in turn, the main one last." if call == "sort" else ""
        raise UsageError(f"{node.place}: {call} takes the name of one column, not {brief(name)}.{several}")
    return name


def ordered(node: Node, name: str | None, reverse: bool) -> Node:
    """Stable, with nulls last."""
    import pyarrow as pa
    import pyarrow.compute as pc

    name = key_column(node, name, "sort")
    if not (scanned := [batch.only for _, batch in scan(comparable(node, name), "sort")]):
        return node
    cells = concat(scanned)
    try:
        if isinstance(field_of(node, name).type, Json):
            return take(frozen(node), _json_sorted(cells, reverse))
        if isinstance(cells, Strings):
            array = cells.to_arrow()
        elif isinstance(cells, Ragged):
            raise TypeError
        elif isinstance(cells, Fixed):
            array = pa.array(cells.to_array(np.dtype(np.float32) if cells.values.dtype == np.float16 else None))
        else:
            array = pa.array(cells.to_list())
        order = pc.array_sort_indices(array, "descending" if reverse else "ascending")
    except TypeError, pa.ArrowException:
        raise UsageError(
            f"{node.place}: column {name!r} has no order; sort takes numbers, times and text. "
            f"To sort by length: view[view.lengths({name!r}).argsort()]."
        ) from None
    return take(frozen(node), np.frombuffer(order.buffers()[1], np.int64, len(order)))


def _json_sorted(cells: Cells, reverse: bool) -> np.ndarray:
    keys, nulls = [json_order(value) for value in cells.to_list()], cells.null_flags()
    rows = sorted(np.flatnonzero(~nulls).tolist(), key=keys.__getitem__, reverse=reverse)
    return np.concatenate([np.array(rows, np.int64), np.flatnonzero(nulls)])


def shuffled(node: Node, seed: int) -> Node:
    cuts, key = stage_cuts(node), key_of(seed, "shuffle")
    return take(node, Permutation(len(node), key)) if len(cuts) == 2 else Take(node, StagedPermutation(cuts, key))


def split(node: Node, shares: Sequence[float], seed: int, by: str | None) -> list[Node]:
    if shares and isinstance(name := shares[0], str):
        raise UsageError(
            f"split takes shares, as in split(0.8, 0.2). "
            f"Where there is a split column, use view[view['split'] == {name!r}]."
        )
    total = len(node)
    sizes = apportion(shares, total, "The shares of a split")
    if abs(sum(shares) - 1) > 1e-6:
        raise UsageError(f"The shares of a split add up to 1, unlike {brief(shares)}. For example: split(0.8, 0.2).")
    if by is None:  # Copies of a row have one key.
        refuse_repeats(node)
    parts = random_parts(total, sizes, seed) if by is None else parts_by(node, by, shares, seed)
    return [take(frozen(node), part) for part in parts]


def shard(node: Node, index: int, count: int) -> Node:
    """Contiguous, so that each shard reads its own stretch of storage."""
    index, count = whole_number("index", index, 0), whole_number("count", count, 0)
    if index >= count:
        raise UsageError(f"There is no shard {index} of {count}. The call is shard(index, count), with index from 0.")
    return take(node, range(len(node) * index // count, len(node) * (index + 1) // count))
