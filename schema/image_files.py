"""Picture files, through Pillow. A file that cannot be read raises SchemaError."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeGuard

import numpy as np

from hub.errors import HubError, SchemaError
from hub.schema import pixels
from hub.schema.casting import cast

if TYPE_CHECKING:
    from PIL.Image import Image as Picture
    from PIL.ImageFile import ImageFile

# Pillow knows more, but some of those start other programs, as EPS does.
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP", "TIFF", "JPEG2000", "QOI", "AVIF")
MAX_FRAMES = 100_000
MAX_TOTAL_PIXELS = 1 << 32  # in all the frames of one file

MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
ORIENTATION = 0x0112
NEW_SUBFILE_TYPE, SUBFILE_TYPE = 254, 255
JPEG = b"\xff\xd8"


class Layout(NamedTuple):
    """How a picture holds its values. A "deep" one has more than 8 bits for each."""

    kind: Literal["palette", "deep", "grey", "colour"]
    dtype: str = "uint8"
    channels: int = 1


def is_picture(value: object) -> TypeGuard[Picture]:
    """Whether it is a PIL image, without importing Pillow."""
    return hasattr(value, "getbands")


@contextmanager
def opened(data: bytes | np.ndarray | Path) -> Iterator[Any]:
    """Reads the header alone."""
    from PIL import Image

    with decoding(), data.open("rb") if isinstance(data, Path) else nullcontext(io.BytesIO(data)) as file:
        yield Image.open(file, formats=FORMATS)


@contextmanager
def decoding() -> Iterator[None]:
    from PIL import Image

    try:
        yield
    except HubError, MemoryError:
        raise
    except Image.UnidentifiedImageError as error:
        raise SchemaError(f"it is not a picture. Convert it to one of {', '.join(FORMATS)}.") from error
    except Image.DecompressionBombError as error:
        raise SchemaError(f"{error} If it is genuine, raise PIL.Image.MAX_IMAGE_PIXELS.") from error
    except Exception as error:  # Pillow's decoders raise many kinds.
        raise SchemaError(f"the picture is cut short or damaged ({error}). Replace it, or leave it out.") from error


def upright_size(picture: Picture) -> tuple[int, int]:
    """Its width and height."""
    # Pillow turns a TIFF itself.
    turned = picture.format != "TIFF" and _orientation(picture) in (5, 6, 7, 8)
    return picture.size[::-1] if turned else picture.size


def draft(picture: Picture, wanted: tuple[int, int]) -> tuple[float, float, float, float] | None:
    """Has a JPEG decoded at the least scale that covers an upright size. Gives the box that it then fills, upright."""
    turn = _orientation(picture)
    step = -1 if turn in (5, 6, 7, 8) else 1
    if not (found := picture.draft(None, wanted if step == 1 else wanted[::-1])):
        return None
    (width, height), (right, bottom) = found[1][2:][::step], picture.size[::step]
    # The last pixels are only partly filled, and some turns bring them to the front.
    left, top = (right - width) * (turn in (2, 3, 6, 7)), (bottom - height) * (turn in (3, 4, 7, 8))
    return left, top, left + width, top + height


def _orientation(picture: Picture) -> Any:
    if picture.format == "PNG":  # Its tag may come after the pixels, and an error there must not be excused below.
        picture.load()
    try:
        return picture.getexif().get(ORIENTATION)
    except Exception:  # Damaged tags are common, and viewers show the picture all the same.
        return None


def upright(picture: Picture) -> Picture:
    """Loads it. Unlike ImageOps.exif_transpose, this makes no copy when there is nothing to turn."""
    from PIL.Image import Transpose as T

    picture.load()
    turns = [T.FLIP_LEFT_RIGHT, T.ROTATE_180, T.FLIP_TOP_BOTTOM, T.TRANSPOSE, T.ROTATE_270, T.TRANSVERSE, T.ROTATE_90]
    turn = dict(enumerate(turns, 2)).get(_orientation(picture))
    return picture if turn is None else picture.transpose(turn)


def own_channels(picture: Picture) -> int:
    grey = picture.mode in ("1", "L", "LA", "La", "F") or picture.mode.startswith("I")
    return (1 if grey else 3) + (picture.has_transparency_data and not is_deep(picture))


def is_deep(picture: Picture) -> bool:
    """Whether Pillow holds more than 8 bits for each value."""
    return picture.mode[0] in "IF"


def eight_bit(picture: Picture, channels: int) -> Picture:
    """The upright picture with these channels, but grey where it would only be three copies of that."""
    from PIL import Image

    if is_deep(picture):
        return from_array(to_array(picture, 1 if channels == 3 else channels, np.dtype(np.uint8)))
    picture = upright(picture)
    mode = "L" if channels == 3 and own_channels(picture) < 3 else MODES[channels]
    if picture.has_transparency_data:
        picture = picture if picture.mode == "RGBA" else picture.convert("LA" if picture.mode == "La" else "RGBA")
        if channels % 2:
            picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    elif picture.mode == "LAB":
        picture = picture.convert("RGB")
    return picture if picture.mode == mode else picture.convert(mode)


def from_eight_bit(picture: Picture, channels: int) -> np.ndarray:
    picture = picture if picture.mode == MODES[channels] else picture.convert(MODES[channels])
    return np.array(picture).reshape(picture.height, picture.width, channels)


def to_array(picture: Picture, channels: int | None, dtype: np.dtype) -> np.ndarray:
    """Upright, as height, width and channels. Values stay as they are, but 16 bits are scaled to fit uint8."""
    channels = channels or own_channels(picture)
    if not is_deep(picture):
        array = from_eight_bit(eight_bit(picture, channels), channels)
        return cast(array // 255 if dtype.kind == "b" and picture.mode == "1" else array, dtype)
    array = np.array(upright(picture))[..., None]
    if picture.mode.startswith("I;16") or (picture.mode, picture.format) == ("I", "PPM"):
        array = pixels.rounded(array / 257, dtype) if dtype == np.uint8 else array.astype(np.uint16)
    return cast(pixels.with_channels(array, channels), dtype)


def decode(data: bytes | np.ndarray, channels: int | None, dtype: np.dtype) -> np.ndarray:
    """The first frame, as to_array gives it."""
    with opened(data) as picture:
        if dtype.itemsize == 1 or not _loses_bits(picture):
            return to_array(picture, channels, dtype)
        array = _sixteen_bit_colour(data)
        return cast(pixels.with_channels(array, channels or array.shape[2]), dtype)


def own_values(picture: Picture) -> np.ndarray:
    """Upright, as height, width and channels, with nothing converted: a palette gives its indices."""
    # Pillow stretches 2 and 4 bits of grey over 8.
    stretch = next(({"L;2": 85, "L;4": 17}.get(_raw_mode(tile), 1) for tile in getattr(picture, "tile", ())), 1)
    values = np.atleast_3d(np.array(upright(picture)))
    if values.dtype == bool:  # Pillow's true is the byte 255.
        return values.view(np.uint8).clip(max=1)
    return values // stretch if stretch > 1 else values


def decode_values(data: bytes | np.ndarray) -> np.ndarray:
    """The first frame, as own_values gives it."""
    with opened(data) as picture:
        return _sixteen_bit_colour(data) if _loses_bits(picture) else own_values(picture)


def layout(source: bytes | Path | Picture) -> Layout:
    """Of a file, from its header, or of a PIL image."""
    if isinstance(source, bytes) and source.startswith(JPEG):
        return Layout("colour")  # Even a grey one is a photo, since it is lossy.
    if isinstance(source, bytes | Path):
        with opened(source) as picture:
            if _loses_bits(picture):
                return Layout("deep", "uint16", 2 if _raw_mode(picture.tile[0])[:2] == "LA" else len(picture.mode))
            return layout(picture)
    if source.format == "JPEG":
        return Layout("colour")
    if is_deep(source):
        wide = source.mode == "I" and source.format != "PPM"
        return Layout("deep", "float32" if source.mode == "F" else "int32" if wide else "uint16")
    return Layout("palette" if source.mode == "P" else "grey" if source.mode in ("1", "L") else "colour")


def _raw_mode(tile: Any) -> str:
    return str(tile.args[0] if isinstance(tile.args, tuple) else tile.args)


def _loses_bits(picture: ImageFile) -> bool:
    colour = picture.format in ("PNG", "TIFF") and not is_deep(picture)
    return colour and any(";16" in _raw_mode(tile) for tile in picture.tile)


def _sixteen_bit_colour(data: bytes | np.ndarray) -> np.ndarray:
    """Pillow keeps only each value's high byte. Told the opposite byte order, it keeps the low one."""
    with opened(data) as high, opened(data) as low:
        layout, _, order = _raw_mode(low.tile[0]).partition(";16")
        if layout not in ("RGB", "RGBA", "LA"):
            raise SchemaError(f"16-bit {layout} pictures can only be read as uint8. Convert it, or assign its array.")
        big = order == "B" or (order == "N" and not np.little_endian)
        other = "RGBA" if layout == "LA" else f"{layout};16{'L' if big else 'B'}"
        low.tile = [
            tile._replace(args=(other, *tile.args[1:]) if isinstance(tile.args, tuple) else other) for tile in low.tile
        ]
        highs, lows = (np.array(upright(each), np.uint16) for each in (high, low))
    return highs[..., ::3] << 8 | lows[..., 1::2] if layout == "LA" else highs << 8 | lows


