"""hub.ingest and hub.scan: the ways in for files and other sources."""

import os
from collections.abc import Mapping, Sequence
from typing import Literal

from hub import locations
from hub.arguments import one_of
from hub.arrays.convert import is_from
from hub.cluster.engine import engine_named
from hub.columns.tokenizer import ColumnTokenizer
from hub.dataset import Dataset, dataset_of
from hub.errors import UsageError, brief
from hub.ingesting import ingest as ingesting
from hub.ingesting.job.job import Job
from hub.ingesting.job.plan import Plan
from hub.ingesting.readers import registry
from hub.ingesting.scan import scanned
from hub.ingesting.store import store
from hub.schema.columns import flatten
from hub.view import View, view_of


def ingest(
    source: object,
    tag: locations.Tag,
    *,
    tokenizer: object = None,
    tokenize: str | Sequence[str] | None = None,
    schema: Mapping[str, object] | None = None,
    columns: str | Sequence[str] | None = None,
    split: str | Literal[False] | None = None,
    mode: Literal["x", "w", "a"] = "x",
    branch: str = "main",
    on_error: Literal["raise", "skip"] = "raise",
    engine: Literal["local", "ray"] = "local",
    workers: int | None = None,
    storage_options: locations.Options = None,
    **reader_options: object,
) -> Dataset:
    """Streams a source into a dataset, commits once, and returns the dataset.

    An interrupted call on files goes on from its finished work when it is run again.

    Args:
        source: A file, a folder, a glob, a URL or a list of those; an iterable of rows; a DataFrame or an Arrow
            table; or a Hugging Face, torch or Ray dataset.
        tag: Where the dataset goes: a name, a folder or a bucket's URL.
        tokenizer: A name, a path or a tokenizer object.
        tokenize: The columns for the tokenizer. By default "text", or a prompt and its answers, or the only chat
            column, or the only text column.
        schema: Types for some columns. The others are inferred.
        columns: The columns to keep. By default, all.
        split: Where the files are in splits: the one to read, such as "train"; "all", which adds a split column; or
            False if names like train and test are not splits.
        mode: "x" refuses a dataset that exists, "w" replaces its contents, and "a" appends.
        branch: The branch to replace or append to.
        on_error: "skip" leaves out what is broken, and lists it in attrs["skipped"].
        engine: "ray" shares the work out among a Ray cluster.
        workers: How many processes share the work, or on Ray the most tasks that run at once. By default one
            process for each core, where the input is large enough for that to pay.
        storage_options: The endpoint and credentials for a bucket.
        **reader_options: How to read files: format, delimiter, encoding, skip_rows and the others in docs/ingest.md.

    Example:
        >>> ds = hub.ingest([{"text": "Hello world", "stars": 5}], "reviews", tokenizer="gpt2")
        >>> ds["text", 0].compute().tolist()
        [15496, 995]
    """
    one_of("on_error", on_error, ("raise", "skip"))
    types = flatten(schema or {})
    wanted, chosen = _names("columns", columns), _names("tokenize", tokenize)
    options = registry.check_options(reader_options) | {"split": split}
    runner, on_ray = engine_named(engine, workers), is_from(source, "ray.data", "Dataset")
    if isinstance(source, View):
        node = (source if wanted is None else source[wanted])._streamed
        return dataset_of(store(node, tag, mode, schema, tokenizer, runner, storage_options, chosen, on_error, branch))
    shared = None if tokenizer is None or tokenizer is False else ColumnTokenizer.of(tokenizer)
    job = Job("ingest", tag, mode, engine_named("ray", workers) if on_ray else runner, storage_options, branch)
    request = ingesting.Ingest(job, Plan(job.store, wanted=wanted, on_error=on_error), types, shared, chosen)
    if on_ray:
        from hub.cluster.datasink import ingest_dataset  # It imports Ray.

        return dataset_of(ingest_dataset(request, source))
    return dataset_of(request.run(source, options, storage_options))


def _names(argument: str, given: object) -> list[str] | None:
    if given is None:
        return None
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not names or not all(isinstance(name, str) for name in names):
        raise UsageError(f"{argument} is a column's name or a list of names, not {brief(given)}.")
    return list(names)


def scan(
    path: str | os.PathLike[str],
    columns: Sequence[str] | None = None,
    *,
    split: str | Literal[False] | None = None,
    label: int | Literal[False] | None = None,
    storage_options: locations.Options = None,
) -> View:
    """Returns a lazy view of files, and stores nothing.

    Args:
        path: Parquet, Feather, HDF5 or .npy files, a folder of images, or a video, whose frames become rows.
        columns: Which of a file's columns. An HDF5 file needs this where its arrays differ in length.
        split: As for ingest.
        label: Which folder of a picture's path is its class: 0 for the top one, -1 for its own, or False for none.
        storage_options: The endpoint and credentials for a bucket.

    Example:
        >>> np.save("grid.npy", np.zeros((5, 2)))
        >>> len(hub.scan("grid.npy"))
        5
    """
    return view_of(scanned(path, [columns] if isinstance(columns, str) else columns, split, label, storage_options))
