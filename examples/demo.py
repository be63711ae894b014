"""Tokenizes the standard library's sources with gpt2, stores them, and reads a training batch back."""

import os
import sysconfig
import time
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

os.environ.setdefault("HUB_PROGRESS", "1")
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # It would advise installing torch.

from transformers import AutoTokenizer

import hub


def sources() -> Iterator[dict[str, str]]:
    root = Path(sysconfig.get_path("stdlib"))
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(set(subfolders) - {"site-packages", "dist-packages"})
        for path in sorted(Path(folder, name) for name in names if name.endswith(".py")):
            # Python's own tests hold a few files that are broken on purpose.
            with suppress(SyntaxError, UnicodeError), tokenize.open(path) as file:
                yield {"path": path.relative_to(root).as_posix(), "text": file.read()}


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained("gpt2")
    started = time.perf_counter()
    ds = hub.ingest(sources(), Path("demo-data"), tokenizer=tokenizer, mode="w")
    seconds = time.perf_counter() - started

    tokens = int(ds.lengths("text").sum())
    megabytes = sum(len(text.encode()) for text in ds["text"].text()) / 1e6
    print(f"rows      {len(ds):,}")
    print(f"tokens    {tokens:,}")
    print(f"speed     {megabytes / seconds:.0f} MB/s ({megabytes:.0f} MB in {seconds:.2f} s)")
    print(f"location  {ds.url}")

    batch = next(iter(ds.model_inputs("text", max_length=128).loader(4, shuffle=True)))
    print("batch    ", {name: values.shape for name, values in batch.items()})
    print("first row", repr(tokenizer.decode(batch["input_ids"][0, :24])))


if __name__ == "__main__":
    main()
