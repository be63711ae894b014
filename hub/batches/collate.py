"""Collation: turns a batch into rectangular arrays, for a model. The view's schema alone decides how."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from hub.arrays.cells import Cells, Fixed, Objects
from hub.arrays.convert import NUMBERS, as_array, stack
from hub.arrays.ragged import Ragged, Strings, longest
from hub.batches.boundaries import Positions, boundaries
from hub.batches.field import INT64, PREFERENCE, Field, Schema
from hub.batches.results import infer_field
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import SchemaError, TransformError, brief
from hub.schema.casting import Shape, cast
from hub.schema.class_label import IGNORED_LABEL
from hub.schema.samples import require_one_rate


class Padding(NamedTuple):
    """What collation needs of a field. It holds no tokenizer, since it travels with each row of a DataLoader."""

    dtype: np.dtype | None
    shape: Shape | None
    fill: int
    side: str | None  # None: that of the ids whose rows are as long, else the right
    multiple: int
    masked: bool  # It gets a column <name>_mask.
    all_ones: bool  # It is the mask of a model's inputs.
    declared: bool
    unknown: bool


class Collator:
    def __init__(
        self, schema: Schema, place: str, tokenizer: ColumnTokenizer | None = None, *, for_torch: bool = False
    ) -> None:
        """`tokenizer` is the view's, for ids that a function made."""
        self.place, self.layout = place, schema.layout
        self._profile = tokenizer.profile if tokenizer else None
        self._masks = schema.layout in ("dict", "packed") and not any(
            field.role == "mask" and not field.multiple for field in schema.values()
        )
        positions = [name for name, field in schema.items() if field.role == "position"]
        self._positions = positions[0] if positions and for_torch and schema.layout == "packed" else None
        # The columns of a tuple have no names to go by, and ids come first.
        ragged = [name for name, field in schema.items() if field.shape == (None,)]
        leading = ragged[0] if ragged and schema.layout in ("bare", "tuple") else None
        self.paddings = {name: self._padding(field, name == leading) for name, field in schema.items()}

    def _padding(self, field: Field, leading: bool = False) -> Padding:
        dtype, declared = field.dtype, field.basis == "declared"
        whole = dtype is not None and dtype.kind in "biu"
        profile = field.tokenizer.profile if field.tokenizer and field.ids else None
        if profile is None and whole and (field.role == "ids" or (leading and field.basis == "inferred")):
            profile = self._profile
        fill = (
            IGNORED_LABEL
            if field.role == "labels" or (field.classes and field.shape)
            else profile.pad_id
            if profile
            else 0
        )
        return Padding(
            INT64 if whole and field.shape == (None,) and (fill or profile) else dtype,
            field.shape,
            fill,
            profile.padding_side if profile else None,
            field.multiple or 1,
            # Labels and positions mark a packed row's padding, and a model takes no other keys.
            self._masks and not field.multiple and not (self.layout == "packed" and field.role),
            field.role == "mask" and declared and bool(field.multiple),
            declared,
            field.basis == "unknown",
        )

    def pad(self, columns: Mapping[str, Cells]) -> dict[str, Any]:
        """An array for each column that can be one, with a mask for each that is ragged. Refuses nulls."""
        if self.layout == "preference" and all(name in columns for name in PREFERENCE):
            return self._pad_pairs(columns)
        arrays: dict[str, Any] = {}
        ragged: list[tuple[str, Ragged, Padding, bytes]] = []
        sides: dict[bytes, str] = {}
        for name, cells in columns.items():
            padding = self.paddings.get(name)
            if not (padding and padding.declared and type(cells) in (Fixed, Ragged, Positions) and cells.nulls is None):
                cells, padding = self._regular(name, cells, padding)
            if type(cells) is Ragged:
                arrays[name] = None  # keeps its place
                ragged.append((name, cells, padding, offsets := cells.offsets.tobytes()))
                if padding.side:
                    sides[offsets] = padding.side
            else:
                arrays[name] = np.asarray(cells.values, padding.dtype) if isinstance(cells, Fixed) else cells.to_list()
        masks = last = None
        for name, cells, padding, offsets in ragged:
            side = padding.side or sides.get(offsets, "right")
            if masks is None or last != (offsets, side, padding.multiple):
                masks, last = Masks(cells.lengths, padding.multiple, side), (offsets, side, padding.multiple)
            if padding.all_ones:
                arrays[name] = masks.of(np.int64)
                continue
            mask = masks.of(np.bool_)
            arrays[name] = array = np.empty(mask.shape, padding.dtype or cells.values.dtype)
            array.fill(padding.fill)
            array[mask] = cells.values
            if padding.masked and f"{name}_mask" not in columns:
                arrays[f"{name}_mask"] = masks.of(np.int64)
        if self._positions:
            positions = columns.get(self._positions)  # quicker to go through while they are narrow
            if type(positions) is Positions:
                keys = positions.boundaries()
            else:
                keys = boundaries(positions.values if type(positions) is Fixed else arrays.get(self._positions))
            return arrays | keys | arrays  # Columns come first, and win over a key of the same name.
        return arrays

    def _pad_pairs(self, columns: Mapping[str, Cells]) -> dict[str, Any]:
        """The chosen rows, and then the rejected ones."""
        prompt, chosen, rejected = (self._ids(name, columns[name]) for name in PREFERENCE)
        ids = Ragged.concat([prompt.join(chosen), prompt.join(rejected)])
        masks = Masks(ids.lengths, 1, "right")
        padded, attention = np.full((len(ids), masks.width), self.paddings["prompt_ids"].fill), masks.of(np.int64)
        padded[masks.of(np.bool_)] = ids.values
        completion = attention * (np.arange(masks.width) >= np.tile(prompt.lengths, 2)[:, None])
        others = self.pad({name: cells for name, cells in columns.items() if name not in PREFERENCE})
        return {"input_ids": padded, "attention_mask": attention, "completion_mask": completion} | others

    def _ids(self, name: str, cells: Cells) -> Ragged:
        cells, _ = self._regular(name, cells, self.paddings[name])
        return cells if isinstance(cells, Ragged) else Ragged.from_rows(cells.to_list(), INT64)

    def _regular(self, name: str, cells: Cells, padding: Padding | None) -> tuple[Cells, Padding]:
        """The cells as Fixed or Ragged where they are numbers, checked against the schema."""
        refuse_nulls(self.place, name, cells)
        if isinstance(cells, Objects):
            require_one_rate(self.place, name, cells.values)
        if padding is None or padding.unknown:
            cells = stack(cells.values) if isinstance(cells, Objects) else cells
            own = self._padding(infer_field(cells))
            padding = own if padding is None or padding.shape is None else padding._replace(dtype=own.dtype)
        if padding.shape is None or (padding.dtype is None and not padding.shape) or isinstance(cells, Strings):
            return Objects(cells.to_list()), padding
        try:
            if isinstance(cells, Objects):
                cells = self._joined(name, cells.values, padding)
            if isinstance(cells, Fixed) and padding.dtype and not padding.declared:
                return Fixed(cast(cells.values, padding.dtype)), padding
            if isinstance(cells, Ragged) and padding.dtype and not padding.declared:
                return Ragged(cast(cells.values, padding.dtype), cells.offsets), padding
        except TransformError as error:
            raise SchemaError(f"{self.place}: column {name!r} {error}") from None
        except SchemaError as error:
            raise TransformError(
                f"{self.place}: column {name!r} is {padding.dtype} in the first row, and later {error} "
                "To give a function's results one type, pass schema= to map() or transform()."
            ) from None
        return cells, padding

    def _joined(self, name: str, values: list[Any], padding: Padding) -> Cells:
        if not isinstance(cells := stack(values), Objects):
            return cells
        arrays = [as_array(value) for value in cells.values]
        if any(array.size and array.dtype.kind not in NUMBERS for array in arrays):
            raise SchemaError(f"it holds {brief(values)}.")
        dtype = np.result_type(*{array.dtype for array in arrays if array.size} or [padding.dtype or INT64])
        shapes = {array.shape for array in arrays}
        if padding.shape == (None,) and all(len(shape) == 1 for shape in shapes):
            return Ragged.from_rows([array if array.size else array.astype(dtype) for array in arrays], dtype)
        if len(shapes) > 1:
            one, other = sorted(shapes)[:2]
            advice = (
                f"Make them equal first, for pictures with transform(hub.processing.resize, on={name!r}, size=...). "
                "For others, such as boxes, pass your own function as collate=, or as a DataLoader's collate_fn=."
                if len(one) > 1
                else "To have them padded, give the function schema= with Tensor((None,), dtype)."
            )
            raise TransformError(f"has rows of shapes {one} and {other}, which cannot be stacked. {advice}")
        return Fixed(np.stack(arrays)) if arrays else cells


def refuse_nulls(place: str, name: str, cells: Cells) -> None:
    if cells.null_rows() is not None:
        raise SchemaError(f"{place}: column {name!r} holds a null, which a model cannot take. Use drop_nulls().")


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
