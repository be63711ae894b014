"""Functions on pictures: arrays of height, width and perhaps channels. In a dict they change the one such column."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from hub.arguments import whole_number
from hub.arrays.cells import Cells
from hub.errors import SchemaError, UsageError, brief
from hub.processing import resampling
from hub.processing.batches import UserBatch, numbers, on_arrays, on_one
from hub.processing.resampling import METHODS
from hub.runtime import threads
from hub.schema import image_files, pixels
from hub.schema.image import Undecoded

MAX_PIXELS = 1 << 28
Method = Literal["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"]


def resize(
    batch: UserBatch, size: int | tuple[int, int], method: Method = "bilinear", draft: bool = False
) -> UserBatch:
    """Resizes pictures.

    Args:
        batch: A column of pictures, or a dict with some.
        size: (height, width), or one number for the length of the shorter side.
        method: One of Pillow's, equal to within rounding. In transform(), a Mask's default is "nearest", since
            the others blend values, in uint8 or float32.
        draft: Whether a JPEG that comes straight from a dataset is decoded at 1/2, 1/4 or 1/8 of its size, where that
            still covers the result. That is quicker, and changes the pixels slightly.

    Example:
        >>> hub.processing.resize(np.zeros((1, 8, 12, 3), "uint8"), 4)[0].shape
        (4, 6, 3)
    """
    if method not in METHODS:
        raise UsageError(f"method is {brief(method)}. Use one of {', '.join(METHODS)}.")
    wanted = _pair(size)

    def target(height: int, width: int) -> tuple[int, int]:
        if not height or not width:
            raise SchemaError("the picture is empty, as one that was never written is. Leave its row out.")
        result = wanted if np.ndim(size) else tuple(wanted[0] * side // min(height, width) for side in (height, width))
        if result[0] * result[1] > MAX_PIXELS:
            raise UsageError(f"{result} is past the limit of {MAX_PIXELS:,} pixels. Choose a smaller size.")
        return result[1], result[0]

    def one(cell: object) -> np.ndarray | None:
        if cell is None:
            return None
        if not isinstance(cell, Undecoded):
            array = _checked(numbers(cell)[None])[0]
            return resampling.from_array(array, target(*array.shape[:2]), method)
        # Without `draft`, the same pixels as from the array, which is never made.
        with image_files.opened(cell.file) as picture:
            channels = cell.type.channels or image_files.own_channels(picture)
            result = target(*image_files.upright_size(picture)[::-1])
            box = image_files.draft(picture, result) if draft and method != "nearest" else None
            picture = image_files.eight_bit(picture, channels)
        return cell.type.shaped(resampling.from_picture(picture, channels, result, method, box))

    def every(cells: Cells) -> UserBatch:
        result = list(cells.to_list())
        # The largest files go first, so that no core is left waiting for one at the end.
        order = sorted(range(len(result)), key=lambda row: -len(getattr(result[row], "file", ())))
        for row, resized in zip(order, threads.compute.share(one, [result[row] for row in order])):
            result[row] = resized
        return _stacked(result) if np.ndim(size) else result

    return _on_pictures(batch, every)


resize.hub_mask_defaults = {"method": "nearest"}  # type: ignore[attr-defined]
resize.hub_form = "undecoded"  # type: ignore[attr-defined]


def center_crop(batch: UserBatch, size: int | tuple[int, int]) -> UserBatch:
    """Cuts out the middle of pictures.

    Args:
        batch: A column of pictures, or a dict with some.
        size: (height, width), or one number for a square.

    Example:
        >>> hub.processing.center_crop(np.zeros((1, 8, 12, 3), "uint8"), 4)[0].shape
        (4, 4, 3)
    """
    height, width = _pair(size)

    def crop(pictures: np.ndarray) -> np.ndarray:
        top, left = (_checked(pictures).shape[1] - height) // 2, (pictures.shape[2] - width) // 2
        if min(top, left) < 0:
            raise SchemaError(f"a picture of {pictures.shape[1:3]} is smaller than {(height, width)}. Resize it first.")
        return pictures[:, top : top + height, left : left + width].copy()

    return _on_pictures(batch, lambda cells: _stacked(on_arrays(cells, crop)))


def remove_alpha(batch: UserBatch, background: ArrayLike | None = None) -> UserBatch:
    """Lays pictures with 2 or 4 channels over a colour. Others stay as they are.

    Args:
        batch: A column of pictures, or a dict with some.
        background: The colour. By default, white.

    Example:
        >>> hub.processing.remove_alpha(np.zeros((1, 1, 1, 4), "uint8"))[0].tolist()
        [[[255, 255, 255]]]
    """

    def blend(pictures: np.ndarray) -> np.ndarray:
        return pixels.blend(pictures, background) if _checked(pictures).shape[3:] in ((2,), (4,)) else pictures

    return _on_pictures(batch, lambda cells: on_arrays(cells, blend))


def normalize(batch: UserBatch, mean: ArrayLike = 0.0, std: ArrayLike = 1.0, channels_first: bool = False) -> UserBatch:
    """Returns (x - mean) / std as float32. Pictures of uint8 or uint16 are first scaled to run from 0 to 1.

    Args:
        batch: Any column of numbers, or a dict with pictures.
        mean: One number, or one for each channel.
        std: One number, or one for each channel.
        channels_first: Whether to give torch's layout.

    Example:
        >>> hub.processing.normalize(np.array([1.0, 5.0]), mean=3, std=2).tolist()
        [-1.0, 1.0]
    """
    mean, std = np.asarray(mean, np.float64), np.asarray(std, np.float64)
    if max(mean.ndim, std.ndim) > 1 or not std.all():
        raise UsageError("mean and std are each a number, or one for each channel, and std is never 0.")

    def scale(rows: np.ndarray) -> np.ndarray:
        if {mean.size, std.size} - {1, rows.shape[-1] if rows.ndim > 1 else 1}:
            raise SchemaError(f"mean and std do not match the last axis of shape {rows.shape[1:]}.")
        full = pixels.brightest(rows.dtype) if rows.ndim > 2 and rows.dtype in (np.uint8, np.uint16) else 1
        working = np.result_type(rows.dtype, np.float32)
        shift, spread = (mean * full).astype(working), (std * full).astype(working)
        if channels_first:
            rows = _checked(rows)[:, None] if rows.ndim == 3 else _checked(rows).transpose(0, 3, 1, 2)
            shift, spread = shift.reshape(-1, 1, 1), spread.reshape(-1, 1, 1)
        result = rows.astype(working, order="C")
        result -= shift
        result /= spread
        return result.astype(np.float32, copy=False)

    return _on_pictures(batch, lambda cells: on_arrays(cells, scale))


def _on_pictures(batch: UserBatch, change: Callable[[Cells], UserBatch]) -> UserBatch:
    return on_one(
        batch, change, lambda cell: isinstance(cell, Undecoded) or getattr(cell, "ndim", 0) in (2, 3), "pictures"
    )


def _checked(pictures: np.ndarray) -> np.ndarray:
    if pictures.ndim not in (3, 4):
        raise SchemaError(f"expected a picture, got shape {pictures.shape[1:]}. Name a column of pictures with on=.")
    return pictures


def _pair(size: int | tuple[int, int]) -> tuple[int, int]:
    if np.shape(size) not in ((), (2,)):
        raise UsageError(f"size is {brief(size)}. Give (height, width), or one number.")
    height, width = (whole_number("size", side) for side in np.broadcast_to(size, 2))
    return height, width


def _stacked(cells: UserBatch) -> UserBatch:
    alike = isinstance(cells, list) and len({None if cell is None else (cell.shape, cell.dtype) for cell in cells}) == 1
    return np.stack(cells) if alike and cells[0] is not None else cells
