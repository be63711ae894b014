"""How many tokens each row takes in a padded batch: what loader(max_tokens=) counts."""

import numpy as np

from hub.arrays.cells import Cells, Fixed
from hub.arrays.ragged import Ragged
from hub.batches.batch import Columns
from hub.batches.field import PREFERENCE, Field, Schema
from hub.errors import TransformError, UsageError
from hub.views.lengths import lengths
from hub.views.node import Epoch, Node
from hub.views.ops.map import Map
from hub.views.ops.mix import moving_mixes
from hub.views.projection import select
from hub.views.tree import scan, walk


class TokenCounts:
    """A row counts as its longest sequence, and a preference pair as two of its prompt with the longer answer."""

    def __init__(self, node: Node) -> None:
        schema = node.schema
        self._node, self._pairs = node, schema.layout == "preference"
        names = [name for name, field in schema.items() if _is_sequence(field)]
        if not names and len(node):
            raise UsageError(
                f"{node.place}: max_tokens needs a column of ids or another sequence, and {list(schema)} has none. "
                "Tokenize text with .tokens(tokenizer), or pass batch_size."
            )
        self._multiples = {name: schema[name].multiple or 1 for name in names}
        self._counted = select(node, self._multiples) if names else node
        seeded = any(isinstance(each, Map) and each.seed is not None for each in walk(self._counted))
        self.vary = seeded or bool(moving_mixes(self._counted))  # from epoch to epoch

    def measure(self, epoch: int) -> np.ndarray:
        """The count for each of the view's rows."""
        node, counts = self._node, np.zeros(len(self._node), np.int32)
        if not len(node):
            return counts
        if self._counted.mergeable and not self._pairs:
            for name, multiple in self._multiples.items():
                if not _follows_input_ids(node.schema, name):
                    np.maximum(counts, _rounded(lengths(node, name, Epoch(epoch)), multiple), out=counts)
        else:  # One pass for all the columns, since a function or a tokenizer has to run.
            for start, batch in scan(self._counted, "lengths", Epoch(epoch)):
                counts[start : start + len(batch)] = self._of(batch.columns)
        return counts

    def check(self, columns: Columns, rows: np.ndarray, measured: np.ndarray) -> None:
        """Refuses shorter rows too: ranks that measured other lengths would lose and repeat rows."""
        found = self._of(columns)
        if len(wrong := np.flatnonzero(found != measured[rows])):
            row = rows[wrong[0]]
            raise TransformError(
                f"{self._node.place}: row {row} has {found[wrong[0]]:,} tokens, and had {measured[row]:,} when "
                "max_tokens measured it. A function's lengths must depend only on the row. For random ones, draw "
                "from the generator that map(fn, seed=) gives, or pass batch_size."
            )

    def _of(self, columns: Columns) -> np.ndarray:
        if missing := self._multiples.keys() - columns.keys():
            raise TransformError(f"{self._node.place}: max_tokens counts {sorted(missing)}, which some rows lack.")
        each = {name: _rounded(_lengths(columns[name]), multiple) for name, multiple in self._multiples.items()}
        if self._pairs:
            prompt, chosen, rejected = map(each.pop, PREFERENCE)
            return np.maximum.reduce([2 * (prompt + np.maximum(chosen, rejected)), *each.values()])
        return np.maximum.reduce(list(each.values()))


def _is_sequence(field: Field) -> bool:
    return field.shape == (None,) or (field.ids and len(field.shape or ()) == 1)


def _follows_input_ids(schema: Schema, name: str) -> bool:
    """Whether model_inputs made it with a value for each input id, so that it needs no measuring."""
    made = name in ("attention_mask", "token_type_ids", "labels") and schema[name].multiple > 0
    return made and not schema[name].ids and "input_ids" in schema


def _rounded(counts: np.ndarray, multiple: int) -> np.ndarray:
    return counts if multiple == 1 else -(-counts // multiple) * multiple


def _lengths(cells: Cells) -> np.ndarray:
    if isinstance(cells, Ragged):
        return cells.lengths
    if isinstance(cells, Fixed) and cells.values.ndim > 1:
        return np.full(len(cells), cells.values.shape[1])
    # What is no sequence is for collation to refuse.
    return np.array([len(value) if hasattr(value, "__len__") else 0 for value in cells.to_list()], np.int64)
