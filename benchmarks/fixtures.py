"""What an operation may ask for by naming a parameter. None of it is timed."""

import inspect
import json
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cluster import two_ray_nodes
from benchmarks.corpora import read_texts
from benchmarks.inputs import encode, import_hub, load_tokenizer
from benchmarks.trial import Trial, tag_for

PIECE_ROWS = 100


def _files(trial: Trial, folder: Path, n: int) -> None:
    import pandas as pd

    texts = read_texts(trial.corpus("glossary"))[:n]
    frame = pd.DataFrame({"text": texts, "label": np.arange(n) % 10, "score": np.random.default_rng(0).random(n)})
    frame.to_parquet(folder / "rows.parquet")
    frame.to_csv(folder / "rows.csv", index=False)
    frame.to_json(folder / "rows.jsonl", orient="records", lines=True, force_ascii=False)


def _layouts(trial: Trial, folder: Path, n: int) -> None:
    fixtures = Fixtures(trial, n, "local")
    frame = fixtures.table.to_pandas()
    frame.to_parquet(folder / "hive", partition_cols=["label"])
    (folder / "splits").mkdir()
    for split in ("train", "test"):
        frame.to_parquet(folder / "splits" / f"{split}.parquet")
    with (folder / "chats.jsonl").open("w", encoding="utf-8") as out:
        for pair in fixtures.pairs.to_pylist():
            turns = [{"role": "user", "content": pair["prompt"]}, {"role": "assistant", "content": pair["chosen"]}]
            out.write(json.dumps({"messages": turns}, ensure_ascii=False) + "\n")


def _workbook(trial: Trial, folder: Path, n: int) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    fixtures, book = Fixtures(trial, n, "local"), openpyxl.Workbook(write_only=True)
    rows, sheet = fixtures.rows, book.create_sheet()
    sheet.append(fixtures.table.column_names)
    for row in rows:
        sheet.append([ILLEGAL_CHARACTERS_RE.sub("", row["text"]).lstrip("="), row["label"], row["score"]])
    book.save(folder / "rows.xlsx")


def _hub_pairs(trial: Trial, folder: Path, n: int, store: str) -> None:
    fixtures = Fixtures(trial, n, store)
    fixtures.hub.ingest(fixtures.pairs, tag_for(folder, store), tokenizer=fixtures.tokenizer)


def _datasets_rows(trial: Trial, folder: Path, n: int) -> None:
    fixtures = Fixtures(trial, n, "local")
    fixtures.tokenize(fixtures.datasets.Dataset(fixtures.table)).save_to_disk(folder)


def _hub_rows(trial: Trial, folder: Path, n: int, store: str, in_pieces: bool) -> None:
    fixtures = Fixtures(trial, n, store)
    step = PIECE_ROWS if in_pieces else n
    with fixtures.hub.Dataset(tag_for(folder, store), "w", schema=fixtures.schema, tokenizer=fixtures.tokenizer) as ds:
        for start in range(0, n, step):
            ds.extend(fixtures.table.slice(start, step))
            ds.commit()


