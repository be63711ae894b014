import io
import json
import tarfile
import zipfile

import numpy as np
from PIL import Image


def plain(value):
    if isinstance(value, dict):
        return {name: plain(each) for name, each in value.items()}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def rows_of(view):
    return [plain(row) for row in view]


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def tarred(members, format=tarfile.PAX_FORMAT):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w", format=format) as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def pixels(seed, height=6, width=8):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def picture(array, format="PNG", more=()):
    others = {"save_all": True, "append_images": [Image.fromarray(each) for each in more]} if more else {}
    Image.fromarray(array).save(file := io.BytesIO(), format, **others)
    return file.getvalue()
