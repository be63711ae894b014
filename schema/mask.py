"""Pictures of class numbers or depths."""

from collections.abc import Iterable
from typing import override

import numpy as np
from numpy.typing import DTypeLike

from hub.arrays.parts import Parts
from hub.errors import SchemaError, brief
from hub.schema import image_files
from hub.schema.base import Decoded, Form
from hub.schema.casting import ShapeLike, cast, check_shape
from hub.schema.class_label import class_names
from hub.schema.image import Image
from hub.schema.media import File

FILE_DTYPES = ("bool", "uint8", "uint16", "int32", "float32")


class Mask(Image):
    """A picture of class numbers or depths in each row. Its values are never converted to colours, or scaled.

    It takes an array, a PIL image, a path or a file's bytes. A palette picture reads as its indices.

    Args:
        shape: Height and width, with None for one that varies by row. A third axis is for several values a pixel.
        dtype: The dtype of the values. One that it cannot hold raises.
        names: The classes, in the order of their numbers. Other numbers, such as 255 for "ignore", are allowed.

    Example:
        >>> ds = hub.Dataset("scenes", schema={"mask": hub.schema.Mask(names=["sky", "road"])})
        >>> ds.append({"mask": [[0, 0], [1, 255]]})
        >>> ds["mask", 0].compute().tolist()
        [[0, 0], [1, 255]]
    """

    tag = "Mask"
    arguments = ("shape", "dtype", "names")
    format = 2

    def __init__(
        self, shape: ShapeLike = (None, None), dtype: DTypeLike = "uint8", names: Iterable[str] | None = None
    ) -> None:
        super().__init__(shape, dtype)
        self.names = class_names(names)
        if self.names and self.dtype.kind == "f":
            raise SchemaError(f"names are for class numbers, which are not {self.dtype}. Declare an integer dtype.")

    @override
    def capture_file(self, file: File) -> tuple[File, ...]:
        self._fitted(image_files.decode_values(file))
        return (file,)

    @override
    def capture_array(self, value: object) -> np.ndarray:
        if image_files.is_picture(value):
            with image_files.decoding():
                value = self._fitted(image_files.own_values(value))
        return super().capture_array(value)

    @override
    def decode_file(self, *file: np.ndarray) -> np.ndarray:
        return self._fitted(image_files.decode_values(file[0]))

    def _fitted(self, values: np.ndarray) -> np.ndarray:
        if len(self.shape) == 2 and values.shape[2] > 1:
            raise SchemaError(
                f"the picture has {values.shape[2]} channels, and the mask has one. Declare Image() for colours, "
                f"or Mask(shape=(None, None, {values.shape[2]})) for its numbers."
            )
        check_shape((values := self.shaped(values)).shape, self.shape, None)
        return cast(values, self.dtype)

    @property
    @override
    def fits_file(self) -> bool:
        return self.channels == 1 and self.dtype.name in FILE_DTYPES

    @override
    def to_file(self, cell: np.ndarray) -> bytes | None:
        if not self.fits_file or not cell.size:
            return None
        picture = image_files.from_array(cell.view(np.uint8) if cell.dtype == bool else cell)
        if picture.mode == "L":  # A palette is how other readers, and ingest, tell a mask from a grey photo.
            picture.putpalette(np.arange(256, dtype=np.uint8).repeat(3).tobytes())
        return image_files.lossless(picture)

    @override
    def needs(self, form: Form) -> tuple[str, ...] | None:
        return None if form == "undecoded" else super().needs(form)

    @override
    def _decode(self, parts: Parts, form: Form) -> Decoded:
        cells = super()._decode(parts, form)
        if form != "file" or not self.fits_file or not isinstance(cells, list):
            return cells
        return [
            self.to_file(self.decode_file(file)) if file and image_files.layout(file).kind == "grey" else file
            for file in cells
        ]

    @override
    def __repr__(self) -> str:
        text = super().__repr__()
        return text.replace(repr(self.names), brief(self.names)) if self.names else text
