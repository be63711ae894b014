"""Arrow tables as blocks, with the classes and media that Hugging Face notes in their schema."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from hub import schema as types
from hub.arrays.arrow import Arrow
from hub.errors import InputError, SchemaError, brief
from hub.ingesting.block import Block
from hub.ingesting.files.paths import as_path_records
from hub.ingesting.flatten import holds_chats
from hub.schema import ClassLabel, ColumnType, Json

if TYPE_CHECKING:
    import pyarrow as pa

MEDIA = ("Image", "Audio", "Video")
CHAT_SAMPLE_ROWS = 64


def declared_types(schema: pa.Schema) -> dict[str, ColumnType]:
    declared: dict[str, ColumnType] = {}
    with suppress(msgspec.DecodeError, SchemaError, KeyError, TypeError, AttributeError):  # It is only a hint.
        for name, feature in msgspec.json.decode(schema.metadata[b"huggingface"])["info"]["features"].items():
            kind = feature.get("_type") if isinstance(feature, dict) and name in schema.names else None
            if kind == "ClassLabel":
                declared[name] = ClassLabel(feature["names"])
            elif kind in MEDIA:
                declared[name] = getattr(types, kind)()
    for field in schema:
        if getattr(field.type, "extension_name", None) == "arrow.json" and field.name not in declared:
            declared[field.name] = Json()
    return declared


def arrow_block(
    table: pa.Table | pa.RecordBatch,
    declared: Mapping[str, ColumnType],
    place: Callable[[int], str],
    local: bool = True,
) -> Block:
    """Only a table that the user holds, a `local` one, may stand for other files by their paths."""
    values = dict(zip(table.schema.names, table.columns))
    if len(values) < table.num_columns:
        raise InputError(f"the table repeats a name among {brief(table.schema.names)}. Rename its columns.")
    # Chats are exported as JSON, and are to be recognized again.
    declared = {
        name: type
        for name, type in declared.items()
        if name in values and not (isinstance(type, Json) and holds_chats(values[name][:CHAT_SAMPLE_ROWS]))
    }
    nbytes = sum(map(_decoded_bytes, values.values()))
    for name, type in declared.items():
        if isinstance(type, Json):
            continue
        given = values[name].to_pylist()
        if isinstance(type, ClassLabel):
            # By name, since another file may number them otherwise. -1 is Hugging Face's missing label.
            names = dict(enumerate(type.names or ())) | {-1: None}
            values[name] = [names.get(each, each) for each in given]
        else:
            values[name] = [_media(each, local) for each in as_path_records(given)]
            nbytes += sum(1 << 18 for each in values[name] if isinstance(each, Path))
    return Block(values, nbytes, place, types=declared)


def _decoded_bytes(values: Arrow) -> int:
    """A dictionary's value counts for each row that has it."""
    if not hasattr(values.type, "index_type"):
        return max(values.nbytes, len(values))
    chunks = getattr(values, "chunks", [values])
    return sum(len(chunk) * chunk.dictionary.nbytes // max(1, len(chunk.dictionary)) for chunk in chunks)


def _media(value: object, local: bool) -> object:
    if not isinstance(value, dict):
        return value
    return value.get("bytes") or (Path(value["path"]) if local and value.get("path") else value)
