"""Pictures."""

from typing import NamedTuple, override

import numpy as np
from numpy.typing import DTypeLike

from hub.arrays.convert import as_array, to_cells
from hub.arrays.parts import Parts
from hub.errors import SchemaError
from hub.schema import image_files
from hub.schema.base import Decoded, Form
from hub.schema.casting import ShapeLike, check_shape
from hub.schema.media import File, Media
from hub.schema.tensor import Tensor


class Undecoded(NamedTuple):
    """A stored file, for a function that can do its work more quickly while decoding it."""

    file: np.ndarray
    type: Image


class Image(Media, Tensor):
    """A picture in each row, read as an upright array of height, width and, with a third axis, channels.

    It takes an array, a PIL image, a path or a file's bytes. Files are kept byte for byte. They and PIL images get the
    declared channels: grey, grey with alpha, RGB or RGBA, or with None their own. An array must fit as it is.

    Args:
        shape: Height, width and channels, with None for an axis that varies by row.
        dtype: The dtype of the pixels.
        max_shape: A limit on each axis. Nothing is padded.

    Example:
        >>> ds = hub.Dataset("pictures", schema={"picture": hub.schema.Image()})
        >>> ds.append({"picture": np.zeros((4, 6, 3), "uint8")})
        >>> ds["picture"].shape, ds["picture", 0].shape
        ((1, None, None, 3), (4, 6, 3))
    """

    tag = "Image"

    def __init__(
        self, shape: ShapeLike = (None, None, 3), dtype: DTypeLike = "uint8", max_shape: ShapeLike = None
    ) -> None:
        super().__init__(shape, dtype, max_shape)
        if len(self.shape) not in (2, 3) or self.dtype.kind not in "biuf":
            raise SchemaError(
                f"a picture has a height, a width and perhaps channels, all of real numbers, unlike {self.shape} of "
                f"{self.dtype}. Use a Tensor."
            )
        self.channels = self.shape[2] if len(self.shape) == 3 else 1
        self.parts = (*self.parts, *self.file_parts)
        self.cell_part = self.step = None

    @override
    def capture_file(self, file: File) -> tuple[File, ...]:
        found = image_files.check(file, self._file_channels(), self.dtype)
        check_shape(found[: len(self.shape)], self.shape, self.max_shape)
        return (file,)

    @override
    def capture_array(self, value: object) -> np.ndarray:
        if image_files.is_picture(value):
            with image_files.decoding():
                value = self.shaped(image_files.to_array(value, self._file_channels(), self.dtype))
        array = as_array(value)
        grey = array.ndim == 2 and self.shape[2:] in ((1,), (None,))
        return super().capture_array(array[..., None] if grey else array)

    def _file_channels(self) -> int | None:
        if self.channels is not None and self.channels not in image_files.MODES:
            raise SchemaError(f"a picture file cannot fill shape {self.shape}. Declare 1 to 4 channels, last.")
        return self.channels

    def shaped(self, pixels: np.ndarray) -> np.ndarray:
        """Without the axis of channels, where none is declared."""
        return pixels if len(self.shape) == 3 else pixels[..., 0]

    @override
    def decode_file(self, *file: np.ndarray) -> np.ndarray:
        pixels = self.shaped(image_files.decode(file[0], self._file_channels(), self.dtype))
        check_shape(pixels.shape, self.shape, None)
        return pixels

    @property
    def fits_file(self) -> bool:
        """Whether its arrays can be made into files."""
        return self.dtype == np.uint8 and self.channels in image_files.MODES

    @override
    def to_file(self, cell: np.ndarray) -> bytes | None:
        return image_files.lossless(image_files.from_array(cell)) if self.fits_file and cell.size else None

    @override
    def needs(self, form: Form) -> tuple[str, ...] | None:
        return self.parts if form == "undecoded" and self.dtype == np.uint8 else super().needs(form)

    @override
    def _decode(self, parts: Parts, form: Form) -> Decoded:
        files = parts["file"]
        if form != "undecoded" or not len(files.values):
            return super()._decode(parts, form)
        bounds = files.offsets.tolist()
        return [
            Undecoded(files.values[start:stop], self) if start < stop else cell
            for start, stop, cell in zip(bounds, bounds[1:], to_cells(self.decode_arrays(parts)).to_list())
        ]
