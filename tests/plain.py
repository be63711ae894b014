"""Makes what hub returns comparable with plain lists."""

import numpy as np


def plain(value):
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, np.ma.MaskedArray):
        return [None if np.ma.getmaskarray(value)[row].all() else value.data[row].tolist() for row in range(len(value))]
    return value.tolist() if hasattr(value, "tolist") else value


def letters(text):
    """A tokenizer that needs no download."""
    return [ord(character) for character in text]
