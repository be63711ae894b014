"""What Arrow's types cannot say of a column, in the words of Hugging Face's features."""

from typing import Any

import msgspec
import pyarrow as pa

from hub.schema import Audio, ClassLabel, Image
from hub.schema.image_files import MODES
from hub.schema.media import Media
from hub.views.node import Info, Node


def with_files(node: Node, every_picture: bool = False) -> Node:
    """Reads as files the columns that hold some, where the arrays among them can be made into files too."""
    for name, info in node.columns.items():
        if isinstance(info.type, Media) and (recast := node.recast(name, "file")) is not None:
            holds: Any = node.select([name], True).may_hold
            if getattr(info.type, "fits_png", False):
                node = recast if every_picture or holds("file") else node
            elif holds("file") and not holds("values"):
                node = recast
    return node


def described(schema: pa.Schema, node: Node) -> pa.Schema:
    features = {name: found for name, info in node.columns.items() if (found := _feature(info))}
    return schema.with_metadata({"huggingface": msgspec.json.encode({"info": {"features": features}})})


def _feature(info: Info) -> dict[str, Any] | None:
    kind = info.type
    if isinstance(kind, ClassLabel) and kind.num_classes and info.form == "value" and not info.changed:
        named = {"names": kind.names} if kind.names else {"num_classes": kind.num_classes}
        return {"_type": "ClassLabel", **named}
    if info.form != "file":
        return None
    if isinstance(kind, Image):
        return {"_type": "Image", "mode": MODES[kind.channels or 0] if kind.fits_png else None}
    if isinstance(kind, Audio):
        return {"_type": "Audio", "sampling_rate": kind.sample_rate, "num_channels": 1 if kind.mono else None}
    return {"_type": "Video"}
