"""Reads the token ids in Megatron-LM's .bin, by the .idx beside it. A row is a document."""

import os
import posixpath
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from hub.arrays.ragged import Ragged, offsets_of
from hub.errors import InputError
from hub.exports.ids import MEGATRON_HEADER, MEGATRON_MAGIC
from hub.ingesting.block import BLOCK_BYTES, BLOCK_ROWS, Block, Blocks, Skip, numbered
from hub.ingesting.files.layers import File
from hub.ingesting.files.listing import Entry
from hub.ingesting.readers.base import Reader
from hub.schema import Text

DTYPES = {1: "u1", 2: "i1", 3: "<i2", 4: "<i4", 5: "<i8", 8: "<u2"}  # Its other codes are floats.


def data_paths(paths: Sequence[str | os.PathLike[str]]) -> list[str | os.PathLike[str]]:
    """With the .bin in place of its index, or of the prefix by which Megatron names the two."""

    def data(path: str | os.PathLike[str]) -> str | os.PathLike[str]:
        name = os.fspath(path)
        if name.endswith(".idx"):
            return name.removesuffix(".idx") + ".bin"
        return f"{name}.bin" if not os.path.exists(name) and os.path.exists(f"{name}.idx") else path

    changed = [data(path) for path in paths]
    return changed if changed == list(paths) else list(dict.fromkeys(os.fspath(path) for path in changed))


def is_megatron(entries: Sequence[Entry]) -> bool:
    """Whether the largest file is a .bin with such an index."""
    entry = max(entries, key=lambda each: each.size * (not each.url.endswith(".idx")))
    with suppress(OSError):
        return entry.url.endswith(".bin") and _index(entry)[: len(MEGATRON_MAGIC)].tobytes() == MEGATRON_MAGIC
    return False


def _index(entry: Entry) -> np.ndarray:
    index = entry.beside(posixpath.basename(entry.url).removesuffix(".bin") + ".idx")
    mapped = isinstance(index, Path) and index.stat().st_size
    return np.memmap(index, np.uint8, "r") if mapped else np.frombuffer(b"" if isinstance(index, Path) else index, "u1")


def _documents(index: np.ndarray) -> tuple[np.dtype, np.ndarray]:
    """The dtype of the ids, and each document's offset among them."""
    damaged = InputError("its .idx is cut short or damaged. Copy both files again.")
    if len(index) < MEGATRON_HEADER.size:
        raise damaged
    magic, version, code, sequences, documents = MEGATRON_HEADER.unpack_from(index.data)
    if (magic, version) != (MEGATRON_MAGIC, 1) or code not in DTYPES:
        raise InputError("its .idx is no version 1 index of token ids, as Megatron's preprocess_data.py writes.")
    if len(index) < MEGATRON_HEADER.size + 12 * sequences + 8 * documents:
        raise damaged
    dtype, start = np.dtype(DTYPES[code]), MEGATRON_HEADER.size
    lengths = np.frombuffer(index, "<i4", sequences, start)
    pointers = np.frombuffer(index, "<i8", sequences, start + 4 * sequences)
    firsts, offsets = np.frombuffer(index, "<i8", documents, start + 12 * sequences), offsets_of(lengths)
    in_order = (
        (lengths >= 0).all() and (pointers == offsets[:-1] * dtype.itemsize).all() and (np.diff(firsts) >= 0).all()
    )
    if not in_order or not documents or firsts[0] != 0 or firsts[-1] > sequences:
        raise damaged
    return dtype, offsets[firsts if firsts[-1] == sequences else np.append(firsts, sequences)]


def read(file: File, wanted: Sequence[str] | None) -> Blocks:
    if file.suffix != ".bin":
        if file.suffix != ".idx":
            yield Skip(file.name, "it is no Megatron .bin, as the others are.", fault=False)
        return
    try:
        dtype, offsets = _documents(_index(file.entry))
    except FileNotFoundError:
        raise InputError("it has no .idx beside it. Unpack or copy the two into one folder.") from None
    if (expected := int(offsets[-1]) * dtype.itemsize) != file.size:
        raise InputError(f"it has {file.size:,} bytes, and its .idx is for {expected:,}. Copy both files again.")
    start = 0
    while start < len(offsets) - 1:
        stop = int(offsets.searchsorted(offsets[start] + BLOCK_BYTES // dtype.itemsize, "right")) - 1
        stop = min(max(stop, start + 1), start + BLOCK_ROWS)
        own = offsets[start : stop + 1] - offsets[start]
        ids = np.frombuffer(file.stream.read(own[-1] * dtype.itemsize), dtype, own[-1])
        place = numbered(f"{file.name}, document", start + 1)
        yield Block({"text": Ragged(ids, own)}, ids.nbytes + own.nbytes, place, types={"text": Text(keep_text=False)})
        start = stop


READER = Reader("megatron", [], read)
