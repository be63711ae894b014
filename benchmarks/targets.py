"""hub's targets for speed, size and memory."""

import os
from collections.abc import Callable
from functools import partial

from benchmarks import chats, copies, cores, images, leaks, reading, writing
from benchmarks.cases import Case, Side, Suite
from benchmarks.trial import Trial

# Each with the least ratio to the best peer on `mixed`.
TOKENIZERS = {
    "gpt2": 10,
    "roberta-base": 10,
    "HuggingFaceTB/SmolLM2-135M-Instruct": 10,
    "bert-base-cased": 4,
    "t5-small": 2,
    "xlm-roberta-base": 2,
}
INGESTS = {"hub": writing.hub_ingest, "datasets": writing.datasets_ingest, "datatrove": writing.datatrove_ingest}
BATCHES = {
    "hub": reading.hub_batches,
    "datasets": reading.datasets_batches,
    "litdata": reading.litdata_batches,
    "lance": reading.lance_batches,
}
S3_BATCHES = {side: partial(BATCHES[side], store="s3") for side in ("hub", "litdata")}
TENFOLD = partial(writing.hub_ingest, copies=10)
TENFOLD_TO_S3 = partial(TENFOLD, store="s3")


def _ingest(corpus: str, name: str, ratio: float) -> Case:
    return Case("MB/s", {side: partial(run, corpus=corpus, name=name) for side, run in INGESTS.items()}, ratio)


def _read(
    unit: str, measure: Callable[..., float], ratio: float | None, brief: bool = False, **readers: reading.Reader
) -> Case:
    return Case(unit, {side: partial(measure, reader=reader) for side, reader in readers.items()}, ratio, brief=brief)


def _packed(columns: list[str], ratio: float, second: bool = False) -> Case:
    hub, measure = partial(reading.hub_windows, columns=columns), partial(reading.packed_epoch, second=second)
    return _read("windows/s", measure, ratio, brief=True, hub=hub, litdata=reading.litdata_windows)


def _datasets_forms(reader: reading.Reader) -> dict[str, reading.Reader]:
    return {"datasets": partial(reader, form=None), "datasets-arrow": partial(reader, form="arrow")}


def _seconds(trial: Trial, suffix: str) -> float:
    writing.hub_ingest(trial, suffix=suffix)
    return trial.seconds


def _peak(trial: Trial, side: Side) -> float:
    side(trial)
    return trial.peak / 1e6


def _import(trial: Trial, module: str) -> float:
    return trial.time_python("-c", f"import {module}")


def _info(trial: Trial) -> float:
    return trial.time_python("-m", "hub", "info", reading.hub_tag(trial))


