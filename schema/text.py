"""Strings. A column that has a tokenizer wraps this type, and counts its limits in tokens."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, override

import numpy as np

from hub.arrays.cells import Cells, Objects
from hub.arrays.parts import Parts
from hub.arrays.ragged import Ragged, Strings
from hub.errors import SchemaError, brief
from hub.schema.base import ColumnType, Decoded, Form
from hub.schema.casting import ShapeLike, parse_shapes


class Text(ColumnType):
    """A string in each row, read as token ids where the column has a tokenizer.

    Args:
        shape: (None,) for any length, or the one length that every row has.
        max_shape: A limit on the tokens where there are any, and else on the characters.
        tokenizer: Overrides the dataset's. False keeps the column untokenized.
        overflow: Whether a row over the limit raises, or is cut.
        keep_text: False stores the ids alone, and text() then decodes them.
        compress_ids: Makes the stored ids about a third smaller, and slower to read.

    Example:
        >>> ds = hub.Dataset("notes", schema={"text": hub.schema.Text(tokenizer="gpt2")})
        >>> ds.append({"text": "Hello world"})
        >>> ds["text", 0].compute().tolist()
        [15496, 995]
    """

    tag = "Text"
    arguments = ("shape", "max_shape", "overflow", "keep_text", "compress_ids")
    parts = compressed = ("text",)
    cell_part = "text"

    def __init__(
        self,
        shape: ShapeLike = (None,),
        max_shape: ShapeLike = None,
        tokenizer: object = None,
        overflow: Literal["error", "truncate"] = "error",
        keep_text: bool = True,
        compress_ids: bool = False,
    ) -> None:
        self.shape, self.max_shape = parse_shapes(shape, max_shape)
        if len(self.shape) != 1:
            raise SchemaError(f"Text has one axis, so its shape cannot be {self.shape}. Use shape=(None,).")
        if overflow not in ("error", "truncate"):
            raise SchemaError(f"overflow is {brief(overflow)}. Use 'error' or 'truncate'.")
        self.tokenizer = tokenizer
        self.overflow = overflow
        self.keep_text = bool(keep_text)
        self.compress_ids = bool(compress_ids)
        self.limit = self.shape[0] if self.shape[0] is not None or not self.max_shape else self.max_shape[0]

    def fit(self, length: int, unit: str) -> int:
        """How many of a value's characters or tokens are stored. Raises SchemaError."""
        if self.limit is not None and length > self.limit:
            if self.overflow == "truncate":
                return self.limit
            raise SchemaError(
                f"{length:,} {unit} exceed the limit of {self.limit:,}. "
                "Shorten the text, raise max_shape, or declare overflow='truncate'."
            )
        if self.shape[0] is not None and length < self.shape[0]:
            raise SchemaError(f"expected {self.shape[0]:,} {unit}, got {length:,}. Declare shape=(None,) to vary.")
        return length

    @override
    def capture(self, value: object) -> bytes:
        if not isinstance(value, str):
            raise SchemaError(f"expected a str, got {brief(value)}. Convert it; only a tokenized column takes ids.")
        return utf8(value if self.limit is None else value[: self.fit(len(value), "characters")])

    @override
    def _encode(self, captured: Sequence[bytes]) -> Parts:
        return {"text": Ragged.from_bytes(captured)}

    @override
    def _encode_array(self, cells: Cells) -> Parts | None:
        strings = as_strings(cells)
        if (
            strings is None
            or self.shape[0] is not None
            or (self.limit is not None and strings.lengths.max() > self.limit)
        ):
            return None
        return {"text": strings}

    @override
    def needs(self, form: Form) -> tuple[str, ...] | None:
        return self.parts if form in ("value", "text") else None

    @override
    def _decode(self, parts: Parts, form: Form) -> Decoded:
        return Strings(parts["text"].values, parts["text"].offsets)

    @override
    def decode_cell(self, values: np.ndarray | None) -> str:
        return "" if values is None else values.tobytes().decode()


def utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise SchemaError(
            f"character {error.start} is a lone surrogate, {error.object[error.start]!a}, which UTF-8 cannot hold. "
            "Decode the source with its real encoding, or use text.encode(errors='replace').decode()."
        ) from None


def as_strings(cells: Cells) -> Strings | None:
    if isinstance(cells, Objects) and set(map(type, cells.values)) == {str}:
        with suppress(UnicodeEncodeError):
            return Strings.from_list(cells.values)
    return cells if isinstance(cells, Strings) else None
