"""Values that hub stores without looking inside: bytes, and JSON."""

import json
from collections.abc import Sequence
from typing import override

import msgspec
import numpy as np

from hub.arrays.parts import Parts
from hub.arrays.ragged import Ragged
from hub.errors import SchemaError, brief
from hub.schema.base import ColumnType, Decoded, Form
from hub.schema.text import utf8

MAX_DEPTH = 200


class Bytes(ColumnType):
    """Bytes in each row.

    Example:
        >>> ds = hub.Dataset("blobs", schema={"blob": hub.schema.Bytes()})
        >>> ds.append({"blob": b"abc"})
        >>> ds["blob", 0].compute()
        b'abc'
    """

    tag = "Bytes"
    cell_part = "values"
    step = 1

    @override
    def capture(self, value: object) -> bytes:
        if not isinstance(value, bytes | bytearray | memoryview):
            raise SchemaError(f"expected bytes, got {brief(value)}. Encode it first.")
        return bytes(value)

    @override
    def _encode(self, captured: Sequence[bytes]) -> Parts:
        return {"values": Ragged.from_bytes(captured)}

    @override
    def _decode(self, parts: Parts, form: Form) -> Decoded:
        return parts["values"].to_bytes()

    @override
    def decode_cell(self, values: np.ndarray | None) -> bytes:
        return b"" if values is None else values.tobytes()


class Json(ColumnType):
    """Any JSON value in each row. A cell that was never written reads as None.

    Example:
        >>> ds = hub.Dataset("notes", schema={"meta": hub.schema.Json()})
        >>> ds.append({"meta": {"tags": ["new"]}})
        >>> ds["meta", 0, "tags"].compute()
        ['new']
    """

    tag = "Json"
    parts = compressed = ("text",)
    cell_part = "text"

    @override
    def capture(self, value: object) -> bytes:
        return dump(value)

    @override
    def _encode(self, captured: Sequence[bytes]) -> Parts:
        return {"text": Ragged.from_bytes(captured)}

    @override
    def _decode(self, parts: Parts, form: Form) -> Decoded:
        return msgspec.json.decode(b"[%b]" % b",".join([text or b"null" for text in parts["text"].to_bytes()]))

    @override
    def decode_cell(self, values: np.ndarray | None) -> object:
        return None if values is None or not len(values) else msgspec.json.decode(values.data)


def dump(value: object) -> bytes:
    """JSON that reads back equal to the value, tuples and numpy's types aside."""
    _check(value, MAX_DEPTH)
    try:
        return utf8(_encoder.encode(value))
    except SchemaError:
        raise
    except (TypeError, ValueError) as error:
        raise SchemaError(f"{brief(value)} is not a JSON value ({error}). Convert it first.") from None


def _check(value: object, depth: int) -> None:
    if isinstance(value, dict):
        # json would turn such a key into a string without a word.
        if not all(isinstance(key, str) for key in value):
            raise SchemaError(f"JSON keys are strings, unlike some of {brief(list(value))}. Convert them first.")
        value = value.values()
    elif not isinstance(value, list | tuple):
        return
    if not depth:
        raise SchemaError(f"the value is nested more than {MAX_DEPTH} deep, or holds itself. Flatten it.")
    for each in value:
        if isinstance(each, dict | list | tuple):
            _check(each, depth - 1)


def _from_numpy(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufU":
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")


_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_from_numpy)
