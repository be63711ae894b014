"""Plans and runs the job that reads files or a Python source into a dataset."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from hub import locations
from hub.columns.inference import NULL, join, type_of
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import UsageError
from hub.ingesting.block import Block
from hub.ingesting.file_tasks import file_tasks
from hub.ingesting.files import addresses
from hub.ingesting.files.listing import list_files
from hub.ingesting.files.names import as_text
from hub.ingesting.flatten import flat_columns, is_wanted
from hub.ingesting.job.choice import to_tokenize
from hub.ingesting.job.job import Job
from hub.ingesting.job.plan import Plan, declare
from hub.ingesting.job.sample import SampledTask
from hub.ingesting.job.task import Task
from hub.ingesting.layouts.detection import detect_layout
from hub.ingesting.readers.csv.parsing import infer_kind
from hub.ingesting.readers.megatron import data_paths
from hub.ingesting.sources.objects import ReadObject
from hub.schema import ColumnType, Text
from hub.schema.lists import innermost
from hub.schema.media import Media
from hub.writing.handle import Handle

HELD_BYTES = 32 << 20  # of CSV, to see its types before any of it is stored


class Ingest:
    def __init__(
        self,
        job: Job,
        plan: Plan,
        types: Mapping[str, ColumnType],
        tokenizer: ColumnTokenizer | None,
        tokenize: Sequence[str] | None,
    ) -> None:
        if job.appends:
            plan = replace(plan, declared=job.existing(types, tokenizer), closed=True)
        elif tokenize and not tokenizer:
            raise UsageError("tokenize= needs a tokenizer. Pass one, such as tokenizer='gpt2'.")
        self.job, self.plan, self.types, self.tokenizer, self.tokenize = job, plan, types, tokenizer, tokenize
        self.required = [
            *(plan.wanted or ()),
            *(name for name in types if is_wanted(name, plan.wanted) and not job.appends),
        ]

    def planned(self, sample: Block) -> Plan:
        """With the types that the call and the source declare, and the tokenizer on its columns."""
        plan = self.plan
        if plan.closed:
            return plan
        # What the call declares whole has no columns inside it.
        whole = tuple(f"{name}/" for name in self.types)
        own = {name: type for name, type in sample.types.items() if not f"{name}/".startswith(whole)}
        plan = replace(plan, embedded=[name for name, type in own.items() if isinstance(innermost(type), Media)])
        types = {name: type for name, type in {**own, **self.types}.items() if is_wanted(name, plan.wanted)}
        chosen = to_tokenize(plan, sample, types, self.tokenize) if self.tokenizer else {}
        return declare(plan, types | chosen, self.tokenizer, chosen)

    def run(self, source: object, options: dict[str, Any], storage: locations.Options) -> Handle:
        """`options` are the reader's."""
        job, wanted = self.job, self.plan.wanted
        known = {name: column.type for name, column in self.plan.declared.items()} | dict(self.types)
        media = [name for name, type in known.items() if isinstance(innermost(type), Media)]
        tasks: list[Task]
        identities, unit, optional = None, " rows", []
        if paths := _paths(source):
            job.source = addresses.shown(as_text(os.fspath(paths[0]))) + " and the rest" * (len(paths) > 1)
            sources = [addresses.pinned(each) for each in paths]
            job.recorded_source = addresses.recorded(sources)
            entries = list_files(data_paths(sources), storage, job.store.url)
            texts = [name for name, type in known.items() if isinstance(type, Text)]
            label = options.pop("label", None if is_wanted("label", wanted) else False)
            format, split = options.pop("format", None), options.pop("split", None)
            entries, settings = detect_layout(entries, format, split, label, options, texts)
            if settings.format == "megatron" and not (self.tokenizer or job.appends):
                raise UsageError(f"{job.source} holds token ids. Pass the tokenizer that made them, as tokenizer=.")
            settings = replace(
                settings,
                wanted=wanted,
                media=media if settings.family == "table" else (),
                max_expansion=options.pop("max_expansion", settings.max_expansion),
                options=options,
            )
            files = file_tasks(entries, settings, job.engine.task_bytes(entries), split=job.engine.distributed)
            # A table's own size and time say nothing of the files that it names.
            names_files = settings.media or settings.layout.metadata
            tasks, unit, identities = list(files), "B", None if names_files else [task.identity() for task in files]
            optional = ["frame"] if settings.family == "image" and not (wanted or settings.layout.metadata) else []
        elif options.get("split"):
            raise UsageError("split= chooses among files. Pass the split itself, such as source['train'].")
        elif job.engine.distributed:
            raise UsageError(
                "engine='ray' takes files, a view or a Ray dataset. This source is in one process's memory."
            )
        else:
            tasks = [ReadObject(source, media)]
        for index, task in enumerate(tasks):
            sampled = SampledTask(task, self.plan.on_error)
            tasks[index] = task if job.engine.distributed else sampled
            if len(sampled.sample):
                break
        plan = replace(self.planned(sampled.sample), optional=optional)
        if tasks == [sampled] and (sampled.size or 0) <= HELD_BYTES:
            plan = _with_floats(plan, sampled)
        return job.finish(plan, job.run(plan, tasks, unit, identities), self.required)


def _paths(source: object) -> Sequence[str | os.PathLike[str]]:
    given: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    return given if all(isinstance(each, str | os.PathLike) for each in given) else ()


def _with_floats(plan: Plan, sampled: SampledTask) -> Plan:
    """A CSV's floats are stored as text until the last is seen, then converted. One that is held whole saves that."""
    sample = sampled.sample
    if not sample.number_format or plan.closed:
        return plan
    inferred = [
        (name, each) for name, each in plan.columns_of(sample) if name not in plan.declared and name not in plan.classes
    ]
    kinds = {
        name: NULL
        for name, values in inferred
        if infer_kind(values.slice(0, min(16, len(values))), sample.number_format).dtype == "float64"
    }
    blocks = sampled.read_all(HELD_BYTES) if kinds else None
    if not blocks or not all(block.number_format for block in blocks):
        return plan
    for block in blocks:
        for name, values in flat_columns(block.values, None, ()):
            if name in kinds:
                kinds[name] = join(kinds[name], infer_kind(values, block.number_format))
    return declare(plan, {name: type_of(kind) for name, kind in kinds.items() if kind.dtype == "float64"}, None, ())
