"""Times what one rank of a large run does, on tables of any size whose pieces are all links to one real piece.

python -m benchmarks.simulation [--documents N]... [--strategy concat|best_fit]
"""

import multiprocessing
import os
import pickle
import re
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import click
import numpy as np
from msgspec.structs import replace

import hub
from hub.ingesting.job.engine import Engine
from hub.ingesting.job.job import Job
from hub.ingesting.job.plan import Plan
from hub.ingesting.job.task import Done, Run
from hub.storage.format.layout import new_name, piece_key

# As in 10 TB of text: 520,000 pieces, and 3.8 trillion tokens.
PIECE_DOCUMENTS, MEAN_TOKENS = 20_000, 380
SOURCES = {"web": 0.7, "code": 0.2, "books": 0.1}  # their shares of the documents
WEIGHTS = [0.6, 0.25, 0.15]
LENGTH, BATCH_SIZE, BATCHES = 2048, 8, 2000
RANK, RANKS = 1000, 1024


def build(folder: Path, documents: int) -> None:
    rng = np.random.default_rng(0)
    lengths = rng.lognormal(np.log(MEAN_TOKENS) - 0.5, 1, PIECE_DOCUMENTS).astype(int) + 1
    with hub.Dataset(folder / "real", schema={"text": hub.schema.Text(keep_text=False)}, tokenizer=_no_tokens) as real:
        real.extend({"text": np.split(rng.integers(1, 50_000, lengths.sum(), np.uint16), lengths.cumsum()[:-1])})
        real.compact()
        [piece] = real._handle.snapshot.table.pieces()
    for name, share in SOURCES.items():
        pieces = [replace(piece, name=new_name()) for _ in range(round(documents * share / piece.rows))]
        job = Job("ingest", folder / name, "x", Engine(), None)
        for each in pieces:
            link = folder / name / piece_key(each.name, "")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(folder / "real" / piece_key(piece.name, ""))
        rows = len(pieces) * piece.rows
        job.finish(Plan(job.store, real._handle.columns), [Done(rows, runs={"text": [Run(rows, pieces=pieces)]})])


def _no_tokens(text: str) -> list[int]:
    return [1]


def run_rank(folder: Path, strategy: Any) -> dict[str, str]:
    """The CPU time of each step, and the peak so far of the process's own memory, which is sampled."""
    figures, peak = {}, 0

    def sample() -> None:
        nonlocal peak
        while True:
            peak = max(peak, _megabytes("RssAnon"))
            time.sleep(0.02)

    threading.Thread(target=sample, daemon=True).start()

    @contextmanager
    def step(name: str, times: int = 1) -> Iterator[None]:
        started = time.process_time()
        yield
        milliseconds = (time.process_time() - started) / times * 1000
        figures[name] = f"{milliseconds:,.{2 if milliseconds < 10 else 0}f} ms, {max(peak, _megabytes('RssAnon')):,} MB"

    with step("open"):
        web, *others = (hub.load_dataset(folder / name) for name in SOURCES)
    with step("`split` of web"):
        train, _ = web.split(0.999, 0.001)
    with step("`pack` of that split"):
        packed = [train.pack(LENGTH, strategy=strategy, separator=0)]
    with step("`pack` of the others"):
        packed += [each.pack(LENGTH, strategy=strategy, separator=0) for each in others]
    with step("`mix`"):
        mixed = hub.mix(packed, WEIGHTS)

    def loader(rank: int, ranks: int) -> Any:
        return mixed.loader(BATCH_SIZE, shuffle=True, rank=rank, world_size=ranks)

    with step("the first batch"):
        first = loader(RANK, RANKS)
        assert next(iter(first))["input_ids"].shape == (BATCH_SIZE, LENGTH)
    first.seek(len(first) // 2)
    state = first.state_dict()
    first.close()
    with step("a resume halfway"):
        resumed = loader(RANK, RANKS)
        resumed.load_state_dict(state)
        next(iter(resumed))
    assert resumed.step == len(first) // 2 + 1
    resumed.close()
    for rank, ranks in ((7, 8), (RANK, RANKS)):
        count = min(BATCHES, len(steady := loader(rank, ranks)))
        with step(f"each of the first batches, at {ranks:,} ranks", count):
            assert sum(1 for _ in islice(steady, count)) == count
        steady.close()
    figures["the peak with mapped files, which ranks share"] = f"{_megabytes('VmHWM'):,} MB"
    figures["the pickled mix"] = f"{len(pickle.dumps(mixed)) / 1e6:.2f} MB"
    return figures


def _megabytes(name: str) -> int:
    return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 // 10**6


@click.command(help=__doc__)
@click.option("--documents", type=float, multiple=True, default=[1e8, 1e9])
@click.option("--strategy", type=click.Choice(["concat", "best_fit"]), default="concat")
def main(documents: tuple[float, ...], strategy: str) -> None:
    columns = {}
    for count in map(int, documents):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["HUB_CACHE"] = f"{scratch}/cache"
            build(Path(scratch), count)
            for cache in ("empty", "filled"):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    columns[f"{count:,}, cache {cache}"] = process.submit(run_rank, Path(scratch), strategy).result()
    print(f"| {strategy}: CPU time, peak memory | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name in next(iter(columns.values())):
        print(f"| {name} | {' | '.join(figures[name] for figures in columns.values())} |")


if __name__ == "__main__":
    main()