@dataclass
class Fixtures:
    trial: Trial
    n: int
    store: str
    cleanup: ExitStack = field(default_factory=ExitStack)

    def arguments(self, function: Callable[..., Any]) -> list[Any]:
        return [getattr(self, name) for name in inspect.signature(function).parameters]

    @cached_property
    def files(self) -> Path:
        """A folder with the rows as rows.jsonl, rows.csv and rows.parquet."""
        return self.trial.prepared(_files, self.n, by="pandas")

    @cached_property
    def layouts(self) -> Path:
        """A folder with the rows in hive/, in each split of splits/, and as chats.jsonl."""
        return self.trial.prepared(_layouts, self.n, by="pandas")

    @cached_property
    def workbook(self) -> Path:
        return self.trial.prepared(_workbook, self.n, by="openpyxl") / "rows.xlsx"

    @cached_property
    def pairs(self) -> Any:
        """Each text as a prompt, with two others as its answers."""
        import pyarrow as pa

        texts = self.texts
        return pa.table({"prompt": texts, "chosen": texts[1:] + texts[:1], "rejected": texts[2:] + texts[:2]})

    @cached_property
    def table(self) -> Any:
        from pyarrow import parquet

        return parquet.read_table(self.files / "rows.parquet")

    @cached_property
    def texts(self) -> list[str]:
        return self.table["text"].to_pylist()

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        return self.table.to_pylist()

    @cached_property
    def order(self) -> list[int]:
        return np.random.default_rng(0).permutation(self.n).tolist()

    @cached_property
    def wide(self) -> Any:
        """1,000 columns, of a hundredth of the rows."""
        import pyarrow as pa

        return pa.table({f"c{column}": np.arange(self.n // 100 + 1) + column for column in range(1000)})

    @cached_property
    def tokenizer(self) -> Any:
        return load_tokenizer(self.trial, "gpt2")

    @cached_property
    def chat_tokenizer(self) -> Any:
        return load_tokenizer(self.trial, "HuggingFaceTB/SmolLM2-135M-Instruct")

    @cached_property
    def out(self) -> Path:
        return self.trial.scratch

    @cached_property
    def hub(self) -> Any:
        return import_hub()

    @cached_property
    def schema(self) -> dict[str, Any]:
        return {"text": self.hub.schema.Text(), "label": "int64", "score": "float64"}

    @cached_property
    def tag(self) -> str:
        """Where there is no dataset yet."""
        return tag_for(self.out, self.store)

    @cached_property
    def empty(self) -> Any:
        return self.hub.Dataset(self.tag, "x", schema=self.schema, tokenizer=self.tokenizer)

    @cached_property
    def stored(self) -> str:
        """The tag of the rows, to read only."""
        return tag_for(self.trial.prepared(_hub_rows, self.n, self.store, False), self.store)

    @cached_property
    def in_pieces(self) -> str:
        """The same, committed a hundred rows at a time."""
        return tag_for(self.trial.prepared(_hub_rows, self.n, self.store, True), self.store)

    @cached_property
    def ds(self) -> Any:
        return self.hub.load_dataset(self.stored)

    @cached_property
    def own(self) -> Any:
        """A copy at `tag`, to change."""
        self.ds.copy(self.tag)
        return self.hub.Dataset(self.tag)

    @cached_property
    def own_pieces(self) -> Any:
        self.hub.load_dataset(self.in_pieces).copy(self.tag)
        return self.hub.Dataset(self.tag)

    @cached_property
    def replaced(self) -> Any:
        """A copy whose latest version has one row, and needs none of the earlier pieces."""
        self.own.resize(0)
        self.own.append(self.table.slice(0, 1).to_pylist()[0])
        self.own.commit()
        return self.own

    @cached_property
    def preferences(self) -> Any:
        return self.hub.load_dataset(tag_for(self.trial.prepared(_hub_pairs, self.n, self.store), self.store))

    @cached_property
    def with_nulls(self) -> Any:
        """A dataset at `tag` in which every other score is null."""
        import pyarrow as pa

        scores = pa.array(self.table["score"].to_numpy(), mask=np.arange(self.n) % 2 == 1)
        return self.hub.ingest(self.table.set_column(2, "score", scores), self.tag, tokenizer=self.tokenizer)

    @cached_property
    def branched(self) -> Any:
        """A copy whose branch "edited" has changed a tenth of the rows and deleted another, which main has added."""
        tenth = self.n // 10
        with self.own.branch("edited") as edited:
            edited["label", self.order[:tenth]] = np.full(tenth, 10)
            del edited[self.order[-tenth:]]
        self.own.extend(self.table.slice(0, tenth))
        self.own.commit()
        return self.own

    @cached_property
    def tf(self) -> Any:
        return import_module("tensorflow")

    @cached_property
    def duckdb(self) -> Any:
        return import_module("duckdb")

    @cached_property
    def polars(self) -> Any:
        return import_module("polars")

    @cached_property
    def ray(self) -> None:
        self.cleanup.enter_context(two_ray_nodes())

    @cached_property
    def datasets(self) -> Any:
        import datasets

        datasets.disable_caching()
        datasets.disable_progress_bars()
        datasets.config.HF_DATASETS_CACHE = self.out / "datasets"
        return datasets

    @cached_property
    def peer_folder(self) -> Path:
        return self.trial.prepared(_datasets_rows, self.n, by="datasets")

    @cached_property
    def peer(self) -> Any:
        """The rows in `datasets`, with their ids in `input_ids`."""
        return self.datasets.load_from_disk(self.peer_folder)

    @cached_property
    def peer_ids(self) -> Any:
        """The columns that a read of hub's dataset gives."""
        return self.peer.remove_columns("text")

    @cached_property
    def tokenize(self) -> Callable[[Any], Any]:
        tokenizer = self.tokenizer
        return lambda ds: ds.map(
            lambda b: encode(b, tokenizer), input_columns="text", batched=True, new_fingerprint="x"
        )
