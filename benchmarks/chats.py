"""Sides for post-training, on conversations made of the `mixed` corpus's texts."""

import json
import random
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.corpora import read_texts
from benchmarks.inputs import expect_counts, import_hub, load_tokenizer
from benchmarks.trial import Trial, expect, tag_for

TEMPLATES = ("SmolLM2", "Qwen3")
MAX_LENGTH = 4096


def _chats(trial: Trial, folder: Path) -> None:
    """One to three exchanges in each chat, with a text for a question and up to six for its answer."""
    texts, rng = read_texts(trial.corpus("mixed")), random.Random(0)
    with (folder / "chats.jsonl").open("w", encoding="utf-8") as out:
        while len(texts) >= 3 * 7:
            messages = [
                {"role": role, "content": "\n\n".join(texts.pop() for _ in range(count))}
                for _ in range(rng.choice([1, 1, 1, 2, 3]))
                for role, count in (("user", 1), ("assistant", rng.randint(1, 6)))
            ]
            out.write(json.dumps({"messages": messages}, ensure_ascii=False) + "\n")


def _source(trial: Trial) -> Path:
    return trial.prepared(_chats) / "chats.jsonl"


def _tokenizer(trial: Trial, template: str) -> Any:
    """SmolLM2's, which has the special tokens of Qwen3's turns too. TRL ships that template."""
    tokenizer = load_tokenizer(trial, "HuggingFaceTB/SmolLM2-135M-Instruct")
    if template == "Qwen3":
        tokenizer.chat_template = (files("trl") / "chat_templates/qwen3.jinja").read_text("utf-8")
    return tokenizer


def _ids(chats: list[Any], tokenizer: Any) -> dict[str, Any]:
    return {"input_ids": tokenizer.apply_chat_template(chats, return_dict=False)}


def _chat_counts(trial: Trial, folder: Path, template: str) -> None:
    tokenizer = _tokenizer(trial, template)
    chats = [json.loads(line)["messages"] for line in _source(trial).read_bytes().splitlines()]
    batches = (_ids(chats[start : start + 1000], tokenizer) for start in range(0, len(chats), 1000))
    np.save(folder / "counts.npy", [len(ids) for batch in batches for ids in batch["input_ids"]])


def _counts(trial: Trial, template: str) -> np.ndarray:
    return np.load(trial.prepared(_chat_counts, template, by="transformers") / "counts.npy")


def hub_ingest(trial: Trial, template: str) -> float:
    counts, source = _counts(trial, template), _source(trial)
    hub, tokenizer, tag = import_hub(), _tokenizer(trial, template), tag_for(trial.scratch, "local")
    with trial.timed():
        hub.ingest(source, tag, tokenizer=tokenizer, schema={"messages": hub.schema.Chat()})
    expect_counts(hub.load_dataset(tag).lengths("messages"), counts)
    return source.stat().st_size / 1e6 / trial.seconds


def datasets_ingest(trial: Trial, template: str) -> float:
    """It makes no loss masks, as hub does."""
    counts, source, tokenizer = _counts(trial, template), _source(trial), _tokenizer(trial, template)
    import datasets.io.json
    import pyarrow.compute as pc

    with trial.timed():
        ds = datasets.Dataset.from_json(str(source), cache_dir=str(trial.scratch)).map(
            _ids,
            input_columns="messages",
            fn_kwargs={"tokenizer": tokenizer},
            batched=True,
            num_proc=2,
            new_fingerprint="ids",
        )
    expect_counts(pc.list_value_length(ds.data["input_ids"]).to_numpy(), counts)
    return source.stat().st_size / 1e6 / trial.seconds


def _hub_chats(trial: Trial, folder: Path) -> None:
    hub, tokenizer = import_hub(), _tokenizer(trial, "SmolLM2")
    hub.ingest(_source(trial), tag_for(folder, "local"), tokenizer=tokenizer, schema={"messages": hub.schema.Chat()})


def padding(trial: Trial, size: Mapping[str, int]) -> float:
    """The percentage of a shuffled epoch's input ids that are padding, without the chats over MAX_LENGTH."""
    ds = import_hub().load_dataset(tag_for(trial.prepared(_hub_chats), "local"))
    lengths = ds.lengths("messages")
    short = lengths <= MAX_LENGTH
    tokens = padded = 0
    with trial.timed():
        for batch in ds[short].model_inputs("messages").loader(**size, shuffle=True):
            tokens += int(batch["attention_mask"].sum())
            padded += batch["input_ids"].size
    expect("tokens", tokens, int(lengths[short].sum()))
    return 100 * (1 - tokens / padded)
