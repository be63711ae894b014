"""Made tests/formats/v1_orders with release 0.1.0: a dataset, loader states, and the orders that seeds gave.

That folder is never written again. To record more, run this file with 0.1.0 installed, into a new folder:

python tests/formats/make_v1_orders.py FOLDER
"""

import hashlib
import json
import sys
from itertools import islice
from pathlib import Path

import numpy as np

import hub
from hub.schema import Chat, ClassLabel, Text

ROWS = 12


def sentence(number):
    return " ".join(["one", "two", "three"][number // 3**place % 3] for place in range(number % 5 + 1))


def write_inputs(folder):
    schema = {"n": "int64", "text": Text(), "title": Text(), "label": ClassLabel(["no", "yes"]), "chat": Chat()}
    tokenizer = hub.load_dataset(Path(__file__).parent / "v1").tokenizer
    with hub.Dataset(folder / "dataset", "x", schema=schema, tokenizer=tokenizer) as ds:
        for n in range(ROWS):
            chat = [{"role": "user", "content": sentence(n)}, {"role": "assistant", "content": sentence(n + 7)}]
            ds.append({"n": n, "text": sentence(n), "title": sentence(n + 31), "label": n % 2, "chat": chat})
    frame().to_parquet(folder / "rows.parquet")


def frame():
    import pandas as pd

    return pd.DataFrame({"n": range(ROWS), "square": np.arange(ROWS) ** 2})


class Squares:
    def __len__(self):
        return ROWS

    def read(self, indices):
        return {"square": indices**2}


def noise(n, rng):
    return 1000 * n + rng.integers(1000)


def zipped(ds):
    return ds[["n", "text"]].zip(ds[["title", "label"]][::-1])


def old_mix(*arguments, **options):
    """The mix of 0.1.0, which has no `sample` and takes each view's rows in order."""
    return hub.mix(*arguments, **options | ({"sample": False} if hasattr(hub.View, "sources") else {}))


def mixed(ds):
    return old_mix([ds[["n", "text"]][:3], ds[["n", "text"]][3:]], [1, 1], seed=2, length=10)


def exclaimed(ds):
    return ds[["n", "text"]].text().map(lambda text: text + " three", on="text").tokens()


# Every kind of view, from the dataset.
VIEWS = {
    "dataset": lambda ds: ds,
    "whole slice": lambda ds: ds["n"][:],
    "slice": lambda ds: ds["n"][2:11],
    "reversed slice": lambda ds: ds["n"][::-2],
    "slice of a slice": lambda ds: ds["n"][1:][::2],
    "index list": lambda ds: ds["n"][[5, 1, 1, 9, -1, 0]],
    "slice of an index list": lambda ds: ds["n"][[5, 1, 1, 9, 11, 0]][1:],
    "mask": lambda ds: ds["n"][np.arange(ROWS) % 3 > 0],
    "shard": lambda ds: ds["n"].shard(1, 2),
    "shuffle": lambda ds: ds["n"].shuffle(4),
    "slice of a shuffle": lambda ds: ds["n"].shuffle(4)[3:],
    "shuffle of a slice": lambda ds: ds["n"][3:].shuffle(4),
    "split": lambda ds: ds["n"].split(0.7, 0.3, seed=1)[0],
    "filter": lambda ds: ds.filter(lambda n: n % 4, on="n")["n"],
    "drop_nulls": lambda ds: ds.drop_nulls()["n"],
    "unique": lambda ds: ds.unique("text")["n"],
    "sort": lambda ds: ds.sort("text")["n"],
    "search": lambda ds: ds.search("two", on="text")[["n", "text"]],
    "one column": lambda ds: ds["text"],
    "columns": lambda ds: ds[["title", "n"]],
    "part of a cell": lambda ds: ds["text", :, :2],
    "text": lambda ds: ds[["text", "label"]].text("text", "label"),
    "stored tokens": lambda ds: ds[["text"]].text().tokens(),
    "lazy tokens": exclaimed,
    "map": lambda ds: ds.map(lambda row: {"twice": 2 * row["n"]}),
    "seeded map": lambda ds: ds[["n"]].map(noise, on="n", seed=3),
    "transform": lambda ds: ds[["n", "label"]].transform(lambda n: n + 100, on="n"),
    "rename": lambda ds: ds.rename({"n": "number"})[["number"]],
    "zip": zipped,
    "left column of a zip": lambda ds: zipped(ds)["n"],
    "right columns of a zip": lambda ds: zipped(ds)[["title"]],
    "columns of both sides of a zip": lambda ds: zipped(ds)[["label", "n"]],
    "slice of a zip": lambda ds: zipped(ds)[2:9][["n"]],
    "model_inputs of one side of a zip": lambda ds: zipped(ds).model_inputs("title"),
    "model_inputs of both sides of a zip": lambda ds: zipped(ds).model_inputs("text", labels="label"),
    "pack of a zip": lambda ds: zipped(ds).pack(5, "title"),
    "batch": lambda ds: ds[["n"]].batch(2),
    "batch without its last": lambda ds: ds["n"][1:].batch(2, drop_last=True),
    "concat": lambda ds: hub.concat([ds[8:], ds[:3]])[["n", "text"]],
    "mix": mixed,
    "column of a mix": lambda ds: mixed(ds)["n"],
    "model_inputs of a mix": lambda ds: mixed(ds).model_inputs("text"),
    "pack of a mix": lambda ds: mixed(ds).pack(5, "text"),
    "mix of packs": lambda ds: old_mix([ds[:4].pack(5, "text"), ds.pack(5, "title")], [1, 1], length=8),
    "model_inputs": lambda ds: ds.model_inputs("text", labels="label"),
    "model_inputs of a pair": lambda ds: ds.model_inputs("text", pair="title", max_length=6),
    "model_inputs of chats": lambda ds: ds.model_inputs("chat"),
    "model_inputs of lazy tokens": lambda ds: exclaimed(ds).model_inputs("text", labels="text"),
    "pack": lambda ds: ds.pack(5, "text"),
    "pack with a separator": lambda ds: ds.pack(5, "text", separator=[2, 3]),
    "pack by best fit": lambda ds: ds.pack(5, "text", strategy="best_fit"),
    "pack of a shuffle": lambda ds: ds.shuffle(1).pack(5, "text"),
    "pack of lazy tokens": lambda ds: exclaimed(ds).pack(7, "text", strategy="best_fit"),
    "pack of chats": lambda ds: ds.pack(16, "chat", strategy="concat"),
    "pack of chats by best fit": lambda ds: ds.pack(24, "chat", strategy="best_fit"),
    "column of a pack": lambda ds: ds.pack(5, "text")[["input_ids"]],
    "slice of a pack": lambda ds: ds.pack(5, "text")[2:],
    "list of values": lambda ds: hub.View([3 * n for n in range(ROWS)]),
    "list of rows": lambda ds: hub.View([{"n": n, "s": sentence(n), "ids": [n, n]} for n in range(ROWS)]),
    "range": lambda ds: hub.View(range(ROWS)),
    "source with read": lambda ds: hub.View(Squares()),
    "DataFrame": lambda ds: hub.View(frame()),
    "scan": lambda ds: hub.scan(Path(ds.url).parent / "rows.parquet"),
    "column of a scan": lambda ds: hub.scan(Path(ds.url).parent / "rows.parquet")["n"][1:],
}


def as_json(value):
    """Leaves out the masks of padding, which say nothing about a batch of one row."""
    if isinstance(value, dict):
        return {name: as_json(each) for name, each in value.items() if not name.endswith("_mask")}
    if isinstance(value, list | tuple):
        return [as_json(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value


def resumed_rows(view, state):
    """The rest of the state's epoch, and all of the next."""
    loader = view.loader(1, shuffle=state["shuffle"], seed=state["seed"])
    loader.load_state_dict(state)
    return [[as_json(batch) for batch in loader] for _ in range(2)]


def record_state(view):
    loader = view.loader(1, shuffle=True, seed=5)
    loader.set_epoch(1)
    batches = iter(loader)
    next(batches), next(batches)
    state = loader.state_dict()
    return {"state": state, "rows": resumed_rows(view, state)}


class Numbers:
    def __init__(self, count, first=0):
        self.count, self.first = count, first

    def __len__(self):
        return self.count

    def read(self, indices):
        return {"n": indices + self.first}


def numbers(count, first=0):
    return hub.View(Numbers(count, first))["n"]


def documents(count):
    """Each token says which document it is from."""
    texts = hub.View([{"text": str(number)} for number in range(count)])
    return texts.tokens(lambda text: [int(text) + 2] * (int(text) ** 2 % 23 + 1) if text.isdigit() else [])


def summary(arrays):
    """The first values, to read in a failure, and a hash of them all."""
    values = np.concatenate([np.ravel(each) for each in arrays]).astype("<i8")
    return {"first": values[:12].tolist(), "count": len(values), "sha256": hashlib.sha256(values).hexdigest()}


def epochs(view, steps=None, **options):
    loader = view.loader(**options)
    for epoch in (0, 1, 7):
        loader.set_epoch(epoch)
        for batch in islice(loader, steps):
            yield np.append(batch, -1)  # so that the sizes of batches count


def ranks(view, world_size, **options):
    for rank in range(world_size):
        yield from epochs(view, rank=rank, world_size=world_size, **options)


def packed(count, length, strategy):
    batch = documents(count).pack(length, "text", strategy=strategy, separator=[1]).compute()
    return [batch[name] for name in ("input_ids", "labels", "position_ids")]


def three_sources(weights, **options):
    return old_mix([numbers(7), numbers(500, 1000), numbers(9000, 10_000)], weights, **options)


# The large ones pass 262,144 rows, above which a loader shuffles blocks, and the 16,384 neighbours of best fit.
ORDERS = {
    "shuffle of each small size": lambda: [numbers(count).shuffle().compute() for count in range(1, 70)],
    "shuffle with seeds": lambda: [numbers(1000).shuffle(seed).compute() for seed in (0, 1, 2**40)],
    "shuffle of many rows": lambda: [numbers(10**10).shuffle(3)[:: 10**7].compute()],
    "split": lambda: [part.compute() for part in numbers(100).split(0.8, 0.2)],
    "split in three": lambda: [part.compute() for part in numbers(1001).split(0.5, 0.3, 0.2, seed=9)],
    "split of many rows": lambda: [part.compute() for part in numbers(300_001).split(0.99, 0.01, seed=1)],
    "split of a shuffle": lambda: [part.compute() for part in numbers(50).shuffle(2).split(0.5, 0.5, seed=2)],
    "mix": lambda: epochs(three_sources([1, 2, 3]), batch_size=512),
    "mix with a length": lambda: epochs(three_sources([0.2, 0.5, 0.3], seed=6, length=101), batch_size=16),
    "shuffled mix": lambda: ranks(three_sources([1, 1, 1], length=200), 2, batch_size=16, shuffle=True),
    "pack": lambda: packed(300, 16, "concat"),
    "pack by best fit": lambda: packed(300, 16, "best_fit"),
    "pack of many documents by best fit": lambda: packed(17_000, 32, "best_fit"),
    "seeded map": lambda: epochs(numbers(40).map(noise, seed=8), batch_size=16),
    "seeded map of a slice": lambda: epochs(numbers(40)[5::2].map(noise, seed=8), batch_size=16),
    "shuffle of a seeded map": lambda: epochs(numbers(40).map(noise, seed=8).shuffle(1), batch_size=16),
    "loader on three ranks": lambda: ranks(numbers(100), 3, batch_size=8),
    "shuffled loader": lambda: epochs(numbers(1000), batch_size=64, shuffle=True),
    "shuffled loader on three ranks": lambda: ranks(numbers(100), 3, batch_size=8, shuffle=True, seed=11),
    "shuffled loader with drop_last": lambda: ranks(numbers(100), 2, batch_size=8, shuffle=True, drop_last=True),
    "shuffled loader of many rows": lambda: ranks(numbers(600_011), 4, batch_size=5000, shuffle=True, seed=2),
    "shuffled loader of very many rows": lambda: ranks(numbers(10**10), 2, steps=3, batch_size=64, shuffle=True),
}


def main(folder):
    write_inputs(folder)
    ds = hub.load_dataset(folder / "dataset")
    states = {name: record_state(make(ds)) for name, make in VIEWS.items()}
    orders = {name: summary(make()) for name, make in ORDERS.items()}
    for name, records in {"states": states, "orders": orders}.items():
        lines = [f"{json.dumps(key)}: {json.dumps(record)}" for key, record in records.items()]
        (folder / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
