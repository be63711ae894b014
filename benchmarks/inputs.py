"""What all sides start from, and the counts that they must arrive at."""

import pkgutil
import random
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks.corpora import read_texts
from benchmarks.rebuilt import named
from benchmarks.trial import Trial, expect

# hub imports these, and most of its own modules, on first use. No side's imports are timed.
HUB_IMPORTS = ["awkward", "boto3", "fastokens", "gigatoken", "psutil", "PIL.Image", "tokenizers", "zarr"]
HUB_IMPORTS += [f"pyarrow.{name}" for name in ("compute", "csv", "json", "parquet")]
# These would run the command, or bring in Ray for every case.
NOT_IMPORTED = ("hub.__main__", "hub.cluster.")


def import_hub() -> ModuleType:
    hub = import_module("hub")
    own = [each.name for each in pkgutil.walk_packages(hub.__path__, "hub.") if not each.name.startswith(NOT_IMPORTED)]
    for name in HUB_IMPORTS + own:
        with suppress(ModuleNotFoundError):
            import_module(name)
    return hub


def load_tokenizer(trial: Trial, name: str) -> Any:
    folder = trial.prepared(_tokenizer, name, by="transformers")
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)


def _tokenizer(trial: Trial, folder: Path, name: str) -> None:
    named(name, trial.corpora).save_pretrained(folder)


def encode(texts: list[str], tokenizer: Any) -> dict[str, Any]:
    """Just the ids that hub stores, so that a peer does no more work than hub."""
    return dict(tokenizer(texts, add_special_tokens=False, return_attention_mask=False, return_token_type_ids=False))


def token_counts(trial: Trial, corpus: str, tokenizer: str) -> np.ndarray:
    """Each row's length by the tokenizer itself."""
    return np.load(trial.prepared(_counts, corpus, tokenizer, by="transformers") / "counts.npy")


def _counts(trial: Trial, folder: Path, corpus: str, name: str) -> None:
    backend = load_tokenizer(trial, name).backend_tokenizer
    backend.no_truncation()
    backend.no_padding()
    texts = read_texts(trial.corpus(corpus))
    batches = (texts[start : start + 1000] for start in range(0, len(texts), 1000))
    counts = [len(row) for batch in batches for row in backend.encode_batch_fast(batch, add_special_tokens=False)]
    np.save(folder / "counts.npy", counts)


def expect_counts(lengths: Any, counts: np.ndarray) -> None:
    expect("rows", len(lengths), len(counts))
    expect("tokens", int(np.sum(lengths)), int(counts.sum()))


def source_file(trial: Trial, corpus: str, suffix: str = "jsonl", copies: int = 1) -> Path:
    """The corpus in one file of another format, or several times over."""
    if (suffix, copies) == ("jsonl", 1):
        return trial.corpus(corpus)
    return trial.prepared(_source, corpus, suffix, copies, by="pyarrow") / f"{corpus}.{suffix}"


def _source(trial: Trial, folder: Path, corpus: str, suffix: str, copies: int) -> None:
    import pyarrow as pa
    from pyarrow import csv, parquet

    path = str(folder / f"{corpus}.{suffix}")
    if suffix.startswith("jsonl"):
        with pa.output_stream(path) as out:  # compresses as the name says
            lines = trial.corpus(corpus).read_bytes().splitlines(keepends=True)
            for copy in range(copies):
                out.write(b"".join(lines))
                random.Random(copy).shuffle(lines)  # so that no cache meets the same run of rows again
    else:
        write = csv.write_csv if suffix == "csv" else parquet.write_table
        write(pa.table({"text": read_texts(trial.corpus(corpus)) * copies}), path)
