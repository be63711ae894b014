"""Padded batches as torch tensors."""

from typing import Any

import numpy as np
import torch

INT64 = np.dtype(np.int64)


def to_tensor(value: Any) -> Any:
    """A tensor for an array or a number. Anything else, such as text, comes back as it is."""
    if type(value) is np.ndarray and value.dtype is INT64 and value.flags.carray:
        return torch.from_numpy(value)
    if isinstance(value, np.generic) and value.dtype.kind in "biufcM":
        value = np.asarray(value)
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biufcM":
        return value
    dtype = value.dtype
    if dtype.kind == "M" or (dtype.kind == "u" and dtype.itemsize in (2, 4)):  # torch can do little with these
        value = value.astype(np.int64)
    elif not value.flags.writeable or not dtype.isnative or (value.ndim and min(value.strides) < 0):
        value = np.array(value, dtype.newbyteorder("="), order="C")
    return torch.from_numpy(value)


def to_device(value: Any, device: torch.device) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    # From pinned memory, the copy overlaps with the step that the GPU is still running.
    pinned = device.type == "cuda"
    return (value.pin_memory() if pinned else value).to(device, non_blocking=pinned)
