"""Turns a batch into rectangular arrays, for a model."""

from collections.abc import Container
from functools import lru_cache
from typing import Any

import numpy as np

from hub.arrays.ragged import Ragged, Strings, Tokens, longest
from hub.batches.batch import Batch, shaped, stack, to_user
from hub.batches.boundaries import boundaries
from hub.errors import SchemaError
from hub.schema import Json, Tensor
from hub.schema.base import null_rows
from hub.schema.casting import as_array
from hub.tokenizing import Profile
from hub.training.packing.labels import IGNORED_LABEL, Labels
from hub.views.node import Node


class Padding:
    """What padding needs to know of a view. It is small, so that it can travel with each row of a DataLoader."""

    def __init__(self, node: Node, narrow: Container[str] = (), *, for_torch: bool = False) -> None:
        """`narrow` names the columns that may come in a smaller dtype than their int64."""
        self.packed = for_torch and node.packed
        self.narrow = narrow
        self.place = node.place
        self.names = list(node.columns)
        self.profile = node.tokenizer.profile if node.tokenizer else None
        self.profiles = {
            name: each.tokenizer.profile for name, each in node.columns.items() if each.tokenizer and each.ids
        }
        self.ragged = set(self.profiles) | {
            name for name, info in node.columns.items() if type(info.type) is Tensor and info.type.shape == (None,)
        }
        self.shapes = {name: getattr(info.type, "shape", None) for name, info in node.columns.items()}
        self.opaque = {name for name, info in node.columns.items() if isinstance(info.type, Json)}
        self.multiple = max((info.padded for info in node.columns.values()), default=0)

    def pad(self, batch: Batch) -> dict[str, Any]:
        """An array for each column that can be one, with a mask for each that was ragged. Refuses nulls."""
        columns = {}
        ragged: list[tuple[str, Ragged, Profile | None, bytes]] = []
        # Whatever has a value for each token is padded on the same side as the tokens.
        sides: dict[bytes, str] = {}
        for name, cells in batch.items():
            if type(cells) is not Tokens or cells.nulls is not None:
                cells = self._regular(name, cells)
            columns[name] = cells
            if isinstance(cells, Ragged):
                profile, shape = (
                    self._profile(name, cells, not ragged and type(batch) is not dict),
                    cells.offsets.tobytes(),
                )
                ragged.append((name, cells, profile, shape))
                if profile:
                    sides[shape] = profile.padding_side
        masked = type(batch) is dict and not self.multiple and "attention_mask" not in batch
        masks = last = None
        for name, cells, profile, shape in ragged:
            side = profile.padding_side if profile else sides.get(shape, "right")
            if masks is None or last != (shape, side):
                masks, last = Masks(cells.lengths, self.multiple or 1, side), (shape, side)
            if self.multiple and name == "attention_mask" and type(cells) is Tokens:
                columns[name] = masks.of(np.int64)
                continue
            fill = IGNORED_LABEL if name == "labels" else profile.pad_id if profile else 0
            wide = type(cells) is Tokens or (cells.values.dtype.kind in "biu" and (fill or profile))
            mask = masks.of(np.bool_)
            columns[name] = array = np.empty(mask.shape, np.int64 if wide else cells.values.dtype)
            array.fill(fill)
            array[mask] = cells.values
            if masked and f"{name}_mask" not in batch:
                columns[f"{name}_mask"] = masks.of(np.int64)
        if self.packed and type(batch) is dict:
            positions = batch.get("position_ids")  # quicker to go through while they are narrow
            found = boundaries(positions if type(positions) is np.ndarray else columns.get("position_ids"))
            return columns | found | columns  # Columns come first, and win over a key of the same name.
        return columns

    def present(self, batch: Batch) -> Any:
        """A batch as compute() gives it and a transform gets it. Only model inputs come padded."""
        return shaped(type(batch), self.pad(batch)) if self.multiple else to_user(batch)

    def _profile(self, name: str, cells: Ragged, leading: bool) -> Profile | None:
        """The tokenizer whose ids a column holds, if it does. Ids lead a tuple, whose columns have no names."""
        if self.multiple or name in self.profiles:
            return self.profiles.get(name)
        ids = name == "input_ids" or isinstance(cells, Tokens) or (leading and cells.values.dtype.kind in "iu")
        return self.profile if ids else None

    def _regular(self, name: str, cells: Any) -> Any:
        """An array, a Ragged of numbers, or a list of what cannot be either."""
        if type(cells) is np.ndarray:
            return cells.astype(np.int64, copy=False) if name in self.narrow and cells.dtype.kind in "iu" else cells
        if type(cells) is Labels:
            return cells[:]
        refuse_nulls(self.place, name, cells)
        if isinstance(cells, Strings):
            return cells.to_list()
        if not isinstance(cells, list):
            return np.ma.getdata(cells) if isinstance(cells, np.ndarray) else cells
        cells = stack(cells)
        opaque = name in self.opaque and not any(isinstance(cell, np.ndarray) for cell in cells)
        arrays = _arrays(cells) if isinstance(cells, list) and not opaque else None
        if arrays is None:
            return cells
        shapes = {array.shape for array in arrays}
        if shapes == {self.shapes.get(name)}:  # Rows of a declared shape, such as packed ones, need no mask.
            return np.stack(arrays)
        if all(len(shape) == 1 for shape in shapes):
            joined = Ragged.from_rows(
                arrays, np.result_type(*{each.dtype for each in arrays if len(each)} or [arrays[0].dtype])
            )
            # Ids get their mask in every batch, also in one whose rows happen to be equally long.
            if len(shapes) > 1 or name in self.ragged or (self.profile and joined.values.dtype.kind in "iu"):
                return joined
        elif len(shapes) > 1:
            one, other = sorted(shapes)[:2]
            raise SchemaError(
                f"{self.place}: column {name!r} has rows of shapes {one} and {other}, which cannot be stacked. "
                f"Make them equal first, for pictures with transform(hub.processing.resize, on={name!r}, size=...)."
            )
        return np.stack(arrays)