TARGETS = Suite(
    "Text is the `mixed` corpus (100 MB), and the tokenizer is gpt2 unless named. Imports and loading the tokenizer "
    "are not timed. In `s3/`, the text is `joined` (57 MB), a request takes 30 ms and a connection carries "
    "90 MB/s. `tenfold` and `ray/` take the corpus ten times over. Memory is that of the main process, except "
    "in `memory/tenfold`.",
    {
        **{f"ingest/{name.split('/')[-1]}": _ingest("mixed", name, ratio) for name, ratio in TOKENIZERS.items()},
        **{
            f"ingest/{name}": Case(
                "MB/s", {side: partial(INGESTS[side], name=name) for side in ("hub", "datasets")}, ratio
            )
            for name, ratio in {"qwen3.5": 8, "deepseek-v3": 8, "phi-4-mini": 8, "gemma-3": 4}.items()
        },
        **{
            f"tenfold/{name}": Case(
                "MB/s",
                {side: partial(run, name=name) for side, run in (INGESTS | {"hub": TENFOLD}).items()},
                ratio,
            )
            for name, ratio in {"gpt2": 28, "bert-base-cased": 12}.items()
        },
        "tenfold/ids-only": Case(
            "MB/s",
            {"hub": partial(TENFOLD, keep_text=False), "gigatoken": partial(writing.gigatoken_ingest, copies=10)},
            0.7,
        ),
        **{
            f"cores/{name}": Case(
                "MB/s",
                {"hub": partial(TENFOLD, name=name), "one-core-scaled": partial(cores.held_to_one_core, name=name)},
                0.85,
            )
            for name in ("gpt2", "bert-base-cased")
        },
        "cores/driver": Case("% of CPU time", {"hub": cores.driver_share}, limit=3),
        **{
            f"chats/{name}": Case(
                "MB/s",
                {
                    "hub": partial(chats.hub_ingest, template=name),
                    "datasets": partial(chats.datasets_ingest, template=name),
                },
                3,
            )
            for name in chats.TEMPLATES
        },
        "assign": Case("MB/s", INGESTS | {"hub": writing.hub_assign}, 6),
        **{
            f"format/{suffix}": Case(
                "s", {"hub": partial(_seconds, suffix=suffix), "jsonl": partial(_seconds, suffix="jsonl")}, 1.5
            )
            for suffix in ("csv", "parquet", "jsonl.zst")
        },
        "random-writes": Case(
            "s",
            {
                "hub": partial(writing.hub_write_then_read, shuffled=True),
                "in-order": partial(writing.hub_write_then_read, shuffled=False),
            },
            3,
        ),
        "padded/loader": _read("rows/s", reading.padded_epoch, 3, brief=True, **BATCHES),
        "padded/dataloader": _read(
            "rows/s", reading.padded_epoch, 2, brief=True, **BATCHES | {"hub": partial(reading.hub_batches, stock=True)}
        ),
        "padded/max-tokens": Case(
            "% padding",
            {
                "hub": partial(chats.padding, size={"max_tokens": 8192}),
                "batches-of-16": partial(chats.padding, size={"batch_size": 16}),
            },
            limit=5,
        ),
        "packed/ids-second-epoch": _packed(["input_ids"], 2, second=True),
        "packed/all-second-epoch": _packed(["input_ids", "labels", "position_ids"], 1, second=True),
        "row": _read("rows/s", reading.random_rows, 2, hub=reading.hub_rows, **_datasets_forms(reading.datasets_rows)),
        "search": _read(
            "MB/s", reading.search, None, hub=reading.hub_matches, **_datasets_forms(reading.datasets_matches)
        ),
        "overlapping": Case("MB/s", {"hub": leaks.hub_leaks, "python-set": leaks.python_leaks}, 5),
        "near-copies": Case("MB/s", {"hub": copies.hub_near_copies, "datatrove": copies.datatrove_signatures}, 50),
        "fashion": _read(
            "rows/s", images.fashion_epoch, 20, brief=True, hub=images.hub_fashion, lance=images.lance_fashion
        ),
        "photos": _read("rows/s", images.photo_epoch, 1.5, hub=images.hub_photos, datasets=images.datasets_photos),
        "s3/epoch": _read("rows/s", partial(reading.padded_epoch, store="s3"), 2.5, **S3_BATCHES),
        "s3/first-batch": _read("s", partial(reading.padded_epoch, first_batch=True, store="s3"), 1, **S3_BATCHES),
        "disk": Case(
            "bytes a token",
            {
                "hub": partial(reading.bytes_per_token, stored=partial(reading.hub_tag, keep_text=False)),
                "datasets": partial(reading.bytes_per_token, stored=reading.datasets_folder),
            },
            0.55,
        ),
        "memory/ingest": Case("MB", {side: partial(_peak, side=run) for side, run in INGESTS.items()}, limit=1000),
        "memory/tenfold": Case("MB", {"hub": cores.total_memory}, limit=1000 + 400 * (os.process_cpu_count() or 1)),
        "start/import": Case(
            "s", {name: partial(_import, module=name) for name in ("hub", "datasets")}, limit=0.25, brief=True
        ),
        "start/info": Case("s", {"hub": _info}, limit=0.5, brief=True),
        "ray/local": Case("MB/s", {"hub": partial(TENFOLD_TO_S3, engine="ray"), "local-engine": TENFOLD_TO_S3}, 0.6),
        "ray/ray-data": Case(
            "MB/s",
            {"hub": partial(TENFOLD_TO_S3, engine="ray"), "ray-data": partial(writing.ray_data_ingest, copies=10)},
            4,
        ),
    },
)

CORPORA = Suite(
    "Ingest of each part of `mixed`: short paragraphs, long documents, and four other languages.",
    {
        f"{corpus}/{name.split('/')[-1]}": _ingest(corpus, name, 1.5)
        for corpus in ("short", "long", "world")
        for name in TOKENIZERS
    },
)
