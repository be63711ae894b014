"""What Arrow's types cannot say of a column, in the words of Hugging Face's features."""

from dataclasses import replace

import msgspec
import pyarrow as pa

from hub.batches.field import Field
from hub.schema import Audio, ClassLabel, Image, List, Mask
from hub.schema.base import Form
from hub.schema.image_files import MODES
from hub.schema.lists import innermost
from hub.schema.media import Media
from hub.views.node import Node
from hub.views.projection import in_forms, one_column
from hub.views.tree import is_stored, may_hold


def with_files(node: Node, every_picture: bool = False) -> Node:
    """Reads as files the columns that hold some, where the arrays among them can be made into files too."""
    forms: dict[str, Form] = {}
    for name, field in node.known_schema.items():
        kind = innermost(field.type)
        if isinstance(kind, Media) and field.basis == "declared" and is_stored(column := one_column(node, name)):
            fits_file = isinstance(kind, Image) and kind.fits_file
            has_arrays = may_hold(column, "values")  # type: ignore[arg-type]  # a stored part, like "file"
            if (fits_file and every_picture) or (may_hold(column, "file") and (fits_file or not has_arrays)):
                forms[name] = "file"
    return in_forms(node, forms)


def described(schema: pa.Schema, node: Node) -> pa.Schema:
    features = {name: feature for name, field in node.known_schema.items() if (feature := _feature(field))}
    # What features cannot say: a mask's names, and the rate of recordings that are arrays.
    own = {
        name: field.type.to_json()
        for name, field in node.known_schema.items()
        if field.basis == "declared" and isinstance(innermost(field.type), Mask | Audio)
    }
    notes = {"huggingface": {"info": {"features": features}}} | ({"hub": own} if own else {})
    return schema.with_metadata({key: msgspec.json.encode(note) for key, note in notes.items()})


def _feature(field: Field) -> dict[str, object] | None:
    kind = field.type
    if isinstance(kind, List):
        item = _feature(replace(field, type=kind.type))
        return item and {"_type": "List", "feature": item}
    if isinstance(kind, ClassLabel) and kind.num_classes and field.classes and field.basis == "declared":
        named = {"names": kind.names} if kind.names else {"num_classes": kind.num_classes}
        feature: dict[str, object] = {"_type": "ClassLabel", **named}
        for axis in reversed(kind.shape):
            feature = {"_type": "List", "feature": feature, "length": axis or -1}
        return feature
    if field.form != "file":
        return None
    if isinstance(kind, Image):
        return {
            "_type": "Image",
            "mode": MODES[kind.channels or 0] if kind.fits_file and not isinstance(kind, Mask) else None,
        }
    if isinstance(kind, Audio):
        return {"_type": "Audio", "sampling_rate": kind.sample_rate, "num_channels": 1 if kind.mono else None}
    return {"_type": "Video"}
