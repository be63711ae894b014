"""Plans and runs the job that reads files or a Python source into a dataset."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from hub import locations
from hub.columns.inference import NULL, join, type_of
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import UsageError
from hub.ingesting.block import Block
from hub.ingesting.division import file_tasks, total_bytes
from hub.ingesting.file_tasks import ReadFiles, ReadSettings
from hub.ingesting.files import addresses
from hub.ingesting.files.listing import Entry, list_files
from hub.ingesting.files.names import storable
from hub.ingesting.flatten import flat_columns, is_wanted
from hub.ingesting.job.choice import to_tokenize
from hub.ingesting.job.job import Job
from hub.ingesting.job.plan import Plan, declare
from hub.ingesting.job.sample import SampledTask
from hub.ingesting.job.task import Task
from hub.ingesting.job.workload import Workload
from hub.ingesting.layouts.detection import detect_layout, names_all_classes
from hub.ingesting.layouts.splits import NAMES, NoSuchSplitError
from hub.ingesting.readers.csv.parsing import infer_kind
from hub.ingesting.readers.megatron import data_paths
from hub.ingesting.sources.objects import ReadObject
from hub.ingesting.train_classes import train_classes
from hub.schema import ColumnType, Text
from hub.schema.lists import innermost
from hub.schema.media import Media
from hub.writing.handle import Handle

HELD_BYTES = 32 << 20  # of CSV, to see its types before any of it is stored
REMOTE_TASK_BYTES = 64 << 20
LEAST_TASK_BYTES = 256 << 10  # A CSV's reader judges its header, quotes and numbers by the rows that it sees.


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
        plan = replace(plan, pictures={k: v for k, v in sample.pictures.items() if not f"{k}/".startswith(whole)})
        types = {name: type for name, type in {**own, **self.types}.items() if is_wanted(name, plan.wanted)}
        chosen = to_tokenize(plan, sample, types, self.tokenize) if self.tokenizer else {}
        return declare(plan, types | chosen, self.tokenizer, chosen)

    def run(self, source: object, options: dict[str, Any], storage: locations.Options) -> Handle:
        """`options` are the reader's."""
        if paths := _paths(source):
            return self._run_files(self._listed(paths, storage), options)
        if options.get("split"):
            raise UsageError("split= chooses among files. Pass the split itself, such as source['train'].")
        if self.job.engine.distributed:
            raise UsageError(
                "engine='ray' takes files, a view or a Ray dataset. This source is in one process's memory."
            )
        sampled = SampledTask(ReadObject(source, self._media), self.plan.on_error)
        plan = _with_floats(self.planned(sampled.sample), sampled)
        return self.job.finish(plan, self.job.run(plan, [sampled], " rows"), self.required)

    @property
    def _known(self) -> dict[str, ColumnType]:
        return {name: column.type for name, column in self.plan.declared.items()} | dict(self.types)

    @property
    def _media(self) -> list[str]:
        return [name for name, type in self._known.items() if isinstance(innermost(type), Media)]

    def _listed(self, paths: Sequence[str | os.PathLike[str]], storage: locations.Options) -> Sequence[Entry]:
        job = self.job
        job.source = addresses.shown(storable(os.fspath(paths[0]))) + " and the rest" * (len(paths) > 1)
        sources = [addresses.pinned(each) for each in paths]
        job.recorded_source = addresses.recorded(sources)
        return list_files(data_paths(sources), storage, job.store.url)

    def _chosen(self, entries: Sequence[Entry], **options: Any) -> tuple[Sequence[Entry], ReadSettings]:
        job, wanted = self.job, self.plan.wanted
        texts = [name for name, type in self._known.items() if isinstance(type, Text)]
        label = options.pop("label", None if is_wanted("label", wanted) else False)
        format, split = options.pop("format", None), options.pop("split", None)
        entries, settings = detect_layout(entries, format, split, label, options, texts)
        if settings.format == "megatron" and not (self.tokenizer or job.appends):
            raise UsageError(f"{job.source} holds token ids. Pass the tokenizer that made them, as tokenizer=.")
        job.engine.check_inputs(entries)
        return entries, replace(
            settings,
            wanted=wanted,
            media=self._media if settings.family == "table" else (),
            max_expansion=options.pop("max_expansion", settings.max_expansion),
            options=options,
        )

    def _numbered_as_train(self, plan: Plan, listed: Sequence[Entry], options: dict[str, Any]) -> Plan:
        split = options["split"]
        if not plan.classes or not split or NAMES.get(split, split) in ("train", "all"):
            return plan
        try:
            entries, settings = self._chosen(listed, **options | {"split": "train"})
        except NoSuchSplitError:
            return plan
        if not entries or names_all_classes(settings):
            return plan
        return replace(plan, train_classes=train_classes(plan, entries, settings, self.job.engine))

    def _run_files(self, listed: Sequence[Entry], options: dict[str, Any]) -> Handle:
        job, engine = self.job, self.job.engine
        entries, settings = self._chosen(listed, **options)
        whole = ReadFiles(entries, settings, sum(entry.size for entry in entries))
        sampled = SampledTask(whole, self.plan.on_error)
        optional = ["frame"] if settings.family == "image" and not (settings.wanted or settings.layout.metadata) else []
        plan = _with_floats(replace(self.planned(sampled.sample), optional=optional), sampled)
        plan = self._numbered_as_train(plan, listed, options)
        stores = {job.store, *(entry.bucket for entry in entries if entry.bucket)}
        workload = Workload.of(total_bytes(entries), plan.declared.values())
        count = engine.spread(workload, stores, plan.runs_user_code)
        count = min(count, max(workload.tasks, workload.nbytes // LEAST_TASK_BYTES))
        if count == 1 and len(stores) > 1:  # A resumed job reads its unfinished task again, which here is a download.
            count += whole.size // REMOTE_TASK_BYTES
        # A table's own size and time say nothing of the files that it names.
        resumable = not (settings.media or settings.layout.metadata)
        tasks: Iterable[tuple[Task, object]]
        if count == 1 and not engine.distributed:
            tasks = [(sampled, whole.identity() if resumable else None)]
        else:
            del sampled
            divided = file_tasks(entries, settings, count, feed=not engine.distributed)
            tasks = ((task, task.identity() if resumable else None) for task in divided)
        return job.finish(plan, job.run_resumable(plan, tasks, whole.size), self.required)


def _paths(source: object) -> Sequence[str | os.PathLike[str]]:
    given: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    return given if all(isinstance(each, str | os.PathLike) for each in given) else ()


def _with_floats(plan: Plan, sampled: SampledTask) -> Plan:
    """A CSV's floats are stored as text until the last is seen, then converted. One that is held whole saves that."""
    sample = sampled.sample
    if not sample.number_format or plan.closed or (sampled.size or 0) > HELD_BYTES:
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
