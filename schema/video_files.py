"""The frames of a video file, by number. A file that cannot be read raises SchemaError."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np

from hub.errors import RowIndexError, SchemaError, UsageError, import_extra
from hub.schema.containers import Source, first_stream, packets
from hub.schema.media import MAX_DECODED_BYTES

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream

# This many frames are decoded to see that they come out at the times that their packets state.
TRIAL_FRAMES = 32


class Frames:
    """Upright RGB frames of a path, bytes or a seekable binary file.

    Making one reads through the file without decoding it, unless it is given the `index` of an earlier one. A read
    decodes from the key frame before each frame that it wants.
    """

    def __init__(self, file: Source, index: bytes | np.ndarray | None = None) -> None:
        self.file = file
        self.index: bytes = _index(file) if index is None else bytes(index)
        try:
            self.height, self.width, count, *_ = numbers = np.frombuffer(self.index, "<i8")
        except ValueError:
            raise SchemaError("the index of its frames is damaged. Assign the file again.") from None
        # Without key frames, the times are the frames' numbers, and every read starts from the beginning.
        self._times, self._keys = numbers[3 : 3 + count], numbers[3 + count :]

    def __len__(self) -> int:
        return len(self._times)

    def read(self, indices: Sequence[int] | np.ndarray) -> np.ndarray:
        """An array of frames, height, width and 3, for frame numbers in any order."""
        indices = np.asarray(indices, np.int64)
        if (outside := indices[(indices < -len(self)) | (indices >= len(self))]).size:
            raise RowIndexError(f"there is no frame {outside[0]} among {len(self):,}.")
        shape = (len(indices), int(self.height), int(self.width), 3)
        if np.prod(shape, dtype=object) > MAX_DECODED_BYTES:
            raise UsageError(
                f"{len(indices):,} frames of {self.width} by {self.height} are past the limit of "
                f"{MAX_DECODED_BYTES:,} bytes in one read. Read a range of them, as in ds['clip', 0, 100:200]."
            )
        found = np.empty(shape, np.uint8)
        times = self._times[indices]
        order = times.argsort()
        # PyAV's own is kept for each thread, with threads of its own, which a forked child waits for forever.
        reformatter = import_extra("av", "media").video.reformatter.VideoReformatter()
        for place, frame in zip(order, self._frames(times[order].tolist())):
            height, width = shape[1:3] if _turns(frame) % 2 == 0 else shape[2:0:-1]
            rgb = reformatter.reformat(frame, width, height, "rgb24", threads=1)
            found[place] = np.rot90(rgb.to_ndarray(), _turns(frame))
        return found

    def _frames(self, times: list[int]) -> Iterator[VideoFrame]:
        """The frame on show at each of these sorted times."""
        with first_stream(self.file, "video") as stream:
            stream.codec_context.thread_type = "AUTO" if len(times) > 4 else "SLICE"
            coming = self._decoded(stream)
            shown, waiting, reached = None, None, self._times[0]
            for time in times:
                key = int(self._keys.searchsorted(time, "right")) - 1
                if key > 0 and self._keys[key] > reached:
                    coming, shown, waiting = self._seek(stream, key, time), None, None
                while shown is None or shown[0] < time:
                    waiting = waiting or next(coming, None)
                    if shown and waiting and waiting[0] > time:
                        break
                    if waiting is None:
                        raise ValueError("it ends before its last frame")
                    shown, waiting = waiting, None
                reached = time
                yield shown[1]

    def _decoded(self, stream: VideoStream) -> Iterator[tuple[int, VideoFrame]]:
        timed = len(self._keys) > 0
        for number, frame in enumerate(_decode(stream)):
            if not timed or frame.pts is not None:
                yield frame.pts if timed else number, frame

    def _seek(self, stream: VideoStream, key: int, time: int) -> Iterator[tuple[int, VideoFrame]]:
        """Some containers land after the place asked for, so it steps back until it is early enough."""
        step = 1
        while key > 0:
            stream.container.seek(int(self._keys[key]), stream=stream)
            coming = self._decoded(stream)
            first = next((each for each in coming if each[1].key_frame), None)
            if first and first[0] <= time:
                yield from chain([first], coming)
                return
            key, step = key - step, step * 2
        stream.container.seek(int(self._times[0]) - (1 << 31), stream=stream)
        coming = self._decoded(stream)
        if not (first := next(coming, None)) or first[0] > time:
            raise ValueError("it cannot be searched")
        yield from chain([first], coming)


def _decode(stream: VideoStream) -> Iterator[VideoFrame]:
    return (frame for packet in packets(stream) for frame in packet.decode())


def _turns(frame: VideoFrame) -> int:
    return round(frame.rotation / 90)


def _index(file: Source) -> bytes:
    """Height, width, the number of frames, each frame's time, and the times of the key frames."""
    with first_stream(file, "video") as stream:
        found = [(each.pts, each.is_keyframe, each.is_discard) for each in packets(stream) if each.size]
        if stream.container.format.name.startswith("mov") and _cut_short(stream, len(found)):
            raise ValueError("frames are missing from its end")
        guessed = stream.container.format.name == "mpeg"  # After a seek, FFmpeg guesses its times differently.
    times = [time for time, _, discarded in found if not discarded]
    timed = not guessed and None not in times and len(set(times)) == len(times)
    with first_stream(file, "video") as stream:
        frames = _decode(stream)
        first = next(frames, None)
        if first is None:
            raise ValueError("it has no frames")
        seen = [first.pts, *(frame.pts for frame in islice(frames, TRIAL_FRAMES - 1))]
        if timed and sorted(times)[:TRIAL_FRAMES] == seen:
            keys = sorted({seen[0], *(time for time, key, _ in found if key and time is not None and time > seen[0])})
        else:
            times, keys = list(range(len(seen) + sum(1 for _ in frames))), []
        size = (first.width, first.height) if _turns(first) % 2 else (first.height, first.width)
    return np.array([*size, len(times), *sorted(times), *keys], "<i8").tobytes()


def _cut_short(stream: VideoStream, count: int) -> bool:
    """An MP4 lists where each of its packets is."""
    entries = stream.index_entries
    return count < len(entries) and entries[len(entries) - 1].pos >= stream.container.size
