"""Every public operation, beside `datasets` where it has the same.

A side is a function whose parameters name its fixtures. It returns its rows or their count, or else a function that
counts them once the clock has stopped.
"""

import os
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import partial, reduce
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.cases import Case, Suite
from benchmarks.fixtures import PIECE_ROWS, Fixtures
from benchmarks.trial import Trial, expect

SIZES = (10, 30_000, 300_000)

Function = Callable[..., Any]


class Operation(NamedTuple):
    hub: Function
    datasets: Function | None = None
    count: Function = lambda n: n  # what both must return


class Command(NamedTuple):
    arguments: Function
    result: Function | None = None  # the rows that it leaves, where it writes any
    name: str | None = None  # the command, where the case has another name


def committed(ds: Any, *_changes: object) -> Any:
    ds.commit()
    return ds


def assigned(ds: Any, rows: Iterable[int], texts: list[str], read_back: bool = False) -> Any:
    ds.resize(len(texts))
    for row in rows:
        ds["text", row] = texts[row]
        if read_back:
            ds["text", row].compute()
    return committed(ds)


def deleted(ds: Any, count: int, commit: bool = False) -> Any:
    """One row at a time, at random."""
    for row in np.random.default_rng(0).integers(0, len(ds) - count, count).tolist():
        del ds[row]
        if commit:
            ds.commit()
    return committed(ds)


def read(view: Any) -> int:
    """Lazy operations are timed together with a read of one column."""
    return len(view["label"].compute())


def peer_read(ds: Any) -> int:
    return len(ds.select_columns("label").with_format("numpy")[:]["label"])


def total(batches: Iterable[Any], column: str = "label") -> int:
    return sum(len(batch[column]) for batch in batches)


def count(rows: Iterable[Any]) -> int:
    return sum(1 for _ in rows)


def summed(table: Any) -> Any:
    """Reads every value, since a table may be no more than a map of a file that was never touched."""
    import pyarrow.compute as pc

    for column in table.columns:
        pc.sum(pc.list_flatten(column) if hasattr(column.type, "value_type") else column)
    return table


def exported(write: Function, path: Path) -> Function:
    write(path)
    return partial(file_count, path)


def file_count(path: Path) -> int:
    """The rows of an exported file, or the ids of a flat one."""
    import pandas as pd
    import zarr

    return {
        ".parquet": lambda: len(pd.read_parquet(path)),
        ".csv": lambda: len(pd.read_csv(path)),
        ".jsonl": lambda: len(pd.read_json(path, lines=True)),
        ".zarr": lambda: zarr.open_group(path, mode="r")["label"].shape[0],
        ".bin": lambda: path.stat().st_size // 2,
        "": lambda: int(np.fromfile(f"{path}.idx", "<u8", count=1, offset=18)[0]),  # Megatron's count of sequences
    }[path.suffix]()


def restored(ds: Any) -> Any:
    version = ds.version
    committed(ds, ds.resize(1)).restore(version)
    return ds


def weights_round_trip(hub: Any, n: int) -> Any:
    weights = hub.encode_weights({"weight": np.ones((n, 64), np.float32)})
    return hub.decode_weights(weights.data, weights.specs)["weight"]


def tokens(peer: Any) -> int:
    return len(peer.data["input_ids"].combine_chunks().flatten())


def packed(ds: Any, strategy: str, tokenizer: Any) -> Function:
    """Counts the tokens that are neither EOS nor padding, which is EOS too."""
    batches = [batch["input_ids"] for batch in ds.pack(512, strategy=strategy).loader(64)]
    return lambda: sum(np.count_nonzero(ids != tokenizer.eos_token_id) for ids in batches)


def resumed(ds: Any) -> int:
    first, second = (ds.loader(4, shuffle=True) for _ in range(2))
    next(iter(first))
    second.load_state_dict(first.state_dict())
    return len(next(iter(second))["label"])


