"""The classes and media that Hugging Face's features describe, at any depth, as column types."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from hub.arrays.cells import Cells, Fixed, Objects
from hub.arrays.ragged import Ragged
from hub.errors import SchemaError
from hub.ingesting.pictures import ANY_PICTURE
from hub.schema import Audio, ClassLabel, ColumnType, Image, Json, List, Mask, Text, Video, image_files
from hub.schema.base import from_json
from hub.schema.class_label import IGNORED_LABEL
from hub.schema.lists import innermost

if TYPE_CHECKING:
    import pyarrow as pa

MISSING_LABEL = -1
MALFORMED = (msgspec.DecodeError, SchemaError, LookupError, TypeError, AttributeError, RecursionError)


def declared_types(schema: pa.Schema) -> dict[str, ColumnType]:
    """By flat name. The notes are only hints, so one that is malformed is passed over."""
    features, own = _note(schema, b"huggingface", "info", "features"), _note(schema, b"hub")
    declared: dict[str, ColumnType] = {}
    for field in schema:
        with suppress(*MALFORMED):
            declared |= _types(field.name, features.get(field.name), field.type)
        if getattr(field.type, "extension_name", None) == "arrow.json":
            declared.setdefault(field.name, Json())
        elif field.name in own:
            with suppress(*MALFORMED):
                if isinstance(innermost(exported := from_json(own[field.name])), Mask | Audio):
                    declared[field.name] = exported
    return declared


def _note(schema: pa.Schema, key: bytes, *path: str) -> dict[str, Any]:
    with suppress(*MALFORMED):
        note = msgspec.json.decode(schema.metadata[key])
        for step in path:
            note = note[step]
        return note if isinstance(note, dict) else {}
    return {}


def _types(name: str, feature: Any, stored: pa.DataType) -> Iterator[tuple[str, ColumnType]]:
    if isinstance(feature, list):  # as before datasets 4
        feature = {"_type": "List", "feature": feature[0]}
    if not isinstance(feature, dict):
        return
    match feature.get("_type"):
        case "ClassLabel" if "int" in str(stored) and not stored.num_fields:
            yield (
                name,
                ClassLabel(feature["names"]) if feature.get("names") else ClassLabel(None, feature["num_classes"]),
            )
        case "Image":
            yield name, Image() if feature.get("mode") in image_files.MODES.values() else ANY_PICTURE
        case "Audio":
            yield name, Audio(feature.get("sampling_rate"), mono=feature.get("num_channels") == 1)
        case "Video":
            yield name, Video()
        case "List" | "LargeList" | "Sequence" if hasattr(stored, "value_field"):
            for inner, type in _types(name, feature["feature"], stored.value_type):
                yield inner, _several(type, getattr(stored, "list_size", None))
        case "Sequence":  # Of a dict, it is stored as a dict of lists.
            yield from _types(name, {key: [each] for key, each in feature["feature"].items()}, stored)
        case None | dict() | list():
            for field in stored.fields:
                yield from _types(f"{name}/{field.name}", feature.get(field.name), field.type)


def _several(type: ColumnType, count: int | None) -> ColumnType:
    if isinstance(type, ClassLabel) and None not in type.shape:
        return ClassLabel(type.names, type.num_classes, (count, *type.shape))
    return List(type)


def with_files(rows: list[Any], local: bool, files: list[object]) -> list[Any]:
    """With bytes, or if `local` a path, for each record of a file in these lists. Those are added to `files`."""

    def found(value: object) -> object:
        if isinstance(value, list):
            return value if value and isinstance(value[0], int | float) else list(map(found, value))
        value = {"path": value} if isinstance(value, str) else value
        if isinstance(value, dict):
            value = value.get("bytes") or (Path(value["path"]) if local and value.get("path") else value)
        files.append(value)
        return value

    return list(map(found, rows))


def classes_for(values: Cells, own: ColumnType, target: ColumnType | None) -> Cells:
    """A source's class numbers for a column: by name where it has names, since files may number them otherwise."""
    ours, theirs = innermost(own), innermost(target or own)
    if not isinstance(ours, ClassLabel):
        return values
    single = own is ours and not ours.shape
    if not single and not isinstance(theirs, ClassLabel | Text):
        return values
    names: dict[object, object] = {MISSING_LABEL: None, IGNORED_LABEL: None}
    if isinstance(theirs, ClassLabel) and theirs.names == ours.names:
        if isinstance(values, Fixed | Ragged) and values.values.min(initial=0) >= 0:
            return values
    elif isinstance(theirs, Text | Json) or getattr(theirs, "names", None) or theirs == ClassLabel():
        names |= enumerate(ours.names or ())

    def named(value: Any) -> object:
        value = value.tolist() if isinstance(value, np.ndarray) else value
        return list(map(named, value)) if isinstance(value, list) else names.get(value, value)

    return Objects(list(map(named, values.to_list())))
