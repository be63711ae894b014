"""Videos."""

from collections.abc import Callable
from typing import Any, override

import numpy as np

from hub.errors import CorruptDataError, RowIndexError, SchemaError
from hub.schema.base import Readable
from hub.schema.media import File, Media
from hub.schema.tensor import Tensor
from hub.schema.video_files import Frames


class Video(Media, Tensor):
    """A video in each row, read as upright RGB frames. ds["clip", i, 10:20] decodes only those.

    It takes an array of frames, height, width and 3, a path or a file's bytes. Files are kept byte for byte.

    Example:
        >>> ds = hub.Dataset("clips", schema={"clip": hub.schema.Video()})
        >>> ds.append({"clip": np.zeros((5, 4, 6, 3), "uint8")})
        >>> ds["clip", 0, 1:3].compute().shape
        (2, 4, 6, 3)
    """

    tag = "Video"
    arguments = ()
    # With the index of its frames beside it, a range is read without going through the file.
    file_parts = ("file", "frames")
    compressed = ("frames",)

    def __init__(self) -> None:
        super().__init__((None, None, None, 3), "uint8")
        self.parts = (*self.parts, *self.file_parts)

    @override
    def capture_file(self, file: File) -> tuple[File, ...]:
        return file, Frames(file).index

    @override
    def decode_file(self, *file: np.ndarray) -> np.ndarray:
        frames = Frames(*file)
        return frames.read(np.arange(len(frames)))

    @override
    def read_inside(self, open_part: Callable[[str], Readable], key: tuple[Any, ...]) -> object:
        first, *rest = key
        plain = all(isinstance(each, int | np.integer | slice) or each is Ellipsis for each in rest)
        index = open_part("frames").read()
        if not index or not plain or first is None or first is Ellipsis:
            return None
        try:
            frames = Frames(open_part("file"), index)
            chosen = np.arange(len(frames))[first]
            found = frames.read(chosen.reshape(-1))
            found = found.reshape(*chosen.shape, *found.shape[1:])
            return found[(*[slice(None)] * chosen.ndim, *rest)]
        except SchemaError as error:
            raise CorruptDataError(str(error)) from error.__cause__
        except (IndexError, TypeError) as error:
            raise RowIndexError(f"cannot index inside its {len(frames):,} frames ({error}).") from None
