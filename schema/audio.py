"""Recordings."""

import io
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, override

import numpy as np
from numpy.typing import DTypeLike

from hub.arrays.convert import as_array, is_arrow
from hub.arrays.parts import Parts
from hub.arrays.ragged import Ragged
from hub.errors import SchemaError, brief, import_extra
from hub.schema.base import Decoded, Form
from hub.schema.casting import cast, parse_dtype
from hub.schema.containers import first_stream, packets
from hub.schema.media import MAX_DECODED_BYTES, File, Media
from hub.schema.samples import Samples, as_wav, at_rate

SAMPLE_FORMATS = {"int16": "s16", "int32": "s32", "float32": "flt", "float64": "dbl"}
MAX_SAMPLE_RATE = 1 << 20


class Audio(Media):
    """A recording in each row, read as an array of samples, or of samples and channels where there are several.

    It takes an array, a path or a file's bytes. Files are kept byte for byte, and converted as they are read.

    Args:
        sample_rate: The rate that files are resampled to. An array is taken to have it already.
        mono: Whether to mix the channels down to one.
        dtype: "int16", "int32", "float32" or "float64". Floats run from -1 to 1.

    Example:
        >>> ds = hub.Dataset("speech", schema={"sound": hub.schema.Audio(16_000, mono=True)})
        >>> ds.append({"sound": np.zeros(8_000, "float32")})
        >>> ds["sound", 0].shape
        (8000,)
    """

    tag = "Audio"
    arguments = ("sample_rate", "mono", "dtype")
    parts = ("values", "shapes", "file")

    def __init__(self, sample_rate: int | None = None, mono: bool = False, dtype: DTypeLike = "float32") -> None:
        if sample_rate is not None and not (
            isinstance(sample_rate, int | np.integer) and 0 < sample_rate <= MAX_SAMPLE_RATE
        ):
            raise SchemaError(
                f"sample_rate is {brief(sample_rate)}. Give a whole number from 1 to {MAX_SAMPLE_RATE:,}."
            )
        self.sample_rate = None if sample_rate is None else int(sample_rate)
        self.mono = bool(mono)
        self.dtype = parse_dtype(dtype)
        if self.dtype.name not in SAMPLE_FORMATS:
            raise SchemaError(f"samples cannot be {self.dtype}. Use one of {', '.join(SAMPLE_FORMATS)}.")

    @override
    def capture(self, value: object) -> object:
        if isinstance(value, Samples) and (rate := value.sample_rate) and rate != self.sample_rate and value.size:
            own = Audio(rate, dtype=value.dtype if value.dtype.name in SAMPLE_FORMATS else self.dtype)
            value = as_wav(own.capture_array(value), rate)  # A file keeps its rate, and can be resampled.
        return super().capture(value)

    @override
    def capture_file(self, file: File) -> tuple[File, ...]:
        if not sum(map(len, self.stretches(file))):
            raise SchemaError("it holds no samples. Leave it out, or assign None.")
        return (file,)

    @override
    def capture_array(self, value: object) -> np.ndarray:
        array = as_array(value.to_pylist() if is_arrow(value) else value)
        channels_last = array.ndim == 2 and not self.mono and array.shape[1] <= max(len(array), 64)
        if array.ndim != 1 and not channels_last:
            wanted = "(samples,)" if self.mono else "(samples,) or (samples, channels)"
            raise SchemaError(f"expected shape {wanted}, got {array.shape}. Transpose it, or mix it down.")
        if array.dtype.kind in "iu" and self.dtype.kind == "f" and (np.abs(array.astype(float)) > 1).any():
            raise SchemaError(
                f"these samples are {array.dtype}, and the column's run from -1 to 1. "
                "Scale them (int16 by 1 / 32768), or declare Audio(dtype='int16')."
            )
        return np.array(cast(array, self.dtype), order="C")

    @override
    def encode_arrays(self, captured: Sequence[np.ndarray]) -> Parts:
        return {
            "values": Ragged.from_rows([each.reshape(-1) for each in captured], self.dtype),
            "shapes": Ragged.from_rows([np.array(each.shape) for each in captured], np.int64),
        }

    @override
    def decode_arrays(self, parts: Parts) -> Decoded:
        values = Ragged(parts["values"].values.astype(self.dtype, copy=False), parts["values"].offsets)
        return [
            cell.reshape(shape if len(shape) else 0) for cell, shape in zip(values.to_list(), parts["shapes"].to_list())
        ]

    @override
    def decode_file(self, *file: np.ndarray) -> np.ndarray:
        stretches = list(self.stretches(file[0]))
        samples = np.concatenate(stretches)
        samples = np.asarray(samples[:, 0] if samples.shape[1] == 1 else samples)
        return samples if self.sample_rate else at_rate(samples, stretches[0].sample_rate)

    @override
    def needs(self, form: Form) -> tuple[str, ...] | None:
        return self.parts if form == "assigned" else super().needs(form)

    @override
    def _decode(self, parts: Parts, form: Form) -> Decoded:
        cells: Any = super()._decode(parts, form)
        if form == "assigned" and self.sample_rate:  # for a column of another rate
            return [at_rate(cell, self.sample_rate) for cell in cells]
        # As a Ragged they are padded and masked in every batch, also in one whose rows are equally long.
        ragged = form == "value" and all(cell.ndim == 1 and not isinstance(cell, Samples) for cell in cells)
        return Ragged.from_rows(cells, self.dtype) if ragged else cells

    def stretches(self, file: File | io.RawIOBase) -> Iterator[Samples]:
        """A file's samples as they are decoded, in arrays of (samples, channels)."""
        av = import_extra("av", "media")
        total, open_ended = 0, _open_ended(file)
        with first_stream(file, "audio") as stream:
            resampler = av.AudioResampler(SAMPLE_FORMATS[self.dtype.name], rate=self.sample_rate, frame_size=1 << 16)
            for frame in chain((frame for packet in packets(stream, open_ended) for frame in packet.decode()), [None]):
                if frame is not None:
                    frame.pts = None  # Only the samples count, whatever gaps their times have.
                for block in resampler.resample(frame):
                    samples = block.to_ndarray().reshape(block.samples, -1)
                    if (total := total + samples.nbytes) > MAX_DECODED_BYTES:
                        raise SchemaError(f"it decodes to more than {MAX_DECODED_BYTES:,} bytes. Split it.")
                    samples = samples.mean(1, keepdims=True).astype(self.dtype) if self.mono else samples
                    yield at_rate(samples, block.sample_rate)


def _open_ended(file: File | io.RawIOBase) -> bool:
    """A WAV that was written to a pipe states the largest length, so it always seems cut."""
    if isinstance(file, io.RawIOBase | io.BufferedIOBase):
        file.seek(0)
        file = file.read(4096)
    riff, _, rest = bytes(file[:4096]).partition(b"data")
    return riff.startswith(b"RIFF") and int.from_bytes(rest[:4], "little") >= 0x7FFF0000
