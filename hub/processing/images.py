"""Functions on pictures: arrays of height, width and perhaps channels. In a dict they change the one such column."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hub.errors import SchemaError, UsageError, brief
from hub.processing import resampling
from hub.processing.batches import numbers, on_arrays, on_one, values
from hub.processing.resampling import METHODS
from hub.runtime import threads
from hub.schema import image_files, pixels
from hub.schema.image import Undecoded
from hub.views.ops.choose import whole_number

MAX_PIXELS = 1 << 28


def resize(batch: Any, size: int | tuple[int, int], method: str = "bilinear", draft: bool = False) -> Any:
    """To (height, width), or with one number, so that the shorter side has that length.

    The methods are Pillow's, to within rounding. Use "nearest" for masks: the others compute in uint8 or float32.
    With `draft`, a JPEG that comes straight from a dataset is decoded at 1/2, 1/4 or 1/8 of its size where that still
    covers the result. That is quicker, and changes the pixels slightly.
    """
    if method not in METHODS:
        raise UsageError(f"method is {brief(method)}. Use one of {', '.join(METHODS)}.")
    wanted = _pair(size)

    def target(height: int, width: int) -> tuple[int, int]:
        if not height or not width:
            raise SchemaError("the picture is empty, as one that was never written is. Leave its row out.")
        found = wanted if np.ndim(size) else tuple(wanted[0] * side // min(height, width) for side in (height, width))
        if found[0] * found[1] > MAX_PIXELS:
            raise UsageError(f"{found} is past the limit of {MAX_PIXELS:,} pixels. Choose a smaller size.")
        return found[1], found[0]

    def one(cell: Any) -> Any:
        if cell is None:
            return None
        if not isinstance(cell, Undecoded):
            array = _checked(numbers(cell)[None])[0]
            return resampling.from_array(array, target(*array.shape[:2]), method)
        # Without `draft`, the same pixels as from the array, which is never made.
        with image_files.opened(cell.file) as picture:
            channels = cell.type.channels or image_files.own_channels(picture)
            found = target(*image_files.upright_size(picture)[::-1])
            box = image_files.draft(picture, found) if draft and method != "nearest" else None
            picture = image_files.eight_bit(picture, channels)
        return cell.type.shaped(resampling.from_picture(picture, channels, found, method, box))

    def every(cells: Any) -> Any:
        found = list(values(cells))
        # The largest files go first, so that no core is left waiting for one at the end.
        order = sorted(range(len(found)), key=lambda row: -len(getattr(found[row], "file", ())))
        for row, resized in zip(order, threads.compute.share(one, [found[row] for row in order])):
            found[row] = resized
        return _stacked(found) if np.ndim(size) else found

    return _on_pictures(batch, every)


resize.hub_form = "undecoded"  # type: ignore[attr-defined]


def center_crop(batch: Any, size: int | tuple[int, int]) -> Any:
    """The middle (height, width), or with one number, a square."""
    height, width = _pair(size)

    def crop(pictures: np.ndarray) -> np.ndarray:
        top, left = (_checked(pictures).shape[1] - height) // 2, (pictures.shape[2] - width) // 2
        if min(top, left) < 0:
            raise SchemaError(f"a picture of {pictures.shape[1:3]} is smaller than {(height, width)}. Resize it first.")
        return pictures[:, top : top + height, left : left + width].copy()

    return _on_pictures(batch, lambda cells: _stacked(on_arrays(cells, crop)))


def remove_alpha(batch: Any, background: Any = None) -> Any:
    """Lays pictures with 2 or 4 channels over a colour, by default white. Others stay as they are."""

    def blend(pictures: np.ndarray) -> np.ndarray:
        return pixels.blend(pictures, background) if _checked(pictures).shape[3:] in ((2,), (4,)) else pictures

    return _on_pictures(batch, lambda cells: on_arrays(cells, blend))


def normalize(batch: Any, mean: Any = 0.0, std: Any = 1.0, channels_first: bool = False) -> Any:
    """(x - mean) / std as float32, with one number or one for each channel. It takes any column of numbers.

    Pictures of uint8 or uint16 are first scaled to run from 0 to 1. `channels_first` gives torch's layout.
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
        found = rows.astype(working, order="C")
        found -= shift
        found /= spread
        return found.astype(np.float32, copy=False)

    return _on_pictures(batch, lambda cells: on_arrays(cells, scale))


def _on_pictures(batch: Any, change: Callable[[Any], Any]) -> Any:
    return on_one(
        batch, change, lambda cell: isinstance(cell, Undecoded) or getattr(cell, "ndim", 0) in (2, 3), "pictures"
    )


def _checked(pictures: np.ndarray) -> np.ndarray:
    if pictures.ndim not in (3, 4):
        raise SchemaError(f"expected a picture, got shape {pictures.shape[1:]}. Name a column of pictures with on=.")
    return pictures


def _pair(size: Any) -> tuple[int, int]:
    if np.shape(size) not in ((), (2,)):
        raise UsageError(f"size is {brief(size)}. Give (height, width), or one number.")
    height, width = (whole_number("size", side) for side in np.broadcast_to(size, 2))
    return height, width


def _stacked(cells: Any) -> Any:
    alike = isinstance(cells, list) and len({None if cell is None else (cell.shape, cell.dtype) for cell in cells}) == 1
    return np.stack(cells) if alike and cells[0] is not None else cells
