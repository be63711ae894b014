"""Made tests/formats/v2 with the release that defined format version 2. That dataset is never written again.

python -m tests.formats.make_v2 FOLDER
"""

import sys
from datetime import timedelta

import hub
from hub.schema import Bytes, Chat, ClassLabel, List, Mask
from tests.formats.make_v1 import CHAT, tokenizer

SCHEMA = {
    "n": int,
    "classes": ClassLabel(["a", "b", "c"], shape=(None,)),
    "mask": Mask(),
    "files": List(Bytes()),
    "chat": Chat(train_on="last"),
}


def row(n):
    return {"n": n, "classes": ["c", "a"][: n % 3], "mask": [[n, 1]], "files": [b"\xff"] * (n % 3), "chat": CHAT * 2}


def main(folder):
    ds = hub.Dataset(folder, "x", schema=SCHEMA, tokenizer=tokenizer())
    ds.attrs["gone"] = True
    ds.commit("becomes a stub")
    ds.extend(map(row, range(4)))
    del ds.attrs["gone"]
    ds.name_version("first")
    with ds.branch("merged") as merged:
        del merged[0]
        merged.append(row(4))
    with ds.branch("open") as unmerged:
        unmerged["n", 2] = 20
    with hub.Dataset(folder, branch="open").branch("nested") as nested:
        nested.rename_column("n", "number")
    del ds[1]
    ds.merge("merged")
    ds.drop_branch("merged")
    ds.vacuum(timedelta(0))


if __name__ == "__main__":
    main(sys.argv[1])
