"""Made tests/formats/v1 with the release that defined format version 1. That dataset is never written again.

python -m tests.formats.make_v1 FOLDER
"""

import io
import sys
import wave
from datetime import timedelta

import av
import numpy as np
import PIL.Image
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

import hub
from hub.schema import Audio, Bytes, Chat, ClassLabel, Image, Json, Tensor, Text, Video

WORDS = ["<unk>", "<end>", "user", "assistant", "one", "two", "three"]
PICTURE = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
SAMPLES = np.array([0, 16384, -16384], np.int16)
FRAMES = np.arange(3, dtype=np.uint8).repeat(12).reshape(3, 2, 2, 3) * 100
CHAT = [{"role": "user", "content": "one"}, {"role": "assistant", "content": "two"}]
LONG = "three two " * 20_000  # several chunks of ids and of text


def tokenizer():
    backend = Tokenizer(models.WordLevel({word: id for id, word in enumerate(WORDS)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    template = "{% for m in messages %}{{ m.role }} {{ m.content }} <end> {% endfor %}"
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, unk_token="<unk>", eos_token="<end>", chat_template=template
    )


def files():
    png, wav, video = io.BytesIO(), io.BytesIO(), io.BytesIO()
    PIL.Image.fromarray(PICTURE).save(png, "PNG")
    with wave.open(wav, "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(SAMPLES.tobytes())
    with av.open(video, "w", "matroska") as container:
        stream = container.add_stream("ffv1", rate=10, width=2, height=2, pix_fmt="bgr0")
        for frame in [*(av.VideoFrame.from_ndarray(each, "rgb24") for each in FRAMES), None]:
            container.mux(stream.encode(frame))
    return png.getvalue(), wav.getvalue(), video.getvalue()


def main(folder):
    png, wav, video = files()
    # Each column's type, and its values in the first two rows. The third is null, and the fourth unwritten.
    columns = {
        "number": ("int16", -7, 7),
        "when": ("datetime64[s]", "2020-02-29T12:00:00", "1960-01-01T00:00:00"),
        "pair": (Tensor((2,), "float16"), [0.5, -1], [2, 4]),
        "ragged": (Tensor(dtype="bool"), [True], [False, True]),
        "grid": (Tensor((None, None), "uint64"), [[2**64 - 1]], [[1, 2], [3, 4]]),
        "label": (ClassLabel(["no", "yes"]), "yes", "no"),
        "text": (Text(), "one  two é <end>", [6, 6]),
        "ids": (Text(keep_text=False, compress_ids=True), "two", "three one"),
        "meta/plain": (Text(tokenizer=False), "日本語", ""),
        "chat": (Chat(), CHAT, CHAT[:1]),
        "json": (Json(), {"a": [1, None]}, "x"),
        "bytes": (Bytes(), b"\0\xff", b""),
        "image": (Image(), png, PICTURE[:1]),
        "audio": (Audio(), wav, [0.25]),
        "video": (Video(), video, FRAMES[:1]),
    }
    schema = {name: column[0] for name, column in columns.items()}
    with hub.Dataset(folder, "x", schema=schema | {"dropped": int}, tokenizer=tokenizer()) as ds:
        ds.append({"dropped": 1})
        ds.commit("vacuumed later")
        ds.drop_column("dropped")
        del ds[0]
        ds.extend({name: [*column[1:], None] for name, column in columns.items()})
        ds.resize(4)
        ds.attrs["note"] = {"version": 2}
        ds.commit("every type")
        ds.name_version("first")
        ds.vacuum(timedelta(0))
        ds.append({"text": LONG, "number": 9})
        ds["number", 0] = -8
        ds.rename_column("bytes", "blob")
        del ds[1], ds.attrs["note"]
        ds.commit("edits")
        ds.restore("first")
        ds.restore(5)


if __name__ == "__main__":
    main(sys.argv[1])
