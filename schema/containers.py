"""Opens audio and video files through PyAV, in such a way that nothing in them can lead to another file or a URL."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import numpy as np

from hub.errors import HubError, SchemaError, import_extra
from hub.schema.base import Readable

# Formats that hold their own data. FFmpeg knows others, playlists above all, that only name it.
FORMATS = (
    "aac,ac3,aiff,amr,asf,au,avi,caf,flac,flv,gif,h264,hevc,ivf,matroska,mov,mp3,mpeg,mpegts,nistsphere,nut,ogg,w64,"
    "wav,wv,yuv4mpegpipe"
)
OPTIONS = {"format_whitelist": FORMATS, "protocol_whitelist": "none"}
MAX_FRAME_PIXELS = 1 << 28

type Source = str | os.PathLike[str] | bytes | np.ndarray | Readable


@contextmanager
def first_stream(file: Any, kind: str) -> Iterator[Any]:
    """The "audio" or "video" of a path, bytes or a seekable binary file. What goes wrong inside raises SchemaError."""
    av = import_extra("av", "media")
    with ExitStack() as stack:
        if isinstance(file, np.memmap):  # Read through the map, all of it would count as this process's memory.
            file = file.filename
        if isinstance(file, str | os.PathLike):
            file = stack.enter_context(open(file, "rb"))
        elif not hasattr(file, "read"):
            file = io.BytesIO(file)
        file.seek(0)
        if _stated_size(file.read(256)) > file.seek(0, os.SEEK_END):
            raise SchemaError("it is cut short. Replace it, or leave it out.")
        file.seek(0)
        limits = {"max_pixels": str(MAX_FRAME_PIXELS)}
        try:
            container = av.open(_Reader(file), "r", options=limits, container_options=OPTIONS)
            stack.enter_context(container)
            stream = container.streams.best(kind)
            if stream is None or stream.codec_context is None:
                raise SchemaError(f"it holds no {kind} that can be decoded. Check the file, or the column's type.")
            stream.codec_context.options = limits
            yield stream
        except HubError:
            raise
        except (av.FFmpegError, ValueError) as error:
            raise SchemaError(
                f"it is cut short, damaged, or not {kind} in a common container "
                f"({getattr(error, 'strerror', error)}). Convert it, or leave it out."
            ) from error


def _stated_size(head: bytes) -> int:
    """Of a Matroska or WebM file, which FFmpeg would play up to a cut without a word. 0 if it states none."""
    before, segment, rest = head.partition(b"\x18\x53\x80\x67")
    if not before.startswith(b"\x1a\x45\xdf\xa3") or not rest:
        return 0
    width = 9 - rest[0].bit_length()
    unknown = (1 << 7 * width) - 1
    size = int.from_bytes(rest[:width], "big") & unknown
    return 0 if size == unknown else len(before + segment) + width + size


class _Reader:
    """A file without its name, from which FFmpeg would guess the format, and that refuses a seek as C does."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read, self.tell, self._seek = file.read, file.tell, file.seek

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        try:
            return self._seek(offset, whence)
        except OSError, ValueError:
            return -1


def packets(stream: Any, open_ended: bool = False) -> Iterator[Any]:
    """The last one is empty, and flushes a decoder."""
    for packet in stream.container.demux(stream):
        if packet.is_corrupt and not open_ended:
            raise ValueError("a packet is incomplete")
        yield packet
