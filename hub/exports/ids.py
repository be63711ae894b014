"""One column's token ids, end to end in a flat file. They are the view's ids: nothing is put between rows."""

import struct
from pathlib import Path

import msgspec
import numpy as np

from hub.arrays.cells import Cells, Fixed, Objects
from hub.arrays.convert import as_array
from hub.arrays.ragged import Ragged, Strings, offsets_of
from hub.errors import SchemaError
from hub.schema.casting import cast
from hub.tokenizing import Profile
from hub.training.checks import refuse_unwritten
from hub.views.lengths import default_column
from hub.views.node import Node
from hub.views.projection import one_column
from hub.views.tree import scan, tokenizer_of

# As in Megatron-LM's megatron/core/datasets/indexed_dataset.py
MEGATRON_HEADER = struct.Struct("<9sQBQQ")
MEGATRON_MAGIC = b"MMIDIDX\0\0"
MEGATRON_CODES = {"uint16": 8, "int32": 4}


def write_bin(node: Node, path: Path, description: Path) -> None:
    node, profile = _ids(node)
    dtype = _dtype(profile, "<u4")
    tokens = int(_write(node, path, dtype).sum())
    known = ("name", "digest", "vocab_size", "end_id", "pad_id")
    tokenizer = profile and {name: getattr(profile, name) for name in known}
    document = {
        "dtype": dtype.name,
        "byte_order": "little",
        "tokens": tokens,
        "rows": len(node),
        "tokenizer": tokenizer,
    }
    description.write_bytes(msgspec.json.format(msgspec.json.encode(document)) + b"\n")


def write_megatron(node: Node, path: Path, index: Path) -> None:
    """Each row is a document of one sequence."""
    node, profile = _ids(node)
    dtype = _dtype(profile, "<i4")
    lengths = _write(node, path, dtype)
    with open(index, "wb") as file:
        file.write(MEGATRON_HEADER.pack(MEGATRON_MAGIC, 1, MEGATRON_CODES[dtype.name], len(lengths), len(lengths) + 1))
        file.write(cast(lengths, np.dtype("<i4")).data)
        file.write((offsets_of(lengths)[:-1] * dtype.itemsize).astype("<i8").data)
        file.write(np.arange(len(lengths) + 1, dtype="<i8").data)


def _ids(node: Node) -> tuple[Node, Profile | None]:
    inputs = [name for name, field in node.schema.items() if field.role == "ids"]
    name = inputs[0] if len(inputs) == 1 else default_column(node, "view[column].export")
    field, column = node.schema[name], one_column(node, name)
    refuse_unwritten(column)
    tokenizer = field.tokenizer or (None if field.basis == "declared" else tokenizer_of(node))
    return column, tokenizer.profile if tokenizer else None


def _dtype(profile: Profile | None, wide: str) -> np.dtype:
    return np.dtype("<u2" if profile and profile.vocab_size and profile.vocab_size <= 1 << 16 else wide)


def _write(node: Node, path: Path, dtype: np.dtype) -> np.ndarray:
    """Gives the rows' lengths."""
    lengths = np.zeros(len(node), np.int64)
    with open(path, "wb") as file:
        for start, batch in scan(node, "export"):
            [(name, cells)] = batch.columns.items()
            try:
                ids = _flat(cells)
                file.write(np.ascontiguousarray(cast(ids.values, dtype)).data)
            except SchemaError as error:
                raise SchemaError(
                    f"{node.place}: column {name!r}, rows {start} to {start + len(cells) - 1}: {error}"
                ) from None
            lengths[start : start + len(ids)] = ids.lengths
    return lengths


def _flat(cells: Cells) -> Ragged:
    if cells.null_rows() is not None:
        raise SchemaError("a file of ids cannot hold a null. Use drop_nulls().")
    if isinstance(cells, Fixed) and cells.values.ndim == 2:
        cells = Ragged.from_dense(cells.values)
    elif isinstance(cells, Objects):
        rows = [as_array(cell) for cell in cells.values]
        if all(row.ndim == 1 and (row.dtype.kind in "iu" or not len(row)) for row in rows):
            cells = Ragged.from_rows([cast(row, np.dtype(np.int64)) for row in rows], np.int64)
    if not isinstance(cells, Ragged) or isinstance(cells, Strings) or cells.values.dtype.kind not in "iu":
        raise SchemaError("these are not token ids. Call .tokens() first, with a tokenizer if the column has none.")
    return cells
