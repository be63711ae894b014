"""Sides that read a corpus, stored whole with its gpt2 ids. Opening the dataset is timed too."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.corpora import read_texts
from benchmarks.inputs import import_hub, load_tokenizer, token_counts
from benchmarks.trial import BUCKET, Trial, expect, tag_for
from benchmarks.writing import tokenized_by_datasets
from tests.servers import s3_environment

BATCH, MAX_LENGTH = 64, 512
WINDOWS, WINDOW = 16, 2048
EOS = 50256
PATTERN = "memory"
CORPORA = {"local": "mixed", "s3": "joined"}  # by store

# Prepares a library's files and imports it; the function that it returns does the timed work.
Reader = Callable[[Trial], Callable[..., Any]]


def _hub_files(trial: Trial, folder: Path, store: str, keep_text: bool) -> None:
    hub, tokenizer = import_hub(), load_tokenizer(trial, "gpt2")
    schema = {"text": hub.schema.Text(keep_text=keep_text)}
    hub.ingest(trial.corpus(CORPORA[store]), tag_for(folder, store), tokenizer=tokenizer, schema=schema)


def hub_tag(trial: Trial, store: str = "local", keep_text: bool = True) -> str:
    return tag_for(trial.prepared(_hub_files, store, keep_text), store)


def _datasets_files(trial: Trial, folder: Path, corpus: str) -> None:
    ds = tokenized_by_datasets(trial.corpus(corpus), load_tokenizer(trial, "gpt2"), trial.scratch)
    for column in ds.column_names:
        ds.select_columns(column).save_to_disk(folder / column)


def datasets_folder(trial: Trial, column: str = "input_ids", corpus: str = "mixed") -> Path:
    return trial.prepared(_datasets_files, corpus, by="datasets") / column


def _stored_ids(trial: Trial, corpus: str = "mixed") -> Any:
    import datasets
    import pyarrow as pa

    folder = datasets_folder(trial, corpus=corpus)
    return datasets.load_from_disk(folder).data["input_ids"].cast(pa.list_(pa.uint16()))


def _lance_files(trial: Trial, folder: Path) -> None:
    import lance
    import pyarrow as pa

    lance.write_dataset(pa.table({"input_ids": _stored_ids(trial)}), folder)


def _litdata_files(trial: Trial, folder: Path, packed: bool, corpus: str) -> None:
    from litdata.streaming import Cache, TokensLoader

    rows = _stored_ids(trial, corpus)
    cache = Cache(str(folder), chunk_bytes="8MB", item_loader=TokensLoader() if packed else None)
    for number, row in enumerate(rows):
        ids = row.values.to_numpy()
        cache[number] = np.append(ids, np.uint16(EOS)) if packed else ids
    cache.done()
    cache.merge()


def _litdata_upload(trial: Trial, folder: Path) -> None:
    import boto3

    s3 = boto3.client("s3")
    for path in trial.prepared(_litdata_files, False, CORPORA["s3"], by="litdata").iterdir():
        s3.upload_file(str(path), BUCKET, f"{folder.name}/{path.name}")


def shuffled_batches(rows: int, size: int) -> list[np.ndarray]:
    return np.split(np.random.default_rng(0).permutation(rows), range(size, rows, size))


def _padded(values: np.ndarray, lengths: np.ndarray) -> dict[str, Any]:
    import torch

    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.full(mask.shape, EOS, np.int64)
    ids[mask] = values
    return {"input_ids": torch.from_numpy(ids), "attention_mask": torch.from_numpy(mask.astype(np.int64))}


def _collate(rows: list[np.ndarray]) -> dict[str, Any]:
    rows = [row[:MAX_LENGTH] for row in rows]
    return _padded(np.concatenate(rows), np.array([len(row) for row in rows]))


def _collate_arrow(table: Any) -> dict[str, Any]:
    column = table["input_ids"].combine_chunks()
    values, offsets = column.values.to_numpy(), column.offsets.to_numpy().tolist()
    return _collate([values[start:end] for start, end in zip(offsets, offsets[1:])])  # noqa: RUF007


def hub_batches(trial: Trial, store: str = "local", stock: bool = False) -> Callable[[], Iterable[Any]]:
    tag, hub = hub_tag(trial, store), import_hub()
    from torch.utils.data import DataLoader

    def batches() -> Iterable[Any]:
        view = hub.load_dataset(tag).model_inputs("text", max_length=MAX_LENGTH)
        if stock:
            return DataLoader(view.to_pytorch(), BATCH, shuffle=True)
        return view.loader(BATCH, shuffle=True, output="torch")

    return batches


def datasets_batches(trial: Trial) -> Callable[[], Iterable[Any]]:
    folder = datasets_folder(trial)
    import datasets

    def batches() -> Iterator[Any]:
        ds = datasets.load_from_disk(folder).with_format("arrow")
        return (_collate_arrow(ds[rows.tolist()]) for rows in shuffled_batches(len(ds), BATCH))

    return batches


def lance_batches(trial: Trial) -> Callable[[], Iterable[Any]]:
    folder = trial.prepared(_lance_files, by="pylance")
    import lance

    def batches() -> Iterator[Any]:
        ds = lance.dataset(folder)
        return (_collate_arrow(ds.take(rows)) for rows in shuffled_batches(ds.count_rows(), BATCH))

    return batches


def litdata_batches(trial: Trial, store: str = "local") -> Callable[[], Iterable[Any]]:
    source, cache = str(trial.prepared(_litdata_files, False, CORPORA[store], by="litdata")), None
    if store == "s3":
        source, cache = f"s3://{BUCKET}/{trial.prepared(_litdata_upload).name}", str(trial.scratch)
    from litdata.streaming import StreamingDataset, downloader
    from torch.utils.data import DataLoader

    downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True
    return lambda: DataLoader(StreamingDataset(source, cache, shuffle=True), BATCH, collate_fn=_collate)


def padded_epoch(trial: Trial, reader: Reader, first_batch: bool = False, store: str = "local") -> float:
    """Rows a second, or the seconds until the first batch. S3 is as slow as a real one."""
    counts, batches = token_counts(trial, CORPORA[store], "gpt2"), reader(trial)
    import torch

    os.environ.update(s3_environment(trial.slow_endpoint))
    rows = tokens = waited = 0
    with trial.timed():
        started = time.perf_counter()
        for batch in batches():
            waited = waited or time.perf_counter() - started
            rows += batch["input_ids"].shape[0]
            tokens += np.count_nonzero(batch["attention_mask"].numpy())
    expect("rows", rows, len(counts))
    expect("tokens", tokens, np.minimum(counts, MAX_LENGTH).sum())
    expect("bytes an id", batch["input_ids"].element_size(), torch.int64.itemsize)
    return waited if first_batch else rows / trial.seconds


def hub_windows(trial: Trial, columns: list[str]) -> Callable[[], Iterable[Any]]:
    tag, hub = hub_tag(trial), import_hub()
    return lambda: hub.load_dataset(tag).pack(WINDOW)[columns].loader(WINDOWS, shuffle=True, output="torch")


def litdata_windows(trial: Trial) -> Callable[[], Iterable[Any]]:
    folder = trial.prepared(_litdata_files, True, "mixed", by="litdata")
    import torch
    from litdata.streaming import StreamingDataset, TokensLoader

    def batches() -> Iterable[Any]:
        ds = StreamingDataset(str(folder), item_loader=TokensLoader(WINDOW), shuffle=True)
        return torch.utils.data.DataLoader(ds, WINDOWS, collate_fn=lambda rows: torch.from_numpy(np.array(rows, int)))

    return batches


def packed_epoch(trial: Trial, reader: Reader, second: bool = False) -> float:
    """Opening, packing and the first epoch, or else the second epoch alone."""
    counts, batches = token_counts(trial, "mixed", "gpt2"), reader(trial)
    import torch  # noqa: F401

    def epoch(loader: Iterable[Any]) -> int:
        return sum((batch["input_ids"] if type(batch) is dict else batch).numel() for batch in loader)

    if second:
        epoch(loader := batches())
    with trial.timed():
        tokens = epoch(loader if second else batches())
    # Each text gains an EOS. hub pads the last window, and litdata drops the end of each chunk.
    expect("tokens", tokens, (counts + 1).sum(), tolerance=0.005)
    return tokens / WINDOW / trial.seconds


def hub_rows(trial: Trial) -> Callable[[list[int]], int]:
    tag, hub = hub_tag(trial), import_hub()

    def tokens(rows: list[int]) -> int:
        ds = hub.load_dataset(tag)
        return sum(len(ds["text", row].compute()) for row in rows)

    return tokens


def datasets_rows(trial: Trial, form: str | None) -> Callable[[list[int]], int]:
    folder = datasets_folder(trial)
    import datasets

    def tokens(rows: list[int]) -> int:
        ds = datasets.load_from_disk(folder).with_format(form)
        if form == "arrow":
            return sum(len(ds[row].column(0)[0].values.to_numpy()) for row in rows)
        return sum(len(ds[row]["input_ids"]) for row in rows)

    return tokens


def random_rows(trial: Trial, reader: Reader) -> float:
    counts, read = token_counts(trial, "mixed", "gpt2"), reader(trial)
    rows = np.random.default_rng(0).integers(len(counts), size=200_000).tolist()
    with trial.timed():
        tokens = read(rows)
    expect("tokens", tokens, counts[rows].sum())
    return len(rows) / trial.seconds


def hub_matches(trial: Trial) -> Callable[[], Any]:
    tag, hub = hub_tag(trial), import_hub()
    return lambda: hub.load_dataset(tag).search(PATTERN, on="text")


def datasets_matches(trial: Trial, form: str | None) -> Callable[[], Any]:
    folder = datasets_folder(trial, "text")
    import datasets
    import pyarrow.compute as pc

    def matches(batch: Any) -> Any:
        if form == "arrow":
            return pc.match_substring_regex(batch["text"], PATTERN)  # RE2 is faster than match_substring
        return [PATTERN in text for text in batch["text"]]

    return lambda: datasets.load_from_disk(folder).with_format(form).filter(matches, batched=True, keep_in_memory=True)


def search(trial: Trial, reader: Reader) -> float:
    find = reader(trial)
    with trial.timed():
        found = len(find())
    expect("matches", found, sum(PATTERN in text for text in read_texts(trial.corpus("mixed"))))
    return trial.corpus("mixed").stat().st_size / 1e6 / trial.seconds


def bytes_per_token(trial: Trial, stored: Callable[[Trial], str | Path]) -> float:
    size = sum(path.stat().st_size for path in Path(stored(trial)).rglob("*") if path.is_file())
    return size / token_counts(trial, "mixed", "gpt2").sum()