def check(data: bytes | np.ndarray, channels: int | None, dtype: np.dtype) -> tuple[int, int, int]:
    """Decodes all of it, since nothing less finds a cut. Returns the shape that decode() gives."""
    with opened(data) as picture:
        if picture.format not in ("JPEG", "MPO") or dtype != np.uint8:
            return decode(data, channels, dtype).shape
        width, height = upright_size(picture)
        channels = channels or own_channels(picture)
        picture.draft(None, (1, 1))
        picture.load()
        return height, width, channels


def frames(data: bytes) -> list[bytes]:
    """Each frame of an animation or page of a TIFF, upright, as a lossless file. Any other file comes back as it is."""
    with opened(data) as picture:
        # A camera's second picture is a preview or a depth map.
        if picture.format == "MPO" or not getattr(picture, "is_animated", False):
            return [data]
        pages = _full_pages(picture) if picture.format == "TIFF" else range(MAX_FRAMES + 1)
        if pages in ([], [0]):
            return [data]
        found: list[bytes] = []
        total = 0
        for page in pages:
            try:
                picture.seek(page)
            except EOFError:
                break
            total += picture.width * picture.height
            if len(found) == MAX_FRAMES or total > MAX_TOTAL_PIXELS:
                raise SchemaError(f"it has more than {MAX_FRAMES:,} frames or {MAX_TOTAL_PIXELS:,} pixels. Split it.")
            if _loses_bits(picture):
                raise SchemaError(
                    "its frames are 16-bit colour, which would lose bits. Save each as a file of its own."
                )
            found.append(lossless(upright(picture).copy()))
        return found


def _full_pages(tiff: Any) -> list[int]:
    """Without those that are marked as a reduced copy of another, or as its transparency."""
    pages: list[int] = []
    for page in range(MAX_FRAMES + 1):
        try:
            tiff.seek(page)
        except EOFError:
            return pages
        except SyntaxError:  # Pillow has read the tags of a page whose pixels it cannot read.
            if not _is_auxiliary(tiff):
                raise
        if not _is_auxiliary(tiff):
            pages.append(page)
    raise SchemaError(f"it has more than {MAX_FRAMES:,} frames. Split it.")


def _is_auxiliary(tiff: Any) -> bool:
    return bool(tiff.tag_v2.get(NEW_SUBFILE_TYPE, 0) & 0b101) or tiff.tag_v2.get(SUBFILE_TYPE) == 2


def lossless(picture: Picture) -> bytes:
    file = io.BytesIO()
    picture.info = {key: value for key, value in picture.info.items() if key == "transparency"}
    if picture.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B"):
        picture.save(file, "PNG", compress_level=1)
    else:
        picture.save(file, "TIFF", compression="tiff_adobe_deflate")
    return file.getvalue()


def from_array(array: np.ndarray) -> Picture:
    from PIL import Image

    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)
