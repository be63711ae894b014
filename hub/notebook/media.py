"""Pictures, sound and video, as small files that a page can hold."""

from __future__ import annotations

import base64
import io
import math
import wave
from typing import Any

import numpy as np

from hub.notebook.cell import Cell
from hub.notebook.peek import Peek
from hub.notebook.plain import size
from hub.schema import Image

SIDE = 176  # twice the height that it is shown at, for dense screens
HEADER_BYTES = 1 << 17
SOUND_BYTES = 1 << 18


class Budget:
    def __init__(self, nbytes: int, rows: int) -> None:
        self.left = nbytes

    def take(self, nbytes: int) -> bool:
        fits = nbytes <= self.left
        self.left -= nbytes * fits
        return fits


def is_media(type: Any) -> bool:
    return isinstance(type, Image)


def stored_cell(peek, type, budget):
    return computed_cell(peek.head("values", None).reshape(peek.shape(type)), type)


def computed_cell(value, type):
    return None


def measure(peek, type):
    return peek.shape(type), peek.measure("values")[1]
