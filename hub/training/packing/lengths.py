"""How long documents are before they are packed, for any few of them, with no array of them all.

of() gives a column for each document: its length, then how many end tokens it already finishes with.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from hub.arrays.ragged import Ragged
from hub.batches.batch import Batch
from hub.errors import TransformError
from hub.storage.format.checksums import checksum
from hub.storage.format.layout import new_name
from hub.training import passes
from hub.training.ids import as_ragged
from hub.training.packing.details import Details, narrow
from hub.training.passes import is_long, load, save, shared_pass, subkey, view_key
from hub.views.lengths import as_lengths
from hub.views.node import FIRST_EPOCH, Node
from hub.views.ops.take import Take
from hub.views.projection import one_column
from hub.views.tree import batches, may_hold

STEADY = "Make the functions before pack() give the same each time, or store() the view first."


class StoredLengths:
    """Of stored ids, which need not be read."""

    def __init__(self, ids: Node, end_id: int | None) -> None:
        [name] = ids.schema
        self.ids, self.place = ids, ids.place
        self.key = subkey(view_key(ids), end_id) if is_long(ids) else None
        self._lengths = as_lengths(ids, name)
        self._endings = one_column(ids, name, "ended") if end_id is not None and may_hold(ids, "ended") else None
        self._nulls = one_column(ids, name, "nulls") if may_hold(ids, "nulls") else None

    def of(self, rows: np.ndarray, keep: bool = True) -> np.ndarray:
        found = np.zeros((2, len(rows)), np.int64)
        found[0] = self._lengths.read(rows, FIRST_EPOCH).array
        if self._endings is not None:
            found[1] = self._endings.read(rows, FIRST_EPOCH).array
        empty = rows[:0] if self._nulls is None else rows[found[0] == 0]
        if self._nulls is not None and len(empty) and (nulls := self._nulls.read(empty, FIRST_EPOCH).array).any():
            [(name, cells)] = self.ids.read(empty[nulls][:1], FIRST_EPOCH).columns.items()
            as_ragged(self.place, name, cells)  # raises
        return found


class MeasuredLengths:
    """Of documents that have to be read to be measured. That is done once, and a large view's results go to disk."""

    def __init__(self, node: Node, measure: Callable[[Batch], np.ndarray], *settings: object) -> None:
        """`settings` are all that `measure` depends on."""
        self._node, self._measure, self.place = node, measure, node.place
        self.key = subkey(view_key(node), "measured", settings) if is_long(node) else None
        self._name = self.key or new_name()  # What a user's function gave serves this plan and its copies alone.
        self._held: list[np.ndarray] = []
        self._recent: Details[np.ndarray] = Details()
        self._checksums = shared_pass(self.key, "pack", -(-len(node) // passes.BLOCK_ROWS), self._record)

    def of(self, rows: np.ndarray, keep: bool = True) -> np.ndarray:
        """A pass does not `keep` in memory what it reads."""
        order = rows.argsort(kind="stable")
        blocks, inner = np.divmod(rows[order], passes.BLOCK_ROWS)
        cuts = np.flatnonzero(np.diff(blocks, prepend=-1, append=-1)).tolist()
        shares = [self._block(int(blocks[start]), keep).take(inner[start:stop], 1) for start, stop in pairwise(cuts)]
        found = np.empty((len(shares[0]) if shares else 3, len(rows)), np.int64)
        if shares:
            found[:, order] = np.concatenate(shares, axis=1, dtype=np.int64)
        return found

    def _record(self, start: int, stop: int) -> np.ndarray:
        checksums = []
        for number in range(start, stop):
            checksums.append(_checksum(block := self._measured(number)))
            if is_long(self._node):
                save(subkey(self._name, "block", number), block)
            else:
                self._held.append(block)
        return np.array(checksums, np.uint32)

    def _block(self, number: int, keep: bool) -> np.ndarray:
        if (block := self._held[number] if self._held else self._recent.entries.get(number)) is not None:
            return block
        if (block := load(key := subkey(self._name, "block", number))) is None:
            if _checksum(block := self._measured(number)) != self._checksums[number]:
                first = number * passes.BLOCK_ROWS
                raise TransformError(
                    f"{self.place}: one of rows {first} to {first + block.shape[1] - 1} has another length than "
                    f"when it was packed. {STEADY}"
                )
            save(key, block)
        return self._recent.keep(number, block) if keep else block

    def _measured(self, number: int) -> np.ndarray:
        rows = range(len(self._node))[number * passes.BLOCK_ROWS :][: passes.BLOCK_ROWS]
        return narrow(np.concatenate([self._measure(batch) for batch in batches(Take(self._node, rows))], axis=1))


Lengths = StoredLengths | MeasuredLengths


def require_lengths(place: str, ids: Ragged, lengths: np.ndarray, rows: np.ndarray) -> None:
    if len(wrong := rows[ids.lengths != lengths]):
        raise TransformError(f"{place}: row {wrong[0]} has another length than when it was packed. {STEADY}")


def _checksum(block: np.ndarray) -> int:
    return int.from_bytes(checksum(block.tobytes()))
