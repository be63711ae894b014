"""A dataset with a column of every type, and the values that went into it."""

import datetime

import numpy as np

import hub
from hub.schema import Bytes, Chat, ClassLabel, Image, Json, Tensor, Text

PIXELS = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
COLUMNS = {
    "int": ("int64", [2**62 + 1, None, -3]),
    "unsigned": ("uint64", [2**64 - 1, None, 0]),
    "half": ("float16", [0.5, None, -2.0]),
    "flag": ("bool", [True, None, False]),
    "time": ("datetime64[us]", [datetime.datetime(2020, 1, 2, 3, 4, 5, 6), None, datetime.datetime(1900, 1, 1)]),
    "day": ("datetime64[D]", [datetime.date(2020, 1, 2), None, datetime.date(1900, 1, 1)]),
    "text": (Text(tokenizer=False), ['naïve, "quoted"\nline', None, ""]),
    "label": (ClassLabel(["cat", "dog"]), [1, None, 0]),
    "fixed": (Tensor((2, 2), "int16"), [[[1, 2], [3, 4]], None, [[5, 6], [7, 8]]]),
    "ragged": (Tensor(), [[1.5, 2.0], None, []]),
    "boxes": (Tensor((None, 2), "int32"), [[[1, 2], [3, 4]], None, []]),
    "bands": (Tensor((2, None), "bool"), [[[True], [False]], None, [[True, True], [False, True]]]),
    "image": (Image(), [PIXELS.tolist(), None, PIXELS[:1, :3].tolist()]),
    "json": (Json(), [{"a": [1, None]}, None, "text"]),
    "chat": (Chat(tokenizer=False), [[{"role": "user", "content": "hi", "name": "x"}], None, []]),
    "bytes": (Bytes(), [b"\0\xff\0", None, b""]),
    "group/inner": ("float32", [0.25, None, 1.0]),
}
VALUES = {name: values for name, (_, values) in COLUMNS.items()}


def every_type(tag="every"):
    ds = hub.Dataset(tag, "w", schema={name: kind for name, (kind, _) in COLUMNS.items()})
    ds.extend(VALUES | {"boxes": [[[1, 2], [3, 4]], None, np.zeros((0, 2))]})
    ds.commit()
    return ds


def sentences(tokenizer, tag="sentences"):
    texts = [f"Sentence number {row} " + "goes on " * (row % 5) for row in range(40)]
    ds = hub.Dataset(tag, "w", schema={"text": Text(), "label": ClassLabel(["even", "odd"])}, tokenizer=tokenizer)
    ds.extend({"text": texts, "label": [row % 2 for row in range(40)]})
    return ds, texts
