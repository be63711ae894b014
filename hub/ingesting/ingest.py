"""hub.ingest: any source into a dataset."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from hub import locations
from hub.arguments import whole_number
from hub.columns.inference import NULL, is_from, join, type_of
from hub.columns.tokenizer import ColumnTokenizer
from hub.dataset import Dataset, dataset_of
from hub.errors import UsageError, brief
from hub.ingesting.block import Block
from hub.ingesting.file_tasks import ReadFiles, file_tasks
from hub.ingesting.files.listing import list_files
from hub.ingesting.flatten import flat_columns, is_wanted
from hub.ingesting.format_detection import detect_format
from hub.ingesting.job.job import Job
from hub.ingesting.job.plan import Plan, declare, to_tokenize
from hub.ingesting.job.sample import SampledTask
from hub.ingesting.job.task import Task
from hub.ingesting.readers import registry
from hub.ingesting.readers.csv.parsing import infer_kind
from hub.ingesting.sources.objects import ReadObject
from hub.schema import ColumnType
from hub.schema.columns import flatten
from hub.schema.media import Media
from hub.view import View

LOCAL_TASK_BYTES = 1 << 30
HELD_BYTES = 32 << 20  # of CSV, to see its types before any of it is stored


def ingest(
    source: Any,
    tag: locations.Tag,
    *,
    tokenizer: Any = None,
    tokenize: str | Sequence[str] | None = None,
    schema: Mapping[str, Any] | None = None,
    columns: str | Sequence[str] | None = None,
    mode: str = "x",
    on_error: str = "raise",
    engine: str = "local",
    workers: int | None = None,
    storage_options: locations.Options = None,
    **reader_options: Any,
) -> Dataset:
    """Streams a source into the dataset at `tag`, commits once, and returns it.

    The source is a file, a folder, a glob, an s3:// URL or a list of those; an iterable of rows; a DataFrame or an
    Arrow table; or a Hugging Face, torch or Ray dataset. Types are inferred, apart from those that `schema` names.
    `tokenize` names the columns for the tokenizer: by default "text", or the only text or chat column.
    on_error="skip" leaves out what is broken, and lists it in attrs["skipped"]. An interrupted call on files goes on
    from its finished work when it is run again. docs/ingest.md lists the reader options, such as format, delimiter,
    encoding and skip_rows.
    """
    if on_error not in ("raise", "skip"):
        raise UsageError(f"on_error is {brief(on_error)}. Use 'raise' or 'skip'.")
    types = flatten(schema or {})
    wanted, chosen = _names("columns", columns), _names("tokenize", tokenize)
    options = registry.check_options(reader_options)
    workers = None if workers is None else whole_number("workers", workers)
    shared = None if tokenizer is None or tokenizer is False else ColumnTokenizer.of(tokenizer)
    if isinstance(source, View):
        from hub.ingesting.store import store

        view = source if wanted is None else source[wanted]
        return dataset_of(store(view._node, tag, mode, schema, shared, engine, storage_options, chosen))
    on_ray = is_from(source, "ray.data", "Dataset")
    job = Job("ingest", tag, mode, "ray" if on_ray else engine, storage_options)
    plan = Plan(job.store, wanted=wanted, on_error=on_error, workers=workers)
    if job.appends:
        plan = replace(plan, declared=job.existing(types, shared), closed=True)
    elif chosen and not shared:
        raise UsageError("tokenize= needs a tokenizer. Pass one, such as tokenizer='gpt2'.")
    known = {name: column.type for name, column in plan.declared.items()} | types
    media = [name for name, type in known.items() if isinstance(type, Media)]
    required = [*(wanted or ()), *(name for name in types if is_wanted(name, wanted) and not job.appends)]
    if on_ray:
        from hub.cluster.datasink import sample_of, write_dataset

        plan = _planned(plan, sample_of(source), types, shared, chosen)
        return dataset_of(job.finish(plan, write_dataset(plan, source), required))

    tasks: list[Task]
    identities, unit = None, " rows"
    if (paths := _paths(source)) is not None:
        job.source = os.fspath(paths[0]) + " and the rest" * (len(paths) > 1)
        found = _file_tasks(paths, job, plan, media, options, storage_options, engine == "ray")
        # A table's own size and time say nothing of the files that it names.
        follows = found[0].settings.media
        tasks, unit, identities = list(found), "B", None if follows else [task.identity() for task in found]
        plan = replace(plan, optional=["frame"] if found[0].settings.family == "image" and not wanted else ())
    elif engine == "ray":
        raise UsageError("engine='ray' takes files, a view or a Ray dataset. This source is in one process's memory.")
    else:
        tasks = [ReadObject(source, media)]
    for index, task in enumerate(tasks):
        sampled = SampledTask(task, on_error)
        tasks[index] = sampled if engine == "local" else task
        if len(sampled.sample):
            break
    plan = _planned(plan, sampled.sample, types, shared, chosen)
    if tasks == [sampled] and (sampled.size or 0) <= HELD_BYTES:
        plan = _with_floats(plan, sampled)
    return dataset_of(job.finish(plan, job.run(plan, tasks, unit, identities), required))


def _names(argument: str, given: Any) -> list[str] | None:
    if given is None:
        return None
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not names or not all(isinstance(name, str) for name in names):
        raise UsageError(f"{argument} is a column's name or a list of names, not {brief(given)}.")
    return list(names)


def _paths(source: Any) -> Sequence[Any] | None:
    given = source if isinstance(source, list | tuple) else [source]
    return given if given and all(isinstance(each, str | os.PathLike) for each in given) else None


def _file_tasks(
    paths: Sequence[Any],
    job: Job,
    plan: Plan,
    media: list[str],
    options: dict[str, Any],
    storage: locations.Options,
    ray: bool,
) -> list[ReadFiles]:
    entries = list_files(paths, storage, job.store.url)
    settings = detect_format(entries, options.pop("format", None))
    settings = replace(
        settings,
        wanted=plan.wanted,
        media=media if settings.family == "table" else (),
        max_expansion=options.pop("max_expansion", settings.max_expansion),
        options=options,
    )
    if not ray:
        return file_tasks(entries, settings, LOCAL_TASK_BYTES, split=False)
    from hub.cluster.connect import check_inputs
    from hub.cluster.engine import task_bytes

    check_inputs(entries)
    return file_tasks(entries, settings, task_bytes(sum(entry.size for entry in entries)), split=True)


def _with_floats(plan: Plan, sampled: SampledTask) -> Plan:
    """A CSV's floats are stored as text until the last is seen, then converted. One that is held whole saves that."""
    sample = sampled.sample
    if not sample.number_format or plan.closed:
        return plan
    inferred = [
        (name, each) for name, each in plan.columns_of(sample) if name not in plan.declared and name not in plan.classes
    ]
    kinds = {
        name: NULL for name, values in inferred if infer_kind(values[:16], sample.number_format).dtype == "float64"
    }
    blocks = sampled.read_all(HELD_BYTES) if kinds else None
    if not blocks or not all(block.number_format for block in blocks):
        return plan
    for block in blocks:
        for name, values in flat_columns(block.values, None, ()):
            if name in kinds:
                kinds[name] = join(kinds[name], infer_kind(values, block.number_format))
    return declare(plan, {name: type_of(kind) for name, kind in kinds.items() if kind.dtype == "float64"}, None, ())


def _planned(
    plan: Plan,
    sample: Block,
    types: Mapping[str, ColumnType],
    tokenizer: ColumnTokenizer | None,
    tokenize: Sequence[str] | None,
) -> Plan:
    if plan.closed:
        return plan
    embedded = [name for name, type in sample.types.items() if isinstance(type, Media) and name not in types]
    plan = replace(plan, embedded=embedded)
    types = {name: type for name, type in {**sample.types, **types}.items() if is_wanted(name, plan.wanted)}
    chosen = to_tokenize(plan, sample, types, tokenize) if tokenizer else {}
    return declare(plan, types | chosen, tokenizer, chosen)
