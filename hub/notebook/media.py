"""Pictures, sound and video, as small files that a page can hold."""

import base64
import io
import wave
from collections.abc import Buffer, Callable
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING, override

import numpy as np

from hub.batches.field import Field
from hub.errors import HubError, SchemaError
from hub.notebook.cell import Cell
from hub.notebook.cell_reader import CellReader
from hub.notebook.formatting import size
from hub.schema import Audio, ColumnType, Image, Mask, Tensor, Video, image_files
from hub.schema.media import Media
from hub.schema.video_files import Frames

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

CLASS_COLOUR = (157, 83, 211)  # times a class's number, modulo 256
SIDE = 176  # twice the height that it is shown at, for dense screens
PNG_BYTES = 1 << 13  # A larger thumbnail is compressed with loss.
HEADER_BYTES = 1 << 17
SOUND_BYTES = 1 << 18
USUAL_RATE = 16_000
TOO_LARGE = ", too large to preview"


class Budget:
    """How much more may be read for one column."""

    def __init__(self, nbytes: int) -> None:
        self.left = nbytes

    def take(self, nbytes: int) -> bool:
        fits = nbytes <= self.left
        self.left -= nbytes * fits
        return fits


class LimitedFile(io.RawIOBase):
    """A file that seems to end once the budget is spent, since a decoder reads as far as it likes."""

    def __init__(self, file: io.RawIOBase | io.BytesIO, budget: Budget) -> None:
        self.file, self.budget, self.cut = file, budget, False

    @override
    def readable(self) -> bool:
        return True

    @override
    def seekable(self) -> bool:
        return True

    @override
    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self.file.seek(offset, whence)

    @override
    def readinto(self, buffer: Buffer) -> int:
        self.cut = self.cut or not self.budget.take(memoryview(buffer).nbytes)
        return 0 if self.cut else self.file.readinto(buffer) or 0


def measure(reader: CellReader, type: Media) -> tuple[tuple[int, ...] | None, int]:
    """A cell's shape where that is known without decoding, for a picture its height and width, and its bytes."""
    nbytes = reader.nbytes("file")
    if not nbytes:
        shape = reader.shape(type) if isinstance(type, Tensor) else tuple(reader.head("shapes").tolist())
        return shape[: 2 if isinstance(type, Image) else None], reader.nbytes("values")
    if isinstance(type, Video):
        height, width, frames = np.frombuffer(reader.head("frames", 24), "<i8").tolist()
        return (frames, height, width, 3), nbytes
    if isinstance(type, Image):
        with suppress(SchemaError), image_files.opened(reader.head("file", HEADER_BYTES)) as picture:
            # A PNG is turned by a tag that may come last, and seldom has one.
            return (picture.size if picture.format == "PNG" else image_files.upright_size(picture))[::-1], nbytes
    return None, nbytes


def stored_cell(reader: CellReader, type: Media, budget: Budget) -> Cell:
    is_file = bool(reader.nbytes("file"))
    if isinstance(type, Audio):
        return _stored_sound(reader, budget) if is_file else _sound_from_array(reader, type, budget)
    shape, nbytes = measure(reader, type)
    note = (f"{_dimensions(shape, isinstance(type, Video))}, " if shape else "") + size(nbytes)
    picture = None
    if isinstance(type, Video) and is_file:
        picture = _first_frame(reader, budget)
    elif is_file:
        picture = reader.head("file") if budget.take(nbytes) else None
    elif isinstance(type, Tensor):
        frame = reader.shape(type)[isinstance(type, Video) :]
        if nbytes and budget.take((count := int(np.prod(frame))) * type.dtype.itemsize):
            picture = reader.head("values", count).reshape(frame)
    if picture is None:
        return Cell("image", note, note + TOO_LARGE * bool(nbytes))
    return Cell("image", note, note, url=_thumbnail(_visible(picture, type)))


