"""Sides that tokenize a corpus and store it. Rates are MB of the JSON Lines file a second."""

import json
import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cluster import two_ray_nodes
from benchmarks.corpora import read_texts
from benchmarks.inputs import encode, expect_counts, import_hub, load_tokenizer, source_file, token_counts
from benchmarks.trial import BUCKET, Trial, expect, tag_for
from tests.servers import ACCESS_KEY, REGION, SECRET_KEY


def _rate(trial: Trial, corpus: str, copies: int = 1) -> float:
    return trial.corpus(corpus).stat().st_size * copies / 1e6 / trial.seconds


def hub_ingest(
    trial: Trial,
    corpus: str = "mixed",
    name: str = "gpt2",
    suffix: str = "jsonl",
    copies: int = 1,
    store: str = "local",
    engine: str = "local",
    keep_text: bool = True,
) -> float:
    counts, source = token_counts(trial, corpus, name), source_file(trial, corpus, suffix, copies)
    hub, tokenizer, tag = import_hub(), load_tokenizer(trial, name), tag_for(trial.scratch, store)
    schema = None if keep_text else {"text": hub.schema.Text(keep_text=False)}
    with two_ray_nodes() if engine == "ray" else nullcontext(), trial.timed():
        hub.ingest(source, tag, tokenizer=tokenizer, engine=engine, schema=schema)
    expect_counts(hub.load_dataset(tag).lengths("text"), np.tile(counts, copies))
    return _rate(trial, corpus, copies)


def hub_assign(trial: Trial) -> float:
    counts = token_counts(trial, "mixed", "gpt2")
    hub, tokenizer, tag = import_hub(), load_tokenizer(trial, "gpt2"), tag_for(trial.scratch, "local")
    with trial.timed(), trial.corpus("mixed").open(encoding="utf-8") as lines:
        ds = hub.Dataset(tag, "w", shape=(len(counts),), schema={"text": hub.schema.Text()}, tokenizer=tokenizer)
        for row, line in enumerate(lines):
            ds["text", row] = json.loads(line)["text"]
        ds.commit()
    expect_counts(hub.load_dataset(tag).lengths("text"), counts)
    return _rate(trial, "mixed")


def hub_write_then_read(trial: Trial, shuffled: bool, rows: int = 1_000_000) -> float:
    counts, texts = token_counts(trial, "short", "gpt2"), read_texts(trial.corpus("short"))
    hub, tokenizer, tag = import_hub(), load_tokenizer(trial, "gpt2"), tag_for(trial.scratch, "local")
    order = np.random.default_rng(0).permutation(rows) if shuffled else np.arange(rows)
    writes = [(row, texts[row % len(texts)]) for row in order.tolist()]
    with trial.timed():
        with hub.Dataset(tag, "w", shape=(rows,), schema={"text": hub.schema.Text()}, tokenizer=tokenizer) as ds:
            for row, text in writes:
                ds["text", row] = text
        lengths = [batch["text_mask"].sum(axis=1) for batch in hub.load_dataset(tag).loader(64, shuffle=True)]
    expect_counts(np.concatenate(lengths), np.resize(counts, rows))
    return trial.seconds


def tokenized_by_datasets(source: Path, tokenizer: Any, cache: Path) -> Any:
    import datasets

    # One process, since the tokenizer already uses every core. A given fingerprint saves hashing the tokenizer.
    texts = datasets.Dataset.from_json(str(source), cache_dir=str(cache))
    return texts.map(lambda batch: encode(batch, tokenizer), input_columns="text", batched=True, new_fingerprint="ids")


def datasets_ingest(trial: Trial, corpus: str = "mixed", name: str = "gpt2") -> float:
    counts, tokenizer = token_counts(trial, corpus, name), load_tokenizer(trial, name)
    import datasets.io.json  # noqa: F401
    import pyarrow.compute as pc

    with trial.timed():
        ds = tokenized_by_datasets(trial.corpus(corpus), tokenizer, trial.scratch)
    expect_counts(pc.list_value_length(ds.data["input_ids"]).to_numpy(), counts)
    return _rate(trial, corpus)


def datatrove_ingest(trial: Trial, corpus: str = "mixed", name: str = "gpt2") -> float:
    counts, backend = token_counts(trial, corpus, name), load_tokenizer(trial, name).backend_tokenizer
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.tokens import DocumentTokenizer

    backend.post_processor = None  # no special tokens, as in hub
    backend.no_truncation()
    reader = JsonlReader(str(trial.corpora), glob_pattern=f"{corpus}.jsonl", recursive=False, add_file_path=False)
    writer = DocumentTokenizer(str(trial.scratch), name, shuffle_documents=False)
    writer.tokenizer = backend
    with trial.timed():
        writer.run(reader.run())
    ends = np.fromfile(next(trial.scratch.glob("*.index")), np.uint64)
    empty = sum(not text for text in read_texts(trial.corpus(corpus)))  # which datatrove drops
    expect("rows", len(ends) + empty, len(counts))
    expect("tokens", int(ends[-1]), int(counts.sum()))
    return _rate(trial, corpus)


def gigatoken_ingest(trial: Trial, copies: int = 1) -> float:
    """A bare script: Arrow's JSON reader, flat buffers in, and a file of ids out. It keeps no text and no offsets."""
    counts, source = token_counts(trial, "mixed", "gpt2"), source_file(trial, "mixed", "jsonl", copies)
    config = load_tokenizer(trial, "gpt2").backend_tokenizer.to_str()
    import awkward as ak
    import gigatoken
    import pyarrow as pa
    import pyarrow.json

    lengths = []
    with trial.timed(), (trial.scratch / "ids").open("wb") as out:
        tokenizer = gigatoken.Tokenizer.from_json(config)
        for batch in pyarrow.json.open_json(source, pyarrow.json.ReadOptions(block_size=32 << 20)):
            texts = ak.from_arrow(batch["text"].cast(pa.large_string()))
            ids = tokenizer.encode_batch(texts, parallel=True).layout
            ids.content.data.astype(np.uint16).tofile(out)
            lengths.append(np.diff(ids.offsets.data))
    expect_counts(np.concatenate(lengths), np.tile(counts, copies))
    return _rate(trial, "mixed", copies)


def ray_data_ingest(trial: Trial, copies: int) -> float:
    counts, tokenizer = token_counts(trial, "mixed", "gpt2"), load_tokenizer(trial, "gpt2")
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import fs, parquet

    def tokenize(batch: pa.Table) -> pa.Table:
        ids = encode(batch["text"].to_pylist(), tokenizer)["input_ids"]
        return batch.append_column("input_ids", pa.array(ids, pa.list_(pa.int32())))

    endpoint, path = os.environ["AWS_ENDPOINT_URL"], f"{BUCKET}/{trial.scratch.name}"
    s3 = fs.S3FileSystem(access_key=ACCESS_KEY, secret_key=SECRET_KEY, region=REGION, endpoint_override=endpoint)
    with two_ray_nodes():
        import ray.data

        with trial.timed():
            # A file for each copy, since Ray Data reads one file in one task.
            rows = ray.data.read_json([str(trial.corpus("mixed"))] * copies, override_num_blocks=copies)
            rows.map_batches(tokenize, batch_size=1000, batch_format="pyarrow").write_parquet(path, filesystem=s3)
    ids = parquet.read_table(path, columns=["input_ids"], filesystem=s3)["input_ids"]
    expect_counts(pc.list_value_length(ids).to_numpy(), np.tile(counts, copies))
    return _rate(trial, "mixed", copies)
