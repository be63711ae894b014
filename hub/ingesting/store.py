"""View.store: a view's rows into a dataset, by the same machinery as an ingest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from hub import locations
from hub.arrays import untyped as cells
from hub.columns.column import Column
from hub.columns.inference import Kind, kind_of
from hub.columns.tokenizer import ColumnTokenizer
from hub.dataset import Dataset
from hub.errors import ConflictError, TransformError, brief
from hub.ingesting.block import Block, Blocks, numbered, rows_for
from hub.ingesting.changed import Changed
from hub.ingesting.job.job import Job
from hub.ingesting.job.plan import Plan, declare, to_tokenize
from hub.ingesting.job.sample import SampledTask
from hub.ingesting.job.task import Advance
from hub.schema import Chat, ColumnType, Tensor, Text
from hub.schema.columns import flatten
from hub.schema.media import Media
from hub.storage.table.table import SetAttr
from hub.views.adapt import adapted
from hub.views.decode import same_rows
from hub.views.node import FIRST_EPOCH, Info, Node
from hub.views.sources.stored import Stored
from hub.views.text import Tokenize, as_text


@dataclass(frozen=True)
class ReadView:
    node: Node
    start: int
    stop: int
    # For a column that has been through a function: its stored values, and its stored parts.
    before: Mapping[str, tuple[Node, Node]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return self.stop - self.start

    def blocks(self, advance: Advance) -> Blocks:
        start, count, names = self.start, 16, None
        while start < self.stop:
            rows = np.arange(start, min(start + count, self.stop))
            batch = dict(self.node.read(rows, FIRST_EPOCH))
            if (names := names or batch.keys()) != batch.keys():
                raise TransformError(
                    f"{self.node.place}: row {start} has the columns {brief(list(batch))}, and the rows before it "
                    f"{brief(list(names))}. Give every row the same, with None for no value."
                )
            nbytes = cells.nbytes(batch)
            for name, (values, parts) in self.before.items():
                if name in batch and (same := same_rows(batch[name], values.read(rows, FIRST_EPOCH)[name])).any():
                    batch[name] = Changed(batch[name], same, parts.read(rows[same], FIRST_EPOCH)[name])
            yield Block(batch, nbytes, numbered(f"{self.node.place}: row", start))
            advance(len(rows))
            start, count = start + len(rows), min(16 * count, rows_for(nbytes, len(rows)))


def store(
    node: Node,
    tag: locations.Tag,
    mode: str,
    schema: Mapping[str, Any] | None,
    tokenizer: Any,
    engine: str,
    storage_options: locations.Options,
    tokenize: Sequence[str] | None = None,
) -> Dataset:
    types = flatten(schema or {})
    given = None if tokenizer is None or tokenizer is False else ColumnTokenizer.of(tokenizer)
    # Uncommitted writes are read where they are, since a commit that conflicted names store() as the way out.
    if engine == "ray":
        node = node.pinned()
    job = Job("store", tag, mode, engine, storage_options)
    if mode == "w":
        _carry_over(node, job)
    plan, lazily = Plan(job.store), node.others if isinstance(node, Tokenize) else None
    if isinstance(node, Tokenize) and lazily and not job.appends:
        # Columns that only a read can show are tokenized here instead, so that they keep their text.
        node = replace(node, others=None)
        first = node.read(np.arange(min(16, len(node))), FIRST_EPOCH)
        texts = [name for name in first if not node.info(name).type and kind_of(first[name]).family == "text"]
        plan = declare(plan, dict.fromkeys(texts, Text()), lazily, texts)
    if job.appends:
        plan = replace(plan, declared=job.existing(types, given), closed=True)
    else:
        plan = _planned(plan, node, types, given, tokenizer is False, tokenize)
    node, before = _read_for(plan, node)
    bounds = [0, len(node)]
    if engine == "ray":
        from hub.cluster.connect import check_sources
        from hub.cluster.engine import view_bounds

        check_sources(node)
        bounds = view_bounds(node)
    tasks = [ReadView(node, start, stop, before) for start, stop in pairwise(bounds)]
    return job.finish(plan, job.run(plan, tasks, " rows"), () if job.appends else types)


def _carry_over(node: Node, job: Job) -> None:
    """A view that replaces its own dataset must be of the latest contents, and the dataset keeps its attrs."""
    latest = job.handle.snapshot
    for source in {each.source for each in node.walk() if isinstance(each, Stored)}:
        snapshot = source.pinned() if source.url == latest.url else None
        if snapshot and snapshot.reader.store.identity == job.store.identity:
            if snapshot.entry.content != latest.entry.content:
                raise ConflictError(
                    f"{latest.url}: this view is of version {snapshot.entry.version}, and storing it here would drop "
                    f"what version {latest.entry.version} has gained since. Make the view from the latest."
                )
            job.kept = [SetAttr(key, value) for key, value in latest.table.attrs.items()]


def _planned(
    plan: Plan,
    node: Node,
    types: dict[str, ColumnType],
    given: ColumnTokenizer | None,
    untokenized: bool,
    tokenize: Sequence[str] | None,
) -> Plan:
    """Columns keep their types and tokenizers, apart from those that the call names."""
    tokenized = [name for name, info in node.columns.items() if info.tokenizer and isinstance(info.type, Text | Chat)]
    if given:
        sample = SampledTask(
            ReadView(as_text(node, tokenized) if tokenized else node, 0, min(16, len(node))), "raise"
        ).sample
        known = {name: info.type for name, info in node.columns.items() if info.type and not info.changed}
        tokenize = tokenize or [name for name in tokenized if name in sample.values or name in known] or None
        chosen = to_tokenize(plan, sample, known | types, tokenize, ask=False)
        plan = declare(plan, types | chosen, given, chosen)
    else:
        for name, type in types.items():
            kept = None if untokenized or name not in tokenized else node.columns[name].tokenizer
            plan = declare(plan, {name: type}, kept, [name])
    rest = {name: info for name, info in node.columns.items() if name not in plan.declared and name not in plan.classes}
    shared = given or (None if untokenized else node.tokenizer)
    kept_columns = {name: _column(name, info, shared) for name, info in rest.items() if info.type is not None}
    # A function may have dropped a column, so only those that are known to be there are declared.
    declared = {name: column for name, column in kept_columns.items() if not rest[name].changed}
    former = {name: column for name, column in kept_columns.items() if name not in declared}
    return replace(plan, declared={**plan.declared, **declared}, former=former)


def _column(name: str, info: Info, shared: ColumnTokenizer | None) -> Column:
    type, tokenizer = info.type, shared and info.tokenizer
    assert type is not None
    if tokenizer and isinstance(type, Tensor) and len(type.shape) == 1:  # packed ids, or a model's inputs
        type, tokenizer = Text(type.shape, keep_text=False), tokenizer.wrapped()
    if not isinstance(type, Text | Chat):
        return Column.declare(name, type, None)
    own = shared is not None and (tokenizer is None or tokenizer.profile != shared.profile)
    return replace(Column.declare(name, type, tokenizer), own_tokenizer=own)


def _read_for(plan: Plan, node: Node) -> tuple[Node, dict[str, tuple[Node, Node]]]:
    """The view in the form that the columns take most cheaply: stored parts, else values, and other ids as text."""
    before: dict[str, tuple[Node, Node]] = {}
    targets = {name: plan.column(name, Kind("text")) for name in plan.classes}
    for name, info in node.columns.items():
        if (column := plan.declared.get(name) or plan.former.get(name)) is None:
            continue
        if _stored_like(column, name, info) and (parts := node.recast(name, "parts")) is not None:
            node = parts
        elif isinstance(column.type, Media) or _same_ids_without_text(node, name, column):
            before |= _as_stored(node, name, column)  # A row that is unchanged keeps its file, or its text.
        else:
            targets[name] = column
    return adapted(node, targets), before


def _same_ids_without_text(node: Node, name: str, column: Column) -> bool:
    info, chat = node.info(name), isinstance(column.type, Chat)
    same = info.ids and column.tokenizer is not None and column.tokenizer.same_ids(info.tokenizer, chat)
    return same and node.recast(name, "text" if chat else "assigned") is None


def _as_stored(node: Node, name: str, column: Column) -> dict[str, tuple[Node, Node]]:
    stored = node.untransformed(name)
    if stored is None or not _stored_like(column, name, stored.info(name)):
        return {}
    values, parts = stored.recast(name, "value"), stored.recast(name, "parts")
    return {} if values is None or parts is None else {name: (values, parts)}


def _stored_like(column: Column, name: str, info: Info) -> bool:
    return info.type is not None and column.stores_like(Column("", name, info.type, info.tokenizer))
