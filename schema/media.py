"""What pictures, recordings and videos share: a cell is an array, or a file that is decoded on reading."""

import os
import stat
from collections.abc import Mapping, Sequence
from typing import Any, override

import numpy as np

from hub.arrays.cells import Cells, Objects
from hub.arrays.convert import to_cells
from hub.arrays.parts import Parts
from hub.arrays.ragged import Ragged, Strings
from hub.errors import CorruptDataError, SchemaError, brief
from hub.runtime import threads
from hub.schema.base import BadCellError, ColumnType, Decoded, Form, among
from hub.schema.casting import MAX_CELL_BYTES

# A larger file is mapped, not read. No write buffer holds this much, so it is stored before the assignment returns.
MAPPED_BYTES = 256 << 20
MAX_DECODED_BYTES = 4 << 30

File = bytes | np.ndarray


class Media(ColumnType, stored=False):
    """Captures a file as a tuple with a value for each of `file_parts`. Arrays go to the next base class, if any."""

    file_parts: tuple[str, ...] = ("file",)

    def capture_file(self, file: File) -> tuple[File, ...]:
        """Checks that the file can be read. Raises SchemaError."""
        raise NotImplementedError

    def decode_file(self, *file: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def capture_array(self, value: object) -> np.ndarray:
        return np.asarray(super().capture(value))

    def encode_arrays(self, captured: Sequence[np.ndarray]) -> Parts:
        return super()._encode(captured)

    def decode_arrays(self, parts: Parts) -> Decoded:
        """Rows that are files come out blank."""
        return super()._decode(parts, "value")

    @override
    def capture(self, value: object) -> object:
        if not _is_file(value):
            return self.capture_array(value)
        try:
            return self.capture_file(_read(value))
        except SchemaError as error:
            if not isinstance(value, str | os.PathLike):
                raise
            raise SchemaError(f"{os.fspath(value)[-200:]!r}: {error}") from error.__cause__

    @override
    def capture_all(self, cells: Cells) -> list[object]:
        values = cells.to_list()
        if not any(map(_is_file, values)):
            return super().capture_all(Objects(values))

        def capture(row: int) -> object:
            try:
                return None if values[row] is None else self.capture(values[row])
            except SchemaError as error:
                raise BadCellError(str(error), row) from error.__cause__

        return threads.compute.share(capture, range(len(values)))

    @override
    def input_sizes(self, cells: Cells) -> list[int] | None:
        return list(map(_input_size, cells.to_list())) if isinstance(cells, Objects | Strings) else None

    @override
    def _encode(self, captured: Sequence[Any]) -> Parts:
        is_file = np.array([type(each) is tuple for each in captured], bool)
        if not is_file.any():
            return self.encode_arrays(captured)
        files = zip(*(each for each in captured if type(each) is tuple))
        parts = {
            name: Ragged.from_rows([np.frombuffer(each, np.uint8) for each in part], np.uint8)
            for name, part in zip(self.file_parts, files)
        }
        parts = among(parts, is_file)
        if not is_file.all():
            parts |= among(self.encode_arrays([each for each in captured if type(each) is not tuple]), ~is_file)
        return parts

    @override
    def needs(self, form: Form) -> tuple[str, ...] | None:
        return self.parts if form in ("value", "file") else None

    @override
    def _decode(self, parts: Parts, form: Form) -> Decoded:
        cells: Any = self.decode_arrays(parts)
        if form == "file":
            return [
                file or self.to_file(cell) for file, cell in zip(parts["file"].to_bytes(), to_cells(cells).to_list())
            ]
        if not len(parts["file"].values):
            return cells
        cells = cells.to_list() if isinstance(cells, Ragged) else cells
        stored = [parts[name] for name in self.file_parts]

        def decode(row: int) -> None:
            try:
                cells[row] = self.decode_file(*(part.slice(row, row + 1).values for part in stored))
            except SchemaError as error:
                raise CorruptDataError(str(error)) from error.__cause__

        threads.compute.share(decode, np.flatnonzero(stored[0].lengths).tolist())
        return cells

    def to_file(self, cell: np.ndarray) -> bytes | None:
        """An array as a file that decodes to it, for a type that can make one."""
        return None


def _is_file(value: object) -> bool:
    return isinstance(value, str | os.PathLike | bytes | bytearray | Mapping) or (
        isinstance(value, memoryview) and value.ndim == value.itemsize == 1
    )


def _input_size(value: object) -> int:
    if isinstance(value, str | os.PathLike):
        try:
            return os.path.getsize(os.path.expanduser(value))
        except OSError, ValueError:  # capture() says what is wrong with it
            return 0
    if isinstance(value, Mapping):
        value = value.get("bytes")
    if isinstance(value, bytes | bytearray):
        return len(value)
    return getattr(value, "nbytes", None) or 4 * getattr(value, "width", 8) * getattr(value, "height", 1)


def _read(value: Any) -> File:
    if isinstance(value, Mapping):
        # Hugging Face's form. Its path is never followed, since it comes from data, not from the caller.
        if not isinstance(value.get("bytes"), bytes):
            raise SchemaError(f"{brief(value)} holds no 'bytes'. Assign the array, the path or the bytes themselves.")
        return value["bytes"]
    if not isinstance(value, str | os.PathLike):
        return bytes(value)
    try:
        path = os.path.expanduser(value)
        found = os.stat(path)
        if not stat.S_ISREG(found.st_mode) or found.st_size > MAX_CELL_BYTES:
            raise OSError(f"it is not a regular file of at most {MAX_CELL_BYTES:,} bytes")
        with open(path, "rb") as file:
            return np.memmap(file, np.uint8, "r") if found.st_size > MAPPED_BYTES else file.read()
    except (OSError, ValueError) as error:
        problem = getattr(error, "strerror", None) or error
        raise SchemaError(f"cannot read it: {problem}. Give the path of a local file, or its bytes.") from error
