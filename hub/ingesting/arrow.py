"""Arrow tables as blocks, with the classes and media that Hugging Face notes in their schema."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from hub import schema as types
from hub.errors import InputError, SchemaError
from hub.ingesting.block import Block
from hub.schema import ClassLabel, ColumnType
from hub.schema.base import brief

MEDIA = ("Image", "Audio", "Video")


def is_media(type: ColumnType) -> bool:
    return type.__class__.__name__ in MEDIA


def declared_types(schema: Any) -> dict[str, ColumnType]:
    found: dict[str, ColumnType] = {}
    with suppress(msgspec.DecodeError, SchemaError, KeyError, TypeError, AttributeError):  # It is only a hint.
        for name, feature in msgspec.json.decode(schema.metadata[b"huggingface"])["info"]["features"].items():
            kind = feature.get("_type") if isinstance(feature, dict) and name in schema.names else None
            if kind == "ClassLabel":
                found[name] = ClassLabel(feature["names"])
            elif kind in MEDIA:
                found[name] = getattr(types, kind)()
    return found


def arrow_block(
    table: Any, declared: Mapping[str, ColumnType], place: Callable[[int], str], local: bool = True
) -> Block:
    """Only a table that the user holds, a `local` one, may stand for other files by their paths."""
    values = dict(zip(table.schema.names, table.columns))
    if len(values) < table.num_columns:
        raise InputError(f"the table repeats a name among {brief(table.schema.names)}. Rename its columns.")
    declared = {name: type for name, type in declared.items() if name in values}
    nbytes = table.nbytes
    for name, type in declared.items():
        given = values[name].to_pylist()
        if isinstance(type, ClassLabel):
            # By name, since another file may number them otherwise. -1 is Hugging Face's missing label.
            names = dict(enumerate(type.names or ())) | {-1: None}
            values[name] = [names.get(each, each) for each in given]
        else:
            values[name] = [_media(each, local) for each in given]
            nbytes += sum(1 << 18 for each in values[name] if isinstance(each, Path))
    return Block(values, nbytes, place, types=declared)


def _media(value: Any, local: bool) -> Any:
    if not isinstance(value, dict):
        return value
    return value.get("bytes") or (Path(value["path"]) if local and value.get("path") else value)