def refuse_nulls(place: str, name: str, cells: Any) -> None:
    if null_rows(cells) is not None:
        raise SchemaError(f"{place}: column {name!r} holds a null, which a model cannot take. Use drop_nulls().")


def _arrays(cells: list[Any]) -> list[np.ndarray] | None:
    if not cells or not all(isinstance(cell, np.ndarray | list) for cell in cells):
        return None
    try:
        arrays = [
            as_array(cell) if len(cell) or not isinstance(cell, list) else np.zeros(0, np.int64) for cell in cells
        ]
    except SchemaError:
        return None
    return arrays if all(array.dtype.kind in "biufcM" for array in arrays) else None


class Masks:
    """Where padded rows have values. Each row of a mask is a window onto one step between ones and zeros."""

    def __init__(self, lengths: np.ndarray, multiple: int, side: str) -> None:
        self.width = -(-longest(lengths) // multiple) * multiple
        self.left = side == "left"
        self.starts = lengths if self.left else self.width - lengths

    def of(self, dtype: type) -> np.ndarray:
        if not self.width:
            return np.zeros((len(self.starts), 0), dtype)
        return np.ndarray((len(self.starts), self.width), dtype, _windows(self.width, self.left, dtype)[self.starts])


@lru_cache(maxsize=2048)
def _windows(width: int, left: bool, dtype: type) -> np.ndarray:
    step = _step(1 << width.bit_length(), left, dtype)
    size = step.itemsize
    return np.ndarray((width + 1,), f"V{width * size}", step, (len(step) // 2 - width) * size, (size,))


@lru_cache(maxsize=64)
def _step(half: int, left: bool, dtype: type) -> np.ndarray:
    return np.array([not left, left], dtype).repeat(half)
