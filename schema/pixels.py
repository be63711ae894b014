"""Arithmetic on pictures that are arrays, with their channels last."""

from typing import Any

import numpy as np

LUMA = np.array([0.299, 0.587, 0.114])


def brightest(dtype: np.dtype) -> float:
    """White, and full opacity."""
    return int(np.iinfo(dtype).max) if dtype.kind in "iu" else 1


def rounded(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return (values if dtype.kind == "f" else np.rint(values)).astype(dtype)


def blend(pixels: np.ndarray, background: Any = None) -> np.ndarray:
    """Lays pixels whose last channel is alpha over a background, by default white."""
    full = brightest(pixels.dtype)
    working = np.float32 if pixels.dtype == np.uint8 else np.result_type(pixels.dtype, 1.0)
    alpha = pixels[..., -1].astype(working) / full
    clear, found = 1 - alpha, np.empty_like(pixels[..., :-1], order="C")
    # Channel by channel, since numpy is slow along a short last axis.
    for channel, behind in enumerate(np.broadcast_to(full if background is None else background, found.shape[-1])):
        found[..., channel] = rounded(pixels[..., channel] * alpha + float(behind) * clear, pixels.dtype)
    return found


def with_channels(pixels: np.ndarray, channels: int) -> np.ndarray:
    """From and to grey, grey with alpha, RGB and RGBA."""
    has_alpha, wants_alpha = pixels.shape[2] % 2 == 0, channels % 2 == 0
    colour = pixels if not has_alpha else pixels[..., :-1] if wants_alpha else blend(pixels)
    if colour.shape[2] == 3 and channels < 3:
        colour = rounded(colour @ LUMA, pixels.dtype)[..., None]
    elif colour.shape[2] == 1 and channels >= 3:
        colour = colour.repeat(3, 2)
    if not wants_alpha:
        return colour
    return np.dstack([colour, pixels[..., -1] if has_alpha else np.full_like(pixels[..., 0], brightest(pixels.dtype))])