def sought(ds: Any) -> int:
    loader = ds.loader(2, shuffle=True)
    loader.seek(len(loader) - 1)
    return total(loader)


def traced(hub: Any, ds: Any) -> int:
    """The documents behind a late step of a packed mix."""
    loader = hub.mix([ds[::2].pack(16), ds[1::2].pack(16)], [0.7, 0.3]).loader(2, shuffle=True)
    return len(np.unique(loader.rows(len(loader) // 2).sources()["row"]))


def differences(diff: Any) -> int:
    return len(diff.added) + len(diff.removed) + sum(map(len, diff.changed.values()))


def torch_epoch(rows: Any, collate: Function | None = None) -> int:
    return total(import_module("torch.utils.data").DataLoader(rows, 64, shuffle=True, collate_fn=collate))


def padded(rows: list[dict[str, Any]]) -> dict[str, np.ndarray]:
    lengths = np.array([len(row["input_ids"]) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.zeros(mask.shape, np.int64)
    ids[mask] = np.concatenate([row["input_ids"] for row in rows])
    return {"input_ids": ids, "mask": mask} | {
        name: np.array([row[name] for row in rows]) for name in ("label", "score")
    }


def padded_tensors(rows: list[dict[str, Any]]) -> dict[str, Any]:
    return import_module("torch.utils.data").default_convert(padded(rows))


def lowered(batch: dict[str, Any]) -> dict[str, Any]:
    return {"text": [text.lower() for text in batch["text"]]}


def heavy(text: str) -> bool:
    """A stand-in for a quality model, which keeps every row."""
    return sum(ord(character) * turn for turn in range(8) for character in text) >= 0


def halves(text: str) -> list[str]:
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def queried(duckdb: Any, rows: Any) -> int:
    return duckdb.sql("select count(*), max(length(text)) from rows").fetchall()[0][0]


def saved(ds: Any, folder: Any) -> Any:
    ds.save_to_disk(folder / "saved")
    return ds


def _ingest(suffix: str, reader: str) -> Operation:
    return Operation(
        lambda hub, files, tag, tokenizer: hub.ingest(files / f"rows.{suffix}", tag, tokenizer=tokenizer),
        lambda datasets, files, tokenize: tokenize(getattr(datasets.Dataset, reader)(str(files / f"rows.{suffix}"))),
    )


def _export(suffix: str, writer: str) -> Operation:
    # Text on both sides, since CSV holds no lists.
    return Operation(
        lambda ds, out: exported(ds.text().export, out / f"rows.{suffix}"),
        lambda peer, out: exported(getattr(peer.remove_columns("input_ids"), writer), out / f"rows.{suffix}"),
    )


# fmt: off
PYTHON = {
    "ingest-jsonl": _ingest("jsonl", "from_json"),
    "ingest-csv": _ingest("csv", "from_csv"),
    "ingest-parquet": _ingest("parquet", "from_parquet"),
    "ingest-rows": Operation(lambda hub, rows, tag, tokenizer: hub.ingest(iter(rows), tag, tokenizer=tokenizer),
                             lambda datasets, rows, tokenize, out: saved(
                                 tokenize(datasets.Dataset.from_list(rows)), out)),
    "ingest-xlsx": Operation(lambda hub, workbook, tag, tokenizer: hub.ingest(workbook, tag, tokenizer=tokenizer)),
    "ingest-hive": Operation(lambda hub, layouts, tag, tokenizer: hub.ingest(
        layouts / "hive", tag, tokenizer=tokenizer)),
    "ingest-split": Operation(lambda hub, layouts, tag, tokenizer: hub.ingest(
        layouts / "splits", tag, tokenizer=tokenizer, split="train")),
    "ingest-saved": Operation(lambda hub, peer_folder, tag: hub.ingest(peer_folder, tag)),
    "ingest-chats": Operation(lambda hub, layouts, tag, chat_tokenizer: hub.ingest(
        layouts / "chats.jsonl", tag, tokenizer=chat_tokenizer)),
    "ingest-pairs": Operation(lambda hub, pairs, tag, tokenizer: hub.ingest(pairs, tag, tokenizer=tokenizer)),
    "scan-hive": Operation(lambda hub, layouts: read(hub.scan(layouts / "hive"))),
    "scan": Operation(lambda hub, files: read(hub.scan(files / "rows.parquet")),
                      lambda datasets, files: peer_read(
                          datasets.Dataset.from_parquet(str(files / "rows.parquet"), columns=["label"]))),
    "extend": Operation(lambda empty, table: committed(empty, empty.extend(table))),
    "append": Operation(lambda empty, rows: committed(empty, count(map(empty.append, rows)))),
    "assign": Operation(lambda empty, texts, n: assigned(empty, range(n), texts)),
    "assign-at-random": Operation(lambda empty, texts, order: assigned(empty, order, texts)),
    "assign-and-read": Operation(lambda empty, texts, n: assigned(empty, range(n), texts, read_back=True)),
    "assign-slice": Operation(lambda own, n: committed(own, own.__setitem__(("label", slice(n)), np.arange(n)))),
    "delete-rows": Operation(lambda own, order, n: committed(own, own.__delitem__(order[: n // 10])),
                             count=lambda n: n - n // 10),
    "delete-singly": Operation(lambda own, n: deleted(own, n // 10), count=lambda n: n - n // 10),
    "delete-and-commit": Operation(lambda own, n: deleted(own, n // 100, commit=True), count=lambda n: n - n // 100),
    "add-column": Operation(lambda own, n: committed(own, own.add_column("new", "int64", np.arange(n))),
                            lambda peer, n, out: saved(peer.add_column("new", np.arange(n)), out)),
    "rename-column": Operation(lambda own: committed(own, own.rename_column("label", "class")),
                               lambda peer, out: saved(peer.rename_column("label", "class"), out)),
    "drop-column": Operation(lambda own: committed(own, own.drop_column("score")),
                             lambda peer, out: saved(peer.remove_columns("score"), out)),
    "1000-columns": Operation(lambda hub, wide, tag: hub.ingest(wide, tag).compute(),
                              lambda datasets, wide, out: saved(datasets.Dataset(wide), out).with_format("numpy")[:],
                              lambda: 1000),
    "open": Operation(lambda hub, stored: hub.load_dataset(stored),
                      lambda datasets, peer_folder: datasets.load_from_disk(peer_folder)),
    "compute": Operation(lambda ds: ds.compute()["text"],
                         lambda peer_ids: peer_ids.with_format("numpy")[:]["input_ids"]),
    "iterate": Operation(lambda ds: count(ds), lambda peer_ids: count(peer_ids)),
    "rows-at-random": Operation(lambda ds, order: count(ds[row].compute() for row in order),
                                lambda peer_ids, order: count(peer_ids[row] for row in order)),
    "text-at-random": Operation(lambda ds, order: count(ds["text", row].text().compute() for row in order),
                                lambda peer, order: count(map(peer.select_columns("text").__getitem__, order))),
    "take": Operation(lambda ds, order: ds[order].compute()["text"],
                      lambda peer_ids, order: peer_ids.with_format("numpy")[order]["input_ids"]),
    "many-pieces": Operation(lambda hub, in_pieces: total(hub.load_dataset(in_pieces).loader(64, shuffle=True))),
    "stacked-views": Operation(lambda ds: read(reduce(lambda v, seed: v.shuffle(seed)[::-1], range(5), ds)),
                               lambda peer, n: peer_read(reduce(
                                   lambda v, seed: v.shuffle(seed).select(range(n - 1, -1, -1)), range(5), peer))),
    "transform": Operation(lambda ds: ds[["text"]].text().transform(lowered).compute()["text"],
                           lambda peer: peer.select_columns("text").with_transform(lowered)[:]["text"]),
    "map": Operation(lambda ds: ds["text"].text().map(str.lower).compute(),
                     lambda peer: peer.select_columns("text").map(
                         lambda row: {"text": row["text"].lower()}, keep_in_memory=True)[:]["text"]),
    "tokens": Operation(lambda ds, tokenizer: ds["text"].text().map(str.lower).tokens(tokenizer).compute(),
                        lambda peer, tokenize: tokenize(peer.select_columns("text").map(lowered, batched=True))),
    "processing": Operation(
        lambda hub, ds: ds["text"].text().transform(hub.processing.collapse_whitespace).compute()),
    "own-source": Operation(lambda hub, rows: read(hub.View(rows).shuffle()),
                            lambda datasets, rows: peer_read(datasets.Dataset.from_list(rows).shuffle(0))),
    "own-table": Operation(lambda hub, table: read(hub.View(table).shuffle())),
    "compare": Operation(lambda ds: ds[ds["label"] < 5], count=lambda n: n // 2),
    "compare-text": Operation(lambda ds, texts: ds[ds["text"].text() == texts[0]],
                              count=lambda texts: texts.count(texts[0])),
    "isin": Operation(lambda ds: ds[ds["label"].isin(range(5))], count=lambda n: n // 2),
    "isin-many": Operation(lambda ds, table: ds[ds["score"].isin(table["score"].to_numpy())]),
    "isin-text": Operation(lambda ds, texts: ds[ds["text"].text().isin(texts)]),
    "indices": Operation(lambda ds: ds.shuffle().indices()),
    "filter": Operation(lambda ds: ds.filter(lambda label: label < 5, on="label"),
                        lambda peer: peer.filter(lambda label: label < 5, input_columns="label"), lambda n: n // 2),
    "filter-heavy": Operation(lambda ds: ds.text().filter(heavy, on="text")),
    "filter-heavy-workers": Operation(
        lambda ds: ds.text().filter(heavy, on="text", workers=os.process_cpu_count()),
        lambda peer: peer.filter(heavy, input_columns="text", num_proc=os.process_cpu_count())),
    "without": Operation(lambda ds: ds.without(ds.shuffle()[::2]), count=lambda n: n // 2),
    "with-indices": Operation(lambda ds: ds.shuffle().with_indices()["row"].compute()),
    "flat-map": Operation(lambda ds, tag: ds.text().flat_map(halves, on="text").store(tag), count=lambda n: 2 * n),
    "duckdb": Operation(lambda ds, duckdb: queried(duckdb, ds[["text"]]),
                        lambda peer, duckdb: queried(duckdb, peer.select_columns("text").data.table)),
    "polars": Operation(lambda ds, polars: polars.DataFrame(ds), lambda peer, polars: peer.remove_columns(
        "input_ids").to_polars()),
    "drop-nulls": Operation(lambda ds: ds.drop_nulls()),
    "drop-nulls-loader": Operation(lambda with_nulls: total(with_nulls.drop_nulls().loader(64)),
                                   count=lambda n: n // 2),
    "search": Operation(lambda ds: ds.search("ing", on="text"),
                        lambda peer: peer.filter(lambda b: ["ing" in t for t in b], input_columns="text", batched=True),
                        lambda texts: sum("ing" in text for text in texts)),
    "unique": Operation(lambda ds: ds.text().unique("text"), lambda peer: peer.unique("text"),
                        lambda texts: len(set(texts))),
    "unique-near": Operation(lambda hub, ds, n: 0 < len(hub.concat([ds, ds]).unique("text", 0.8)) <= n,
                             count=lambda: 1),
    "duplicates": Operation(lambda ds: ds.duplicates("text"), count=lambda texts: len(texts) - len(set(texts))),
    "duplicates-near": Operation(lambda hub, ds, n: len(hub.concat([ds, ds]).duplicates("text", 0.8)) >= n,
                                 count=lambda: 1),
    "overlapping": Operation(lambda ds, texts: len(ds.overlapping(
        [text for text in texts if text.count(" ") > 8][::10], on="text", words=5)) > 0,
                             count=lambda: 1),
    "sort": Operation(lambda ds: read(ds.sort("score")), lambda peer: peer_read(peer.sort("score"))),
    "shuffle": Operation(lambda ds: read(ds.shuffle()), lambda peer: peer_read(peer.shuffle(0))),
    "batch": Operation(lambda ds: total(ds.batch(64)), lambda peer_ids: total(peer_ids.iter(64))),
    "split": Operation(lambda ds: sum(map(read, ds.split(0.8, 0.2))),
                       lambda peer: sum(map(peer_read, peer.train_test_split(0.2, seed=0).values()))),
    "split-by": Operation(lambda ds: sum(map(read, ds.split(0.8, 0.2, by="text")))),
    "shard": Operation(lambda ds: read(ds.shard(0, 2)), lambda peer: peer_read(peer.shard(2, 0)), lambda n: n // 2),
    "zip": Operation(lambda ds: read(ds[["label"]].zip(ds[["score"]])),
                     lambda datasets, peer: peer_read(datasets.concatenate_datasets(
                         [peer.select_columns("label"), peer.select_columns("score")], axis=1))),
    "concat": Operation(lambda hub, ds: read(hub.concat([ds, ds])),
                        lambda datasets, peer: peer_read(datasets.concatenate_datasets([peer, peer])), lambda n: 2 * n),
    "mix": Operation(lambda hub, ds, n: read(hub.mix([ds, ds], [0.7, 0.3], length=n)),
                     lambda datasets, peer, n: peer_read(
                         datasets.interleave_datasets([peer, peer], [0.7, 0.3], seed=0).take(n))),
    "mix-schedule": Operation(lambda hub, ds, n: read(hub.mix([ds, ds], {0: [7, 3], n // 2: [2, 8]}, length=n))),
    "sources": Operation(lambda hub, ds, n: hub.mix([ds, ds], [0.7, 0.3], length=n).shuffle().sources()),
    "sources-packed": Operation(lambda ds: ds.pack(512).sources()["source_row"].unique()),
    "completions": Operation(lambda preferences: total(
        preferences.model_inputs("prompt", completion="chosen").loader(64), "input_ids")),
    "preference-inputs": Operation(lambda preferences: total(
        preferences.preference_inputs().loader(64), "input_ids"), count=lambda n: 2 * n),
    "model-inputs": Operation(lambda ds: total(ds.model_inputs("text", labels="label").loader(64), "input_ids")),
    "pack-concat": Operation(lambda ds, tokenizer: packed(ds, "concat", tokenizer), count=tokens),
    "pack-best-fit": Operation(lambda ds, tokenizer: packed(ds, "best_fit", tokenizer), count=tokens),
    "lengths": Operation(lambda ds: ds.lengths("text")),
    "describe": Operation(lambda ds: ds.describe() is not None, count=lambda: 1),
    "display": Operation(lambda ds: "label" in ds._repr_html_(), count=lambda: 1),
    "show": Operation(lambda ds, n: ds.show(5, start=n // 2) is not None, count=lambda: 1),
    "store": Operation(lambda ds, tag: ds.shuffle().store(tag), lambda peer, out: saved(peer.shuffle(0), out)),
    "loader": Operation(lambda ds: total(ds.loader(64, shuffle=True, output="torch")),
                        lambda peer_ids: torch_epoch(peer_ids, padded_tensors)),
    "resume": Operation(resumed, count=lambda: 4),
    "loader-max-tokens": Operation(lambda ds: total(
        ds.model_inputs("text", max_length=512).loader(max_tokens=8192, shuffle=True), "input_ids")),
    "loader-collate": Operation(lambda ds: sum(ds.loader(64, shuffle=True, collate=len))),
    "loader-seek": Operation(sought, count=lambda: 2),
    "loader-rows": Operation(traced, count=lambda: 2),
    "collate": Operation(lambda ds: torch_epoch(ds.to_pytorch(), ds.collate)),
    "to-pytorch": Operation(lambda ds: torch_epoch(ds.to_pytorch()),
                            lambda peer_ids: torch_epoch(peer_ids, padded_tensors)),
    "to-tensorflow": Operation(lambda ds, tf: total(ds.to_tensorflow(64, shuffle=True)),
                               lambda peer_ids, tf: total(peer_ids.to_tf_dataset(64, shuffle=True, collate_fn=padded))),
    "to-arrow": Operation(lambda ds: summed(ds.to_arrow()), lambda peer_ids: summed(peer_ids.with_format("arrow")[:])),
    "to-pandas": Operation(lambda ds: ds.to_pandas(), lambda peer_ids: peer_ids.to_pandas()),
    "to-huggingface": Operation(lambda ds: ds.to_huggingface()),
    "to-huggingface-lazy": Operation(lambda ds: total(ds.to_huggingface(lazy=True).iter(64))),
    "to-ray": Operation(lambda ds, ray: ds.to_ray().materialize().count()),
    "export-parquet": _export("parquet", "to_parquet"),
    "export-jsonl": _export("jsonl", "to_json"),
    "export-csv": _export("csv", "to_csv"),
    "export-zarr": Operation(lambda ds, out: exported(ds.export, out / "rows.zarr")),
    "export-bin": Operation(lambda ds, out: exported(ds["text"].export, out / "ids.bin"), count=tokens),
    "export-megatron": Operation(
        lambda ds, out: exported(partial(ds["text"].export, format="megatron"), out / "ids")),
    "weights": Operation(weights_round_trip),
    "log": Operation(lambda hub, in_pieces: len(hub.load_dataset(in_pieces).log()) >= 1, count=lambda: 1),
    "name-version": Operation(lambda own: committed(own, own.name_version("first"))),
    "refresh": Operation(lambda ds: (ds.refresh(), ds)[1]),
    "restore": Operation(lambda own: restored(own)),
    "branch": Operation(lambda own: own.branch("new")),
    "branches": Operation(lambda branched: branched.branches(), count=lambda: 2),
    "drop-branch": Operation(lambda branched: (branched.drop_branch("edited"), branched.branches())[1],
                             count=lambda: 1),
    "diff": Operation(lambda branched: differences(branched.diff("edited")), count=lambda n: 3 * (n // 10)),
    "diff-show": Operation(lambda branched: "label" in str(branched.diff("edited")), count=lambda: 1),
    "diff-commits": Operation(lambda hub, in_pieces: differences(hub.load_dataset(in_pieces).diff(1)),
                              count=lambda n: max(0, n - PIECE_ROWS)),
    "merge": Operation(lambda branched: committed(branched, branched.merge("edited"))),
    "verify": Operation(lambda ds: (ds.verify(), ds)[1]),
    "copy": Operation(lambda hub, ds, tag: (ds.copy(tag), lambda: len(hub.load_dataset(tag)))[1],
                      lambda peer, out: saved(peer, out)),
    "compact": Operation(lambda own_pieces: committed(own_pieces, own_pieces.compact())),
    "vacuum": Operation(lambda replaced: committed(replaced, replaced.vacuum(timedelta(0))), count=lambda: 1),
    "delete": Operation(lambda hub, own, tag: (own.delete(), lambda: len(hub.list_datasets(tag.rpartition("/")[0])))[1],
                        count=lambda: 0),
}

COMMANDS = {
    "ingest": Command(lambda files, tag, tokenizer: [files / "rows.csv", tag, "--tokenizer", tokenizer.name_or_path],
                      lambda hub, tag: hub.load_dataset(tag)),
    "ingest-xlsx": Command(lambda workbook, tag: [workbook, tag], lambda hub, tag: hub.load_dataset(tag), "ingest"),
    "ingest-hive": Command(lambda layouts, tag: [layouts / "hive", tag], lambda hub, tag: hub.load_dataset(tag),
                           "ingest"),
    "ingest-chats": Command(
        lambda layouts, tag, chat_tokenizer: [layouts / "chats.jsonl", tag, "--tokenizer", chat_tokenizer.name_or_path],
        lambda hub, tag: hub.load_dataset(tag), "ingest"),
    "ls": Command(lambda stored: [stored.rpartition("/")[0]]),
    "info": Command(lambda stored: [stored]),
    "head": Command(lambda stored: [stored]),
    "log": Command(lambda in_pieces: [in_pieces]),
    "copy": Command(lambda stored, tag: [stored, tag], lambda hub, tag: hub.load_dataset(tag)),
    "export": Command(lambda stored, out: [stored, out / "rows.parquet"], lambda out: file_count(out / "rows.parquet")),
    "branch": Command(lambda own, tag: [tag, "new"], lambda hub, tag: hub.load_dataset(tag, branch="new")),
    "drop-branch": Command(lambda branched, tag: [tag, "edited", "--drop", "--yes"], name="branch"),
    "diff": Command(lambda branched, tag: [tag, "edited"]),
    "merge": Command(lambda branched, tag: [tag, "edited"], lambda hub, tag: hub.load_dataset(tag)),
    "verify": Command(lambda stored: [stored]),
    "compact": Command(lambda own_pieces, tag: [tag], lambda hub, tag: hub.load_dataset(tag)),
    "vacuum": Command(lambda own, tag: [tag, "--yes"], lambda hub, tag: hub.load_dataset(tag)),
    "rm": Command(lambda own, tag: [tag, "--yes"]),
}
# fmt: on


def _counted(result: Any) -> int:
    return result() if callable(result) else len(result) if hasattr(result, "__len__") else int(result)


def _time_function(trial: Trial, function: Function, count: Function, n: int, store: str) -> float:
    fixtures = Fixtures(trial, n, store)
    wanted, arguments = count(*fixtures.arguments(count)), fixtures.arguments(function)
    with fixtures.cleanup, trial.timed():
        result = function(*arguments)
    expect("counted", _counted(result), wanted)
    return trial.seconds


def _time_command(trial: Trial, name: str, n: int, store: str) -> float:
    fixtures, (arguments, result, command) = Fixtures(trial, n, store), COMMANDS[name]
    trial.time_python("-m", "hub", command or name, *arguments(*fixtures.arguments(arguments)))
    if result:
        expect("rows", _counted(result(*fixtures.arguments(result))), n)
    return trial.seconds


def _case(time: Function, peer: Function | None = None) -> Case:
    sides = {"hub": partial(time, store="local"), "hub-s3": partial(time, store="s3")}
    return Case("s", sides | {"datasets": partial(peer, store="local")}, 1) if peer else Case("s", sides)


def _python_case(operation: Operation, n: int) -> Case:
    time = partial(_time_function, count=operation.count, n=n)
    return _case(
        partial(time, function=operation.hub), operation.datasets and partial(time, function=operation.datasets)
    )


OPERATIONS = Suite(
    "Rows of the `glossary` corpus with two numbers each, tokenized by gpt2; a case's name ends in its row count. "
    "`datasets` works on local files. `cli-` cases are whole commands, with their whole memory.",
    {f"{name}/{n}": _python_case(operation, n) for name, operation in PYTHON.items() for n in SIZES}
    | {f"cli-{name}/{n}": _case(partial(_time_command, name=name, n=n)) for name in COMMANDS for n in SIZES},
    forked=True,
)
