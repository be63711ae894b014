"""View.filter: the rows for which a user's function is true."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hub.batches.batch import Batch
from hub.batches.present import to_rows
from hub.curating.scanning import scanned
from hub.errors import UsageError, brief
from hub.ingesting.job.engine import Engine
from hub.views.node import Node
from hub.views.ops.map import blaming
from hub.views.ops.mix import frozen
from hub.views.ops.take import take
from hub.views.projection import known_field, one_column
from hub.views.subsets import flagged
from hub.views.tree import pinned


def filtered(node: Node, fn: Callable[[Any], object], on: str | None, engine: Engine) -> Node:
    if not callable(fn):
        raise UsageError(
            f"filter takes a function, not {brief(fn)}. For a mask use view[mask], and for columns view[names]."
        )
    if on is not None:
        known_field(node, on)
    sent = pinned(node) if engine.asked else node
    read = sent if on is None else one_column(sent, on)
    flags = scanned(read, "filter", partial(_passing, fn, sent), engine, user_code=True)
    return take(frozen(node), flagged(flags, len(sent)))


def _passing(fn: Callable[[Any], object], node: Node, start: int, batch: Batch) -> np.ndarray:
    flags: list[bool] = []
    row = None
    with blaming(fn, node, lambda: np.array([start + len(flags)]), lambda: row):
        for row in to_rows(batch):
            flags.append(bool(fn(row)))
    return np.array(flags, bool)
