"""Reads stretches of a ragged column's values. From storage, a stretch of many rows is copied as one."""

import numpy as np

from hub.arrays.ragged import Flat, Ragged, gather, inverse, joined, offsets_of
from hub.training.ids import as_ragged
from hub.views.node import FIRST_EPOCH, Node
from hub.views.ops.concat import Concat
from hub.views.ops.select import SwapTokenizer
from hub.views.ops.take import Take
from hub.views.sources.stored import Stored


def is_adjacent(node: Node) -> bool:
    """Whether its rows follow one another in storage."""
    match node:
        case Take(child, range(step=1)) | SwapTokenizer(child):
            return is_adjacent(child)
    return isinstance(node, Stored)


def stretches(node: Node, first: np.ndarray, last: np.ndarray, skip: np.ndarray, count: np.ndarray) -> Flat:
    """Rows first[i] to last[i] end to end, `count[i]` values of them after `skip[i]`.

    Unless the rows are adjacent, each stretch lies in one row.
    """
    match node:
        case Stored(forms=[(column, form)]):
            return node.source.pinned().stretches(
                column, "values" if form == "value" else form, first, last, skip, count
            )
        case SwapTokenizer(child):
            return stretches(child, first, last, skip, count)
        case Take(child):
            return stretches(child, node.inner(first), node.inner(last), skip, count)
        case Concat():
            routes = list(node.route(first, FIRST_EPOCH))
            shares = [
                Ragged(joined(stretches(part, rows, rows, skip[places], count[places])), offsets_of(count[places]))
                for part, rows, places, _ in routes
            ]
            return Ragged.concat(shares).take(inverse(np.concatenate([route.places for route in routes]))).values
    rows, which = np.unique(first, return_inverse=True)
    [(name, cells)] = node.read(rows, FIRST_EPOCH).columns.items()
    read = as_ragged(node.place, name, cells)
    return gather(read.values, read.offsets[which] + skip, count)
