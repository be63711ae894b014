"""A recording's samples together with their rate, for a column that declares none."""

import struct
from collections.abc import Iterable
from typing import Any, override

import numpy as np

from hub.errors import SchemaError


class Samples(np.ndarray):
    """An array that keeps its `sample_rate` through arithmetic and cropping. What may have resampled it has None."""

    sample_rate: int | None = None

    @override
    def __array_finalize__(self, source: Any) -> None:
        if self.ndim and self.shape[:1] == getattr(source, "shape", ())[:1]:
            self.sample_rate = getattr(source, "sample_rate", None)

    @override
    def __array_wrap__(self, array: np.ndarray, context: object = None, return_scalar: bool = False) -> Any:
        if return_scalar:
            return array[()]
        return at_rate(array, self.sample_rate) if array.shape[:1] == self.shape[:1] else np.asarray(array)

    @override
    def __getitem__(self, key: Any) -> Any:
        found, first = super().__getitem__(key), key[0] if isinstance(key, tuple) and key else key
        if isinstance(first, slice) and first.step in (None, 1):
            found.sample_rate = self.sample_rate
        return found

    @override
    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return at_rate, (np.asarray(self), self.sample_rate)

    @override
    def __repr__(self) -> str:
        return repr(np.asarray(self))


def at_rate(array: np.ndarray, rate: int | None) -> Samples:
    samples = array.view(Samples)
    samples.sample_rate = rate
    return samples


def require_one_rate(place: str, name: str, values: Iterable[object]) -> None:
    if len(rates := set(_rates(values))) > 1:
        raise SchemaError(
            f"{place}: column {name!r} has recordings of {min(rates):,} Hz and {max(rates):,} Hz, which cannot share "
            f"a batch. Give them one rate: store(tag, schema={{{name!r}: hub.schema.Audio(sample_rate=16_000)}})."
        )


def _rates(values: Iterable[object]) -> Iterable[int]:
    for value in values:
        if isinstance(value, Samples) and value.sample_rate:
            yield value.sample_rate
        elif type(value) is list and value and isinstance(value[0], Samples):
            yield from _rates(value)


def as_wav(samples: np.ndarray, rate: int) -> bytes:
    """Exactly these samples, of a dtype that Audio takes."""
    channels, width = samples.shape[1] if samples.ndim == 2 else 1, samples.itemsize
    encoding = 3 if samples.dtype.kind == "f" else 1
    layout = struct.pack("<HHIIHH", encoding, channels, rate, rate * channels * width, channels * width, 8 * width)
    head = struct.pack("<4sI8sI", b"RIFF", 36 + samples.nbytes, b"WAVEfmt ", len(layout))
    return head + layout + struct.pack("<4sI", b"data", samples.nbytes) + samples.tobytes()
