"""Column types: what a value may be, and how it becomes flat arrays and back."""

from typing import TYPE_CHECKING, NoReturn

from hub import hints
from hub.schema.audio import Audio
from hub.schema.base import ColumnType
from hub.schema.chat import Chat
from hub.schema.class_label import ClassLabel
from hub.schema.image import Image
from hub.schema.lists import List
from hub.schema.mask import Mask
from hub.schema.opaque import Bytes, Json
from hub.schema.tensor import Scalar, Tensor
from hub.schema.text import Text
from hub.schema.video import Video

__all__ = [
    "Audio",
    "Bytes",
    "Chat",
    "ClassLabel",
    "ColumnType",
    "Image",
    "Json",
    "List",
    "Mask",
    "Scalar",
    "Tensor",
    "Text",
    "Video",
]

if not TYPE_CHECKING:  # Type checkers would take it to allow any name.

    def __getattr__(name: str) -> NoReturn:
        raise hints.no_attribute("module 'hub.schema'", name, hints.SCHEMA)
