"""Changes the size of one picture. Sizes are Pillow's: width, then height."""

import numpy as np
from PIL import Image

from hub.schema import image_files, pixels

try:
    import cykooz_resizer as simd
except ImportError:  # It has no wheel for this platform.
    simd = None

METHODS = {each.name.lower(): each for each in Image.Resampling}
SIMD_FILTERS = {"bilinear": "bilinear", "bicubic": "catmull_rom", "lanczos": "lanczos3"}


def from_picture(
    picture: Image.Image,
    channels: int,
    size: tuple[int, int],
    method: str,
    box: tuple[float, float, float, float] | None = None,
) -> np.ndarray:
    """From 8 bits a channel. Grey is resized once, whatever the number of channels that it has to fill."""
    if simd is None or picture.mode not in ("L", "RGB") or method not in SIMD_FILTERS:
        return image_files.from_eight_bit(picture.resize(size, METHODS[method], box), channels)
    # Pillow's own filters, in about a third of the time.
    crop = box and simd.CropBox(box[0], box[1], box[2] - box[0], box[3] - box[1])
    options = simd.ResizeOptions(simd.ResizeAlg.convolution(simd.FilterType[SIMD_FILTERS[method]]), crop_box=crop)
    resized = Image.new(picture.mode, size)
    simd.Resizer().resize_pil(picture, resized, options)
    return image_files.from_eight_bit(resized, channels)


def from_array(array: np.ndarray, size: tuple[int, int], method: str) -> np.ndarray:
    planes = np.atleast_3d(array)
    if array.dtype == np.uint8 and planes.shape[2] in image_files.MODES:
        resized = from_picture(image_files.from_array(array), planes.shape[2], size, method)
    elif method == "nearest":  # Pillow chooses the pixels, which keep every bit.
        chosen = Image.fromarray(np.arange(planes[..., 0].size, dtype=np.int32).reshape(array.shape[:2]))
        resized = planes.reshape(-1, planes.shape[2])[np.array(chosen.resize(size, METHODS[method]))]
    else:
        floats = planes.astype(np.float32).transpose(2, 0, 1)
        resized = np.dstack([np.array(Image.fromarray(each).resize(size, METHODS[method])) for each in floats])
        if array.dtype.kind != "f":
            low = 0 if array.dtype.kind == "b" else np.iinfo(array.dtype).min
            resized = resized.astype(np.float64).clip(low, pixels.brightest(array.dtype))
        resized = pixels.rounded(resized, array.dtype)
    return resized.reshape(size[1], size[0], *array.shape[2:])
