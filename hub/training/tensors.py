"""Padded batches as torch tensors."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from hub.batches.collate import Collator

INT64, INT32 = np.dtype(np.int64), np.dtype(np.int32)
PLAIN = {str, bytes, int, float, bool, type(None)}


def to_tensor(value: Any) -> Any:
    """A tensor for an array or a number. Anything else, such as text, comes back as it is."""
    if type(value) is np.ndarray and (value.dtype is INT64 or value.dtype is INT32) and value.flags.carray:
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


def nested(convert: Callable[[object], object], value: object) -> object:
    """Converts a value, or all that its dicts, lists and tuples hold."""
    if not isinstance(value, dict | list | tuple):
        return convert(value)
    if PLAIN.issuperset(map(type, value.values() if isinstance(value, dict) else value)):
        return value
    if isinstance(value, dict):
        return {key: nested(convert, each) for key, each in value.items()}
    items = [nested(convert, each) for each in value]
    return items if isinstance(value, list) else getattr(value, "_make", tuple)(items)


def to_tensors(columns: dict[str, Any], collator: Collator) -> dict[str, Any]:
    """A batch's columns, or a row's. Only a function's results can have arrays nested in them."""
    tensors: dict[str, Any] = {}
    last = tensor = None
    for name, value in columns.items():
        if value is not last:  # cu_seq_lens_q and _k are one array, and a tensor is slow to make.
            plain = type(value) is np.ndarray or ((padding := collator.paddings.get(name)) and padding.declared)
            last, tensor = value, to_tensor(value) if plain else nested(to_tensor, value)
        tensors[name] = tensor
    return tensors


def to_device(name: str, value: Any, device: torch.device) -> Any:
    if isinstance(value, list):
        return nested(lambda each: to_device(name, each, device), value)
    # Flash attention reads these two as plain numbers, which on a GPU would make every layer wait for it.
    if not isinstance(value, torch.Tensor) or name in ("max_length_q", "max_length_k"):
        return value
    # From pinned memory, the copy overlaps with the step that the GPU is still running.
    pinned = device.type == "cuda"
    return (value.pin_memory() if pinned else value).to(device, non_blocking=pinned)