def computed_cell(value: object, field: Field) -> Cell | None:
    """None for a value that cannot be shown as a picture or a sound."""
    type = field.type
    if image_files.is_picture(value):
        value, type = image_files.from_eight_bit(image_files.eight_bit(value, 3), 3), Image()
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf" or not value.size:
        return None
    note = f"{value.dtype}{list(value.shape)}"
    if isinstance(type, Audio) and value.ndim in (1, 2) and value.dtype.kind in "if":
        return _sound(value[: SOUND_BYTES // 2], len(value), type.sample_rate)
    picture = value[0] if isinstance(type, Video) and value.ndim == 4 else value
    if isinstance(type, Image | Video) and picture.ndim == 3 and picture.shape[0] in (1, 3) and picture.shape[2] > 4:
        picture = picture.transpose(1, 2, 0)
    if picture.ndim == 2 or (picture.ndim == 3 and picture.shape[2] <= 4):
        coloured = field.basis == "inferred" and field.dtype == np.uint8 and picture.shape[2:] in ((3,), (4,))
        if isinstance(type, Image | Video) or coloured:
            return Cell("image", note, note, url=_thumbnail(_visible(picture, type)))
    return None


def _visible(picture: np.ndarray, type: ColumnType) -> np.ndarray:
    """A mask's small numbers would all look black, so each class gets a colour. Depths are stretched later."""
    if not isinstance(type, Mask):
        return picture
    values = type.decode_file(picture) if picture.ndim == 1 else picture
    if values.dtype.kind == "f" or values.ndim > 2 or (values.itemsize > 1 and not type.names):
        return values
    return (values[..., None].astype(np.int64) * CLASS_COLOUR).astype(np.uint8)


def _dimensions(shape: tuple[int, ...], video: bool) -> str:
    return f"{shape[0]:,} frames of {shape[1]}×{shape[2]}" if video else f"{shape[0]}×{shape[1]}"


def _url(kind: str, data: Buffer) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _thumbnail(source: np.ndarray) -> str:
    """Of pixels, or of a file's bytes."""
    picture = _from_file(source) if source.ndim == 1 else _from_pixels(source)
    picture.thumbnail((SIDE, SIDE))
    if len(data := image_files.lossless(picture)) <= PNG_BYTES:
        return _url("image/png", data)
    picture.save(file := io.BytesIO(), "WEBP", quality=80, method=0)
    return _url("image/webp", file.getvalue())


def _from_file(data: np.ndarray) -> Picture:
    with image_files.opened(data) as picture:
        picture.draft(None, (SIDE, SIDE))
        if image_files.is_deep(picture):
            return _from_pixels(np.array(image_files.upright(picture)))
        return image_files.eight_bit(picture, image_files.own_channels(picture)).copy()


def _from_pixels(array: np.ndarray) -> Picture:
    """Anything but uint8 is stretched from its least value to its greatest."""
    array = array[..., :3] if array.ndim == 3 and array.shape[2] > 4 else array
    if array.dtype != np.uint8:
        values = np.where(np.isfinite(array), array, 0).astype(np.float64)
        array = np.rint((values - values.min()) * (255 / (np.ptp(values) or 1))).astype(np.uint8)
    return image_files.from_array(array)


def _decoded(reader: CellReader, budget: Budget, decode: Callable[[LimitedFile], np.ndarray]) -> np.ndarray | None:
    file = LimitedFile(reader.open("file"), budget)
    try:
        decoded = decode(file) if budget.left and find_spec("av") else None
    except HubError, StopIteration:
        if not file.cut:
            raise
    return None if file.cut else decoded


def _first_frame(reader: CellReader, budget: Budget) -> np.ndarray | None:
    if not budget.take(reader.nbytes("frames")):
        return None
    return _decoded(reader, budget, lambda file: Frames(file, reader.head("frames")).read([0])[0])


def _stored_sound(reader: CellReader, budget: Budget) -> Cell:
    nbytes = reader.nbytes("file")
    if nbytes <= SOUND_BYTES and budget.take(nbytes):  # Browsers go by the content, whatever the type says.
        return Cell("audio", size(nbytes), size(nbytes), url=_url("audio/wav", reader.head("file")))
    samples = _decoded(reader, budget, lambda file: next(Audio(USUAL_RATE, True, "int16").stretches(file)))
    if samples is None:
        return Cell("audio", size(nbytes), size(nbytes) + TOO_LARGE)
    note = f"{size(nbytes)}, the first {len(samples) / USUAL_RATE:.1f} s"
    return Cell("audio", size(nbytes), note, url=_wav(samples, USUAL_RATE))


def _sound_from_array(reader: CellReader, type: Audio, budget: Budget) -> Cell:
    total, *channels = reader.head("shapes").tolist()
    width = channels[0] if channels else 1
    count = min(total, SOUND_BYTES // 2 // max(width, 1))
    count *= budget.take(count * width * type.dtype.itemsize)
    return _sound(reader.head("values", count * width).reshape(count, width), total, type.sample_rate)


def _sound(samples: np.ndarray, total: int, rate: int | None) -> Cell:
    words = f"{total / rate:.1f} s" if rate else f"{total:,} samples"
    if not samples.size:
        return Cell("audio", words, words)
    note = words + f", played at {USUAL_RATE:,} Hz" * (rate is None)
    note += f", the first {len(samples) / (rate or USUAL_RATE):.1f} s" * (len(samples) < total)
    return Cell("audio", words, note, url=_wav(samples, rate or USUAL_RATE))


def _wav(samples: np.ndarray, rate: int) -> str:
    loudest = np.iinfo(samples.dtype).max if samples.dtype.kind == "i" else 1
    mono = np.nan_to_num(samples.reshape(len(samples), -1).mean(1, dtype=np.float64) / loudest).clip(-1, 1)
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, rate, 0, "NONE", ""))
        sound.writeframes(np.rint(mono * 32767).astype(np.int16).tobytes())
    return _url("audio/wav", file.getvalue())
