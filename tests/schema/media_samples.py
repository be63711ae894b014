"""Sample files, written by Pillow, PyAV and the standard library."""

import io
import struct
import wave
import zlib

import av
import numpy as np
import PIL.Image

import hub
from hub.views.projection import one_column


def noise(*shape, dtype=np.uint8, seed=0):
    return np.random.default_rng(seed).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def saved(picture, format="PNG", **options):
    file = io.BytesIO()
    (PIL.Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(file, format, **options)
    return file.getvalue()


def exif(orientation):
    tags = PIL.Image.Exif()
    tags[0x0112] = orientation
    return tags


def deep_png(pixels):
    """16 bits in each of 2, 3 or 4 channels, which Pillow cannot write."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def wav(samples, rate=8000):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((samples.shape[1] if samples.ndim == 2 else 1, 2, rate, 0, "NONE", ""))
        writer.writeframes(samples.astype("<i2").tobytes())
    return file.getvalue()


def write_video(path, codec="libx264", count=60, rotation=0, options=None):
    with av.open(str(path), "w", options=options or {}) as container:
        stream = container.add_stream(codec, 25, width=64, height=48, gop_size=10, max_b_frames=2)
        stream.codec_context.pix_fmt = "yuv420p"
        if rotation:
            stream.set_display_rotation(rotation)
        background = noise(48, 64, 3) // 4
        for number in range(count):
            pixels = background.copy()
            pixels[:16, number % 56 : number % 56 + 8] = 255
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return path


def played(path):
    with av.open(str(path)) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


def column(kind, *values, tag="media"):
    """A committed dataset with these values in its column "x"."""
    ds = hub.Dataset(tag, "w", schema={"x": kind})
    ds.extend({"x": list(values)})
    ds.commit()
    return ds


def stored_files(ds):
    return one_column(ds._node, "x", "parts").read(np.arange(len(ds)), None).only.parts["file"].to_bytes()
